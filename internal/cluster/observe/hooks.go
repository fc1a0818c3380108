package observe

import (
	"context"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/verify"
)

// HookWindows returns the objects that one of their release's hooks could have edited once they were in, and when. traffic is
// that of the run which has made the hooks.
func HookWindows(
	ctx context.Context, client *cluster.Client, traffic *cluster.Traffic, declared []verify.Declared, live cluster.Live,
) (map[object.Ref]inventory.Window, error) {
	made := traffic.Hooks()
	windows := map[object.Ref]inventory.Window{}
	for _, d := range declared {
		for _, hook := range made {
			since := hook.GetCreationTimestamp().Time
			if !runsAfterObjectsOf(hook, d.Release) || !mayBeEdited(d, live[d.Ref], since) {
				continue
			}
			could, err := couldEdit(ctx, client, hook, made, d.Ref)
			if err != nil {
				return nil, err
			}
			if could {
				windows[d.Ref] = inventory.Window{From: since, Until: traffic.Recorded(d.Release)}
				break
			}
		}
	}
	return windows, nil
}

// runsAfterObjectsOf goes by the namespace where it must, since Helm itself does not mark a hook with its release.
func runsAfterObjectsOf(hook *object.Object, release object.Ref) bool {
	if release.IsZero() || !strings.Contains(object.HookEvents(hook), "post-") {
		return false
	}
	if named := object.ReleaseNamedIn(hook); !named.IsZero() {
		return named == release
	}
	return hook.GetNamespace() == release.Namespace
}

// mayBeEdited spares the questions about what nobody has written since a time.
func mayBeEdited(d verify.Declared, live *object.Object, since time.Time) bool {
	if live == nil {
		return false
	}
	isLater := func(entry metav1.ManagedFieldsEntry) bool {
		isOfStatus := entry.Subresource == "status"
		isTimedWrite := !isOfStatus && entry.Time != nil
		return isTimedWrite && !entry.Time.Time.Before(since)
	}
	return slices.ContainsFunc(live.GetManagedFields(), isLater) || !diff.Contains(live, d.Object())
}

func couldEdit(
	ctx context.Context, client *cluster.Client, hook *object.Object, made []*object.Object, ref object.Ref,
) (bool, error) {
	account := object.AccountOf(hook)
	if account.IsZero() {
		return false, nil
	}
	// A binding that is a hook itself may be gone by now, with the rights that it gave.
	if slices.ContainsFunc(made, func(other *object.Object) bool { return object.Binds(other, account) }) {
		return true, nil
	}

	allowed, err := mayPatch(ctx, client, account, ref)
	if cluster.Forbidden(err) {
		return object.HasOwnAccount(hook), nil
	}
	if err != nil {
		return false, client.ReadFailure("the rights of "+account.String(), err)
	}
	return allowed, nil
}

// withHooksEdits is for a release whose deploy belay may not have seen. It returns the objects that were edited while a hook
// ran which could have done so, with those values.
func withHooksEdits(ctx context.Context, client *cluster.Client, release inventory.Release) (cluster.Live, error) {
	var made []*object.Object
	for _, hook := range release.Afterwards.Hooks {
		made = append(made, hook.Object)
	}
	editors := slices.DeleteFunc(slices.Clone(made), func(hook *object.Object) bool { return !mayEditAfterDeploy(hook) })
	if len(editors) == 0 {
		return nil, nil
	}

	targets := cluster.Targets{}
	for ref, o := range release.Objects {
		targets[ref] = o.GroupVersionKind().Version
	}
	live, err := client.Scan(ctx, targets)
	if err != nil {
		return nil, err
	}

	ranMeanwhile := func(d diff.Diff) bool {
		isOthers := len(d.Owners) > 0 && !object.IsProvider(d.Owners[0].Manager)
		return isOthers && release.Afterwards.Has(d.Owners[0].Time)
	}
	edited := cluster.Live{}
	for ref, declared := range release.Objects {
		if live[ref] == nil || !slices.ContainsFunc(diff.Compare(declared, live[ref]), ranMeanwhile) {
			continue
		}
		for _, hook := range editors {
			could, err := couldEdit(ctx, client, hook, made, ref)
			if err != nil {
				return nil, err
			}
			if could {
				edited[ref] = diff.Accept(declared, live[ref], ranMeanwhile)
			}
		}
	}
	return edited, nil
}

func mayEditAfterDeploy(hook *object.Object) bool {
	return strings.Contains(object.HookEvents(hook), "post-") && object.HasOwnAccount(hook)
}

// StaleHooks returns the ConfigMaps and Secrets among a release's hooks that an upgrade would make anew, and that are not as the
// chart has them.
func StaleHooks(ctx context.Context, client *cluster.Client, hooks []object.Hook, rules diff.Rules) ([]object.Ref, error) {
	lasting := plan.LastingConfig(hooks)
	targets := cluster.Targets{}
	for _, hook := range lasting {
		targets[object.RefOf(hook.Object)] = "v1"
	}
	live, err := client.Scan(ctx, targets)
	if err != nil {
		return nil, err
	}

	var stale []object.Ref
	for _, hook := range lasting {
		ref := object.RefOf(hook.Object)
		isStale := !client.Unseen().Has(ref) && plan.IsStaleHook(hook, live[ref], hooks, rules)
		if isStale && live[ref] != nil {
			// Admission may have made the live values of these very ones.
			if admitted, err := client.DryRun(ctx, hook.Object, rules.Manager, true); err == nil {
				isStale = plan.IsStaleHook(plan.WithValuesOf(hook, admitted), live[ref], hooks, rules)
			}
		}
		if isStale {
			stale = append(stale, ref)
		}
	}
	return stale, nil
}
