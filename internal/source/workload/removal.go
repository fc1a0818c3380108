package workload

import (
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/source/helm"
)

// pass is one start of the engine, and what belay does around it to uninstall releases.
type pass struct {
	// starting holds the releases whose pre-delete hooks run first, and ending those that are empty afterwards.
	starting, deletes, ending []*plan.Change
}

// passes orders the deletes: dependents first, and namespaces and definitions last, once no record or hook needs them.
// The first pass also applies. It is the only one, unless a hook or a record has to come between two deletes.
func (w *work) passes() []*pass {
	levels := map[int][]*plan.Change{}
	for _, c := range w.now {
		if c.Op == plan.Delete {
			level := (w.waveOf(c) + plan.Tiers - 1) / plan.Tiers
			levels[level] = append(levels[level], c)
		}
	}

	passes := []*pass{{}}
	for _, level := range slices.Backward(slices.Sorted(maps.Keys(levels))) {
		releases := slices.DeleteFunc(slices.Clone(levels[level]), func(c *plan.Change) bool { return !c.Ref.IsRelease() })
		hooked := slices.ContainsFunc(releases, func(c *plan.Change) bool { return len(c.Hooks.Before) > 0 })
		current := passes[len(passes)-1]
		closing := slices.ContainsFunc(current.ending, func(c *plan.Change) bool { return level == 0 || len(c.Hooks.After) > 0 })
		if hooked || closing {
			current = &pass{starting: releases}
			passes = append(passes, current)
		}
		current.ending = append(current.ending, releases...)
		byEngine := slices.DeleteFunc(levels[level], func(c *plan.Change) bool { return !c.ByEngine() })
		current.deletes = append(current.deletes, byEngine...)
	}
	return passes
}

// waveOf puts an object that the baseline does not have with the rest of its release.
func (w *work) waveOf(c *plan.Change) int {
	items := w.inv.Baseline.Items
	return max(items[c.Ref].Wave, plan.Wave(c.Ref, items[c.Release].Wave/plan.Tiers))
}

// checkUninstalls refuses to empty a release that someone has changed since the plan.
func (w *work) checkUninstalls(ctx context.Context) error {
	for _, c := range w.now {
		if c.Op == plan.Delete && c.Ref.IsRelease() {
			if err := w.records[c.Ref].Unchanged(ctx, w.client); err != nil {
				return w.settle(c.Ref, err)
			}
		}
	}
	return nil
}

// uninstall is a release on its way out.
type uninstall struct {
	*hookRun
	records *helm.Records
}

func (w *work) uninstallOf(release *plan.Change) uninstall {
	return uninstall{w.hooksOf(release, w.DeleteTimeout), w.records[release.Ref]}
}

// start notes in the record that the hooks have run, so that another try does not need what they needed.
func (u uninstall) start(ctx context.Context) error {
	if err := u.before(ctx); err != nil {
		return u.stuck(err)
	}
	return u.records.BeginUninstall(u.client, u.inv.Mark)
}

func (u uninstall) end(ctx context.Context) error {
	if err := u.after(ctx); err != nil {
		return u.stuck(err)
	}
	return u.settle(u.release.Ref, u.records.Purge(u.client))
}

func (u uninstall) stuck(err error) error {
	ref := u.release.Ref
	return u.settle(ref, fault.New(fault.Of(err).Reason, "%w", err).WithHint(
		"Mend what the hook needs, or do without it: `helm uninstall %s -n %s --no-hooks`. Then run %s.",
		ref.Name, ref.Namespace, fault.Retry()))
}

// each does one thing to several uninstalls side by side.
func each(
	ctx context.Context, releases []*plan.Change, uninstalls map[object.Ref]uninstall, do func(uninstall, context.Context) error,
) error {
	var group errgroup.Group
	for _, c := range releases {
		group.Go(func() error { return do(uninstalls[c.Ref], ctx) })
	}
	return group.Wait()
}
