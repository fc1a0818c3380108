package program

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/source/releases"
)

// defaultTimeout is that of a workload, and of the provider's Helm.
const defaultTimeout = 5 * time.Minute

// waits is for all that the program has and does not say not to wait for. The provider has waited only for what it has changed,
// and not for custom resources or for a release's Jobs.
func (l leftOn) waits(ctx context.Context) ([]plan.Wait, error) {
	byTimeout := map[time.Duration]plan.Wait{}
	add := func(ref object.Ref, o *object.Object, timeout time.Duration) {
		isWatched := !object.SelfDeleting(o) || slices.Contains(l.part.Jobs, ref) // Of any other, nothing has seen the end.
		if !isAwaited(o) || !isWatched {
			return
		}
		timeout = cmp.Or(seconds(o.GetAnnotations()[annotationTimeout]), l.Timeout, timeout, defaultTimeout)
		if byTimeout[timeout].Objects == nil {
			byTimeout[timeout] = plan.Wait{Objects: map[object.Ref]plan.Awaited{}, Ready: true, Timeout: timeout, FailFast: l.FailFast}
		}
		byTimeout[timeout].Objects[ref] = plan.Await(o)
	}

	for _, entry := range l.entries {
		switch {
		case entry.Delete, entry.External, entry.Bare:
			continue
		case entry.IsPatch(), !l.covers(entry.URN):
			continue
		}

		inputs, _, err := entry.Inputs(ctx, l.key)
		if err != nil {
			return nil, err
		}
		if !entry.Ref.IsRelease() {
			inputs.SetGroupVersionKind(entry.Ref.GroupKind().WithVersion(entry.Version))
			add(entry.Ref, inputs, 0)
			continue
		}

		members, err := l.awaitedMembers(ctx, entry.Ref, inputs)
		if err != nil {
			return nil, err
		}
		for ref, member := range members {
			add(ref, member, seconds(inputs.Object["timeout"]))
		}
	}
	return append(slices.Collect(maps.Values(byTimeout)), l.hooksWait()), nil
}

// hooksWait is for the Jobs that Helm has run as hooks. It takes one that is deleted for one that has succeeded.
func (l leftOn) hooksWait() plan.Wait {
	wait := plan.Wait{Objects: map[object.Ref]plan.Awaited{}, Ready: true, Timeout: eventTime}
	for _, c := range l.told.Made {
		hasRun := c.IsHook() && l.told.Done[c.Origin.Release]
		if hasRun && slices.Contains(l.part.Jobs, c.Ref) {
			wait.Objects[c.Ref] = plan.Awaited{Version: c.Version, SelfDeleting: true}
		}
	}
	return wait
}

func (l leftOn) awaitedMembers(
	ctx context.Context, release object.Ref, inputs *object.Object,
) (map[object.Ref]*object.Object, error) {
	switch {
	case inputs.Object["skipAwait"] == true:
		return nil, nil
	case !l.told.Done[release]:
		return l.part.Inventory.Releases[release].Objects, nil
	}

	found, _, err := releases.Read(ctx, l.client, []object.Ref{release})
	return found[release].Objects, err
}

func isAwaited(o *object.Object) bool {
	annotations := o.GetAnnotations()
	switch {
	case !object.Has(o, "spec"):
		return false // Nothing works on it, and the judgement sees that it exists.
	case !slices.Contains([]string{"", "false"}, annotations[object.AnnotationSkipAwait]):
		return false
	case annotations["pulumi.com/waitFor"] != "":
		return false // The program has a rule of its own, which the provider has gone by.
	default:
		return true
	}
}

// seconds returns 0 for what is no number.
func seconds(value any) time.Duration {
	timeout, _ := time.ParseDuration(fmt.Sprint(value, "s"))
	return timeout
}
