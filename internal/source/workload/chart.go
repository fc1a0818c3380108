package workload

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/internal/source/render"
)

// refuseBusy does not overrun a `helm upgrade`.
func (s *Source) refuseBusy(v *survey, units []*unit) error {
	for _, ref := range object.Sorted(v.records) {
		timeout, workload := time.Duration(0), v.inv.Baseline.Items[ref].Workload
		if i := slices.IndexFunc(units, func(u *unit) bool { return u.release() == ref }); i >= 0 {
			timeout, workload = units[i].Timeout, units[i].Name
		} else if v.inv.Owner(ref).Whose != inventory.Ours {
			continue
		}

		if !s.selects(workload) {
			continue
		}

		// Helm has left no mark on a revision that a program or an earlier belay had it begin.
		deployed := v.inv.Baseline.Items[ref]
		if deployed.Unsure && deployed.Revision == v.records[ref].Revision() && !v.inv.Entries[ref].IsRecord() {
			continue
		}
		if err := v.records[ref].RefuseBusy(timeout); err != nil {
			return err
		}
	}
	return nil
}

// renderCharts gives each chart's unit its objects.
func (s *Source) renderCharts(ctx context.Context, client *cluster.Client, v *survey, units []*unit) error {
	var renderings errgroup.Group
	renderings.SetLimit(8)
	for _, u := range units {
		if u.Chart != nil {
			renderings.Go(func() error { return s.renderChart(ctx, client, v, u) })
		}
	}
	return renderings.Wait()
}

func (s *Source) renderChart(ctx context.Context, client *cluster.Client, v *survey, u *unit) error {
	cluster, err := u.readFolder()
	if err != nil {
		return err
	}
	cluster.Client, cluster.Found = client, func(o *object.Object) { s.Redactor.Add(redact.InSecret(o)...) }

	deployed, err := v.deployedRendering(u)
	if err != nil {
		return err
	}
	if u.Rendering != nil {
		u.rendering, u.unchanged = u.Rendering, v.inv.InStep(u.release()) && u.Rendering.Same(deployed)
		u.hooks, err = observe.CatalogOf(cluster).Hooks(u.release(), u.Rendering.Hooks)
		return err
	}

	if err := s.reuseAny(ctx, cluster, u, v.records[u.release()], deployed); err != nil {
		return err
	}
	if u.rendering == nil {
		if err := v.renderAnew(ctx, cluster, u); err != nil {
			return err
		}
	}

	if u.rendering != nil {
		u.unchanged = v.inv.InStep(u.release()) && u.rendering.Same(deployed)
		s.warnOfExpiries(u)
		s.ChartValues.Add(u.derived()...)
	}
	return nil
}

// reuseAny gives the unit the first earlier rendering of its chart and values that still holds, if there is one.
func (s *Source) reuseAny(
	ctx context.Context, cluster helm.Cluster, u *unit, records *helm.Records, deployed *helm.Rendering,
) error {
	planned, err := helm.ParseRendering(s.Planned[u.release().ID()])
	if err != nil {
		return err
	}
	if planned != nil {
		planned.Planned = true
	}

	u.deployed.Renderings = records.Renderings(u.Chart)
	if deployed != nil {
		u.deployed.Renderings = slices.Insert(u.deployed.Renderings, 0, deployed)
	}
	if planned == nil && !s.applied[u.Name] {
		u.deployed.Regenerate = s.Regenerate
	}

	for _, earlier := range []*helm.Rendering{planned, deployed, records.Rendering(u.Chart)} {
		if u.rendering != nil || !earlier.IsOf(u.Chart) {
			continue
		}
		if u.deployed.Renews(earlier, cluster, u.release()) {
			return nil
		}
		if err := s.reuse(ctx, cluster, u, earlier, records.Next()); err != nil {
			return err
		}
	}
	return nil
}

// expiryNotice is how long before its end a generated certificate is warned of.
const expiryNotice = 30 * 24 * time.Hour

// warnOfExpiries makes up for Helm, under which each upgrade renews such a certificate.
func (s *Source) warnOfExpiries(u *unit) {
	for _, expiry := range u.rendering.Expiries {
		if time.Until(expiry.Time) < expiryNotice {
			s.Log.Warn("a certificate that the chart %s has generated in %s ends on %s. To renew it, run %s",
				u.Chart.Name, expiry.Ref, expiry.Time.Format(time.DateOnly), fault.Run("deploy", "--regenerate", expiry.Ref.String()))
		}
	}
}

// checkRegenerated refuses a name that is not in any chart, since the user would take its values for renewed.
func (s *Source) checkRegenerated(v *survey) error {
	if len(s.applied)+len(s.Planned) > 0 {
		return nil
	}
	var generated []object.Ref
	for _, u := range v.units {
		if u.failure != nil {
			return nil // It is not known yet what the charts have.
		}
		if u.rendering != nil && s.selects(u.Name) {
			generated = append(generated, u.rendering.Renewable(u.release())...)
		}
	}
	return helm.CheckRegenerate(s.Regenerate, generated)
}

// deployedRendering returns that of the last deploy which went well, or nil. A baseline from before there were such
// has none, but Helm's record of that deploy does.
func (v *survey) deployedRendering(u *unit) (*helm.Rendering, error) {
	item := v.inv.Baseline.Items[u.release()]
	if item.Rendering != nil || item.Digest != u.Chart.Digest || !v.inv.InStep(u.release()) {
		return helm.ParseRendering(item.Rendering)
	}

	recorded := v.records[u.release()].Rendering(u.Chart)
	if recorded != nil {
		recorded.Standing = true
	}
	return recorded, nil
}

// reuse gives the unit an earlier rendering if that still holds.
func (s *Source) reuse(ctx context.Context, where helm.Cluster, u *unit, earlier *helm.Rendering, next helm.Revision) error {
	if err := u.take(earlier.Original(), where); err != nil {
		return err
	}
	if s.applied[u.Name] {
		return nil // What it looks up may well have changed because it is in.
	}

	renewed, err := u.Chart.Renew(ctx, where, earlier, u.inside(where), next, u.deployed)
	switch {
	case cluster.Forbidden(err):
		s.Log.Warn("could not check whether what the chart %s looks up has changed: %v", u.Chart.Name, err)
	case err != nil:
		return err
	case renewed == nil:
		u.rendering, u.rendered, u.hooks = nil, nil, nil
	default:
		u.rendering.Revision, u.rendering.Findings = renewed.Revision, renewed.Findings
		u.asked = renewed.Questions().Outside(u.inside(where))
	}
	return nil
}

// renderAnew holds back the error of a chart that may only lack what another workload has yet to bring. Its objects are
// then those of the last deploy.
func (v *survey) renderAnew(ctx context.Context, cluster helm.Cluster, u *unit) error {
	err := u.render(ctx, cluster, v.records[u.release()].Next())
	if err == nil || !u.asked.Open() {
		return err
	}

	u.failure, u.rendering, u.rendered, u.hooks = err, nil, nil, nil
	for _, item := range v.inv.Baseline.Items {
		if item.Release == u.release() && item.Fields != nil && !item.Folder {
			u.objects = append(u.objects, plan.Object{Object: item.Object(), Ref: item.Ref, Digest: item.Digest,
				Workload: u.Name, Release: item.Release})
		}
	}
	return nil
}

// readFolder reads the chart's crds folder, and returns a cluster that has nothing else.
func (u *unit) readFolder() (cluster helm.Cluster, err error) {
	if u.CRDs == plan.Skip {
		return cluster, nil
	}
	if u.crds, err = render.ChartObjects(u.Chart.CRDs()); err != nil {
		return cluster, u.chartFault(err)
	}
	for _, crd := range u.crds {
		cluster.Brought = append(cluster.Brought, crd.Object)
	}
	return cluster, nil
}

func (u *unit) render(ctx context.Context, cluster helm.Cluster, revision helm.Revision) error {
	rendering, err := u.Chart.Generate(ctx, cluster, revision, u.deployed)
	u.asked = rendering.Questions()
	if err != nil {
		return u.chartFault(err)
	}
	if err := u.take(rendering, cluster); err != nil {
		return err
	}
	if len(u.rendered)+len(u.Chart.CRDs())+len(rendering.Hooks) == 0 {
		return fault.New(fault.Input, "%s: the workload %s renders no objects", u.Source, u.Name)
	}
	return nil
}

// take makes a copy of a rendering the unit's, with the workload's edits.
func (u *unit) take(original *helm.Rendering, cluster helm.Cluster) error {
	editor, own := u.Edits.Editor(), *original
	rendering, err := editor.Rendering(&own)
	if err != nil {
		return u.chartFault(err)
	}

	u.rendering, u.images = rendering, editor.Images
	if u.rendered, err = render.ChartObjects(rendering.Files()); err != nil {
		return u.chartFault(err)
	}
	for _, hook := range rendering.Hooks {
		if _, err := render.ChartObjects([]helm.File{hook.File()}); err != nil && !hook.IsTest() {
			return u.chartFault(err)
		}
	}
	if u.hooks, err = observe.CatalogOf(cluster).Hooks(u.release(), rendering.Hooks); err != nil {
		return u.chartFault(err)
	}
	u.asked = rendering.Questions().Outside(u.inside(cluster))
	return nil
}

// inside names the objects and hooks of the unit's rendering.
func (u *unit) inside(cluster helm.Cluster) []object.Ref {
	var refs []object.Ref
	catalog := observe.CatalogOf(cluster)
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
