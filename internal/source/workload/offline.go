package workload

import (
	"context"
	"maps"
	"slices"

	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/internal/source/render"
)

// CheckFiles finds what is declared twice outside charts, and renders none: one that needs a lookup takes a cluster.
func CheckFiles(workloads []*render.Workload) error {
	_, err := declare(&cluster.API{}, unitsOf(workloads))
	return err
}

// Rendered is what a workload declares, as far as that is known without a cluster.
type Rendered struct {
	*render.Workload
	// Declared is what the stack would track. CRDs is from the chart's crds folder.
	Declared, CRDs []plan.Object
	Hooks          []object.Hook
	// Derived holds the words that the chart has made of secrets, or has generated.
	Derived []string
}

// Render renders the selected workloads as for a first install, in the order in which they go in.
func Render(
	ctx context.Context, workloads []*render.Workload, at helm.Cluster, choice Choice, log runlog.Log,
) ([]Rendered, error) {
	units := unitsOf(workloads)
	for _, u := range units {
		if u.Chart == nil {
			continue
		}
		if err := u.renderOffline(ctx, at); err != nil && choice.selects(u.Name) {
			return nil, err
		} else if err != nil {
			u.giveUp(err)
		}
	}

	d, err := declare(&cluster.API{}, units)
	if err != nil {
		return nil, err
	}
	if err := choice.checkNames(slices.Collect(maps.Keys(d.named))); err != nil {
		return nil, err
	}
	if err := choice.check(d, log); err != nil {
		return nil, err
	}

	var all []Rendered
	for _, u := range slices.SortedStableFunc(slices.Values(units), byDepth) {
		rendered := Rendered{Workload: u.Workload, Declared: u.objects, Hooks: u.hooks, Derived: u.derived()}
		for _, b := range u.fromCRDs {
			rendered.CRDs = append(rendered.CRDs, b.Object)
		}
		if choice.selects(u.Name) {
			all = append(all, rendered)
		}
	}
	return all, nil
}

func (u *unit) renderOffline(ctx context.Context, at helm.Cluster) error {
	offline, err := u.readCRDs()
	if err != nil {
		return err
	}
	offline.Version = at.Version
	return u.render(ctx, offline, helm.Revision{Number: 1})
}

// Objects returns all that a workload would send: its crds folder, its hooks, and then the rest.
func (r Rendered) Objects() []plan.Object {
	objects := slices.Clone(r.CRDs)
	for _, hook := range r.Hooks {
		objects = append(objects, plan.Object{Object: hook.Object, Ref: object.RefOf(hook.Object)})
	}
	return append(objects, r.Declared...)
}
