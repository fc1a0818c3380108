package workload

import (
	"context"
	"fmt"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/internal/source/releases"
	"github.com/belay/belay/internal/source/render"
)

// readCRDs reads the chart's crds folder, and returns a cluster that has nothing else.
func (u *unit) readCRDs() (at helm.Cluster, err error) {
	if u.CRDs == plan.Skip {
		u.skippedCRDs, _ = render.ChartObjects(u.Chart.CRDs()) // That they do not parse may be why they are skipped.
		return at, nil
	}
	if u.crds, err = render.ChartObjects(u.Chart.CRDs()); err != nil {
		return at, u.chartFault(err)
	}
	for _, crd := range u.crds {
		at.CRDs = append(at.CRDs, crd.Object)
	}
	return at, nil
}

func (u *unit) render(ctx context.Context, at helm.Cluster, revision helm.Revision) error {
	rendering, err := u.Chart.Generate(ctx, at, revision, u.deployed)
	u.asked = rendering.Questions()
	if err != nil {
		return u.chartFault(err)
	}
	if err := u.take(rendering, at); err != nil {
		return err
	}
	if len(u.rendered)+len(u.Chart.CRDs())+len(rendering.Hooks) == 0 {
		return fault.New(fault.Input, "%s: the workload %s renders no objects", u.Source, u.Name)
	}
	return nil
}

// take makes a copy of a rendering the unit's, with the workload's edits.
func (u *unit) take(original *helm.Rendering, at helm.Cluster) error {
	editor := u.Edits.Editor()
	own := *original
	rendering, err := editor.Rendering(&own)
	if err != nil {
		return u.chartFault(err)
	}

	u.rendering = rendering
	u.images = editor.Images
	if u.rendered, err = render.ChartObjects(rendering.Files()); err != nil {
		return u.chartFault(err)
	}
	for _, hook := range rendering.Hooks {
		if _, err := render.ChartObjects([]helm.File{hook.File()}); err != nil && !hook.IsTest() {
			return u.chartFault(err)
		}
	}
	if u.hooks, err = releases.Hooks(releases.CatalogOf(at), u.release(), rendering.Hooks); err != nil {
		return u.chartFault(err)
	}
	u.asked = rendering.Questions().Outside(u.inside(at))
	return nil
}

// inside names the objects and hooks of the unit's rendering.
func (u *unit) inside(at helm.Cluster) []object.Ref {
	var refs []object.Ref
	catalog := releases.CatalogOf(at)
	for _, o := range u.rendered {
		refs = append(refs, object.RefOf(catalog.Place(o.Object, u.Namespace)))
	}
	for _, hook := range u.hooks {
		refs = append(refs, object.RefOf(hook.Object))
	}
	return refs
}

// chartFault leaves its reason to an error that has one, such as a cluster that does not answer a lookup.
func (u *unit) chartFault(err error) error {
	if !fault.Is(err, fault.Failed) {
		return fmt.Errorf("%s: the chart %s: %w", u.Source, u.Chart.Name, err)
	}
	return fault.New(fault.Input, "%s: the chart %s: %w", u.Source, u.Chart.Name, err)
}

func (u *unit) dropRendering() {
	u.rendering = nil
	u.rendered = nil
	u.hooks = nil
}
