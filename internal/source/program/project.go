package program

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/pulumi/engine"
)

// redirect leads a project's providers to their clusters, and does what an edit of the state does for an inline program.
func (w *work) redirect(steer target.Steer) engine.Redirect {
	redirect := w.Target.Redirect(steer)
	redirect.Spared, redirect.Outdated = w.hints.stale, w.hints.outdated

	prove := redirect.Admit
	redirect.Admit = func(ctx context.Context, provider engine.Provider) error {
		given := settings(provider.Settings)
		if err := given.refuseUnseen(); err != nil {
			return fault.New(fault.ForeignProvider, "the provider %s %w", checkpoint.NameOf(provider.URN), err).
				WithHint("Take that setting out, then run %s.", fault.Retry())
		}

		w.forcing.Store(provider.URN, given.isOn("enablePatchForce"))
		w.noteNamespace(provider.URN, given)
		return prove(ctx, provider)
	}
	return redirect
}

// forced returns the URNs of the resources whose provider has enablePatchForce.
func (w *work) forced(resources []*resource) map[string]bool {
	forced := maps.Clone(w.previewed.forced)
	for _, r := range resources {
		if r.new == nil {
			continue
		}
		if forcing, _ := w.forcing.Load(r.new.provider); forcing == true {
			forced[r.urn] = true
		}
	}
	return forced
}

// withoutSpared returns the resources as they would be if the state did not have the stale entries. A project's still does.
func (w *work) withoutSpared(resources []*resource) []*resource {
	var kept []*resource
	for _, r := range resources {
		switch {
		case r.old == nil || !w.hints.stale[r.old.key]:
			kept = append(kept, r)
		case r.new != nil:
			kept = append(kept, r.arriving())
		}
	}
	return kept
}

// split sorts resources by site. One that is replaced on another cluster is a delete here, and a create there.
func (w *work) split(resources []*resource) map[*target.Site][]*resource {
	bySite := map[*target.Site][]*resource{}
	add := func(r *resource) {
		site := w.Target.SiteOfProvider(r.sides()[0].provider)
		bySite[site] = append(bySite[site], r)
	}

	for _, r := range resources {
		if r.op == apitype.OpReplace && w.Target.SiteOfProvider(r.old.provider) != w.Target.SiteOfProvider(r.new.provider) {
			add(&resource{urn: r.urn, token: r.token, op: apitype.OpDelete, old: r.old})
			add(r.arriving())
		} else {
			add(r)
		}
	}
	return bySite
}

// arriving returns a replacement as the create that it is to its new object.
func (r *resource) arriving() *resource {
	return &resource{urn: r.urn, token: r.token, op: apitype.OpCreate, new: r.new}
}

// placeUnknown moves the changes that were planned for a cluster not yet known to where the update has made them. One
// whose object turned out to be there already is no change.
func (w *work) placeUnknown(made map[*target.Site][]*resource) {
	unknown := w.Target.Unknown()
	if unknown == nil {
		return
	}

	waiting := w.on(unknown).proposal
	for site, resources := range made {
		for _, r := range resources {
			i := slices.IndexFunc(waiting.Changes, func(c *plan.Change) bool { return c.URN == r.urn })
			if i < 0 || r.new == nil || site == unknown {
				continue
			}

			if r.old == nil {
				w.on(site).proposal.Changes = append(w.on(site).proposal.Changes, waiting.Changes[i])
			}
			waiting.Changes = slices.Delete(waiting.Changes, i, i+1)
		}
	}
}

// emptied returns the sites that have no entries left, and whose clusters the run has deleted.
func (w *work) emptied(before *checkpoint.State, outcome engine.Outcome) []*target.Site {
	if w.left == nil {
		return nil
	}
	deleted := map[string]bool{}
	for _, c := range w.proposal.Changes {
		if c.Ref.IsCloud() && c.Removes() {
			deleted[c.URN] = outcome.Done[c.URN]
		}
	}

	var sites []*target.Site
	for _, site := range w.Target.Sites() {
		wasDeleted := func(cluster checkpoint.Entry) bool { return deleted[cluster.URN] }
		if len(site.Entries(w.left)) == 0 && slices.ContainsFunc(before.Hosts(site.Entries(before)), wasDeleted) {
			sites = append(sites, site)
		}
	}
	return sites
}

// warnOfRenames tells of what changes no object, and so is in no plan.
func (w *work) warnOfRenames() {
	var lines []string
	for _, urn := range slices.Sorted(maps.Keys(w.hints.aliases)) {
		lines = append(lines, checkpoint.NameOf(w.hints.aliases[urn])+" is now "+checkpoint.NameOf(urn))
	}
	w.Log.Warn("these resources have a new name or parent. A deploy records that and keeps their objects; until one has, "+
		"plain pulumi up would delete them:%s", text.Bullets(lines))
}

// askForAliases is for renames that are still a create and a delete, although the engine was given an alias for each.
func askForAliases(aliases map[string]string) error {
	var lines []string
	for _, urn := range slices.Sorted(maps.Keys(aliases)) {
		lines = append(lines, fmt.Sprintf("%s: aliases: [%q]", checkpoint.NameOf(urn), aliases[urn]))
	}
	return fault.New(fault.StillDeclared, "these resources were renamed, and the engine would delete their objects, "+
		"since it takes no alias from belay:%s", text.Bullets(lines)).
		WithHint("Give each that option in the program, or upgrade the Pulumi CLI. Then run %s.", fault.Retry())
}

func askForImports(releases []object.Ref) error {
	var lines []string
	for _, ref := range releases {
		lines = append(lines, fmt.Sprintf("%s: import: %q", ref, ref.ID()))
	}
	return fault.New(fault.NotOwned, "these Helm releases exist, and this stack did not make them:%s", text.Bullets(lines)).
		WithHint("To take one over, give its resource that option in the program. Then run %s.", fault.Retry())
}
