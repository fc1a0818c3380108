package object_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
)

func TestWhatAKindIs(t *testing.T) {
	rules := map[string]func(object.Ref) bool{
		"release": object.Ref.IsRelease, "namespace": object.Ref.IsNamespace, "crd": object.Ref.IsCRD,
		"secret": object.Ref.IsSecret, "claim": object.Ref.IsClaim, "job": object.Ref.IsJob, "cloud": object.Ref.IsCloud,
		"object": object.Ref.IsObject, "data": object.Ref.HoldsData,
	}

	for ref, want := range map[object.Ref][]string{
		ot.ConfigMap("a"):                {"object"},
		ot.ConfigMap(object.UnknownName): nil,
		ot.Secret("a"):                   {"object", "secret"},
		ot.Job("a"):                      {"object", "job"},
		ot.Release("a"):                  {"release"},
		ot.Claim("a"):                    {"object", "claim", "data"},
		ot.StatefulSet("a"):              {"object", "data"},
		object.NamespaceRef("a"):         {"object", "namespace", "data"},
		{Kind: "PersistentVolume"}:       {"object", "data"},

		{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}: {"object", "crd", "data"},
		{Group: "example.com", Kind: "Namespace"}:                         {"object"},
		{Group: "gcp:container", Kind: "Cluster"}:                         {"cloud", "data"},
		{Group: "gcp:container", Kind: "NodePool"}:                        {"cloud", "data"},
	} {
		var got []string
		for name, holds := range rules {
			if holds(ref) {
				got = append(got, name)
			}
		}
		require.ElementsMatch(t, want, got, ref)
	}
}

func TestANameInAReportNamesThatObjectAlone(t *testing.T) {
	ot.ForSeeds(t, 200, func(t *testing.T, dice ot.Dice) {
		random := func() object.Ref {
			return object.Ref{Group: "apps", Kind: ot.Pick(dice, "A", "B"),
				Namespace: ot.Pick(dice, "", "a"), Name: ot.Pick(dice, "a", "b")}
		}
		ref, other := random(), random()

		name, err := object.ParseRef(ref.String())
		require.NoError(t, err)
		require.True(t, ref.Named(name))
		require.Equal(t, ref == other, other.Named(name))
		require.Equal(t, ref == other, object.Compare(ref, other) == 0)
		require.Equal(t, ref, object.RefOf(object.Stub(ref, "v2")))
	})
}

func TestMarkOf(t *testing.T) {
	live, own := func() ot.Builder { return ot.New(ot.ConfigMap("a")) }, ot.OwnMark()

	for name, c := range map[string]struct {
		object ot.Builder
		want   object.Mark
	}{
		"none":                 {live().Written("kubectl", "data", 1), object.Mark{}},
		"a stack's":            {live().Marked(own), own},
		"from before IDs":      {live().Marked(ot.OldMark()), ot.OldMark()},
		"the last of two":      {live().Marked(own).Marked(ot.OtherMark()), ot.OtherMark()},
		"copied annotations":   {ot.New(ot.Job("copy")).Annotated(object.AnnotationManager, own.Manager), object.Mark{}},
		"annotations stripped": {live().Written(own.Manager, "data", 1), ot.OldMark()},
		"belay's, of no stack": {live().Written(object.OwnManager, "data", 1), object.Mark{}},
	} {
		require.Equal(t, c.want, object.MarkOf(c.object.Build()), name)
	}

	require.Equal(t, "shop/dev", object.StackOf(object.Manager("shop", "dev")))
}

func TestManagers(t *testing.T) {
	for manager, want := range map[string][2]bool{
		"kubectl-edit": {true, false}, "before-first-apply": {true, false}, "helm": {false, false},
		"pulumi-kubernetes-1a2b": {false, true}, "pulumi-resource-kubernetes": {false, true},
	} {
		require.Equal(t, want, [2]bool{object.IsPerson(manager), object.IsProvider(manager)}, manager)
	}
}

func TestHelmsMarks(t *testing.T) {
	web := ot.Release("web.v2")
	member := ot.New(ot.ConfigMap("a")).In(web).Build()
	require.Equal(t, web, object.ReleaseOf(member))
	require.False(t, object.Kept(member))

	member.SetLabels(nil)
	require.True(t, object.ReleaseOf(member).IsZero(), "Helm asks for the label too")
	require.Equal(t, web, object.ReleaseNamedIn(member))
	require.True(t, object.ReleaseNamedIn(nil).IsZero())

	hook := ot.New(ot.Job("a")).Hook().Annotated("helm.sh/resource-policy", " Keep ").Build()
	require.True(t, object.Kept(hook))
	require.Equal(t, "pre-upgrade", object.HookEvents(hook))
	require.Empty(t, object.HookEvents(nil))

	release, revision := object.RecordOf(ot.Secret("sh.helm.release.v1.web.v2.v13"))
	require.Equal(t, web, release)
	require.Equal(t, "13", revision)
	release, _ = object.RecordOf(ot.ConfigMap("sh.helm.release.v1.web.v1"))
	require.Equal(t, ot.Release("web"), release)
	release, _ = object.RecordOf(ot.Claim("sh.helm.release.v1.web.v1"))
	require.True(t, release.IsZero())
}

func TestClean(t *testing.T) {
	for name, c := range map[string]struct{ in, want string }{
		"the server's fields": {
			"{metadata: {name: a, uid: u, annotations: {deployment.kubernetes.io/revision: '1', a: b}}, status: {}}",
			"{metadata: {name: a, annotations: {a: b}}}"},
		"a Secret's stringData": {"{kind: Secret, stringData: {a: b}}", "{kind: Secret, data: {a: Yg==}}"},
		"which wins over data":  {"{kind: Secret, stringData: {a: b}, data: {a: eA==}}", "{kind: Secret, data: {a: Yg==}}"},
		"what is no string":     {"{kind: Secret, stringData: {a: 1}}", "{kind: Secret, stringData: {a: 1}}"},
		"another kind's":        {"{kind: Thing, stringData: {a: b}}", "{kind: Thing, stringData: {a: b}}"},
	} {
		o := ot.Parse(t, c.in)
		object.Clean(o)
		require.Equal(t, ot.Parse(t, c.want), o, name)
	}
}

func TestTheProviderGetsACopyWithOnlyBookkeepingAdded(t *testing.T) {
	declared := ot.New(ot.ConfigMap("a")).Annotated("note", "kept").Build()
	digest := object.Digest(declared)
	sent := object.ForProvider(declared, ot.OwnMark())

	require.Equal(t, digest, object.Digest(declared))
	require.NotEqual(t, digest, object.Digest(sent))
	require.Equal(t, "here", object.String(sent, "metadata", "annotations", object.AnnotationBackend))
	for name := range sent.GetAnnotations() {
		require.Equal(t, name != "note", object.IsBookkeeping(object.Path{{Field: "metadata"}, {Field: "annotations"}, {Field: name}}))
	}

	require.Equal(t, "kubernetes:core/v1:ConfigMap", object.TypeToken(ot.ConfigMap("a"), "v1"))
	require.Equal(t, "kubernetes:batch/v1:Job", object.TypeToken(ot.Job("a"), "v1"))
}

func TestWhatAnObjectIsDoing(t *testing.T) {
	job := ot.Live(ot.Job("a"), "uid").SelfDeleting().Terminating().Build()
	require.True(t, object.SelfDeleting(job), "even after 0 seconds")
	require.True(t, object.Terminating(job))
	require.Equal(t, "uid", object.UID(job))

	require.False(t, object.SelfDeleting(ot.New(ot.Job("a")).Build()))
	require.False(t, object.SelfDeleting(ot.New(ot.ConfigMap("a")).SelfDeleting().Build()))
	require.False(t, object.Terminating(nil))
	require.Empty(t, object.UID(nil))
}

func TestWhatIsNoPatternIsRefused(t *testing.T) {
	for _, text := range []string{"", "a..b", "a[", "a b", `a["\q"]`} {
		_, err := object.ParsePattern(text)
		require.Error(t, err, text)
	}
}
