package plan_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/plan"
)

func hookAt(b ot.Builder, events ...string) object.Hook {
	return object.Hook{Object: b.Build(), Events: events}
}

func TestLastingConfig(t *testing.T) {
	lasting, passing := hookAt(ot.New(ot.Secret("a")), "post-upgrade"), hookAt(ot.New(ot.Secret("b")), "pre-upgrade")
	passing.GoesOnSuccess = true
	hooks := []object.Hook{passing, lasting, hookAt(ot.New(ot.Secret("c")), "pre-install"),
		hookAt(ot.New(ot.Job("d")), "pre-upgrade")}
	require.Equal(t, []object.Hook{lasting}, plan.LastingConfig(hooks))
}

func TestIsStaleHook(t *testing.T) {
	ref := ot.ConfigMap("settings")
	hook := hookAt(valued(ref, "new"), "pre-install", "pre-upgrade")
	editor := hookAt(ot.New(ot.Job("edit")).With("spec.template.spec.serviceAccountName", "editor"), "post-upgrade")
	setBy := func(manager string) *object.Object { return valued(ref, "old").Written(manager, "data.key", 1).Build() }
	added := func(manager string) *object.Object {
		return valued(ref, "new").With("data.more", "x").Written(manager, "data.more", 1).Build()
	}

	for name, c := range map[string]struct {
		live                  *object.Object
		isStale, besideEditor bool
	}{
		"as declared":          {valued(ref, "new").Build(), false, false},
		"an earlier value":     {setBy("us"), true, true},
		"a person's":           {setBy("kubectl-edit"), true, false},
		"a controller's":       {setBy("operator"), false, false},
		"a key that has left":  {added("us"), true, true},
		"one that others have": {added("kubectl-edit"), false, false},
		"gone":                 {nil, true, false},
	} {
		rules := diff.Rules{Manager: "us"}
		require.Equal(t, c.isStale, plan.IsStaleHook(hook, c.live, []object.Hook{hook}, rules), name)
		require.Equal(t, c.besideEditor, plan.IsStaleHook(hook, c.live, []object.Hook{hook, editor}, rules), name)
	}
}
