// Package policy has the gate, which judges a plan's changes, and the permit, which holds each write to them. It does no I/O.
package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// Gate turns a change set into the permit to carry it out, or else refuses it.
func Gate(set plan.Set, inv inventory.Inventory, allow Allow) (*Permit, *Refusal) {
	permits, refusal := GateParts([]*plan.Part{{Set: set, Inventory: inv}}, allow)
	if refusal != nil {
		return nil, refusal
	}
	return permits[0], nil
}

// GateParts is Gate for a stack on several clusters, with one budget for all and a permit for each. What the changes
// leave of the budget goes to the largest part, for those that no preview has foreseen.
func GateParts(parts []*plan.Part, allow Allow) ([]*Permit, *Refusal) {
	g := gate{allow: allow, found: map[fault.Reason][]string{}}
	shares := make([]int, len(parts))
	largest := 0
	for i, part := range parts {
		shares[i] = g.judgePart(part)
		if part.Size > parts[largest].Size {
			largest = i
		}
	}
	if refusal := g.refusal(); refusal != nil {
		return nil, refusal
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
func (g *gate) judgePart(part *plan.Part) int {
	g.set = part.Set
	g.inv = part.Inventory
	g.removed = map[object.Ref]int{}
	for _, c := range part.Changes {
		g.judge(c)
	}
	for _, name := range part.Namespaces {
		g.judgePlace(object.NamespaceRef(name))
	}

	if !g.allow.KeepVolumes && len(plan.LostClaims(part.Changes)) > 0 {
		g.losesVolumes = true
	}

	before := len(g.counted)
	for _, ref := range object.Sorted(g.removed) {
		g.counted = append(g.counted, slices.Repeat([]object.Ref{ref}, g.removed[ref])...)
	}
	return len(g.counted) - before
}

func (g *gate) judge(c *plan.Change) {
	removes := c.Removes() && !c.Is(plan.OwnHook)
	mayLoseData := c.Origin.Hook.AutoDelete && c.Ref.HoldsData()
	if removes || mayLoseData {
		g.judgeRemoval(c)
	}
	for _, dependent := range c.Cascade.Deletes {
		g.judgeCascade(dependent, c)
	}
	if len(c.Cascade.Prunes) > 0 && !c.Ref.Matches(g.allow.Delete...) {
		g.note(fault.Protected, "%s, whose new schema erases values:%s", c.Ref, text.Bullets(c.Cascade.Prunes))
		g.Needs.Delete = append(g.Needs.Delete, c.Ref)
	}
	hasNamesake := c.IsHook() && g.set.Declared[c.Ref]
	if hasNamesake && !c.Is(plan.GoneBeforeNamesake) {
		g.forbid(fault.StillDeclared, "%s, whose name a hook of %s has too", c.Ref, c.Origin.Release)
	}
	if c.Cascade.Ownerless {
		g.forbid(fault.StillDeclared, "%s, whose ownerReferences name nothing that exists, so the cluster would delete it", c.Ref)
	}
	if c.Action != plan.Drop {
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
	Refusal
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
	if !c.Is(plan.Uncounted) && !object.IsFinishedJob(c.Live) {
		g.removed[c.Ref]++
	}
	g.judgeApproval(c.Ref, object.UID(c.Live))

	// The name of a cloud's resource is only the program's. What has the same ID is kept when the engine comes to its delete.
	isDeclared := g.set.Declared[c.Ref] && !c.Ref.IsCloud()
	if c.Action == plan.Delete && isDeclared {
		g.forbid(fault.StillDeclared, "%s, under another resource name", c.Ref)
	}
	isSucceeded := c.Ref.IsObject() && !c.Origin.Successor.IsZero()
	if isSucceeded && g.set.Declared[c.Ref] {
		g.forbid(fault.StillDeclared, "%s, whose resource now stands for %s; give the resources names that neither has had",
			c.Ref, c.Origin.Successor)
	}
	if c.Origin.Protected {
		g.forbidProtected(c.Ref, "")
	}
	for _, content := range c.Cascade.Contents {
		g.judgeContent(content, c)
	}
	if !c.Ref.Matches(g.allow.Delete...) {
		g.judgeUnnamed(c)
		g.judgeMove(c)
	}
}

// judgeMove is for a run that could not read all workloads. A generated ConfigMap that gives way to the next has not moved.
func (g *gate) judgeMove(c *plan.Change) {
	isSuperseded := c.Is(plan.Uncounted) && !c.Ref.IsRelease()
	mayHaveMoved := c.Action == plan.Delete && !isSuperseded
	if len(g.set.Unread) == 0 || !mayHaveMoved {
		return
	}
	g.note(fault.MayHaveMoved, "%s, to %s", c.Ref, strings.Join(g.set.Unread, " or "))
	g.Needs.Delete = append(g.Needs.Delete, c.Ref)
}

// judgeContent is for what is in a Namespace or of a CRD. To name that covers all but what is protected, or another stack's.
func (g *gate) judgeContent(content object.Ref, container *plan.Change) {
	if !g.judgeLoss(content, container) || content.Matches(g.allow.Delete...) {
		return
	}
	switch stack := container.Cascade.DeclaredBy[content]; {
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
	case c.RenamedTo() != "":
		g.note(fault.ReleaseRenamed, "%s: to keep it, set `release: %s` in the workload %s", c.Ref, c.Ref.Name, c.RenamedTo())
	case !c.Ref.HoldsData() && g.inv.Protects(c.Ref):
		g.ruled = true
		g.note(fault.Protected, "%s, by guards.protect", c.Ref)
	case c.Cascade.DependentsUnknown != "":
		g.note(fault.Protected, "%s, which may take data with it: %s", c.Ref, c.Cascade.DependentsUnknown)
	case !c.Ref.HoldsData():
		return
	case c.IsHook():
		g.note(fault.Protected, "%s, which is deleted as a %s hook of %s%s",
			c.Ref, c.Origin.Hook.Events, c.Origin.Release, text.Bullets(c.Cascade.Contents))
	case c.Cascade.ContentsUnknown != "":
		g.note(fault.Protected, "%s, with contents that belay could not list in full (%s)%s",
			c.Ref, c.Cascade.ContentsUnknown, text.Bullets(c.Cascade.Contents))
	case len(c.Cascade.Contents) > 0:
		g.note(fault.Protected, "%s, which takes %s with it:%s",
			c.Ref, text.Count(len(c.Cascade.Contents), "object"), text.Bullets(c.Cascade.Contents))
	default:
		g.note(fault.Protected, "%s", c.Ref)
	}
	g.Needs.Delete = append(g.Needs.Delete, c.Ref)
}

// judgeCascade holds what the cluster would delete to the same rules as what belay would.
func (g *gate) judgeCascade(dependent object.Ref, cause *plan.Change) {
	if stack := cause.Cascade.DeclaredBy[dependent]; stack != "" {
		g.forbid(fault.StillDeclared, "%s, which %s declares, and whose ownerReferences would have it go with %s",
			dependent, stack, cause.Ref)
		return
	}
	if g.removed[dependent] > 0 && !g.set.Declared[dependent] {
		return
	}
	g.removed[dependent]++
	g.judgeApproval(dependent, "")

	if g.judgeLoss(dependent, cause) && !dependent.Matches(g.allow.Delete...) {
		g.ruled = g.ruled || !dependent.HoldsData()
		how := "go with"
		if !cause.Removes() {
			how = "be deleted by the retention policy of"
		}
		g.note(fault.Protected, "%s, which would %s %s", dependent, how, cause.Ref)
		g.Needs.Delete = append(g.Needs.Delete, dependent)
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
	if c.Action == plan.Drop || c.InCRDs() {
		return
	}

	ofOtherStack := c.Owner.Ownership == inventory.AnotherStacks && !c.Owner.OtherBackend
	mayMove := g.allow.Adopt && g.allow.ForceConflicts
	switch {
	case c.IsPatch(), c.Owner.Ownership == inventory.Ours, c.Owner.Ownership == inventory.Gone:
	case c.Action == plan.Delete:
		g.forbid(fault.NotOwned, "%s, which would be deleted", c.Ref)
	case ofOtherStack && !mayMove:
		// The flags are not offered: two stacks that both declare an object would take it from each other forever.
		g.forbid(fault.OtherStack, "%s belongs to %s", c.Ref, c.Owner.Stack)
		return
	case needsAdoption(c) && !g.allow.Adopt:
		g.Needs.Adopt = true
		g.note(fault.NotOwned, "%s%s", c.Ref, ownership(c.Owner))
	}
	g.judgeConflicts(c)
}

// needsAdoption is for an object that is not the stack's own. A namesake of one that is, or an import, may be updated without
// a flag, but never deleted for a replacement.
func needsAdoption(c *plan.Change) bool {
	switch c.Action {
	case plan.Replace:
		return true
	case plan.Adopt:
		return !c.Is(plan.Imported) || c.Owner.OtherBackend
	default:
		return false
	}
}

// whose says what is known of an owner that is not another stack by name.
func ownership(owner inventory.Owner) string {
	switch {
	case owner.OtherBackend:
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

func (g *gate) refusal() *Refusal {
	for _, heading := range []Violation{
		{Reason: fault.StalePlan, Message: "the rest of the deploy would delete or replace what no plan showed:"},
		{Reason: fault.ForeignNamespace, Message: "these are outside guards.namespaces:"},
		{Reason: fault.StillDeclared, Message: "the plan deletes what is still declared:"},
		{Reason: fault.MayHaveMoved, Message: "the plan deletes what may have moved to a workload that belay could not read:"},
		{Reason: fault.ReleaseRenamed, Message: "a renamed workload would uninstall its Helm release:"},
		{Reason: fault.OtherStack, Message: "another belay stack owns these objects:"},
		{Reason: fault.Protected, Message: g.protectedHeading()},
		{Reason: fault.NotOwned, Message: "these exist, and this stack did not make them:"},
		{Reason: fault.Conflict, Message: "other managers own these fields:"},
	} {
		if items := slices.Compact(g.found[heading.Reason]); len(items) > 0 {
			g.Violations = append(g.Violations, Violation{Reason: heading.Reason, Message: heading.Message + text.Bullets(items)})
		}
	}

	if removed := g.counted; len(removed) > g.allow.MaxDeletes {
		g.Needs.MaxDeletes = len(removed)
		g.Violations = append(g.Violations, Violation{Reason: fault.MaxDeletes, Message: fmt.Sprintf(
			"the plan deletes or replaces %s, and maxDeletes allows %d:%s",
			text.Count(len(removed), "object"), g.allow.MaxDeletes, text.Bullets(removed))})
	}

	if len(g.Violations) == 0 {
		return nil
	}
	return &g.Refusal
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
