package program

import (
	"context"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// correct returns the changes as the engine has really made them, and the deletes that it had no need of. A preview
// guesses names and values, and takes a resource that is made in an ApplyT for gone while it cannot run that.
func correct(planned []*plan.Change, made []*resource) (changes []*plan.Change, spared map[object.Ref]bool) {
	changes, spared = slices.Clone(planned), map[object.Ref]bool{}
	byURN := map[string][]*plan.Change{}
	for _, c := range planned {
		byURN[c.URN] = append(byURN[c.URN], c)
	}

	for _, r := range made {
		if r.new == nil || r.op == apitype.OpRead {
			continue
		}
		c := plannedFor(r, byURN[r.urn])
		if c == nil && r.changes() {
			c = &plan.Change{Op: plan.Create, Ref: r.new.ref, Version: r.new.version, URN: r.urn}
			c.Patch, c.Secret = r.isPatch(), r.new.ref.IsSecret()
			changes = append(changes, c)
		}
		if c == nil {
			continue
		}

		if c.Removes() && r.op != apitype.OpReplace {
			spared[c.Ref] = true
		}
		correctOne(c, r)
		if c.Ref.IsRelease() && c.Ref != c.Previewed {
			renameMembers(changes, c)
		}
	}
	return changes, spared
}

// plannedFor passes over the delete of an entry that an earlier replacement has left under the same URN.
func plannedFor(r *resource, candidates []*plan.Change) *plan.Change {
	for _, c := range slices.Backward(candidates) {
		if c.Writes() || c.Op == plan.Delete && r.old != nil && c.Ref == r.old.ref {
			return c
		}
	}
	return nil
}

func correctOne(c *plan.Change, r *resource) {
	c.Previewed = c.Ref
	switch {
	case r.op == apitype.OpSame:
		c.Op, c.Quiet, c.Takes, c.Successor = plan.Update, true, nil, object.Ref{}
	case r.op == apitype.OpReplace && !r.isPatch() && c.Op != plan.Adopt:
		c.Op, c.Ref, c.Forcing = plan.Replace, r.old.ref, r.keys
		describe(c, r)
	case r.old != nil && c.Op != plan.Adopt:
		c.Op, c.Ref, c.Takes, c.Successor, c.Forcing = plan.Update, r.new.ref, nil, object.Ref{}, nil
		describe(c, r)
	default:
		c.Ref = r.new.ref
	}
}

// renameMembers is for a release with a generated name, which is not the one of the preview.
func renameMembers(changes []*plan.Change, release *plan.Change) {
	for _, c := range changes {
		if c.Release == release.Previewed {
			c.Previewed, c.Release = c.Ref, release.Ref
			c.Ref.Name = strings.ReplaceAll(c.Ref.Name, release.Previewed.Name, release.Ref.Name)
		}
	}
}

// spareMembers finds the objects that were to leave a release, and that Helm has rightly left: they are still in its manifest, or
// have been marked to be kept since the plan.
func (w *siteWork) spareMembers(ctx context.Context, client *cluster.Client) error {
	leaving, releases := cluster.Targets{}, map[object.Ref]bool{}
	for _, c := range w.proposal.Changes {
		if c.ByHelm && c.Op == plan.Delete {
			leaving[c.Ref], releases[c.Release] = c.Version, true
		}
	}
	if len(leaving) == 0 {
		return nil
	}

	after, _, err := observe.Releases(ctx, client, object.Sorted(releases))
	if err != nil {
		return err
	}
	live, err := client.Scan(ctx, leaving)
	for _, c := range w.proposal.Changes {
		untouched := object.UID(live[c.Ref]) == object.UID(c.Live) && !object.Terminating(live[c.Ref])
		if _, wasLeaving := leaving[c.Ref]; !wasLeaving || !untouched {
			continue
		}
		if after[c.Release].Objects[c.Ref] != nil {
			c.Op, c.Quiet, c.Takes, c.Previewed, w.spared[c.Ref] = plan.Update, true, nil, c.Ref, true
		} else if why := c.WhySpared(live[c.Ref], w.proposal.Inventory); why != "" {
			c.Spare(why)
			w.spared[c.Ref] = true
		}
	}
	return err
}
