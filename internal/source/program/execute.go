package program

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/belay/belay/internal/base/grace"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/pulumi/relay"
	"github.com/belay/belay/internal/source"
)

// Execute lends the engine the stack's own state.
func (w *work) Execute(ctx context.Context, means source.Means) source.Execution {
	var failures source.Failures
	mended := map[*plan.Change]bool{}

	applied, outcome, err := w.apply(ctx, means, &failures)
	if err == nil {
		err = w.eachSite(means, func(site *siteWork, means source.Means) error {
			return failures.Add(site.mend(ctx, means.Client, mended))
		})
	}

	ctx, done := grace.Through(ctx, grace.Judgement)
	defer done()

	reclaimErr := w.reclaim(ctx, means, applied)
	w.correct(w.withoutSpared(collect(outcome.Steps)))
	if err == nil && w.left != nil {
		err = w.eachSite(means, func(site *siteWork, means source.Means) error {
			if err := site.spareMembers(ctx, means.Client); err != nil {
				return err
			}
			return failures.Add(site.checkPatches(ctx, means))
		})
	}

	if err = cmp.Or(failures.Err(), err); reclaimErr != nil {
		err = errors.Join(reclaimErr, err)
	}

	execution := w.on(means.Site).execution(err, outcome, failures.Refs(), mended)
	execution.Others, execution.Emptied = map[*target.Site]source.Execution{}, w.emptied(means.Records.State, outcome)
	for _, part := range w.proposal.Others {
		execution.Others[part.Site] = w.on(part.Site).execution(err, outcome, failures.Refs(), mended)
	}
	return execution
}

// eachSite goes through those that are on a cluster.
func (w *work) eachSite(means source.Means, do func(*siteWork, source.Means) error) error {
	for _, site := range w.Target.Sites() {
		own, err := means.On(site)
		if err == nil {
			err = do(w.on(site), own)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *work) apply(ctx context.Context, means source.Means, failures *source.Failures) (*pinner, engine.Outcome, error) {
	err := w.eachSite(means, func(site *siteWork, means source.Means) error {
		if err := site.takeOver(ctx, means.Client); err != nil {
			return err
		}
		return site.prepareReleases(means.Client)
	})
	if err != nil {
		return nil, engine.Outcome{}, err
	}

	steps := &begun{steps: map[object.Ref][]apitype.StepEventMetadata{}}
	op := engine.Operation{Key: means.Records.Key, Progress: w.Log.Progress, Starting: steps.add, Listener: w.Log}
	op, err = w.routed(op, func(site *target.Site) (*cluster.Client, relay.Policy, error) {
		own, err := means.On(site)
		if err != nil {
			return nil, relay.Policy{}, err
		}
		late := &lateGate{siteWork: w.on(site), means: own, failures: failures, begun: steps}
		deletes := source.Deletes{Client: own.Client, Set: late.proposal.Set, Inventory: late.proposal.Inventory,
			Timeout: w.DeleteTimeout, Log: w.Log, Failures: failures, Spared: &late.reprieved, Next: late.next}

		policy := relay.Policy{NoSchema: !w.Project && late.proposal.Empty()} // The preview has validated it all.
		policy.Secrecy = late.secrecy()
		policy.Finished, err = site.View(means.Records).State.FinishedJobs(ctx, means.Records.Key)
		return own.Client, late.steer(deletes.Steer(policy)), err
	})
	if err != nil {
		return nil, engine.Outcome{}, err
	}

	if op.Loan, err = means.Ledger.Lend(ctx); err != nil {
		return nil, engine.Outcome{}, err
	}
	if w.Destroy {
		outcome, err := w.Engine.Destroy(ctx, op)
		return nil, outcome, err
	}
	return w.run(ctx, op, func(op engine.Operation) (engine.Outcome, error) { return w.Engine.Up(ctx, op) })
}

// reclaim takes the state back from the engine.
func (w *work) reclaim(ctx context.Context, means source.Means, applied *pinner) (err error) {
	left, err := means.Ledger.Reclaim(ctx)
	if left == nil || err != nil {
		return err
	}
	if w.key, err = means.Ledger.KeyOf(ctx, left, means.Records.Key); err != nil {
		return err
	}

	if w.left = left; applied != nil {
		w.left = w.hints.forget(applied.withProviderOrder(left))
	}
	return nil
}

// correct makes the proposal say what the engine has really done, and where.
func (w *work) correct(made []*resource) {
	bySite := w.split(made)
	w.placeUnknown(bySite)

	for _, site := range w.Target.Parts() {
		on := w.on(site)
		on.proposal.Changes, on.spared = correct(on.proposal.Changes, bySite[site])
		maps.Copy(on.spared, on.reprieved.Drop())
		on.proposal.Changes = append(on.proposal.Changes, on.upgrades.late...)
	}
	w.publish()
}

func (w *siteWork) execution(
	err error, outcome engine.Outcome, failed map[object.Ref]bool, mended map[*plan.Change]bool,
) source.Execution {
	execution := source.Execution{Err: err, Done: map[object.Ref]bool{}, Failed: failed}
	for _, c := range w.proposal.Changes {
		made := c.URN != "" && (outcome.Done[c.URN] || err == nil)
		execution.Done[c.Ref] = execution.Done[c.Ref] || made || mended[c]
		execution.Failed[c.Ref] = execution.Failed[c.Ref] || c.URN != "" && outcome.Failed[c.URN]
	}
	return execution
}

// secrecy lists the objects that have a secret among their inputs.
func (w *siteWork) secrecy() map[object.Ref]relay.Secrecy {
	secrecy := map[object.Ref]relay.Secrecy{}
	for _, r := range w.resources {
		if r.new != nil && w.previewed.declared[r.urn].inputs.ContainsSecrets() {
			secrecy[r.new.ref] = relay.NoCopies
		}
	}
	return secrecy
}

// managerOf returns the field manager that an object is applied under, or "" if a project has applied it in another way.
func (w *siteWork) managerOf(ref object.Ref) string {
	if w.Project {
		return w.proposal.Inventory.Entries[ref].Manager
	}
	return w.mark.Manager
}

// takeOver makes the stack the only owner of the fields that are leaving its objects, since an apply removes no other.
func (w *siteWork) takeOver(ctx context.Context, client *cluster.Client) error {
	for _, c := range w.proposal.Changes {
		shared := func(leaving diff.Diff) bool { return diff.Shared(c.Live, leaving) }
		manager := w.managerOf(c.Ref)
		if manager == "" || !slices.ContainsFunc(c.Leaving, shared) {
			continue
		}
		if err := client.TakeOver(ctx, c.Live, c.Leaving, manager); err != nil {
			return fmt.Errorf("cannot take over the fields that leave %s: %w", c.Ref, err)
		}
	}
	return nil
}
