package run

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/cloud"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/policy"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/model/verify"
)

// evidenceTime bounds the questions to the cluster. What is not answered by then is not confirmed.
const evidenceTime = 45 * time.Second

// gather asks about each entry that a refresh has dropped, or has given another UID, between two proofs that it is the same
// cluster which answers. Of another cloud's resource there is only its provider's word.
func gather(
	ctx context.Context, clusters *target.Target, stack stored.Stack, lost, rebound []checkpoint.Entry, accounts cloud.Accounts,
) verify.Refresh {
	evidence := verify.Refresh{Drops: make([]verify.Drop, len(lost)), Rebound: len(rebound)}
	if len(lost)+len(rebound) == 0 {
		return evidence
	}

	ctx, cancel := context.WithTimeout(ctx, evidenceTime)
	defer cancel()
	if err := clusters.ProveWithin(ctx, stack, 0); err != nil {
		evidence.Doubt = err.Error()
		return evidence
	}

	var questions errgroup.Group
	questions.SetLimit(cluster.Workers)
	for i, e := range lost {
		questions.Go(func() error {
			evidence.Drops[i] = witness(ctx, clusters, e)
			if evidence.Drops[i].Unwitnessed && accounts[e.ProviderURN()].IsProved() {
				evidence.Drops[i] = verify.Drop{Ref: e.Ref, Presence: inventory.Absent}
			}
			evidence.Drops[i].Expected = stack.Baseline.Expected(e)
			return nil
		})
	}
	for _, e := range rebound {
		questions.Go(func() error { return confirmUID(ctx, clusters, e) })
	}
	if err := errors.Join(questions.Wait(), clusters.ProveWithin(ctx, stack, 0)); err != nil {
		evidence.Doubt = err.Error()
	}
	if slices.ContainsFunc(evidence.Drops, func(d verify.Drop) bool { return d.Unwitnessed }) {
		evidence.WrongAccounts = wrongAccounts(accounts)
	}
	return evidence
}

func witness(ctx context.Context, clusters *target.Target, e checkpoint.Entry) verify.Drop {
	if !clusters.Witness().Knows(e) {
		return verify.Drop{Ref: e.Ref, Unwitnessed: true}
	}

	presence, err := clusters.Witness().Presence(ctx, e, "")
	if err != nil {
		return verify.Drop{Ref: e.Ref, Detail: err.Error()}
	}
	return verify.Drop{Ref: e.Ref, Presence: presence}
}

// confirmUID returns nil unless the cluster has another object than the one that an entry records.
func confirmUID(ctx context.Context, clusters *target.Target, e checkpoint.Entry) error {
	if clusters.ClusterOf(e) == nil {
		return nil
	}
	presence, err := clusters.Witness().Presence(ctx, e, e.UID)
	if presence == inventory.Replaced {
		return errors.New("the provider saw another " + e.Ref.String() + " than belay does")
	}
	return err
}

// withoutUninstalled does for a workload's release what the engine does for a resource, since no provider reads it.
// One that cannot be asked about stays.
func withoutUninstalled(ctx context.Context, clusters *target.Target, state *checkpoint.State) *checkpoint.State {
	if !state.HasRecords() {
		return state
	}

	ctx, cancel := context.WithTimeout(ctx, evidenceTime)
	defer cancel()
	return state.Without(func(e checkpoint.Entry) bool { return e.IsRecord() && witness(ctx, clusters, e).Presence.IsGone() })
}

func judgeDrops(evidence verify.Refresh, budget stored.Refresh) *policy.Violation {
	evidence.MaxShrink = budget.MaxShrink
	evidence.Explicit = budget.Explicit
	return verify.JudgeRefresh(evidence)
}

// foreseeRefresh is the judgement for a run that writes nothing: it refuses where a deploy's refresh would be rolled back.
func foreseeRefresh(
	ctx context.Context, clusters *target.Target, stack stored.Stack, missing []checkpoint.Entry, budget stored.Refresh,
) error {
	violation := judgeDrops(gather(ctx, clusters, stack, missing, nil, cloud.AccountsOf(stack.State, missing)), budget)
	if violation == nil {
		return nil
	}

	refusal := fault.New(fault.WouldShrink, "a deploy would stop at its refresh: %s", violation.Message)
	if violation.Needed > 0 {
		return refusal.WithHint("If they are meant to be gone, or to be made again, run %s.", retryWithShrink(violation.Needed))
	}
	return refusal
}
