package program

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/drift"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/grace"
	"github.com/belay/belay/internal/guard"
	"github.com/belay/belay/internal/helm"
	"github.com/belay/belay/internal/inventory"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/observe"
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
	key     *seal.Key
	pinning plan.Pinning
	// movedFrom maps the plan.Key of each resource to the provider that it had named, and rehearsed the Ref of each
	// object to what the provider sent of it as a dry run.
	movedFrom, rehearsed sync.Map

	set     change.Set
	inv     inventory.Inventory
	records map[object.Ref]*helm.Records

	// left is the state as the engine has left it.
	left *state.State
}

func newWork(ctx context.Context, s *Source, basis source.Basis) (_ *work, err error) {
	w := &work{Source: s, key: basis.Records.Key}
	if w.key == nil {
		// A plan must not leave a key behind, and nothing is kept that this one encrypts.
		throwaway := &secrets.Keyring{Passphrase: func(bool) (string, error) { return rand.Text(), nil }}
		if w.key, err = throwaway.Create(ctx, ""); err != nil {
			return nil, err
		}
	}

	w.pinning = plan.Pinning{Mark: basis.Inventory.Mark, Hints: plan.NewHints(),
		Moved: func(resource plan.Key, provider string) { w.movedFrom.Store(resource, provider) }}
	w.pinning.Unmarked, err = unmarked(ctx, basis.Inventory, w.key)
	return w, err
}

// unmarked finds the resources that were last applied with the stack's field manager, but without its backend's ID.
func unmarked(ctx context.Context, inv inventory.Inventory, key *seal.Key) (map[plan.Key]bool, error) {
	found := map[plan.Key]bool{}
	for _, entry := range inv.Entries {
		if !entry.IsKubernetes() {
			continue
		}
		inputs, _, err := entry.Inputs(ctx, key)
		if err != nil {
			return nil, err
		}

		annotations := inputs.GetAnnotations()
		if annotations[object.AnnotationManager] == inv.Mark.Manager && annotations[object.AnnotationBackend] == "" {
			found[plan.Key{Type: entry.Type, Name: state.NameOf(entry.URN)}] = true
		}
	}
	return found, nil
}

// run gives an operation the program.
func (w *work) run(
	ctx context.Context, op engine.Operation, operation func(engine.Operation) (engine.Outcome, error),
) (engine.Outcome, error) {
	if w.CheckProvider == nil {
		op.Program = w.Program
		return operation(op)
	}

	var refusals source.Failures
	pinning := w.pinning
	pinning.Check = func(name string, settings map[string]string) error {
		err := w.CheckProvider(ctx, settings)
		if err == nil {
			return nil
		}
		return refusals.Add(fault.New(fault.ForeignProvider, "the program's provider %s %w", name, err).
			WithHint("Remove that provider, and the resources land on the stack's cluster. Another cluster needs a stack of its own."))
	}

	op.Program, op.ForceApply = programs.Pinned(w.Program, pinning), true // The gate has judged the conflicts.
	outcome, err := operation(op)
	return outcome, cmp.Or(refusals.Err(), err)
}

// Execute lends the engine the stack's own state.
func (w *work) Execute(ctx context.Context, means source.Means) source.Execution {
	var failures source.Failures
	outcome, err := w.apply(ctx, means, &failures)

	ctx, done := grace.After(ctx)
	defer done()
	left, reclaimErr := means.Ledger.Reclaim(ctx)
	w.left = left

	execution := source.Execution{Err: cmp.Or(failures.Err(), err), Done: map[object.Ref]bool{}, Failed: failures.Refs()}
	if reclaimErr != nil {
		execution.Err = errors.Join(reclaimErr, execution.Err)
	}
	for _, c := range w.set.Changes {
		execution.Done[c.Ref] = execution.Done[c.Ref] || c.URN != "" && (outcome.Done[c.URN] || execution.Err == nil)
		execution.Failed[c.Ref] = execution.Failed[c.Ref] || outcome.Failed[c.URN]
	}
	return execution
}

func (w *work) apply(ctx context.Context, means source.Means, failures *source.Failures) (engine.Outcome, error) {
	if err := w.takeOver(ctx, means.Client); err != nil {
		return engine.Outcome{}, err
	}
	if err := w.prepareReleases(means.Client); err != nil {
		return engine.Outcome{}, err
	}
	loan, err := means.Ledger.Lend(ctx)
	if err != nil {
		return engine.Outcome{}, err
	}

	deletes := source.Deletes{Client: means.Client, Set: w.set, Timeout: w.DeleteTimeout, Log: w.Log, Failures: failures,
		Next: w.next}
	op := engine.Operation{Key: means.Records.Key, Routes: source.Routes(means.Client), Policy: deletes.Steer(relay.Policy{}),
		Loan: loan, Progress: w.Log.Progress}

	if w.Program == nil {
		return w.Engine.Destroy(ctx, op)
	}
	return w.run(ctx, op, func(op engine.Operation) (engine.Outcome, error) { return w.Engine.UpAsPreviewed(ctx, op) })
}

// takeOver makes the stack the only owner of the fields that are leaving its objects, since an apply removes no other.
func (w *work) takeOver(ctx context.Context, client *kube.Client) error {
	for _, c := range w.set.Changes {
		shared := func(leaving drift.Diff) bool { return drift.Shared(c.Live, leaving) }
		if !slices.ContainsFunc(c.Leaving, shared) {
			continue
		}
		if err := client.TakeOver(ctx, c.Live, c.Leaving, w.inv.Mark.Manager); err != nil {
			return fmt.Errorf("cannot take over the fields that leave %s: %w", c.Ref, err)
		}
	}
	return nil
}

// Account takes the inputs in the state for what is declared.
func (w *work) Account(ctx context.Context, means source.Means, execution source.Execution) (source.Account, error) {
	if w.left == nil {
		return source.Account{}, errors.New("the engine has left no state that can be read")
	}

	complete := execution.Err == nil
	account := source.Account{State: w.withProviderOrder(w.left), OwnsState: true, Outputs: w.left.Outputs()}
	account.Claims = guard.Claims{Complete: complete, Whole: complete, Done: execution.Done, Failed: execution.Failed,
		Dropped: map[object.Ref]bool{}}

	tracked := w.left.Resources()
	for _, c := range w.set.Changes {
		if _, stays := tracked[c.Ref]; c.Op == change.Drop && !stays {
			account.Dropped[c.Ref] = true
		}
	}
	if means.Client == nil {
		return account, nil
	}

	items, err := observe.Recorded(ctx, means.Client, w.left.Entries, means.Records.Key)
	for _, item := range items {
		unit := cmp.Or(item.Release, item.Ref)
		account.Declared = append(account.Declared, guard.Declared{Item: item, ByHelm: item.Ref.IsRelease(),
			Applied: complete || execution.Done[unit] && !execution.Failed[unit],
			// Only an upgrade mends a release's objects, and the engine knows of no reason for one.
			Unmended: !item.Release.IsZero() && !execution.Done[unit]})
	}
	return account, err
}

// withProviderOrder makes each resource depend on the provider that it had named, and so on what that waited for.
// The engine takes no dependencies from a transform on the stack.
func (w *work) withProviderOrder(s *state.State) *state.State {
	seen := map[string]bool{}
	return s.Map(func(e state.Entry) state.Entry {
		seen[e.URN] = true
		named, _ := w.movedFrom.Load(plan.Key{Type: e.Type, Name: state.NameOf(e.URN)})
		provider, _ := named.(string)
		if seen[provider] && provider != e.ProviderURN() && !slices.Contains(e.Dependencies, provider) {
			return e.After(append(slices.Clone(e.Dependencies), provider))
		}
		return e
	})
}
