package program

import (
	"cmp"
	"context"
	"errors"

	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/policy"
	"github.com/belay/belay/internal/source"
)

// Account takes the inputs in the state for what is declared.
func (w *work) Account(ctx context.Context, means source.Means, execution source.Execution) (source.Account, error) {
	if w.left == nil {
		return source.Account{}, errors.New("the engine has left no state that can be read")
	}

	complete := execution.Err == nil
	whole := complete && len(w.Scope.Targets) == 0
	account := source.Account{State: w.left, OwnsState: true, Outputs: w.left.Outputs(), Key: w.key}
	on, left := w.on(means.Site), w.left.Only(means.Site.Has)
	account.Claims = policy.Claims{Complete: complete, Whole: whole, Done: execution.Done, Failed: execution.Failed,
		Dropped: map[object.Ref]bool{}, Spared: on.spared, Late: plan.Set{Changes: on.upgrades.late}.Pending()}

	tracked := left.Resources()
	for _, c := range on.proposal.Changes {
		if _, stays := tracked[c.Ref]; c.Op == plan.Drop && !stays {
			account.Dropped[c.Ref] = true
		}
	}
	if means.Site.Client == nil {
		return account, nil
	}

	items, err := observe.Recorded(ctx, means.Client, left.Entries, w.key)
	for _, item := range items {
		item.HeldSecret = on.upgrades.heldSecret[item.Ref]
		unit := cmp.Or(item.Release, item.Ref)
		done := execution.Done[unit] && !execution.Failed[unit] || execution.Done[item.Ref] && !item.Release.IsZero()
		// The inputs of what was not targeted are what the refresh has read, drift and all.
		if done || whole || !complete {
			account.Declared = append(account.Declared, policy.Declared{Item: item, ByHelm: item.Ref.IsRelease(), Applied: done || whole})
		}
	}
	return account, err
}
