package program

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/pulumi/adapter"
	"github.com/belay/belay/internal/pulumi/engine"
)

// route gives an operation its way to each cluster. For a project, that also does what an edit of the state does for an inline
// program.
func (w *work) route(op engine.Operation, connect adapter.Connect) (engine.Operation, error) {
	op, err := w.Engine.Route(op, connect)
	if !w.Project {
		return op, err
	}

	op.Redirect.Retained = w.hints.stale
	op.Redirect.Outdated = w.hints.outdated
	op.Redirect.InPlace = w.hints.inPlace()
	prove := op.Redirect.Admit
	op.Redirect.Admit = func(ctx context.Context, provider engine.Provider) error {
		given := settings(provider.Settings)
		if err := given.refuseUnseen(); err != nil {
			return fault.New(fault.ForeignProvider, "the provider %s %w", checkpoint.NameOf(provider.URN), err).
				WithHint("Take that setting out, then run %s.", fault.Retry())
		}
		w.forcing.Store(provider.URN, given.isOn("enablePatchForce"))
		w.noteNamespace(provider.URN, given)
		return prove(ctx, provider)
	}
	return op, err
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

// withoutDropped returns the resources as they would be if the state did not have the stale entries. A project's still does.
func (w *work) withoutDropped(resources []*resource) []*resource {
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

// split sorts resources by cluster. One that is replaced on another cluster is a delete here, and a create there.
func split(clusters *target.Target, resources []*resource) map[*target.Cluster][]*resource {
	byCluster := map[*target.Cluster][]*resource{}
	add := func(r *resource) {
		on := clusters.OfProvider(r.sides()[0].provider)
		byCluster[on] = append(byCluster[on], r)
	}

	for _, r := range resources {
		if r.op == apitype.OpReplace && clusters.OfProvider(r.old.provider) != clusters.OfProvider(r.new.provider) {
			add(&resource{urn: r.urn, token: r.token, op: apitype.OpDelete, old: r.old})
			add(r.arriving())
		} else {
			add(r)
		}
	}
	return byCluster
}

// arriving returns a replacement as the create that it is to its new object.
func (r *resource) arriving() *resource {
	return &resource{urn: r.urn, token: r.token, op: apitype.OpCreate, new: r.new}
}

// warnOfRenames is for a project, which plain Pulumi may deploy next.
func warnOfRenames(log runlog.Log, aliases map[string]string) {
	var lines []string
	for _, urn := range slices.Sorted(maps.Keys(aliases)) {
		lines = append(lines, checkpoint.NameOf(aliases[urn])+" is now "+checkpoint.NameOf(urn))
	}
	log.Warn("these resources have a new name or parent. A deploy records that and keeps their objects; until one has, "+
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
