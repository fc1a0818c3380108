package plan_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	st "github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/plan"
)

func refusal(reason metav1.StatusReason, message string, causes ...metav1.StatusCause) error {
	status := metav1.Status{Reason: reason, Message: message, Details: &metav1.StatusDetails{Causes: causes}}
	return fmt.Errorf("dry run: %w", &apierrors.StatusError{ErrStatus: status})
}

func invalid(causes ...metav1.StatusCause) error {
	return refusal(metav1.StatusReasonInvalid, "", causes...)
}

func cause(field, message string) metav1.StatusCause {
	return metav1.StatusCause{Field: field, Message: message}
}

func TestAReplacementNeedsEvidence(t *testing.T) {
	selector := cause("spec.selector", "field is immutable")

	for name, c := range map[string]struct {
		refusal error
		want    []string
	}{
		"the server's validation":  {invalid(selector), []string{"spec.selector"}},
		"a Service's address":      {invalid(cause("spec.clusterIPs[0]", "may not change once set")), []string{"spec.clusterIP"}},
		"a policy's words":         {invalid(cause("", "the image is immutable")), nil},
		"a webhook's":              {refusal(metav1.StatusReasonInvalid, `admission webhook "x" denied the request`, selector), nil},
		"another kind of refusal":  {refusal(metav1.StatusReasonForbidden, "immutable", selector), nil},
		"the user's own value":     {invalid(cause("spec.type", `Unsupported value: "immutable"`)), nil},
		"wrong in another way too": {invalid(selector, cause("spec.replicas", "must be positive")), nil},
		"no answer of the server":  {errors.New("field is immutable"), nil},
	} {
		require.Equal(t, c.want, plan.ImmutableFields(c.refusal), name)
	}
}

func TestCreateWouldPass(t *testing.T) {
	old := ot.Parse(t, "spec: {clusterIPs: [10.0.0.1], ports: [{nodePort: 30001}]}")
	port := func(n string) metav1.StatusCause {
		return cause("", "Invalid value: "+n+": provided port is already allocated")
	}
	address := func(ip string) metav1.StatusCause {
		return cause("", "failed to allocate IP "+ip+": provided IP is already allocated")
	}

	for name, c := range map[string]struct {
		answer error
		want   bool
	}{
		"accepted":                 {nil, true},
		"only the name is taken":   {refusal(metav1.StatusReasonAlreadyExists, ""), true},
		"its own port and address": {invalid(port("30001"), address("10.0.0.1")), true},
		"another's port":           {invalid(port("30002")), false},
		"another's address":        {invalid(port("30001"), address("10.0.0.2")), false},
		"invalid":                  {invalid(cause("spec", "required")), false},
		"invalid, with no cause":   {invalid(), false},
		"forbidden":                {refusal(metav1.StatusReasonForbidden, ""), false},
	} {
		require.Equal(t, c.want, plan.CreateWouldPass(c.answer, old), name)
	}
}

func TestHelmsFieldsAreNoConflictDuringOrAfterAnAdoption(t *testing.T) {
	answer := refusal(metav1.StatusReasonConflict, "",
		cause(".data.a", `conflict with "helm" using v1`), cause(".data.b", `conflict with "operator"`))
	both := []plan.Conflict{{Path: "data.a", Manager: "helm"}, {Path: "data.b", Manager: "operator"}}

	require.Equal(t, both, plan.Conflicts(answer))

	contended := func(c plan.Change) plan.Change {
		c.Contend(plan.Conflicts(answer), ot.OwnMark().Manager)
		return c
	}
	require.Equal(t, both[1:], contended(plan.Change{Action: plan.Update}).Conflicts)
	require.Equal(t, both[1:], contended(plan.Change{Action: plan.Adopt}).Conflicts)

	member := contended(plan.Change{Action: plan.Update, Origin: plan.Origin{Release: ot.Release("web")}})
	require.Empty(t, member.Conflicts)
	require.Equal(t, `takes data.b from "operator"`, member.Diff.Note)

	patch := contended(plan.Change{Action: plan.Update, Origin: plan.Origin{Role: plan.Patched}})
	require.Len(t, patch.Conflicts, 2, "a patch has no more right to a field than Helm")
	require.Empty(t, contended(plan.Change{Action: plan.Update, Exempt: plan.Forced}).Conflicts)
}

func TestWhatAnApplyRefusesGoesAnotherWay(t *testing.T) {
	declared := ot.Parse(t, `{apiVersion: v1, kind: Pod, spec: {a.b: 1, containers: [{name: side, odd: 1},
  {name: main, odd: 1, ports: [{containerPort: 80, name: a}, {containerPort: 80, name: b}]}]}}`)
	answer := refusal(metav1.StatusReasonInternalError, `failed to create typed patch object (ns/a; /v1, Kind=Pod): errors:
  .spec.containers[name="main"].ports: duplicate entries for key [containerPort=80,protocol="TCP"]
  .spec.containers[name="main"].odd: field not declared in schema
  .spec.a.b: field not declared in schema`)

	for release, want := range map[object.Ref]string{{}: "[]", ot.Release("web"): `[spec.containers[1].odd spec["a.b"]]`} {
		c := &plan.Apply{Change: &plan.Change{Origin: plan.Origin{Release: release}, Desired: declared}}
		unknown, changed := c.Tolerate(answer)
		require.True(t, changed)
		require.Equal(t, want, fmt.Sprint(unknown))
		require.Equal(t, plan.Merge, c.Ahead)
		require.Contains(t, fmt.Sprint(c.Target(declared)), "containerPort")
		require.NotContains(t, fmt.Sprint(c.Body(ot.OwnMark())), "containerPort")

		_, changed = c.Tolerate(answer)
		require.False(t, changed, "the same refusal again is final")
	}
}

func TestADryRunGivesTheDiffs(t *testing.T) {
	a := ot.ConfigMap("a")
	live := valued(a, "old").With("data.shared", "x").
		Written("operator", "data.key", 1).Written("operator", "data.shared", 1).Build()
	declared := valued(a, "new").Build()
	c := &plan.Apply{Change: &plan.Change{Action: plan.Update, Live: live}}
	c.Diff.Fields, c.Diff.Removed = diff.Compare(declared, live), diff.Rules{}.RemovedFields(declared, live, live)

	require.True(t, c.Lingers(live))
	require.False(t, c.Lingers(declared))

	c.TakeDiff(valued(a, "new").Marked(ot.OwnMark()).Build())
	require.Len(t, c.Diff.Fields, 2)
	require.Equal(t, "operator", c.Diff.Fields[0].Owners[0].Manager)
	require.Equal(t, "data.shared", c.Diff.Fields[1].Path.String())
	require.False(t, c.Diff.Quiet)

	c.Diff.Removed = nil
	c.TakeDiff(object.ForProvider(live, ot.OwnMark()))
	require.True(t, c.Diff.Quiet, "a mark alone is bookkeeping")
}

func TestAReplacementHonoursProtection(t *testing.T) {
	for option, want := range map[string]bool{"custom": false, "protect": true, "retainOnDelete": true} {
		a := ot.ConfigMap("a")
		c := &plan.Apply{Change: &plan.Change{Action: plan.Update, Live: valued(a, "old").Build(), Diff: plan.Diff{Quiet: true}}}
		c.Declared = valued(a, "new").Build()
		c.MustReplace([]string{"data"}, st.Entry(a, "", option), diff.Rules{})

		require.Equal(t, want, c.Origin.Protected, option)
		require.True(t, c.Removes() && c.Writes() && !c.Diff.Quiet)
	}
}

func TestWhichFieldsForceAReplacement(t *testing.T) {
	forces := func(blamed, field string) bool {
		c := plan.Diff{Forcing: []string{blamed}}
		return c.Forces(object.Path{{Field: "spec"}, {Field: field}})
	}

	require.True(t, forces("spec.selector", "selector"))
	require.False(t, forces("spec.cluster", "clusterIP"))
	require.True(t, forces("spec", "serviceName"))
	require.False(t, forces("spec", "replicas"))
}

func TestAChangeAsARetentionPolicySeesIt(t *testing.T) {
	db := ot.StatefulSet("db")
	live := ot.New(db).With("spec.replicas", int64(3)).With("spec.persistentVolumeClaimRetentionPolicy.whenScaled", "Delete").Build()
	removed := []diff.Diff{{Path: object.Path{{Field: "spec"}, {Field: "replicas"}}}}

	for name, c := range map[string]struct {
		op      plan.Action
		sent    ot.Builder
		diffs   []diff.Diff
		deletes bool
	}{
		"scaled down":                 {plan.Update, ot.New(db).With("spec.replicas", int64(2)), nil, true},
		"replicas left to others":     {plan.Update, ot.New(db), nil, false},
		"replicas no longer declared": {plan.Update, ot.New(db), removed, true},
		"replaced, and retained":      {plan.Replace, ot.New(db), removed, false},
	} {
		planned := plan.Change{Action: c.op, Ref: db, Live: live}
		planned.Desired, planned.Diff.Fields = c.sent.Build(), c.diffs
		require.Equal(t, c.deletes, planned.Retention().Deletes(), name)
	}
}

func TestAHeadlessServiceGetsAnAddressOnlyAnew(t *testing.T) {
	ref := object.Ref{Kind: "Service", Namespace: "ns", Name: "web"}
	with := func(address string) *object.Object { return ot.New(ref).With("spec.clusterIP", address).Build() }
	without := ot.New(ref).With("spec.type", "NodePort").Build()

	for name, c := range map[string]struct {
		former, sent, live, outcome *object.Object
		stays                       bool
	}{
		"None has left the files":       {with("None"), without, with("None"), with("None"), true},
		"and the server refuses that":   {with("None"), without, with("None"), nil, true},
		"and the server clears it":      {with("None"), without, with("None"), without, false},
		"an empty address in its place": {with("None"), with(""), with("None"), with("None"), true},
		"it is still declared":          {with("None"), with("None"), with("None"), with("None"), false},
		"it was never the stack's":      {without, without, with("None"), with("None"), false},
		"it has an address":             {with(""), with(""), with("10.0.0.1"), with("10.0.0.1"), false},
	} {
		update := &plan.Change{Ref: ref, Live: c.live, Desired: c.sent}
		update.Diff.Removed = diff.Rules{}.RemovedFields(c.sent, c.live, c.former)
		require.Equal(t, c.stays, update.StaysHeadless(c.outcome), name)
	}
}

func TestAMapThatIsDeclaredEmptyMustOutlastItsLastField(t *testing.T) {
	ref := object.Ref{Group: "example.com", Kind: "Issuer", Namespace: "ns", Name: "a"}
	former, sent := ot.New(ref).With("spec.selfSigned.a", "b").Build(), ot.New(ref).With("spec.selfSigned", map[string]any{}).Build()
	c := plan.Apply{Change: &plan.Change{Ref: ref, Desired: sent}}
	hollow := ot.New(ref).With("spec.other", "c").Build()
	require.False(t, c.Hollows(hollow), "with nothing leaving, it is the server that does not store it")

	c.Diff.Removed = diff.Rules{}.RemovedFields(sent, former, former)
	require.True(t, c.Hollows(hollow))
	require.False(t, c.Hollows(sent))
}

func TestAKeyThatAnotherHasAppliedAsStringDataIsTheirs(t *testing.T) {
	holding := func(value string) ot.Builder { return ot.New(ot.Secret("s")).With("data.key", value) }
	live := holding("theirs").Written("operator", "stringData.key", 1).Build()
	theirs := []plan.Conflict{{Path: "data.key", Manager: "operator"}}

	require.Equal(t, theirs, plan.StringDataConflicts(holding("ours").Build(), live, holding("ours").Build()))
	require.Equal(t, theirs, plan.StringDataConflicts(holding("ours").Build(), live, nil))
	require.Empty(t, plan.StringDataConflicts(holding("theirs").Build(), live, nil), "nothing changes")
	require.Empty(t, plan.StringDataConflicts(holding("next").Build(), live, holding("theirs").Build()), "it has been taken since")
	require.Empty(t, plan.StringDataConflicts(ot.New(ot.Secret("s")).Build(), live, nil), "it is not declared")
}

func TestAFieldThatTheChartDefinesIsNeverLeftOut(t *testing.T) {
	definition := ot.Parse(t, `{kind: CustomResourceDefinition, spec: {versions: [{name: v1, schema: {openAPIV3Schema: {properties: {
  spec: {properties: {new: {}, free: {x-kubernetes-preserve-unknown-fields: true}, list: {items: {properties: {new: {}}}},
    map: {additionalProperties: {type: string}}}}}}}}]}}`)
	declared := ot.Parse(t, `{apiVersion: example.com/v1, kind: Widget,
  spec: {new: 1, typo: 1, free: {any: 1}, list: [{new: 1, typo: 1}], map: {any: x}}}`)

	for field, isDefined := range map[string]bool{
		"spec.new": true, "spec.free.any": true, "spec.list[0].new": true, "spec.map.any": true,
		"spec.typo": false, "spec.list[0].typo": false,
	} {
		answer := refusal(metav1.StatusReasonInternalError,
			"failed to create typed patch object (a): ."+field+": field not declared in schema")
		change := &plan.Change{Origin: plan.Origin{Release: ot.Release("web")}, Desired: declared, Version: "v1"}
		apply := &plan.Apply{Change: change, Definition: definition}

		require.Equal(t, isDefined, len(apply.Outgrown(answer)) == 1, field)
		_, isLeftOut := apply.Tolerate(answer)
		require.Equal(t, !isDefined, isLeftOut, field)
	}
}

func TestOnlyANullThatTheServerRefusesIsLeftOut(t *testing.T) {
	const widget = "apiVersion: example.com/v1\nkind: Widget\n"
	apply := &plan.Apply{Change: &plan.Change{Desired: ot.Parse(t, widget+"spec: {typed: null, free: null}")}}

	_, changed := apply.Tolerate(invalid(cause("spec.typed", "must be of type string")))
	require.True(t, changed)
	require.Equal(t, ot.Parse(t, widget+"spec: {free: null}"), apply.Desired)

	_, changed = apply.Tolerate(invalid(cause("spec.other", "is required")))
	require.False(t, changed)
}
