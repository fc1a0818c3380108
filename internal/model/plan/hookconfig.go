package plan

import (
	"slices"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
)

// LastingConfig returns the ConfigMaps and Secrets among some hooks that each upgrade makes, and that stay afterwards. One that
// only an install makes is meant to keep its first values.
func LastingConfig(hooks []object.Hook) []object.Hook {
	return slices.DeleteFunc(slices.Clone(hooks), func(hook object.Hook) bool {
		isConfig := object.RefOf(hook.Object).IsConfig()
		return !isConfig || hook.GoesOnSuccess || !runsAround(hook, "upgrade")
	})
}

func runsAround(hook object.Hook, operation string) bool {
	return slices.Contains(hook.Events, "pre-"+operation) || slices.Contains(hook.Events, "post-"+operation)
}

// IsStaleHook reports whether such a hook's live object, which may be nil, has other values than the chart gives it. all holds
// the release's hooks. What a controller has put there is its own, and so is what one of those may have done with kubectl.
func IsStaleHook(hook object.Hook, live *object.Object, all []object.Hook, rules diff.Rules) bool {
	hooksMayEdit := slices.ContainsFunc(all, func(other object.Hook) bool { return object.HasOwnAccount(other.Object) })
	if live == nil {
		return !hooksMayEdit && runsAround(hook, "install")
	}

	return slices.ContainsFunc(diff.Values(hook.Object, live), func(d diff.Diff) bool {
		switch {
		case rules.Yields(live, d):
			return false
		case len(d.Owners) > 0 && rules.Deploys(d.Owners[0].Manager):
			return true
		case d.Want == nil, hooksMayEdit:
			return false
		default:
			return len(d.Owners) == 0 || object.IsPerson(d.Owners[0].Manager)
		}
	})
}

// WithValuesOf returns a hook whose keys have the values that they have in another version of it.
func WithValuesOf(hook object.Hook, other *object.Object) object.Hook {
	hook.Object = diff.Accept(hook.Object, other, func(diff.Diff) bool { return true })
	return hook
}
