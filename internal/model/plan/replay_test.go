package plan_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/replay"
)

// registered returns a resource whose URN is its name.
func registered(ref object.Ref, value string, edits ...func(*replay.Resource)) replay.Resource {
	r := replay.Resource{URN: ref.Name, Type: "kubernetes:core/v1:" + ref.Kind, ID: "id-of-" + ref.Name, Ref: ref, Custom: true,
		Parent: "stack", Inputs: replay.Properties{"value": value}}
	for _, edit := range edits {
		edit(&r)
	}
	return r
}

func programOf(resources ...replay.Resource) replay.Program {
	return replay.Program{Resources: append([]replay.Resource{{URN: "stack"}}, resources...)}
}

// told words a replay: each resource with its value, and what becomes of it.
func told(r plan.Replay) string {
	var words []string
	for _, resource := range r.Resources[1:] {
		word := resource.URN + "=" + resource.Inputs["value"].(string)
		if resource.Alias != "" {
			word += "<" + resource.Alias
		}
		if resource.ImportID != "" {
			word += "+import"
		}
		words = append(words, word)
	}
	for _, urn := range r.Kept {
		words = append(words, "keep:"+urn)
	}
	for _, urn := range r.Abandoned {
		words = append(words, "abandon:"+urn)
	}
	return strings.Join(words, " ")
}

func TestWhatTheUndoOfAProgramRegisters(t *testing.T) {
	a, b, job := ot.ConfigMap("a"), ot.ConfigMap("b"), ot.Job("job")
	crd := object.Ref{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition", Name: "crd"}
	type edit = func(*replay.Resource)
	one := func(ref object.Ref, value string, edits ...edit) replay.Program {
		return programOf(registered(ref, value, edits...))
	}
	hooked := func(r *replay.Resource) { r.Hooks = map[string][]string{"BeforeDelete": {"hook"}} }
	protected := func(r *replay.Resource) { r.Protect = true }
	needsA := func(r *replay.Resource) { r.Dependencies = []string{"a"} }
	lacking := map[string]string{"a": "its file is not on record"}

	for name, c := range map[string]struct {
		undo         plan.Undo
		earlier, now replay.Program
		lacking      map[string]string
		isInService  bool
		want         string
		named        int
		isMissed     bool
	}{
		"a change":           {earlier: one(a, "1"), now: programOf(registered(a, "2"), registered(b, "2")), want: "a=1"},
		"a delete":           {earlier: one(a, "1"), now: programOf(), want: "a=1"},
		"a rename":           {earlier: one(a, "1"), now: one(a, "2", func(r *replay.Resource) { r.URN = "new" }), want: "a=1<new"},
		"the same Job":       {earlier: one(job, "1"), now: one(job, "1"), want: "job=1"},
		"another Job":        {earlier: one(job, "1"), now: one(job, "2"), want: "job=2 keep:job", named: 1},
		"a Job that is gone": {earlier: one(job, "1"), now: programOf(), named: 1},
		"a new definition":   {earlier: programOf(), now: one(crd, "2"), want: "crd=2 keep:crd", named: 1},
		"forgotten":          {undo: plan.Undo{Forgotten: refSet{a: true}}, earlier: one(a, "1"), now: programOf(), named: 1},
		"the child of what is forgotten": {undo: plan.Undo{Forgotten: refSet{a: true}}, now: one(b, "2"), want: "b=1<b", named: 1,
			earlier: programOf(registered(a, "1"), registered(b, "1", func(r *replay.Resource) { r.Parent = "a" }))},
		"adopted": {undo: plan.Undo{Adopted: refSet{a: true}}, earlier: programOf(), now: one(a, "2"), want: "abandon:a"},
		"adopted, in Pulumi Cloud": {undo: plan.Undo{Adopted: refSet{a: true}}, earlier: programOf(), now: one(a, "2"),
			isInService: true, want: "a=2 keep:a", named: 1},
		"imported": {undo: plan.Undo{Adopted: refSet{}}, earlier: programOf(), want: "abandon:a",
			now: one(a, "2", func(r *replay.Resource) { r.ImportID = "a" })},
		"imported then, and deleted since": {earlier: one(a, "1", func(r *replay.Resource) { r.ImportID = "a" }), now: programOf(),
			want: "a=1"},
		"delete hooks, and what they need": {earlier: programOf(),
			now:  programOf(registered(a, "2"), registered(b, "2", hooked, needsA)),
			want: "a=2 b=2 keep:a keep:b", named: 2},
		"protected": {earlier: programOf(), now: one(a, "2", protected),
			want: "a=2 keep:a", named: 1},
		"a lacking file that is not needed": {earlier: one(a, "1"), now: one(a, "1"), lacking: lacking, want: "a=1 keep:a"},
		"a lacking file": {earlier: one(a, "1"), now: one(a, "2"), lacking: lacking,
			want: "a=2 keep:a", named: 1, isMissed: true},
	} {
		got := c.undo.Replay(c.earlier, plan.Present{Program: c.now, Lacking: c.lacking, IsEditable: !c.isInService})
		require.Equal(t, c.want, told(got), name)
		require.Len(t, c.undo.Retained, c.named, name)
		require.Equal(t, c.isMissed, len(c.undo.Misses()) > 0, name)
	}
}

func TestAnUndoImportsOnlyWhatIsStillInItsCloud(t *testing.T) {
	rule := object.Ref{Group: "nimbus:index", Kind: "Rule", Name: "rule"}
	renamed := object.Ref{Group: rule.Group, Kind: rule.Kind, Name: "renamed"}
	bucket := object.Ref{Group: rule.Group, Kind: "Bucket", Name: "rule"}
	type removal struct {
		action plan.Action
		ref    object.Ref
		id     string
	}
	dropped := removal{plan.Drop, rule, "id-of-rule"}
	deleted := removal{plan.Delete, rule, "id-of-rule"}
	replaced := removal{plan.Replace, rule, "id-of-rule"}

	for name, c := range map[string]struct {
		removals []removal
		want     string
	}{
		"dropped":                             {[]removal{dropped}, "rule=1+import"},
		"renamed, then dropped":               {[]removal{{plan.Drop, renamed, "id-of-rule"}}, "rule=1+import"},
		"replaced under its ID, then dropped": {[]removal{replaced, dropped}, "rule=1+import"},
		"deleted":                             {[]removal{deleted}, "rule=1"},
		"dropped, imported and deleted":       {[]removal{dropped, deleted}, "rule=1"},
		"replaced, and its successor dropped": {[]removal{replaced, {plan.Drop, rule, "another"}}, "rule=1"},
		"another type has the same ID":        {[]removal{deleted, {plan.Drop, bucket, "id-of-rule"}}, "rule=1"},
	} {
		var undo plan.Undo
		for _, r := range c.removals {
			undo.NoteRemoval(r.action, r.ref, r.id)
		}
		got := undo.Replay(programOf(registered(rule, "1")), plan.Present{Program: programOf()})
		require.Equal(t, c.want, told(got), name)
	}
}

func TestADrawnNameIsGivenOnlyIfTheProviderHasNoneToKeep(t *testing.T) {
	claim := ot.Claim("data-1")
	drawn := registered(claim, "1", func(r *replay.Resource) { r.DrawnName = claim.Name })
	nameIn := func(undo plan.Undo, now replay.Program) string {
		return undo.Replay(programOf(drawn), plan.Present{Program: now}).Resources[1].Object().GetName()
	}
	require.Empty(t, nameIn(plan.Undo{}, programOf(drawn)))
	require.Equal(t, claim.Name, nameIn(plan.Undo{}, programOf()))
	require.Equal(t, claim.Name, nameIn(plan.Undo{Dropped: refSet{claim: true}}, programOf(drawn)))
	require.Equal(t, claim.Name,
		nameIn(plan.Undo{Volumes: []plan.KeptVolume{{LostClaim: plan.LostClaim{Claim: claim}}}}, programOf(drawn)))
}

func TestAProgramsStatefulSetKeepsThePodsThatHaveClaims(t *testing.T) {
	db := ot.StatefulSet("db")
	undo := plan.Undo{Unscaled: map[object.Ref]object.Ref{db: ot.Claim("data-db-2")}}
	now := plan.Present{Program: programOf(registered(db, "2")),
		Live: map[object.Ref]*object.Object{db: ot.New(db).With("spec.replicas", int64(3)).Build()}}
	require.Equal(t, replay.Properties{"value": "1", "spec": replay.Properties{"replicas": int64(3)}},
		undo.Replay(programOf(registered(db, "1")), now).Resources[1].Inputs)
}

func TestAnUndoIgnoresOnlyWhatEachDeploySinceHas(t *testing.T) {
	ignoring := func(paths ...string) replay.Program {
		return programOf(registered(ot.ConfigMap("a"), "1", func(r *replay.Resource) { r.IgnoreChanges = paths }))
	}
	earlier, undo := ignoring("always", "between", "now"), plan.Undo{}
	undo.NoteHeeded(earlier, ignoring("always", "now"))

	got := undo.Replay(earlier, plan.Present{Program: ignoring("always", "between")})
	require.Equal(t, []string{"always"}, got.Resources[1].IgnoreChanges)
	require.Equal(t, map[string][]string{"a": {"always", "between", "now"}}, got.Ignored)
}
