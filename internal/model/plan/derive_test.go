package plan_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/checkpoint"
	st "github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/plan"
)

// stack starts as it was deployed: the ConfigMap a, and the release web with the ConfigMap m.
type stack struct {
	inventory.Inventory
	objects  map[object.Ref]plan.Object
	releases []plan.Release
	// asked has all of the declaration but those two.
	asked plan.Declaration
}

func valued(ref object.Ref, value string) ot.Builder { return ot.New(ref).With("data.key", value) }

func newStack() *stack {
	web, m := ot.Release("web"), ot.ConfigMap("m")
	s := &stack{objects: map[object.Ref]plan.Object{}, releases: []plan.Release{{Ref: web, Chart: "nginx", Unchanged: true}}}
	s.Inventory = inventory.Inventory{
		Mark: ot.OwnMark(), Entries: st.ByRef(st.Entry(web, "")), Baseline: inventory.Baseline{}.Clone(),
		Live: map[object.Ref]*object.Object{m: valued(m, "v").In(web).Build()},
		Releases: map[object.Ref]inventory.Release{
			web: {Exists: true, Mark: ot.OwnMark(), Objects: map[object.Ref]*object.Object{m: valued(m, "v").Build()}},
		},
	}

	s.deploy(valued(ot.ConfigMap("a"), "v"))
	s.declare(valued(m, "v"), web)
	s.record(m)
	s.Baseline.Items[web] = inventory.Item{Ref: web, Chart: "nginx"}
	return s
}

func (s *stack) declare(b ot.Builder, release object.Ref) {
	o := b.Build().DeepCopy()
	if !release.IsZero() {
		o = object.Stamped(o, release)
	}
	s.objects[object.RefOf(o)] = plan.Object{Object: o, Ref: object.RefOf(o), Digest: object.Digest(o), Release: release}
}

func (s *stack) record(ref object.Ref) {
	o := s.objects[ref]
	s.Baseline.Items[ref] = inventory.Item{Ref: ref, Digest: o.Digest, Fields: o.Object.Object, Release: o.Release}
}

func (s *stack) deploy(b ot.Builder) {
	ref := object.RefOf(b.Build())
	s.declare(b, object.Ref{})
	s.record(ref)
	s.Entries[ref] = st.Entry(ref, "uid")
	s.put(b.With("metadata.uid", "uid").Marked(ot.OwnMark()))
}

func (s *stack) put(b ot.Builder) { s.Live[object.RefOf(b.Build())] = b.Build() }

func (s *stack) editRelease(edit func(*inventory.Release)) {
	release := s.Releases[ot.Release("web")]
	edit(&release)
	s.Releases[ot.Release("web")] = release
}

func (s *stack) removeRelease() {
	s.releases = nil
	delete(s.objects, ot.ConfigMap("m"))
}

func (s *stack) derive() plan.Draft {
	declared := s.asked
	declared.Releases = s.releases
	for _, o := range s.objects {
		declared.Objects = append(declared.Objects, o)
	}
	return plan.Derive(declared, s.Inventory, diff.Rules{Manager: s.Mark.Manager})
}

func steps(changes []*plan.Change) string {
	var all []string
	for _, c := range changes {
		all = append(all, string(c.Action)+":"+c.Ref.Name)
	}
	return fmt.Sprint(all)
}

func TestDerive(t *testing.T) {
	a, b, m, web, none := ot.ConfigMap("a"), ot.ConfigMap("b"), ot.ConfigMap("m"), ot.Release("web"), object.Ref{}
	const policy = "helm.sh/resource-policy"

	for name, c := range map[string]struct {
		then func(*stack)
		want string
	}{
		"nothing":          {func(*stack) {}, "[]"},
		"a new object":     {func(s *stack) { s.declare(valued(b, "v"), none) }, "[create:b]"},
		"a new value":      {func(s *stack) { s.declare(valued(a, "new"), none) }, "[update:a]"},
		"an edit by hand":  {func(s *stack) { s.put(valued(a, "edited").Marked(ot.OwnMark())) }, "[update:a]"},
		"a delete by hand": {func(s *stack) { delete(s.Live, a) }, "[create:a]"},
		"a namesake":       {func(s *stack) { s.put(valued(a, "v")) }, "[update:a]"},
		"taken by a twin":  {func(s *stack) { s.put(valued(a, "v").Marked(ot.OtherBackendMark())) }, "[adopt:a]"},
		"a lost entry":     {func(s *stack) { delete(s.Entries, a) }, "[adopt:a]"},
		"someone else's": {func(s *stack) {
			s.declare(valued(b, "v"), none)
			s.put(valued(b, "v"))
		}, "[adopt:b]"},
		"no longer declared": {func(s *stack) { delete(s.objects, a) }, "[delete:a]"},
		"a Job that has run": {func(s *stack) {
			s.deploy(ot.New(ot.Job("j")).SelfDeleting())
			delete(s.Live, ot.Job("j"))
		}, "[]"},
		"what a dead run may have changed": {func(s *stack) {
			s.Baseline.Items[a] = inventory.Item{Ref: a, Digest: s.objects[a].Digest, Tainted: true}
		}, "[update:a]"},

		"new values":       {func(s *stack) { s.releases[0].Unchanged = false }, "[update:web]"},
		"a broken release": {func(s *stack) { s.editRelease(func(r *inventory.Release) { r.Trouble = "failed" }) }, "[update:web]"},
		"an uninstall by hand": {func(s *stack) {
			clear(s.Releases)
			delete(s.Live, m)
		}, "[create:web create:m]"},
		"drift in a release": {func(s *stack) { s.put(valued(m, "edited").In(web)) }, "[update:web update:m]"},
		"a member leaves": {func(s *stack) {
			delete(s.objects, m)
			s.releases[0].Unchanged = false
		}, "[update:web delete:m]"},
		"an uninstall": {(*stack).removeRelease, "[delete:web delete:m]"},
		"of a kept member": {func(s *stack) {
			s.removeRelease()
			s.Releases[web].Objects[m] = valued(m, "v").Annotated(policy, "keep").Build()
		}, "[delete:web drop:m]"},
		"of a taken member": {func(s *stack) {
			s.removeRelease()
			s.put(valued(m, "v").In(web).Marked(ot.OtherMark()))
		}, "[delete:web]"},
		"of a twin's release": {func(s *stack) {
			s.removeRelease()
			s.editRelease(func(r *inventory.Release) { r.Mark = ot.OtherBackendMark() })
		}, "[drop:web]"},
		"a field that a failed revision has added, though not the last": {func(s *stack) {
			versions := []*object.Object{valued(m, "v").With("data.more", "x").Build(), valued(m, "v").Build()}
			s.editRelease(func(r *inventory.Release) { r.Versions = map[object.Ref][]*object.Object{m: versions} })
			s.put(valued(m, "v").With("data.more", "x").In(web))
		}, "[update:web update:m]"},
		"a member's Job runs with each upgrade": {func(s *stack) {
			s.declare(ot.New(ot.Job("j")).SelfDeleting(), web)
			s.record(ot.Job("j"))
			s.releases[0].Unchanged = false
		}, "[update:web create:j]"},
		"and at no other time": {func(s *stack) {
			s.declare(ot.New(ot.Job("j")).SelfDeleting(), web)
			s.record(ot.Job("j"))
		}, "[]"},
		"a member's entry goes with a stranger's release": {func(s *stack) {
			s.Entries = st.New().Holding(st.Name(), web, checkpoint.Member{Ref: m, Version: "v1"}).Resources()
			s.put(valued(m, "v").In(web).Marked(ot.OwnMark()))
			s.editRelease(func(r *inventory.Release) { r.Mark = object.Mark{} })
			s.removeRelease()
			delete(s.objects, a)
		}, "[drop:web drop:m]"},
		"a move into a crds folder": {func(s *stack) {
			delete(s.objects, a)
			s.releases[0].CRDs = []object.Ref{a}
		}, "[drop:a]"},
		"a move into a release": {func(s *stack) { s.declare(valued(a, "v"), web) }, "[update:web update:a]"},
		"a move out of one": {func(s *stack) {
			s.removeRelease()
			s.declare(valued(m, "v"), none)
		}, "[update:m delete:web]"},
	} {
		s := newStack()
		c.then(s)
		require.Equal(t, c.want, steps(s.derive().Changes), name)
	}
}

func TestAnEntryIsDeletedOnlyIfItsObjectIsTheStacksOwn(t *testing.T) {
	a := ot.ConfigMap("a")
	own := ot.Live(a, "uid").Marked(ot.OwnMark()).Build()

	for name, c := range map[string]struct {
		options   []string
		live      *object.Object
		op        plan.Action
		protected bool
	}{
		"ours":              {nil, own, plan.Delete, false},
		"gone":              {nil, nil, plan.Drop, false},
		"a namesake":        {nil, ot.Live(a, "other").Build(), plan.Drop, false},
		"a twin's":          {nil, ot.Live(a, "uid").Marked(ot.OtherBackendMark()).Build(), plan.Drop, false},
		"only read":         {[]string{"external"}, own, plan.Drop, false},
		"retainOnDelete":    {[]string{"retainOnDelete"}, own, plan.Drop, false},
		"protect":           {[]string{"protect"}, own, plan.Delete, true},
		"protect, and gone": {[]string{"protect"}, nil, plan.Drop, false},
	} {
		entry := st.Entry(a, "uid", c.options...)
		inv := inventory.Inventory{Mark: ot.OwnMark(), Entries: st.ByRef(entry), Live: map[object.Ref]*object.Object{a: c.live}}
		removal := plan.Removal(entry, inv)
		require.Equal(t, []any{c.op, c.protected}, []any{removal.Action, removal.Origin.Protected}, name)
	}

	patch := st.With(st.Entry(a, "uid"), "type", `"kubernetes:core/v1:ConfigMapPatch"`)
	require.Equal(t, plan.Update, plan.Removal(patch, newStack().Inventory).Action, "it is taken back")
	require.Equal(t, plan.Delete, plan.Removal(st.Cloud("logs", "1"), inventory.Inventory{}).Action)
}

func TestARenamedWorkloadIsRecognized(t *testing.T) {
	s := newStack()
	s.removeRelease()
	s.releases = []plan.Release{{Ref: ot.Release("www"), Workload: "www", Chart: "nginx", NamedByWorkload: true}}

	uninstall := s.derive().Changes[0]
	require.Equal(t, "www", uninstall.RenamedTo())
	require.True(t, uninstall.Is(plan.Uncounted), "its objects are counted")
}

func TestSecretsAreWithheld(t *testing.T) {
	s := newStack()
	s.declare(valued(ot.Secret("s"), "v"), ot.Release("web"))
	s.releases[0].Masks = []string{"hunter2"}

	created := s.derive().Changes[1]
	require.True(t, created.Secrets.Withheld)
	require.Equal(t, []string{"data"}, created.Secrets.Hidden)
	require.Equal(t, "[secret]", created.Secrets.Masks[0].Redact("hunter2"))
}

func TestAPlanDependsOnNothingButItsInputs(t *testing.T) {
	ot.ForSeeds(t, 100, func(t *testing.T, dice ot.Dice) {
		s, changed := newStack(), 0
		for i := range 5 {
			ref := ot.ConfigMap(fmt.Sprint(i))
			s.deploy(valued(ref, "v"))
			if dice.OneIn(2) {
				changed++
				ot.Pick(dice, func() { delete(s.objects, ref) }, func() { delete(s.Live, ref) },
					func() { s.declare(valued(ref, "new"), object.Ref{}) })()
			}
		}

		set := s.derive()
		require.Len(t, planOf(set.Set).Pending(), changed)
		require.Equal(t, 7, set.Size)
		require.Equal(t, planOf(set.Set).Digest(), planOf(s.derive().Set).Digest())
		require.Equal(t, changed == 0, planOf(set.Set).Digest() == planOf(newStack().derive().Set).Digest())
		for ref := range set.Removals() {
			require.NotContains(t, s.objects, ref)
		}
	})
}

func TestWhatASetJournalsAndRemoves(t *testing.T) {
	named, web := ot.ConfigMap, ot.Release("web")
	renamed := &plan.Change{Action: plan.Replace, Ref: named("old"), Origin: plan.Origin{Successor: named("new")}}
	renamed.Live, renamed.Cascade.Deletes = ot.Live(named("old"), "uid").Build(), []object.Ref{ot.Claim("data")}
	set := plan.Set{Changes: []*plan.Change{
		renamed,
		{Action: plan.Delete, Ref: named("member"), Origin: plan.Origin{Release: web}},
		{Action: plan.Create, Ref: named("hook"), Origin: plan.Origin{Release: web, Hook: plan.Hook{Events: "pre-install"}}},
		{Action: plan.Create, Ref: named("definition"), Origin: plan.Origin{Release: web, Role: plan.InCRDs}},
		{Action: plan.Drop, Ref: named("dropped")},
		{Action: plan.Create, Ref: named(object.UnknownName)},
		{Action: plan.Create, Ref: named("later"), Deferred: true},
	}}

	require.Equal(t, []plan.Pending{
		{Action: plan.Delete, Ref: named("old"), UID: "uid"}, {Action: plan.Delete, Ref: named("member"), Release: web},
	}, planOf(set).Pending())
	require.Equal(t, map[object.Ref]string{named("old"): "uid", named("member"): "", ot.Claim("data"): ""}, set.Removals())
	require.True(t, set.Deferred())
	require.True(t, plan.Set{Changes: set.Changes[6:]}.Empty())
}

func TestOrder(t *testing.T) {
	kinds := []string{"Namespace", "Secret", "Service", "Deployment", "Ingress", "MutatingWebhookConfiguration"}
	for tier, kind := range kinds {
		require.Equal(t, tier, plan.Tier(object.Ref{Kind: kind}), kind)

		custom := object.Ref{Group: "serving.knative.dev", Kind: kind}
		require.Greater(t, plan.Tier(custom), plan.Tier(ot.StatefulSet("operator")), "a custom %s needs its operator", kind)
		require.Positive(t, plan.Wave(custom, 0), "and goes before its definition")
	}

	require.Greater(t, plan.Wave(ot.Secret("a"), 1), plan.Wave(object.Ref{Kind: "APIService"}, 0), "a dependent goes first")
	require.Zero(t, plan.Wave(object.NamespaceRef("a"), 3), "and a namespace last")
}
