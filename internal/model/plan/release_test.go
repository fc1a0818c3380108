package plan_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/plan"
)

func hook(ref object.Ref, weight int, events ...string) object.Hook {
	return object.Hook{Object: ot.New(ref).Hook().Build(), Weight: weight, Events: events}
}

func TestWhichHooksRun(t *testing.T) {
	all := []object.Hook{
		hook(ot.Job("b"), 0, "pre-install", "pre-upgrade", "post-upgrade"), hook(ot.Job("a"), 0, "pre-upgrade"),
		hook(ot.Job("z"), -1, "pre-upgrade", "pre-delete"), hook(ot.Job("r"), 0, "pre-rollback", "post-delete"),
	}
	upgrade := func(s *stack) { s.releases[0].Unchanged = false }
	for name, c := range map[string]struct {
		then func(*stack)
		want string
	}{
		"no change":       {func(*stack) {}, ""},
		"a first install": {func(s *stack) { clear(s.Releases) }, "b /"},
		"one that never went well": {func(s *stack) {
			s.editRelease(func(r *inventory.Release) { r.Upgradable, r.Trouble = false, "failed" })
		}, "b /"},
		"an upgrade":   {upgrade, "z a b / b"},
		"an uninstall": {(*stack).removeRelease, "z / r"},
		"one that has begun before": {func(s *stack) {
			s.removeRelease()
			s.editRelease(func(r *inventory.Release) { r.Trouble = "uninstalling" })
		}, "/ r"},
	} {
		s := newStack()
		s.releases[0].Hooks = all
		s.editRelease(func(r *inventory.Release) { r.Upgradable, r.Hooks = true, all })
		c.then(s)

		var order []string
		planned := map[string]bool{"/": true}
		draft := s.derive()
		for _, change := range draft.Changes {
			planned[change.Ref.Name] = change.IsHook()
		}
		for _, hooks := range draft.Hooks {
			order = slices.Concat(names(hooks.Before), []string{"/"}, names(hooks.After))
		}
		require.Equal(t, c.want, strings.Join(order, " "), name)
		require.False(t, slices.ContainsFunc(order, func(hook string) bool { return !planned[hook] }), name)
	}
}

func names(hooks []object.Hook) (all []string) {
	for _, h := range hooks {
		all = append(all, h.GetName())
	}
	return all
}

func TestOnlyAHooksOwnObjectIsReplacedForFree(t *testing.T) {
	job, claim := ot.Job("migrate"), ot.Claim("data")
	for name, c := range map[string]struct {
		live      ot.Builder
		ownership inventory.Ownership
		routine   bool
	}{
		"left by Helm":      {ot.Live(job, "a").Hook(), inventory.Ours, true},
		"left by the stack": {ot.Live(job, "a").Hook().Marked(ot.OwnMark()), inventory.Ours, true},
		"a claim":           {ot.Live(claim, "a").Hook(), inventory.Ours, false},
		"no hook":           {ot.Live(job, "a"), inventory.Unmanaged, false},
		"another stack's":   {ot.Live(job, "a").Hook().Marked(ot.OtherMark()), inventory.AnotherStacks, false},
		"another release's": {ot.Live(job, "a").Hook().In(ot.Release("db")), inventory.Unmanaged, false},
	} {
		s, ref := newStack(), object.RefOf(c.live.Build())
		s.releases[0].Unchanged, s.releases[0].Hooks = false, []object.Hook{hook(ref, 0, "pre-install")}
		s.put(c.live)

		changes := s.derive().Changes
		planned := changes[slices.IndexFunc(changes, func(c *plan.Change) bool { return c.Ref == ref })]
		require.Equal(t, []any{plan.Replace, c.ownership, c.routine},
			[]any{planned.Action, planned.Owner.Ownership, planned.Is(plan.OwnHook)}, name)
		require.Contains(t, steps(changes), "update:m", "the hook may delete it")
	}
}

func TestWhatBecomesOfACRDsFolder(t *testing.T) {
	ref, own := object.Ref{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition", Name: "a.example"}, ot.OwnMark()
	crd := func(scope string) ot.Builder {
		return ot.New(ref).With("spec.scope", scope).With("spec.versions", []any{map[string]any{"name": "v1"}})
	}
	installed := func(scope string) ot.Builder {
		return crd(scope).Annotated(object.AnnotationInstalledBy, own.Manager).Written(own.CRDManager(), "spec.versions", 1)
	}
	for name, c := range map[string]struct {
		policy   plan.Policy
		live     *object.Object
		deployed string
		op       plan.Action
		watched  bool
		withheld string
	}{
		"missing":              {plan.Own, nil, "", plan.Create, true, ""},
		"missing, as Helm":     {plan.Install, nil, "", plan.Create, false, ""},
		"there, as Helm":       {plan.Install, installed("old").Build(), "old", "", false, ""},
		"the stack's, changed": {plan.Own, installed("old").Build(), "old", plan.Update, true, ""},
		"unchanged":            {plan.Own, installed("new").Build(), "new", "", true, ""},
		"with a CA put in": {plan.Own, installed("old").Written("injector", "spec.conversion", 2).Build(), "old",
			plan.Update, true, ""},
		"written by another": {plan.Own, installed("old").Written("operator", "spec.scope", 2).Build(), "old", "", false,
			"operator"},
		"someone else's":          {plan.Own, crd("old").Build(), "", "", false, "did not install"},
		"theirs, and the same":    {plan.Own, crd("new").Build(), "", "", false, ""},
		"theirs, to be upgraded":  {plan.Upgrade, crd("old").Build(), "", plan.Update, true, ""},
		"a stored version leaves": {plan.Upgrade, crd("old").With("status.storedVersions", []any{"v0"}).Build(), "", "", false, "v0"},
	} {
		s := newStack()
		s.Live[ref] = c.live
		if c.deployed != "" {
			s.Baseline.Items[ref] = inventory.Item{Ref: ref, Digest: c.deployed, Fields: crd(c.deployed).Build().Object, InCRDs: true}
		}

		brought := plan.DecideCRD(plan.Object{Object: crd("new").Build(), Ref: ref, Digest: "new"}, c.policy, s.Inventory,
			diff.Rules{Manager: own.Manager})
		require.Equal(t, c.op, cmp.Or(brought.Write, &plan.Apply{Change: &plan.Change{}}).Action, name)
		require.Equal(t, c.watched, brought.Watched, name)
		require.Equal(t, c.withheld == "", brought.Withheld == "", name)
		require.Contains(t, brought.Withheld, c.withheld, name)
	}
}
