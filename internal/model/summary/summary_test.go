package summary_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/model/summary"
	"github.com/belay/belay/internal/model/verify"
)

func update(ref object.Ref, from, to string) *plan.Change {
	c := &plan.Change{Action: plan.Update, Ref: ref}
	c.Live = ot.New(ref).With("data.key", from).Written("operator", "data.key", 1).Build()
	c.Desired = ot.New(ref).With("data.key", to).Build()
	c.Diff.Fields = diff.Compare(c.Desired, c.Live)
	return c
}

func describe(known string, changes ...*plan.Change) summary.Lines {
	redactor := &redact.Redactor{}
	redactor.Add(known)
	return summary.Describe(&plan.Part{}, changes, redactor, nil)
}

func TestWhatALineShowsOfAValue(t *testing.T) {
	held := redact.Places{}
	known := &redact.Redactor{}
	known.Add("hunter22")
	held = held.With(redact.PlacesIn(update(ot.ConfigMap("a"), "", "hunter22").Desired, known))

	for name, c := range map[string]struct {
		from, to string
		secrets  plan.Secrets
		want     string
	}{
		"plain":                       {"old", "new", plan.Secrets{}, `"old" "new"`},
		"with a secret of the run":    {"old", "pw=hunter22", plan.Secrets{}, `"old" "pw=[secret]"`},
		"withheld":                    {"old", "new", plan.Secrets{Withheld: true}, ` `},
		"that once held a secret":     {"forgotten", "new", plan.Secrets{Held: held}, `"[secret]" "new"`},
		"whose masks know it live":    {"old", "new", plan.Secrets{Held: held, Reach: plan.DesiredAndLive}, `"old" "new"`},
		"that only Helm has rendered": {"old", "new", plan.Secrets{Held: held, Reach: plan.Neither}, `"[secret]" "[secret]"`},
	} {
		change := update(ot.ConfigMap("a"), c.from, c.to)
		change.Secrets = c.secrets

		field := describe("hunter22", change)[0].Fields[0]
		require.Equal(t, c.want, fmt.Sprintf("%s %s", field.Old, field.New), name)
		require.Equal(t, "operator", field.Manager, name)
	}
}

func TestANewSecretShowsItsKeysAndNoValue(t *testing.T) {
	secret := ot.New(ot.Secret("s")).With("data.password", "aHVudGVyMjI=").Marked(ot.OwnMark()).Build()
	create := &plan.Change{Action: plan.Create, Ref: ot.Secret("s"), Diff: plan.Diff{Content: secret}}

	require.JSONEq(t, `{"data": {"password": "[secret]"}}`, string(describe("", create)[0].Object))

	shown, err := json.Marshal(summary.Masked(plan.Object{Object: secret, Ref: create.Ref}, redact.Masks{Known: &redact.Redactor{}}))
	require.NoError(t, err)
	require.NotContains(t, string(shown), "aHVudGVyMjI=")
	require.Contains(t, string(shown), `"name":"s"`)
}

func TestALineSaysWhatForcesAReplacementAndWhatGoesWithIt(t *testing.T) {
	replace := update(ot.ConfigMap("a"), "old", "new")
	replace.Action = plan.Replace
	replace.Diff.Forcing = []string{"data"}
	replace.Cascade.Deletes = []object.Ref{ot.Claim("data")}

	lines := describe("", replace)
	require.Len(t, lines[0].Fields, 1)
	require.True(t, lines[0].Fields[0].ForcesReplace)
	require.Equal(t, ot.Claim("data"), lines[1].Ref)
	require.Equal(t, "the cluster deletes it because of ConfigMap/ns/a", lines[1].Note)

	replace.Diff.Forcing = []string{"spec.selector"}
	require.Contains(t, describe("", replace)[0].Fields, summary.Field{Path: "spec.selector", ForcesReplace: true})
}

func TestBookkeepingIsShownOnlyIfItFails(t *testing.T) {
	quiet := []*plan.Change{{Action: plan.Update, Ref: ot.ConfigMap("a"), Diff: plan.Diff{Quiet: true}}}
	for result, shown := range map[verify.Result]int{verify.Applied: 0, verify.Failed: 1} {
		require.Len(t, summary.Describe(&plan.Part{}, quiet, nil, func(*plan.Change) verify.Result { return result }), shown)
	}
}

func TestLinesOfSeveralRounds(t *testing.T) {
	a, b := ot.ConfigMap("a"), ot.ConfigMap("b")
	first := summary.Lines{{Action: plan.Create, Ref: a}, {Action: plan.Drop, Ref: b}, {Ref: ot.Job("j"), Hook: "pre-install"}}
	require.Equal(t, "1 to create, 1 to drop, 1 hook to run", first.Tally(false))
	require.Equal(t, first, first.Closed(), "a plan has no results")

	both := first.Then(summary.Lines{{Action: plan.Create, Ref: b, Result: verify.Applied}}).Closed()
	require.Equal(t, "2 created, 1 hook run", both.Tally(true))
	require.Equal(t, []verify.Result{verify.Skipped, verify.Applied}, []verify.Result{both[0].Result, both[2].Result})
	require.Equal(t, "no changes", summary.Lines{}.Tally(true))
}
