package guard

import (
	"fmt"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/orchestrator/result"
)

// Change is one step of a plan, with the evidence that the gate needs.
type Change struct {
	Op  result.Op
	Ref object.Ref
	// Takes lists what the cluster would remove along with the object.
	Takes []object.Ref
	// TakesUnknown says why Takes may be incomplete.
	TakesUnknown string
	// Uncounted is set on a release whose objects are counted one by one.
	Uncounted bool
	// Unowned is set if the object exists and this stack did not make it.
	Unowned bool
	// OtherStack names the belay stack that owns the object.
	OtherStack string
	Conflicts  []Conflict
	// RenamedTo is the workload that seems to be this release under a new name.
	RenamedTo string
}

// Conflict is a field that another manager owns, and whose value would change.
type Conflict struct{ Path, Manager string }

// Removes reports whether the live object is deleted.
func (c Change) Removes() bool { return c.Op == result.Delete || c.Op == result.Replace }

// Allow is what the user has allowed.
type Allow struct {
	MaxDeletes     int
	Delete         []object.Ref
	Adopt          bool
	ForceConflicts bool
}

// Objection is why the gate refuses a plan.
type Objection struct {
	Verdicts []Verdict
	// Needs is what would let the plan through, unless Final is set: then no flag does.
	Needs Allow
	Final bool
}

// HoldsData reports whether objects of r's kind go only when named.
func HoldsData(r object.Ref) bool {
	return r.IsNamespace() || r.IsCRD() || r.Is("", "PersistentVolumeClaim") || r.Is("", "PersistentVolume") ||
		r.Is("apps", "StatefulSet") || r.Is("gcp:container", "Cluster") || r.Is("gcp:container", "NodePool")
}

// Gate returns nil if the changes may be applied. declared holds every identity that must exist afterwards.
func Gate(changes []Change, declared map[object.Ref]bool, allow Allow) *Objection {
	o := &Objection{}
	found := map[result.Reason][]string{}
	note := func(reason result.Reason, format string, args ...any) {
		found[reason] = append(found[reason], fmt.Sprintf(format, args...))
	}
	var removed []object.Ref
	for _, c := range changes {
		if c.Removes() {
			if !c.Uncounted {
				removed = append(removed, c.Ref)
			}
			o.judgeRemoval(c, declared, allow, note)
		}
		o.judgeOwnership(c, allow, note)
	}
	for _, heading := range []Verdict{
		{Reason: result.ReasonStillDeclared, Message: "the plan deletes what the stack still declares:"},
		{Reason: result.ReasonReleaseRenamed, Message: "a renamed workload would uninstall its Helm release:"},
		{Reason: result.ReasonOtherStack, Message: "another belay stack owns these objects:"},
		{Reason: result.ReasonProtected, Message: "these hold data, and go only when named:"},
		{Reason: result.ReasonNotOwned, Message: "these exist, and this stack did not make them:"},
		{Reason: result.ReasonConflict, Message: "other managers own these fields:"},
	} {
		if items := found[heading.Reason]; len(items) > 0 {
			o.Verdicts = append(o.Verdicts, Verdict{Reason: heading.Reason, Message: heading.Message + text.Bullets(items)})
		}
	}
	if len(removed) > allow.MaxDeletes {
		o.Needs.MaxDeletes = len(removed)
		o.Verdicts = append(o.Verdicts, Verdict{Reason: result.ReasonMaxDeletes, Message: fmt.Sprintf(
			"the plan deletes or replaces %s, and maxDeletes allows %d:%s", text.Count(len(removed), "object"), allow.MaxDeletes, text.Bullets(removed))})
	}
	if len(o.Verdicts) == 0 {
		return nil
	}
	return o
}

type noter func(reason result.Reason, format string, args ...any)

func (o *Objection) judgeRemoval(c Change, declared map[object.Ref]bool, allow Allow, note noter) {
	if c.Op == result.Delete && declared[c.Ref] {
		o.Final = true
		note(result.ReasonStillDeclared, "%s, under another resource name", c.Ref)
	}
	for _, taken := range c.Takes {
		if declared[taken] {
			o.Final = true
			note(result.ReasonStillDeclared, "%s, which would go with %s", taken, c.Ref)
		}
	}
	if c.Ref.Named(allow.Delete...) {
		return
	}
	switch {
	case c.RenamedTo != "":
		note(result.ReasonReleaseRenamed, "%s: to keep it, set `release: %s` in the workload %s", c.Ref, c.Ref.Name, c.RenamedTo)
	case !HoldsData(c.Ref):
		return
	case c.TakesUnknown != "":
		note(result.ReasonProtected, "%s, with contents that belay could not list in full (%s)%s", c.Ref, c.TakesUnknown, text.Bullets(c.Takes))
	case len(c.Takes) > 0:
		note(result.ReasonProtected, "%s, which takes %s with it:%s", c.Ref, text.Count(len(c.Takes), "object"), text.Bullets(c.Takes))
	default:
		note(result.ReasonProtected, "%s", c.Ref)
	}
	o.Needs.Delete = append(o.Needs.Delete, c.Ref)
}

func (o *Objection) judgeOwnership(c Change, allow Allow, note noter) {
	switch {
	case c.OtherStack != "" && (!allow.Adopt || !allow.ForceConflicts):
		// The flags are not offered: two stacks that both declare an object would take it from each other forever.
		o.Final = true
		note(result.ReasonOtherStack, "%s belongs to %s", c.Ref, c.OtherStack)
		return
	case c.Unowned && !allow.Adopt:
		o.Needs.Adopt = true
		note(result.ReasonNotOwned, "%s", c.Ref)
	}
	for _, conflict := range c.Conflicts {
		if !allow.ForceConflicts && !object.IsPerson(conflict.Manager) && !object.IsProvider(conflict.Manager) {
			o.Needs.ForceConflicts = true
			note(result.ReasonConflict, "%s: %s is owned by %q", c.Ref, conflict.Path, conflict.Manager)
		}
	}
}
