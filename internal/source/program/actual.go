package program

import (
	"context"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/source/releases"
)

// correct returns copies of the planned changes as the engine has really made them, and the deletes that it had no need of.
// A preview guesses names and values, and takes a resource that is made in an ApplyT for gone while it cannot run that.
func correct(planned []*plan.Change, steps []*resource) (made []*plan.Change, retained map[object.Ref]bool) {
	retained = map[object.Ref]bool{}
	byURN := map[string][]*plan.Change{}
	for _, original := range planned {
		c := new(*original)
		made = append(made, c)
		byURN[c.Origin.URN] = append(byURN[c.Origin.URN], c)
	}

	for _, r := range steps {
		if r.new == nil || r.op == apitype.OpRead {
			continue
		}
		if r.op == apitype.OpReplace && slices.ContainsFunc(byURN[r.urn], isDrop) {
			r = r.arriving()
		}
		c := plannedFor(r, byURN[r.urn])
		if c == nil && r.changes() {
			c = &plan.Change{Action: plan.Create, Ref: r.new.ref, Version: r.new.version}
			r.originate(c)
			made = append(made, c)
		}
		if c == nil {
			continue
		}

		if c.Removes() && r.op != apitype.OpReplace {
			retained[c.Ref] = true
		}
		previewed := c.Ref
		correctOne(c, r)
		if c.Ref.IsRelease() && c.Ref != previewed {
			renameMembers(made, previewed, c.Ref)
		}
	}
	return made, retained
}

// isDrop passes over the drop of an entry that an earlier replacement has left under the same URN.
func isDrop(c *plan.Change) bool { return c.Action == plan.Drop && !c.Origin.Superseded }

// plannedFor passes over the delete of an entry that an earlier replacement has left under the same URN.
func plannedFor(r *resource, candidates []*plan.Change) *plan.Change {
	for _, c := range slices.Backward(candidates) {
		isOfOld := r.old != nil && c.Ref == r.old.ref
		deletesOld := c.Action == plan.Delete && isOfOld && !c.Origin.Superseded
		if c.Writes() || deletesOld {
			return c
		}
	}
	return nil
}

func correctOne(c *plan.Change, r *resource) {
	switch {
	case r.op == apitype.OpSame:
		keepInPlace(c)
		c.Diff.Quiet = true
	case c.Action == plan.Adopt, r.old == nil:
		c.Ref = r.new.ref
	case r.op == apitype.OpReplace && !r.isAppliedOver():
		c.Action = plan.Replace
		c.Ref = r.old.ref
		c.Origin.ID = r.old.id
		c.Diff.Forcing = r.keys
		if !r.isImported {
			describe(c, r, c.Diff.Fields)
		}
	default:
		keepInPlace(c)
		c.Ref = r.new.ref
		describe(c, r, c.Diff.Fields)
	}
}

// keepInPlace makes an update of a change.
func keepInPlace(c *plan.Change) {
	c.Action = plan.Update
	c.Origin.Successor = object.Ref{}
	c.Diff.Forcing = nil
	c.Cascade = plan.Cascade{}
}

// renameMembers is for a release with a generated name or namespace, which is not the one of the preview.
func renameMembers(changes []*plan.Change, previewed, release object.Ref) {
	for _, c := range changes {
		if c.Origin.Release == previewed {
			c.Ref = c.RefIn(release)
			c.Origin.Release = release
		}
	}
}

// findRetained finds the objects that were to leave a release, and that Helm has rightly left: they are still in its manifest, or
// have been marked to be kept since the plan.
func (l leftOn) findRetained(ctx context.Context) error {
	leaving := cluster.Targets{}
	left := map[object.Ref]bool{}
	for _, c := range l.told.Made {
		if c.ByHelm() && c.Action == plan.Delete {
			leaving[c.Ref] = c.Version
			left[c.Origin.Release] = true
		}
	}
	if len(leaving) == 0 {
		return nil
	}

	after, _, err := releases.Read(ctx, l.client, object.Sorted(left))
	if err != nil {
		return err
	}
	live, err := l.client.Scan(ctx, leaving)
	for i, c := range l.told.Made {
		_, wasRemoved := leaving[c.Ref]
		if !wasRemoved || inventory.PresenceOf(live[c.Ref], object.UID(c.Live)) != inventory.Present {
			continue
		}

		if after[c.Origin.Release].Objects[c.Ref] != nil {
			keepInPlace(c)
			c.Diff.Quiet = true
			l.told.Retained[c.Ref] = true
		} else if why := c.WhyRetained(live[c.Ref], l.part.Inventory); why != "" {
			l.told.Made[i] = c.Dropped(why)
			l.told.Retained[c.Ref] = true
		}
	}
	return err
}
