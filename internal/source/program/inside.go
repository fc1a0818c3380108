package program

import (
	"context"
	"errors"
	"maps"
	"slices"

	pulumi "github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
)

// lookInside adds the changes inside each release that is installed or upgraded, and mends the drift in the others.
func (w *siteWork) lookInside(ctx context.Context, client *cluster.Client, resources []*resource) error {
	p := w.proposal
	for _, c := range slices.Clone(p.Changes) {
		if !c.Ref.IsRelease() || !c.Writes() || c.Removes() || w.records[c.Ref] == nil {
			continue
		}
		if err := w.refuseBusy(c.Ref); err != nil {
			return err
		}
		if err := w.foresee(ctx, client, c); err != nil {
			return err
		}
	}

	for _, r := range resources {
		if r.new == nil || !r.new.ref.IsRelease() || r.changes() || !w.covers(r.urn) || !p.Inventory.InStep(r.new.ref) {
			continue
		}
		for _, c := range plan.Mends(r.new.ref, p.Inventory, p.Rules) {
			c.Secret = c.Secret || w.previewed.charts[r.urn]["values"].ContainsSecrets()
			p.Changes, w.menders[c] = append(p.Changes, c), r.urn
		}
	}
	return nil
}

// refuseBusy takes a pending revision for the stack's own if the baseline has its number, or has not got that far.
func (w *siteWork) refuseBusy(release object.Ref) error {
	inv, records := w.proposal.Inventory, w.records[release]
	deployed := inv.Baseline.Items[release].Revision
	if inv.Tracks(release) && (deployed == 0 || deployed == records.Revision()) {
		return nil
	}
	return records.RefuseBusy(0)
}

// foresee leaves a chart that belay cannot render to the provider, which may well be able to.
func (w *siteWork) foresee(ctx context.Context, client *cluster.Client, release *plan.Change) error {
	p := w.proposal
	p.Size += len(p.Inventory.Releases[release.Ref].Objects)
	rendered, err := w.renderRelease(ctx, client, release)
	if fault.Is(err, fault.Protected) {
		return err
	}
	if err != nil {
		w.Log.Warn("the plan cannot show what changes inside %s: %v. What Helm deletes there passes the gate during the deploy",
			release.Ref, withoutValues(err, w.previewed.charts[release.URN]))
		w.renewable = append(append(w.renewable, release.Ref), object.Sorted(p.Inventory.Releases[release.Ref].Objects)...)
		return ctx.Err()
	}

	targets := cluster.Targets{}
	for _, o := range rendered.Objects {
		targets[object.RefOf(o)] = o.GroupVersionKind().Version
	}
	for _, hook := range rendered.Hooks {
		targets[object.RefOf(hook.Object)] = hook.GroupVersionKind().Version
	}
	live, err := client.Scan(ctx, targets)
	if err != nil {
		return err
	}
	maps.Copy(p.Inventory.Live, live)

	inside := plan.Inside(release, rendered, p.Declared, p.Inventory, p.Rules)
	for _, c := range inside {
		if c.Ahead != plan.Nothing {
			w.menders[c] = release.URN
		}
	}
	p.Changes = append(p.Changes, inside...)
	return nil
}

// withoutValues masks a Release's values in an error of its chart.
func withoutValues(err error, inputs pulumi.PropertyMap) error {
	mask := &redact.Redactor{}
	mask.Add(redact.Candidates(plain(inputs["values"]), false)...)
	return errors.New(mask.Redact(err.Error()))
}
