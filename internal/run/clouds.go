package run

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/cloud"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/model/summary"
)

// readClouds returns what the other providers find, unless one of them is in the wrong account.
func readClouds(ctx context.Context, r *Run, stack stored.Stack) (cloud.Readings, error) {
	r.User.Phase("clouds")
	readings, err := r.Clouds.Read(ctx, stack)
	if err != nil {
		return nil, err
	}

	gone := checkpoint.Select(stack.State, func(e checkpoint.Entry) bool { return readings[e.Key()].Gone })
	if wrong := wrongAccounts(cloud.AccountsOf(stack.State, gone)); len(wrong) > 0 {
		return nil, fault.New(fault.Cloud, "%s finds none of its resources, so its credentials or settings may lead to another account",
			strings.Join(wrong, " and ")).
			WithHint("Correct those, then run %s.%s If the resources are really gone, drop their entries with %s.",
				fault.Retry(), skipping(r), fault.Run("refresh", "--max-shrink", strconv.Itoa(len(gone))))
	}
	return readings, nil
}

func skipping(r *Run) string {
	if r.Verb != "drift" {
		return ""
	}
	return " To check only the cluster, add --skip-clouds."
}

func wrongAccounts(accounts cloud.Accounts) (names []string) {
	for _, provider := range accounts.Wrong() {
		names = append(names, cloud.ProviderName(provider))
	}
	return names
}

// unread returns the URNs of the resources that a run is not to read.
func unread(r *Run, state *checkpoint.State) (urns []string) {
	if r.Clouds != nil {
		return nil
	}
	for _, e := range checkpoint.Select(state, isOfCloud) {
		urns = append(urns, e.URN)
	}
	return urns
}

// isOfCloud is true also of what is only read.
func isOfCloud(e checkpoint.Entry) bool { return e.IsResource() && !e.IsKubernetes() }

func warnOfUnread(r *Run, state *checkpoint.State) {
	if skipped := len(unread(r, state)); skipped > 0 {
		r.User.Warn("--skip-clouds: did not read %s of other providers", text.Count(skipped, "resource"))
	}
}

// areCloudsFresh reports whether a refresh would find nothing new there. In doubt it is false.
func areCloudsFresh(ctx context.Context, r *Run, stack stored.Stack) bool {
	if r.Clouds == nil || len(checkpoint.Select(stack.State, isOfCloud)) == 0 {
		return true
	}
	r.User.Phase("clouds")
	return r.Clouds.AreUnmoved(ctx, stack)
}

// withSettings returns the state that a refresh or a destroy starts from. If the program cannot tell its settings, those in the
// state have to do, and the error says why.
func withSettings(ctx context.Context, r *Run, stack stored.Stack) (*checkpoint.State, error) {
	if r.Clouds == nil || len(checkpoint.Select(stack.State, isOfCloud)) == 0 {
		return stack.State, nil
	}
	r.User.Phase("clouds")
	return r.Clouds.WithSettings(ctx, stack)
}

// proveClouds is for a destroy. In the wrong account each delete would find nothing, and count as done.
func proveClouds(ctx context.Context, r *Run, stack stored.Stack) (stored.Stack, error) {
	if !cloud.Any(stack.State) || r.Traits.Rendered {
		return stack, nil
	}
	if _, err := readClouds(ctx, r, stack); err != nil {
		return stack, err
	}
	stack.State, _ = withSettings(ctx, r, stack) // The read has worked with those in the state, and has warned of that.
	return stack, nil
}

// compareClouds has the other providers compare their resources.
func (c *comparison) compareClouds(ctx context.Context, stack stored.Stack) error {
	for _, urn := range slices.Sorted(maps.Keys(stack.Baseline.Clouds.Dropped(stack.State))) {
		c.checked++
		c.drifted = append(c.drifted, missing(stack.Baseline.Clouds[urn].Ref))
	}
	if c.Clouds == nil {
		warnOfUnread(c.Run, stack.State)
		return nil
	}
	if !cloud.Any(stack.State) {
		return nil
	}

	if err := c.Engine.Install(ctx, stack); err != nil {
		return err
	}
	deployed := stack
	deployed.State = stack.Baseline.Clouds.Restored(ctx, stack.State, stack.Key)
	readings, err := readClouds(ctx, c.Run, deployed)
	if err != nil {
		return err
	}

	entries, inBackend := cloud.Entries(deployed.State), cloud.Entries(stack.State)
	for _, urn := range slices.Sorted(maps.Keys(entries)) {
		found, compared := readings[entries[urn].Key()], entries[urn]
		if found.OfBackend {
			compared = inBackend[urn]
		}
		if err := c.compareResource(ctx, stack.Key, entries[urn], compared, found); err != nil {
			return err
		}
	}
	return nil
}

// compareResource takes a resource's entry as it was deployed, and the one that its provider has started from.
func (c *comparison) compareResource(
	ctx context.Context, key *seal.Key, e, compared checkpoint.Entry, found cloud.Reading,
) error {
	c.checked++
	if found.Gone || e.PendingReplacement {
		c.drifted = append(c.drifted, missing(e.Ref))
		return nil
	}

	deployed, deployedErr := cloud.InputsOf(ctx, e, key)
	inState, err := cloud.InputsOf(ctx, compared, key)
	if err := errors.Join(deployedErr, err); err != nil {
		return err
	}
	if fields := cloud.Drift(deployed, inState, found, stored.Patterns(e.IgnoreChanges)); len(fields) > 0 {
		c.drifted = append(c.drifted, finding{Line: summary.Line{Ref: e.Ref}, fields: fields})
	}
	return nil
}
