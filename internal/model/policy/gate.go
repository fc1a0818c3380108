package policy

import (
	"fmt"
	"slices"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// Allow is what the user has allowed.
type Allow struct {
	MaxDeletes int
	// Delete names what may go although it holds data or is protected. It may have globs.
	Delete         []object.Ref
	Adopt          bool
	ForceConflicts bool
	// Namespaces, if not nil, has globs of the only ones to write to.
	Namespaces []string
	// Approved, if not nil, holds the removals of the run's first round. A later round may add none.
	Approved map[object.Ref]string
}

// reaches reports whether an object is in an allowed namespace, or is one, or is in none.
func (a Allow) reaches(ref object.Ref) bool {
	namespace := ref.Namespace
	if ref.IsNamespace() {
		namespace = ref.Name
	}
	if a.Namespaces == nil || namespace == "" || namespace == object.UnknownName || ref.IsCloud() {
		return true
	}
	return slices.ContainsFunc(a.Namespaces, func(glob string) bool { return object.Glob(glob, namespace) })
}

// Objection is why the gate refuses a change set.
type Objection struct {
	// Verdicts has the gravest first.
	Verdicts []Verdict
	// Needs is what would let the set through, unless Final is set: then no flag does.
	Needs Allow
	Final bool

	// protected holds the entries that only the state's own protection keeps.
	protected []string
}

// Part is the changes on one cluster.
type Part struct {
	plan.Set
	Inventory inventory.Inventory
}

// Gate turns a change set into the permit to carry it out, or else objects to it.
func Gate(set plan.Set, inv inventory.Inventory, allow Allow) (*Permit, *Objection) {
	permits, objection := GateParts([]Part{{Set: set, Inventory: inv}}, allow)
	if objection != nil {
		return nil, objection
	}
	return permits[0], nil
}

// GateParts is Gate for a stack on several clusters, with one budget for all and a permit for each. What the changes
// leave of the budget goes to the largest part, for those that no preview has foreseen.
func GateParts(parts []Part, allow Allow) ([]*Permit, *Objection) {
	g := gate{allow: allow, found: map[fault.Reason][]string{}}
	shares, largest := make([]int, len(parts)), 0
	for i, part := range parts {
		shares[i] = g.judgePart(part)
		if part.Size > parts[largest].Size {
			largest = i
		}
	}
	if objection := g.objection(); objection != nil {
		return nil, objection
	}

	shares[largest] += allow.MaxDeletes - len(g.counted)
	permits := make([]*Permit, len(parts))
	for i, part := range parts {
		allow.MaxDeletes = shares[i]
		permits[i] = newPermit(part.Set, part.Inventory, allow)
	}
	return permits, nil
}

// judgePart returns how much of the budget the part takes.
func (g *gate) judgePart(part Part) int {
	g.set, g.inv, g.removed = part.Set, part.Inventory, map[object.Ref]int{}
	for _, c := range part.Changes {
		g.judge(c)
	}
	for _, name := range part.Namespaces {
		g.judgePlace(object.NamespaceRef(name))
	}

	before := len(g.counted)
	for _, ref := range object.Sorted(g.removed) {
		g.counted = append(g.counted, slices.Repeat([]object.Ref{ref}, g.removed[ref])...)
	}
	return len(g.counted) - before
}

func (g *gate) judge(c *plan.Change) {
	if c.Removes() && !c.Routine || c.Fleeting && c.Ref.HoldsData() {
		g.judgeRemoval(c)
	}
	for _, taken := range c.Takes {
		g.judgeTaken(taken, c)
	}
	if len(c.Prunes) > 0 && !c.Ref.Matches(g.allow.Delete...) {
		g.note(fault.Protected, "%s, whose new schema erases values:%s", c.Ref, text.Bullets(c.Prunes))
		g.Needs.Delete = append(g.Needs.Delete, c.Ref)
	}
	if c.Hook != "" && g.set.Declared[c.Ref] && !c.StandsIn {
		g.forbid(fault.StillDeclared, "%s, whose name a hook of %s has too", c.Ref, c.Release)
	}
	if c.Ownerless {
		g.forbid(fault.StillDeclared, "%s, whose ownerReferences name nothing that exists, so the cluster would delete it", c.Ref)
	}
	if c.Op != plan.Drop {
		g.judgePlace(c.Ref)
	}
	g.judgeOwner(c)
}

func (g *gate) judgePlace(ref object.Ref) {
	if !g.allow.reaches(ref) {
		g.forbid(fault.ForeignNamespace, "%s", ref)
	}
}

type gate struct {
	set   plan.Set
	inv   inventory.Inventory
	allow Allow

	found map[fault.Reason][]string
	// removed counts by identity, which the resources of another cloud may share.
	removed map[object.Ref]int
	// counted holds what the parts so far take of the budget.
	counted []object.Ref
	// ruled is set if a rule of the user's holds anything back.
	ruled bool
	Objection
}

func (g *gate) note(reason fault.Reason, format string, args ...any) {
	g.found[reason] = append(g.found[reason], fmt.Sprintf(format, args...))
}

// forbid notes what no flag allows.
func (g *gate) forbid(reason fault.Reason, format string, args ...any) {
	g.Final = true
	g.note(reason, format, args...)
}

func (g *gate) judgeRemoval(c *plan.Change) {
	if !c.Uncounted && !object.IsFinishedJob(c.Live) {
		g.removed[c.Ref]++
	}
	g.judgeApproval(c.Ref, object.UID(c.Live))

	if c.Op == plan.Delete && g.set.Declared[c.Ref] {
		g.forbid(fault.StillDeclared, "%s, under another resource name", c.Ref)
	}
	if c.Ref.IsObject() && !c.Successor.IsZero() && g.set.Declared[c.Ref] {
		g.forbid(fault.StillDeclared, "%s, whose resource now stands for %s; give the resources names that neither has had",
			c.Ref, c.Successor)
	}
	if c.Protected {
		g.forbidProtected(c.Ref, "")
	}
	for _, content := range c.Contents {
		g.judgeContent(content, c)
	}
	if !c.Ref.Matches(g.allow.Delete...) {
		g.judgeUnnamed(c)
	}
}

// judgeContent is for what is in a Namespace or of a CRD. To name that covers all but what is protected, or another stack's.
func (g *gate) judgeContent(content object.Ref, container *plan.Change) {
	if !g.judgeLoss(content, container) || content.Matches(g.allow.Delete...) {
		return
	}
	switch stack := container.DeclaredBy[content]; {
	case g.inv.Protects(content):
		g.ruled = true
		g.note(fault.Protected, "%s, by guards.protect; it would go with %s", content, container.Ref)
	case stack != "":
		g.note(fault.Protected, "%s, which %s declares; it would go with %s", content, stack, container.Ref)
	default:
		return
	}
	g.Needs.Delete = append(g.Needs.Delete, content)
}

func (g *gate) judgeUnnamed(c *plan.Change) {
	switch {
	case c.RenamedTo != "":
		g.note(fault.ReleaseRenamed, "%s: to keep it, set `release: %s` in the workload %s", c.Ref, c.Ref.Name, c.RenamedTo)
	case !c.Ref.HoldsData() && g.inv.Protects(c.Ref):
		g.ruled = true
		g.note(fault.Protected, "%s, by guards.protect", c.Ref)
	case c.DependentsUnknown != "":
		g.note(fault.Protected, "%s, which may take data with it: %s", c.Ref, c.DependentsUnknown)
	case !c.Ref.HoldsData():
		return
	case c.Hook != "":
		g.note(fault.Protected, "%s, which is deleted as a %s hook of %s%s", c.Ref, c.Hook, c.Release, text.Bullets(c.Contents))
	case c.ContentsUnknown != "":
		g.note(fault.Protected, "%s, with contents that belay could not list in full (%s)%s",
			c.Ref, c.ContentsUnknown, text.Bullets(c.Contents))
	case len(c.Contents) > 0:
		g.note(fault.Protected, "%s, which takes %s with it:%s", c.Ref, text.Count(len(c.Contents), "object"), text.Bullets(c.Contents))
	default:
		g.note(fault.Protected, "%s", c.Ref)
	}
	g.Needs.Delete = append(g.Needs.Delete, c.Ref)
}

// judgeTaken holds what the cluster would delete to the same rules as what belay would.
func (g *gate) judgeTaken(taken object.Ref, cause *plan.Change) {
	if stack := cause.DeclaredBy[taken]; stack != "" {
		g.forbid(fault.StillDeclared, "%s, which %s declares, and whose ownerReferences would have it go with %s",
			taken, stack, cause.Ref)
		return
	}
	if g.removed[taken] > 0 && !g.set.Declared[taken] {
		return
	}
	g.removed[taken]++
	g.judgeApproval(taken, "")

	if g.judgeLoss(taken, cause) && !taken.Matches(g.allow.Delete...) {
		g.ruled = g.ruled || !taken.HoldsData()
		how := "go with"
		if !cause.Removes() {
			how = "be deleted by the retention policy of"
		}
		g.note(fault.Protected, "%s, which would %s %s", taken, how, cause.Ref)
		g.Needs.Delete = append(g.Needs.Delete, taken)
	}
}

// judgeLoss reports whether an object may go along with another at all.
func (g *gate) judgeLoss(lost object.Ref, cause *plan.Change) bool {
	switch {
	case g.set.Declared[lost]:
		g.forbid(fault.StillDeclared, "%s, which would go with %s", lost, cause.Ref)
	case g.inv.Entries[lost].Protect:
		g.forbidProtected(lost, ", and would go with "+cause.Ref.String())
	default:
		return true
	}
	return false
}

func (g *gate) forbidProtected(ref object.Ref, how string) {
	option := "protect"
	if entry := g.inv.Entries[ref]; entry.RetainOnDelete && !entry.Protect {
		option = "retainOnDelete"
	}
	g.protected = append(g.protected, ref.String())
	g.forbid(fault.Protected, "%s, which has Pulumi's %s in the state%s", ref, option, how)
}

func (g *gate) judgeApproval(ref object.Ref, uid string) {
	if g.allow.Approved == nil {
		return
	}
	if approved, ok := g.allow.Approved[ref]; !ok || approved != uid {
		g.forbid(fault.StalePlan, "%s", ref)
	}
}

func (g *gate) judgeOwner(c *plan.Change) {
	if c.Op == plan.Drop || c.Folder {
		return
	}

	switch {
	case c.Patch || c.Owner.Whose == inventory.Ours || c.Owner.Whose == inventory.Gone:
	case c.Op == plan.Delete:
		g.forbid(fault.NotOwned, "%s, which would be deleted", c.Ref)
	case c.Owner.Whose == inventory.AnotherStacks && !c.Owner.Twin && (!g.allow.Adopt || !g.allow.ForceConflicts):
		// The flags are not offered: two stacks that both declare an object would take it from each other forever.
		g.forbid(fault.OtherStack, "%s belongs to %s", c.Ref, c.Owner.Stack)
		return
	case needsAdoption(c) && !g.allow.Adopt:
		g.Needs.Adopt = true
		g.note(fault.NotOwned, "%s%s", c.Ref, whose(c.Owner))
	}
	g.judgeConflicts(c)
}

// needsAdoption is for an object that is not the stack's own. A namesake of one that is, or an import, may be updated without
// a flag, but never deleted for a replacement.
func needsAdoption(c *plan.Change) bool {
	switch c.Op {
	case plan.Replace:
		return true
	case plan.Adopt:
		return !c.Imported || c.Owner.Twin
	default:
		return false
	}
}

// whose says what is known of an owner that is not another stack by name.
func whose(owner inventory.Owner) string {
	switch {
	case owner.Twin:
		return ", which a stack of the same names in another backend applied last. " +
			"Check backend in the config, and that the state is kept between runs"
	case !owner.Release.IsZero():
		return ", which belongs to the Helm release " + owner.Release.ID()
	default:
		return ""
	}
}

func (g *gate) judgeConflicts(c *plan.Change) {
	for _, conflict := range c.Conflicts {
		if !g.allow.ForceConflicts && conflict.Counts() {
			g.Needs.ForceConflicts = true
			g.note(fault.Conflict, "%s: %s is owned by %q", c.Ref, conflict.Path, conflict.Manager)
		}
	}
}

func (g *gate) objection() *Objection {
	for _, heading := range []Verdict{
		{Reason: fault.StalePlan, Message: "the rest of the deploy would delete or replace what no plan showed:"},
		{Reason: fault.ForeignNamespace, Message: "these are outside guards.namespaces:"},
		{Reason: fault.StillDeclared, Message: "the plan deletes what is still declared:"},
		{Reason: fault.ReleaseRenamed, Message: "a renamed workload would uninstall its Helm release:"},
		{Reason: fault.OtherStack, Message: "another belay stack owns these objects:"},
		{Reason: fault.Protected, Message: g.protectedHeading()},
		{Reason: fault.NotOwned, Message: "these exist, and this stack did not make them:"},
		{Reason: fault.Conflict, Message: "other managers own these fields:"},
	} {
		if items := slices.Compact(g.found[heading.Reason]); len(items) > 0 {
			g.Verdicts = append(g.Verdicts, Verdict{Reason: heading.Reason, Message: heading.Message + text.Bullets(items)})
		}
	}

	if removed := g.counted; len(removed) > g.allow.MaxDeletes {
		g.Needs.MaxDeletes = len(removed)
		g.Verdicts = append(g.Verdicts, Verdict{Reason: fault.MaxDeletes, Message: fmt.Sprintf(
			"the plan deletes or replaces %s, and maxDeletes allows %d:%s",
			text.Count(len(removed), "object"), g.allow.MaxDeletes, text.Bullets(removed))})
	}

	if len(g.Verdicts) == 0 {
		return nil
	}
	return &g.Objection
}

func (g *gate) protectedHeading() string {
	if len(g.protected) > 0 {
		return "the plan deletes or replaces what is protected:"
	}
	if g.ruled {
		return "these are protected, and go only when named:"
	}
	return "these hold data, and go only when named:"
}
