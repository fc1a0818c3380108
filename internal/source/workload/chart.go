package workload

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/internal/source/releases"
)

// charts renders those of a round, against its cluster.
type charts struct{ *round }

// renderAll gives each chart's unit its objects.
func (r charts) renderAll(ctx context.Context, units []*unit) error {
	var renderings errgroup.Group
	renderings.SetLimit(8)
	for _, u := range units {
		if u.Chart != nil {
			renderings.Go(func() error { return doWithout(r.round, u, r.render(ctx, u)) })
		}
	}
	return renderings.Wait()
}

// holdVersion keeps a chart that has no version at the one that is deployed.
func (r charts) holdVersion(ctx context.Context, u *unit) error {
	deployed := r.records[u.release()].Chart()
	isDeployed := r.records[u.release()].Exists() && deployed.Name == u.Chart.Name
	mayHaveMoved := u.Floats && isDeployed
	if !mayHaveMoved || deployed.Version == u.Chart.Version {
		return nil
	}

	held := *u.Workload
	update := fault.Run("lock", "--update")
	var err error
	if held.Chart, err = u.Chart.At(ctx, deployed.Version); fault.Is(err, fault.Failed) {
		return fault.New(fault.Input, "%s: the chart has no version, so it is to stay at %s: %w", u.Source, deployed.Version, err).
			WithHint("To go to %s, set helm.version, or run %s.", u.Chart.Version, update)
	}
	if err != nil {
		return err
	}

	r.Log.Warn("%s: the chart %s has no version, so it stays at %s. To go to %s, set helm.version, or run %s",
		u.Source, u.Chart.Name, deployed.Version, u.Chart.Version, update)
	u.Workload = &held
	return nil
}

func (r charts) render(ctx context.Context, u *unit) error {
	if err := r.holdVersion(ctx, u); err != nil {
		return err
	}
	at, err := u.readCRDs()
	if err != nil {
		return err
	}
	at.Client = r.client
	at.Found = func(o *object.Object) { r.Redactor.Add(redact.InSecret(o)...) }

	deployed, err := r.deployedRendering(u)
	if err != nil {
		return err
	}
	if u.Rendering != nil {
		u.rendering = u.Rendering
		u.unchanged = r.part.Inventory.InStep(u.release()) && u.Rendering.Same(deployed)
		u.hooks, err = releases.Hooks(releases.CatalogOf(at), u.release(), u.Rendering.Hooks)
		return err
	}

	if err := r.reuseAny(ctx, at, u, r.records[u.release()], deployed); err != nil {
		return err
	}
	if u.rendering == nil {
		if err := r.renderAnew(ctx, at, u); err != nil {
			return err
		}
	}

	if u.rendering != nil {
		u.unchanged = r.part.Inventory.InStep(u.release()) && u.rendering.Same(deployed)
		r.warnOfExpiries(u)
		r.ChartValues.Add(u.derived()...)
	}
	return nil
}

// reuseAny gives the unit the first earlier rendering of its chart and values that still holds, if there is one.
func (r charts) reuseAny(
	ctx context.Context, at helm.Cluster, u *unit, records *helm.Records, deployed *helm.Rendering,
) error {
	planned, err := helm.ParseRendering(r.Generated.Renderings[u.release().ID()])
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
	if planned == nil && !slices.Contains(r.Finished, u.Name) {
		u.deployed.Regenerate = r.Regenerate
	}

	for _, earlier := range []*helm.Rendering{planned, deployed, records.Rendering(u.Chart)} {
		if u.rendering != nil || !earlier.IsOf(u.Chart) {
			continue
		}
		if u.deployed.Renews(earlier, at, u.release()) {
			return nil
		}
		if err := r.reuse(ctx, at, u, earlier, records.Next()); err != nil {
			return err
		}
	}
	return nil
}

// expiryNotice is how long before its end a generated certificate is warned of.
const expiryNotice = 30 * 24 * time.Hour

// warnOfExpiries makes up for Helm, under which each upgrade renews such a certificate.
func (r charts) warnOfExpiries(u *unit) {
	for _, expiry := range u.rendering.Expiries {
		if time.Until(expiry.Time) < expiryNotice {
			r.Log.Warn("a certificate that the chart %s has generated in %s ends on %s. To renew it, run %s",
				u.Chart.Name, expiry.Ref, expiry.Time.Format(time.DateOnly), fault.Run("deploy", "--regenerate", expiry.Ref.String()))
		}
	}
}

// checkRegenerated refuses a name that is not in any chart, since the user would take its values for renewed.
func (r charts) checkRegenerated() error {
	if len(r.Finished)+len(r.Generated.Renderings) > 0 {
		return nil
	}
	var generated []object.Ref
	for _, u := range r.units {
		if u.failure != nil {
			return nil // It is not known yet what the charts have.
		}
		if u.rendering != nil && r.selects(u.Name) {
			generated = append(generated, u.rendering.Renewable(u.release())...)
		}
	}
	return helm.CheckRegenerate(r.Regenerate, generated)
}

// deployedRendering returns that of the last deploy which went well, or nil. A baseline from before there were such
// has none, but Helm's record of that deploy does.
func (r charts) deployedRendering(u *unit) (*helm.Rendering, error) {
	item := r.part.Inventory.Baseline.Items[u.release()]
	isAsRecorded := item.Digest == u.Chart.Digest && r.part.Inventory.InStep(u.release())
	if item.Rendering != nil || !isAsRecorded {
		return helm.ParseRendering(item.Rendering)
	}

	recorded := r.records[u.release()].Rendering(u.Chart)
	if recorded != nil {
		recorded.Standing = true
	}
	return recorded, nil
}

// reuse gives the unit an earlier rendering if that still holds.
func (r charts) reuse(ctx context.Context, at helm.Cluster, u *unit, earlier *helm.Rendering, next helm.Revision) error {
	if err := u.take(earlier.Original(), at); err != nil {
		return err
	}
	if slices.Contains(r.Finished, u.Name) {
		return nil // What it looks up may well have changed because it is in.
	}

	renewed, err := u.Chart.Renew(ctx, at, earlier, u.inside(at), next, u.deployed)
	switch {
	case cluster.Forbidden(err):
		r.Log.Warn("could not check whether what the chart %s looks up has changed: %v", u.Chart.Name, err)
	case err != nil:
		return err
	case renewed == nil:
		u.dropRendering()
	default:
		u.rendering.Revision = renewed.Revision
		u.rendering.Findings = renewed.Findings
		u.asked = renewed.Questions().Outside(u.inside(at))
	}
	return nil
}

// renderAnew holds back the error of a chart that may only lack what another workload has yet to bring. Its objects are
// then those of the last deploy.
func (r charts) renderAnew(ctx context.Context, at helm.Cluster, u *unit) error {
	err := u.render(ctx, at, r.records[u.release()].Next())
	if err == nil || !u.asked.Open() {
		return err
	}

	u.failure = err
	u.dropRendering()
	for _, item := range r.part.Inventory.Baseline.Items {
		isMember := item.Release == u.release() && !item.InCRDs
		if isMember && item.Fields != nil {
			u.objects = append(u.objects, plan.Object{Object: item.Object(), Ref: item.Ref, Digest: item.Digest,
				Workload: u.Name, Release: item.Release})
		}
	}
	return nil
}
