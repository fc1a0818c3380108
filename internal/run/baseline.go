package run

import (
	"context"
	"errors"

	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/cloud"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/store"
)

// aligned returns a stack with a baseline that takes in whatever plain Pulumi has deployed since belay did. Its clusters must
// have been proved.
func aligned(ctx context.Context, r *Run, stack stored.Stack) (_ stored.Stack, err error) {
	if r.Traits.TakesTurns() {
		stack.Baseline, err = baselineOfState(ctx, r, stack)
	}
	return stack, err
}

// baselineOfState takes the baseline from the state's inputs, unless the stored one goes with this very state. A refresh by plain
// Pulumi has put live values among those, so what was deployed before that stays the measure.
func baselineOfState(ctx context.Context, r *Run, stack stored.Stack) (inventory.Baseline, error) {
	if isBaselineCurrent(r, stack) {
		return stack.Baseline, nil
	}
	baseline, err := recorded(ctx, r, stack)
	if err != nil || !r.Traits.SharesState {
		baseline.Clouds = stack.Baseline.Clouds
		return baseline, err
	}

	reader, err := r.Store.Open(ctx)
	if err != nil {
		return baseline, err
	}
	refreshed, err := reader.EngineHistory.Refreshed(ctx)
	if refreshed == nil || err != nil {
		return baseline, err
	}

	if baseline.Clouds, err = cloudsBefore(ctx, reader, refreshed); err != nil {
		return baseline, err
	}
	deployed := stack.Baseline
	isOnRecord := refreshed.FollowsBelay && len(deployed.Items) > 0 && knowsClustersOf(r, stack)
	if !isOnRecord {
		earlier := stack
		earlier.State = refreshed.From
		if deployed, err = recorded(ctx, r, earlier); err != nil {
			return baseline, err
		}
	}
	return baseline.Unrefreshed(deployed, refreshed.Left), nil
}

// cloudsBefore returns what plain Pulumi's refreshes have taken from the state of other clouds' resources.
func cloudsBefore(ctx context.Context, reader *store.Reader, refreshed *store.Refreshed) (cloud.Baseline, error) {
	if !cloud.Any(refreshed.From) {
		return nil, nil
	}
	fromKey, fromErr := reader.KeyOf(ctx, refreshed.From, nil)
	leftKey, leftErr := reader.KeyOf(ctx, refreshed.Left, nil)
	if err := errors.Join(fromErr, leftErr); err != nil {
		return nil, err
	}
	return cloud.Baseline{}.Refreshed(ctx, refreshed.From, refreshed.Left, fromKey, leftKey)
}

// isBaselineCurrent reports whether the stored baseline goes with this very state.
func isBaselineCurrent(r *Run, stack stored.Stack) bool {
	return stack.Baseline.State == stack.State.Digest() && knowsClustersOf(r, stack)
}

// recorded returns the baseline that a state's inputs give.
func recorded(ctx context.Context, r *Run, stack stored.Stack) (_ inventory.Baseline, err error) {
	baseline := inventory.Baseline{Items: map[object.Ref]inventory.Item{}, State: stack.State.Digest()}
	for _, on := range r.Target.Clusters() {
		part, err := recordedOn(ctx, r, on, stack)
		if err != nil {
			return baseline, err
		}
		baseline.Add(on.Key(), part)
	}
	baseline.Patches, err = observe.RecordedPatches(ctx, checkpoint.Select(stack.State, checkpoint.Entry.IsLivePatch), stack.Key)
	return baseline, err
}

// knowsClustersOf is false once the config names another cluster than it did, or none.
func knowsClustersOf(r *Run, stack stored.Stack) bool {
	if !r.Traits.TakesTurns() {
		return true
	}

	keys := map[string]bool{}
	for _, on := range r.Target.Clusters() {
		keys[on.Key()] = true
	}
	for _, item := range stack.Baseline.Items {
		if !keys[item.Provider] {
			return false
		}
	}
	return r.Target.Bind(stack.Identity).UID == stack.Identity.UID
}

func recordedOn(ctx context.Context, r *Run, on *target.Cluster, stack stored.Stack) (inventory.Baseline, error) {
	view := on.View(stack)
	entries := view.State.Resources()
	items, err := observe.Recorded(ctx, on.Client, r.Helm, on.Entries(stack.State), stack.Key)

	part := inventory.Baseline{Items: map[object.Ref]inventory.Item{}}
	for _, item := range items {
		judged := view.Baseline.Items[item.Ref]
		if r.Traits.TakesTurns() {
			item.UID = entries[item.Ref].UID
		}
		isSameObject := item.UID != "" && judged.UID == item.UID
		if isSameObject && judged.Digest == item.Digest {
			part.Items[item.Ref] = judged
			continue
		}

		item.Digest = "" // It has not been through a judgement, so nothing may take it for what the server stored.
		item.HeldSecret = judged.HeldSecret
		if judged.Revision == item.Revision {
			item.ChartFiles = judged.ChartFiles
		}
		part.Items[item.Ref] = item
	}
	return part, err
}
