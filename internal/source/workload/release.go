package workload

import (
	"context"

	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/pulumi/inline"
	"github.com/belay/belay/internal/source/helm"
)

// releaseSteps installs or upgrades a release in Helm's order: the crds folder, a pending revision, the hooks before,
// the objects kind by kind, the wait, and the hooks after. Only then is the revision the deployed one.
func (w *work) releaseSteps(u *unit, release *plan.Change, members []*plan.Change) []inline.Step {
	hooks := w.hooksOf(release, u.Timeout)
	begin := func(ctx context.Context) error {
		if err := w.installFolder(ctx, u); err != nil {
			return err
		}
		pending, err := w.records[release.Ref].Begin(ctx, w.client, u.Chart, u.rendering, w.inv.Mark)
		if err != nil {
			return w.settle(release.Ref, err)
		}
		w.pending.Store(release.Ref, pending)
		return hooks.before(ctx)
	}
	end := func(ctx context.Context) error {
		if err := w.await(ctx, u, nil); err != nil {
			return err
		}
		if err := hooks.after(ctx); err != nil {
			return err
		}
		pending, _ := w.pending.Load(release.Ref)
		return w.settle(release.Ref, pending.(*helm.Pending).Succeed())
	}

	steps := []inline.Step{{Then: begin}}
	for _, kind := range inInstallOrder(u, members) {
		steps = append(steps, w.step(kind))
	}
	return append(steps, inline.Step{Then: end})
}

// inInstallOrder groups changes by kind, as Helm has sorted the manifest. What would turn other requests away while its
// own server is starting goes last, as it does among manifests.
func inInstallOrder(u *unit, members []*plan.Change) [][]*plan.Change {
	ranks := map[string]int{}
	for _, o := range u.objects {
		if _, ranked := ranks[o.Ref.Kind]; !ranked {
			ranks[o.Ref.Kind] = len(ranks)
		}
	}

	kinds := make([][]*plan.Change, len(ranks)+1)
	for _, c := range members {
		rank := ranks[c.Ref.Kind]
		if plan.Tier(c.Ref) == plan.Tiers-1 && c.Ref.Kind != "APIService" {
			rank = len(ranks)
		}
		kinds[rank] = append(kinds[rank], c)
	}
	return kinds
}

// failPending closes the revisions that were begun and have not succeeded. One that cannot be closed is mended by the
// next deploy.
func (w *work) failPending(ctx context.Context) {
	for ref, pending := range w.pending.Range {
		release := ref.(object.Ref)
		if w.isDone(release) {
			continue
		}
		_ = w.failures.Add(nil, release)
		if err := pending.(*helm.Pending).Fail(); err != nil && ctx.Err() == nil {
			w.Log.Warn("%v", err)
		}
	}
}
