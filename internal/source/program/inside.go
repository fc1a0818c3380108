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

// lookInside adds the changes inside each release that is installed or upgraded, and repairs the drift in the others.
func (w *clusterWork) lookInside(ctx context.Context, client *cluster.Client) error {
	part := w.part
	for _, c := range slices.Clone(part.Changes) {
		if w.records[c.Ref] == nil {
			continue // It is no release, or has no name yet.
		}
		if !c.Writes() || c.Removes() {
			continue
		}
		if err := w.foresee(ctx, client, c); err != nil {
			return err
		}
	}

	for _, r := range w.resources {
		switch {
		case r.new == nil, r.changes(), !w.covers(r.urn):
			continue
		case !part.Inventory.InStep(r.new.ref):
			continue
		}
		for _, repair := range plan.Repairs(r.new.ref, part.Inventory, part.Rules) {
			if w.previewed.charts[r.urn]["values"].ContainsSecrets() {
				repair.Secrets.Withheld = true
			}
			w.repairs = append(w.repairs, repair)
			w.addInside(nil, repair.Change)
		}
	}
	return nil
}

// addInside adds changes that Helm or a repair makes, which ask no other manager. crds holds their chart's crds folder.
func (w *clusterWork) addInside(crds []*object.Object, changes ...*plan.Change) {
	for _, c := range changes {
		w.part.Changes = append(w.part.Changes, c)
		if !c.IsMember() || !c.Writes() {
			continue
		}

		attempt := trial{change: c, sent: c.Desired, managers: []string{w.mark.Manager}}
		for _, crd := range crds {
			if object.Defines(crd) == c.Ref.GroupKind() && !w.part.Writes(object.RefOf(crd)) {
				attempt.definition = crd
			}
		}
		if c.Live != nil {
			attempt.sent = w.part.Rules.Yield(c.Desired, c.Live)
		}
		if c.Live != nil || attempt.definition != nil {
			w.trials = append(w.trials, attempt)
		}
	}
}

// foresee leaves a chart that belay cannot render to the provider, which may well be able to.
func (w *clusterWork) foresee(ctx context.Context, client *cluster.Client, release *plan.Change) error {
	p := w.part
	p.Size += len(p.Inventory.Releases[release.Ref].Objects)
	rendered, err := w.renderRelease(ctx, client, release)
	if fault.Is(err, fault.Protected) {
		return err
	}
	if err != nil {
		w.Log.Warn("the plan cannot show what changes inside %s: %v. What Helm deletes there passes the gate during the deploy",
			release.Ref, withoutValues(err, w.previewed.charts[release.Origin.URN]))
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

	release.Origin.Chart = rendered.ChartOf(release, p.Inventory)
	inside, patches := plan.Inside(release, rendered, p.Declared, p.Inventory, p.Rules)
	w.addInside(rendered.CRDs, inside...)
	w.repairs = append(w.repairs, patches...)
	return nil
}

// withoutValues masks a Release's values in an error of its chart.
func withoutValues(err error, inputs pulumi.PropertyMap) error {
	mask := &redact.Redactor{}
	mask.Add(redact.Candidates(plain(inputs["values"]), false)...)
	return errors.New(mask.Redact(err.Error()))
}
