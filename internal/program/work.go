package program

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/drift"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/grace"
	"github.com/belay/belay/internal/helm"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/plan"
	"github.com/belay/belay/internal/relay"
	"github.com/belay/belay/internal/seal"
	"github.com/belay/belay/internal/secrets"
	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/programs"
)

// work is a program being previewed, and then applied.
type work struct {
	*Source
	key      *seal.Key
	mark     object.Mark
	recorded recorded
	// config has the default provider led through belay, and defaults is what that keeps of its settings.
	config   engine.Config
	defaults settings
	// bound is set if the engine's saved plan binds too, since another cloud's requests pass no permit.
	bound bool

	hints hints
	// handles holds the entries of the releases that are adopted.
	handles map[object.Ref]state.Entry
	// edited holds the URNs of the releases whose chart, in a folder, is no longer the one that Helm has.
	edited map[string]bool
	// previewed is what the last preview has shown of the program.
	previewed *pinner
	// rehearsed maps the Ref of each object to what the provider sent of it as a dry run.
	rehearsed sync.Map

	proposal *source.Proposal
	records  map[object.Ref]*helm.Records
	// menders gives the URN of the release for each write that takes drift back.
	menders map[*change.Change]string

	// left is the state as the engine has left it, and spared holds the deletes that it had no need of.
	left   *state.State
	spared map[object.Ref]bool
}

func newWork(ctx context.Context, s *Source, basis source.Basis) (_ *work, err error) {
	w := &work{Source: s, key: basis.Records.Key, mark: basis.Inventory.Mark, config: s.Config, hints: newHints(),
		bound: basis.Records.State.HoldsCloud() || basis.Client == nil, handles: map[object.Ref]state.Entry{},
		menders: map[*change.Change]string{}, edited: map[string]bool{}}
	w.previewed = newPinner(w)
	if w.key == nil {
		// A plan must not leave a key behind, and nothing is kept that this one encrypts.
		throwaway := &secrets.Keyring{Passphrase: func(bool) (string, error) { return rand.Text(), nil }}
		if w.key, err = throwaway.Create(ctx, ""); err != nil {
			return nil, err
		}
	}
	if s.Cluster == nil {
		return w, nil
	}

	if w.recorded, err = recordedIn(ctx, basis.Records.State, basis.Inventory, w.key); err != nil {
		return nil, err
	}
	return w, w.admitDefault(ctx)
}

// run gives an operation the program, and returns what that has shown of itself.
func (w *work) run(
	ctx context.Context, op engine.Operation, operation func(engine.Operation) (engine.Outcome, error),
) (*pinner, engine.Outcome, error) {
	p := newPinner(w)
	op.Program, op.Config, op.Scope, op.Listener = w.Program, w.config, w.Scope, w.Log
	op.Bound, op.Outputs = w.bound, w.previewed.exports

	if w.Cluster != nil {
		op.Transform, op.ForceApply = p.transform, true // The gate has judged the conflicts.
		op.Program = programs.Pinned(w.Program, plan.Pinning{
			Registered: func(provider string) { p.locked(func() { p.pinned = provider }) },
			Exports:    func(names []string) { p.locked(func() { p.exports = names }) },
			Refers: func(stack string) error {
				if op.Scratch == nil {
					return nil
				}
				return p.refusals.Add(w.Engine.Share(ctx, stack))
			},
		})
	}

	outcome, err := operation(op)
	return p, outcome, cmp.Or(p.refusals.Err(), err)
}

// Execute lends the engine the stack's own state.
func (w *work) Execute(ctx context.Context, means source.Means) source.Execution {
	var failures source.Failures
	execution := source.Execution{Done: map[object.Ref]bool{}}
	applied, outcome, err := w.apply(ctx, means, &failures)
	if err == nil {
		err = failures.Add(w.mend(ctx, means.Client, execution.Done))
	}

	ctx, done := grace.Through(ctx, grace.Judgement)
	defer done()
	left, reclaimErr := means.Ledger.Reclaim(ctx)
	if w.left = left; left != nil && applied != nil {
		w.left = w.hints.forget(applied.withProviderOrder(left))
	}

	w.proposal.Changes, w.spared = correct(w.proposal.Changes, collect(outcome.Steps))
	w.proposal.Sort()
	if err == nil {
		err = w.spareMembers(ctx, means.Client)
	}
	if err == nil && w.left != nil {
		err = failures.Add(w.checkPatches(ctx, means))
	}

	execution.Err, execution.Failed = cmp.Or(failures.Err(), err), failures.Refs()
	if reclaimErr != nil {
		execution.Err = errors.Join(reclaimErr, execution.Err)
	}
	for _, c := range w.proposal.Changes {
		if c.URN != "" {
			execution.Done[c.Ref] = execution.Done[c.Ref] || outcome.Done[c.URN] || execution.Err == nil
			execution.Failed[c.Ref] = execution.Failed[c.Ref] || outcome.Failed[c.URN]
		}
	}
	return execution
}

func (w *work) apply(ctx context.Context, means source.Means, failures *source.Failures) (*pinner, engine.Outcome, error) {
	if err := w.takeOver(ctx, means.Client); err != nil {
		return nil, engine.Outcome{}, err
	}
	if err := w.prepareReleases(means.Client); err != nil {
		return nil, engine.Outcome{}, err
	}
	loan, err := means.Ledger.Lend(ctx)
	if err != nil {
		return nil, engine.Outcome{}, err
	}

	deletes := source.Deletes{Client: means.Client, Set: w.proposal.Set, Timeout: w.DeleteTimeout, Log: w.Log, Failures: failures,
		Next: w.next}
	late := &lateGate{work: w, means: means, failures: failures, started: map[object.Ref][]apitype.StepEventMetadata{}}
	op := engine.Operation{Key: means.Records.Key, Routes: source.Routes(means.Client), Loan: loan, Progress: w.Log.Progress,
		Policy: late.steer(deletes.Steer(relay.Policy{})), Starting: late.starting, Listener: w.Log}

	if w.Program == nil {
		outcome, err := w.Engine.Destroy(ctx, op)
		return nil, outcome, err
	}
	return w.run(ctx, op, func(op engine.Operation) (engine.Outcome, error) { return w.Engine.Up(ctx, op) })
}

// takeOver makes the stack the only owner of the fields that are leaving its objects, since an apply removes no other.
func (w *work) takeOver(ctx context.Context, client *kube.Client) error {
	for _, c := range w.proposal.Changes {
		shared := func(leaving drift.Diff) bool { return drift.Shared(c.Live, leaving) }
		if !slices.ContainsFunc(c.Leaving, shared) {
			continue
		}
		if err := client.TakeOver(ctx, c.Live, c.Leaving, w.mark.Manager); err != nil {
			return fmt.Errorf("cannot take over the fields that leave %s: %w", c.Ref, err)
		}
	}
	return nil
}
