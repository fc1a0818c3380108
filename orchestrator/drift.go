package orchestrator

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay/belay/internal/drift"
	"github.com/belay/belay/internal/journal"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/lease"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/plan"
	"github.com/belay/belay/internal/secrets"
	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/orchestrator/result"
)

// Drift compares the cluster with what was last deployed. It takes no lease, starts no engine and writes nothing.
// Drift is an outcome, not an error. If a deploy overlaps the scan and might explain it, the error matches result.ErrLocked.
func (o *Orchestrator) Drift(ctx context.Context) (*result.Report, error) {
	return o.do(ctx, "drift", func(ctx context.Context, r *run) error {
		r.phase("load")
		if err := r.open(ctx, false); err != nil {
			return err
		}
		runs, err := r.journal.Runs(ctx)
		if err != nil {
			return err
		}
		if err := r.loadForDrift(ctx); err != nil {
			return err
		}
		r.phase("scan")
		checked, leftOut, unsure := 0, 0, r.unsure()
		for _, s := range r.sites {
			items := slices.DeleteFunc(r.baselineAt(s), func(item journal.Item) bool {
				skip := unsure[item.Ref] || unsure[item.Release]
				if skip && !item.Ref.IsRelease() {
					leftOut++
				}
				return skip
			})
			if err := r.compare(ctx, s.client, items); err != nil {
				return err
			}
			checked += len(slices.DeleteFunc(items, func(item journal.Item) bool { return item.Fields == nil }))
		}
		if err := r.compareGKE(ctx, &checked); err != nil {
			return err
		}
		// What is missing from another cluster is no drift.
		if len(r.report.Changes) > 0 {
			if err := r.prove(ctx, r.options.PreflightTimeout); err != nil {
				r.report.Changes = []result.Change{}
				return err
			}
		}
		if err := r.checkOverlap(ctx, runs, leftOut); err != nil {
			return err
		}
		if r.summarize("no drift in %s", text.Count(checked, "object")); len(r.report.Changes) > 0 {
			r.report.Outcome = result.Drifted
			r.summarize("drift in %d of %s", len(r.report.Changes), text.Count(checked, "object"))
		}
		return nil
	})
}

func (r *run) loadForDrift(ctx context.Context) error {
	if err := r.load(ctx); err != nil {
		return err
	}
	if err := r.preflight(ctx, nil); err != nil {
		return err
	}
	if err := r.requireState(); err != nil {
		return err
	}
	if r.stack.External || len(r.baseline.Items) == 0 {
		return r.deriveBaseline(ctx)
	}
	return nil
}

// deriveBaseline takes the baseline from the state, unless the stored one goes with this very state.
func (r *run) deriveBaseline(ctx context.Context) error {
	if r.baseline.State == r.state.Digest() {
		return nil
	}
	r.baseline = journal.Baseline{Items: map[object.Ref]journal.Item{}}
	for _, s := range r.sites {
		items, err := plan.Recorded(ctx, s.client, r.entriesAt(s), r.key)
		if err != nil {
			return err
		}
		for _, item := range items {
			item.Provider = s.provider
			r.baseline.Items[item.Key()] = item
		}
	}
	return nil
}

func (r *run) baselineAt(s *site) []journal.Item {
	var items []journal.Item
	for _, key := range object.Sorted(r.baseline.Items) {
		if item := r.baseline.Items[key]; item.Provider == s.provider {
			items = append(items, item)
		}
	}
	return items
}

// unsure returns what a deploy that failed, died or is still running may have changed.
func (r *run) unsure() map[object.Ref]bool {
	refs := map[object.Ref]bool{}
	for ref, item := range r.baseline.Items {
		refs[ref] = item.Unsure
	}
	if r.intent != nil {
		for _, touch := range r.intent.Touches {
			refs[touch.Ref] = true
		}
	}
	return refs
}

// scan reads the objects of a baseline, and finds the rules to compare them by.
func (r *run) scan(ctx context.Context, client *kube.Client, items []journal.Item) (kube.Live, drift.Rules, error) {
	targets, wanted, rules := kube.Targets{}, map[object.Ref]*object.Object{}, r.rules()
	for _, item := range items {
		if item.Fields != nil {
			targets[item.Ref], wanted[item.Ref] = item.Object().GroupVersionKind().Version, item.Object()
		}
	}
	live, err := client.Scan(ctx, targets)
	if err == nil {
		rules.Autoscaled, err = plan.Autoscaled(ctx, client, wanted, live)
	}
	return live, rules, err
}

func (r *run) compare(ctx context.Context, client *kube.Client, items []journal.Item) error {
	live, rules, err := r.scan(ctx, client, items)
	if err != nil {
		return err
	}
	masks := map[object.Ref]*secrets.Redactor{{}: r.redactor}
	for _, item := range items {
		if item.Ref.IsRelease() {
			masks[item.Ref] = &secrets.Redactor{}
			masks[item.Ref].Add(item.Masks...)
		} else if item.Fields != nil {
			r.redactor.Add(secrets.InSecret(item.Object())...)
		}
	}
	for _, item := range items {
		change := drift.ChangeOf(result.Missing, item.Ref, item.Release)
		if item.Fields == nil || live[item.Ref] == nil && object.SelfDeleting(item.Object()) {
			continue
		}
		if live[item.Ref] != nil {
			diffs := rules.Drift(item.Object(), live[item.Ref])
			if item.UID == "" {
				diffs = drift.WithoutZeros(diffs)
			}
			if change.Op = result.Changed; len(diffs) == 0 {
				continue
			}
			screen := drift.Screen{Secret: item.Secret, Masks: []*secrets.Redactor{r.redactor, cmp.Or(masks[item.Release], r.redactor)}}
			for _, d := range diffs {
				field := screen.Field(d)
				field.Old, field.New = field.New, field.Old
				change.Fields = append(change.Fields, field)
			}
		}
		r.report.Changes = append(r.report.Changes, change)
	}
	return nil
}

// compareGKE knows only whether a cluster and its pools exist. Their settings are compared by plan.
func (r *run) compareGKE(ctx context.Context, checked *int) error {
	for _, e := range r.state.Entries {
		if !e.IsResource() || !r.ownsInGKE(e) {
			continue
		}
		*checked++
		if exists, err := r.exists(ctx, e); err != nil {
			return err
		} else if !exists {
			r.report.Changes = append(r.report.Changes, drift.ChangeOf(result.Missing, e.Ref, object.Ref{}))
		}
	}
	return nil
}

// checkOverlap raises no alarm over differences that a deploy may have made while the scan ran.
func (r *run) checkOverlap(ctx context.Context, runsBefore []result.Run, unsure int) error {
	other, err := r.overlapping(ctx, runsBefore)
	switch {
	case err != nil:
		return err
	case other != "" && len(r.report.Changes)+unsure > 0:
		r.report.Changes = []result.Change{}
		return result.Errorf(result.ReasonLease, "the scan overlapped a deploy, so it says nothing about drift: %s", other).
			WithHint("Once that has ended, run %s.", r.retry())
	case other != "":
		r.warn("the scan overlapped a deploy: %s", other)
	case unsure > 0:
		r.warn("left out %s that a deploy did not finish with; run %s", text.Count(unsure, "object"), r.command("deploy"))
	}
	return nil
}

func (r *run) overlapping(ctx context.Context, runsBefore []result.Run) (string, error) {
	changesCluster := func(command string) bool { return command == "deploy" || command == "destroy" }
	holder, err := r.desk.Holder(ctx)
	if err != nil {
		return "", err
	}
	if holder != nil && changesCluster(holder.Command) {
		// A dead run's lease stays until the next run, and must not mute drift all that time.
		if alive, err := r.desk.Alive(ctx, *holder); alive || err != nil {
			return lease.Describe(*holder), err
		}
	}
	runs, err := r.journal.Runs(ctx)
	if len(runs) > 0 && changesCluster(runs[0].Command) && !slices.Equal(runs, runsBefore) {
		return runs[0].Who + " ran " + runs[0].Command + " meanwhile", err
	}
	if err != nil || !r.stack.External {
		return "", err
	}
	locks, err := r.store.Locks(ctx)
	if len(locks) > 0 && holder == nil && !locks[0].TakenByBelay() {
		return "pulumi, run by " + locks[0].String(), err
	}
	return "", err
}
