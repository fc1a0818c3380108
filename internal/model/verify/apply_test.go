package verify_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/verify"
)

// run builds the evidence of an apply. Each object has one value, data.key, and its name for a UID.
type run struct {
	verify.Apply
	seen *traffic
}

func newRun() *run {
	seen := &traffic{answers: map[object.Ref]*object.Object{}}
	claims := verify.Claims{Complete: true, Whole: true, Done: refSet{}, Failed: refSet{}, Dropped: refSet{}, Succeeded: refSet{}}
	rules := diff.Rules{Manager: ot.OwnMark().Manager}
	return &run{verify.Apply{After: emptyInventory(), Rules: rules, Claims: claims, Traffic: seen}, seen}
}

func item(ref object.Ref, value string) inventory.Item {
	declared := ot.New(ref).With("data.key", value)
	if ref.IsJob() {
		declared.SelfDeleting()
	}
	return inventory.Item{Ref: ref, Digest: value, Fields: declared.Build().Object}
}

func stored(ref object.Ref, value, writer string) ot.Builder {
	live := ot.Live(ref, ref.Name).With("data.key", value).Marked(ot.OwnMark()).Written(writer, "data.key", 200)
	if ref.IsJob() {
		live.SelfDeleting()
	}
	return live
}

func asApplied(ref object.Ref, value string) ot.Builder {
	return stored(ref, value, ot.OwnMark().Manager)
}

// had gives the stack an object from an earlier deploy.
func (r *run) had(ref object.Ref, value string) {
	deployed := item(ref, value)
	deployed.UID = ref.Name
	r.After.Baseline.Items[ref], r.After.Entries[ref] = deployed, checkpointtest.Entry(ref, ref.Name)
	r.After.Live[ref] = asApplied(ref, value).Build()
}

func (r *run) announce(op plan.Action, ref object.Ref) {
	r.Pending = append(r.Pending, plan.Pending{Action: op, Ref: ref, UID: object.UID(r.After.Live[ref])})
}

func (r *run) declare(ref object.Ref) *verify.Declared {
	r.Declared = append(r.Declared, verify.Declared{Item: item(ref, "new"), MustSucceed: ref.IsJob()})
	return &r.Declared[len(r.Declared)-1]
}

// write applies the value "new", and has the server store it.
func (r *run) write(ref object.Ref) {
	r.announce(plan.Update, ref)
	r.answer(asApplied(ref, "new"))
	r.Done[ref] = true
	r.declare(ref).Applied = true
}

func (r *run) answer(b ot.Builder) {
	ref := object.RefOf(b.Build())
	r.seen.answers[ref], r.After.Live[ref] = b.Build(), b.Build()
}

func (r *run) fail() { r.Complete, r.Whole = false, false }

func valueIn(baseline inventory.Baseline, ref object.Ref) string {
	return object.String(&object.Object{Object: baseline.Items[ref].Fields}, "data", "key")
}

func TestOnlyAClusterThatIsAsDeclaredPasses(t *testing.T) {
	ot.ForSeeds(t, 1500, func(t *testing.T, dice ot.Dice) {
		r := newRun()
		if dice.OneIn(3) {
			r.fail()
		}
		for i := range 4 {
			r.randomStep(dice, fmt.Sprint("o", i))
		}
		before := r.After.Baseline.Clone()

		judgement := verify.JudgeApply(r.Apply)

		require.True(t, before.SameItems(r.After.Baseline), "the evidence is left as it was")
		if r.Complete {
			require.ElementsMatch(t, r.notAsDeclared(), object.Sorted(judgement.Faults))
			require.Equal(t, len(judgement.Faults) == 0, judgement.Err() == nil)
		}
		r.checkEntries(t, judgement)
		r.checkBaseline(t, judgement)
	})
}

func (r *run) randomStep(dice ot.Dice, name string) {
	ref := ot.Pick(dice, ot.ConfigMap(name), ot.ConfigMap(name), ot.Job(name))
	reached := r.Complete || dice.OneIn(2)

	switch dice.IntN(4) {
	case 0:
		r.had(ref, "old")
		r.announce(plan.Delete, ref)
		if reached {
			r.seen.answers[ref] = nil
			r.After.Live[ref] = ot.Pick(dice, nil, nil, r.After.Live[ref])
		}
	case 1:
		r.had(ref, "new")
		r.declare(ref)
	case 2:
		r.had(ref, "old")
		fallthrough
	default:
		r.randomWrite(dice, ref, reached)
	}

	if dice.OneIn(4) {
		r.interfere(dice, ref)
	}
	if ref.IsJob() && (r.After.Exists(ref) || r.Done[ref] && dice.OneIn(2)) {
		r.Succeeded[ref] = !dice.OneIn(4)
	}
}

func (r *run) randomWrite(dice ot.Dice, ref object.Ref, reached bool) {
	if reached {
		r.write(ref)
		return
	}

	r.announce(plan.Update, ref)
	r.declare(ref)
	if dice.OneIn(2) {
		r.seen.answers[ref], r.After.Live[ref] = nil, asApplied(ref, "new").Build() // The answer was lost.
	}
}

func (r *run) interfere(dice ot.Dice, ref object.Ref) {
	switch dice.IntN(5) {
	case 0:
		r.After.Live[ref] = stored(ref, "edited", "kubectl-edit").Build()
	case 1:
		r.After.Live[ref] = ot.Live(ref, "namesake").With("data.key", "edited").Build()
	case 2:
		r.After.Live[ref] = asApplied(ref, "new").Terminating().Build()
	case 3:
		r.After.Live[ref] = nil
		if !ref.IsJob() {
			r.After.Doubts[ref] = "its kind is not served"
		}
	default:
		r.After.Live[ref] = nil
	}
}

func (r *run) mayBeThere(p plan.Pending) bool {
	return object.UID(r.After.Live[p.Ref]) == p.UID || r.After.Doubts[p.Ref] != ""
}

func (r *run) notAsDeclared() []object.Ref {
	var wrong []object.Ref
	for _, p := range r.Pending {
		if p.Action == plan.Delete && r.mayBeThere(p) {
			wrong = append(wrong, p.Ref)
		}
	}
	for _, d := range r.Declared {
		if !r.isAsDeclared(d) {
			wrong = append(wrong, d.Ref)
		}
	}
	return wrong
}

func (r *run) isAsDeclared(d verify.Declared) bool {
	live := r.After.Live[d.Ref]
	succeeded, seen := r.Succeeded[d.Ref]
	if d.Ref.IsJob() && (seen || d.Applied) && !succeeded {
		return false
	}
	if live == nil || object.Terminating(live) {
		return d.Ref.IsJob()
	}
	return object.String(live, "data", "key") == "new"
}

func (r *run) checkEntries(t *testing.T, judgement verify.Judgement) {
	for _, p := range r.Pending {
		isDelete := p.Action == plan.Delete
		require.Equal(t, isDelete && !r.mayBeThere(p), judgement.Gone[p.Ref], "whether the entry of %s goes", p.Ref)

		if isDelete && r.mayBeThere(p) {
			require.Contains(t, judgement.Staying, p)
			require.Equal(t, p.UID, judgement.Baseline.Items[p.Ref].UID)
		}
	}
}

func (r *run) checkBaseline(t *testing.T, judgement verify.Judgement) {
	for ref, deployed := range judgement.Baseline.Items {
		require.False(t, judgement.Gone[ref], "%s has gone", ref)
		require.Equal(t, deployed.Digest, valueIn(judgement.Baseline, ref), "%s has the value that was declared", ref)

		if r.Done[ref] {
			require.Equal(t, "new", deployed.Digest, ref)
			require.NotEqual(t, "namesake", deployed.UID, ref)
		}
		if r.Done[ref] && ref.IsJob() {
			require.Equal(t, !r.Succeeded[ref], deployed.Tainted, "whether %s runs again", ref)
		}
	}
}

func TestASkippedDeleteKeepsTheFieldsThatOnlyHelmHasSent(t *testing.T) {
	a, r := ot.ConfigMap("a"), newRun()
	r.After.Live[a] = stored(a, "recorded", "helm").Build()
	r.Recorded = map[object.Ref]*object.Object{a: ot.New(a).With("data.key", "recorded").Build()}
	r.announce(plan.Delete, a)
	r.fail()

	baseline := verify.JudgeApply(r.Apply).Baseline

	require.Equal(t, "recorded", valueIn(baseline, a))
	require.True(t, baseline.Items[a].Secret, "it may hold a chart's values")
	require.True(t, baseline.Items[a].Tainted, "the next deploy that declares it must apply it")
}

func TestJudgeAWrite(t *testing.T) {
	a, web := ot.ConfigMap("a"), ot.Release("web")
	edit := func(r *run) { r.After.Live[a] = stored(a, "edited", "operator").Build() }
	hooksAt := func(from, until int64) func(*run) {
		return func(r *run) {
			r.Declared[0].Release = web
			r.Done[web] = true
			r.Hooked = map[object.Ref]inventory.Window{a: {From: time.Unix(from, 0), Until: time.Unix(until, 0)}}
			edit(r)
		}
	}
	withExtra := func(b ot.Builder) ot.Builder { return b.With("data.extra", "x") }

	for name, c := range map[string]struct {
		then     func(*run)
		fault    string
		baseline string
	}{
		"as declared":       {func(*run) {}, "", "new"},
		"admission rewrote": {func(r *run) { r.answer(asApplied(a, "mutated")) }, "", "mutated"},
		"edited at once":    {edit, "data.key is not the declared value (last written by operator)", "new"},
		"deleted at once":   {func(r *run) { delete(r.After.Live, a) }, "does not exist", "new"},
		"being deleted":     {func(r *run) { r.answer(asApplied(a, "new").Terminating()) }, "is being deleted", "new"},

		"edited by its hook":     {hooksAt(200, 200), "", "edited"},
		"edited before the hook": {hooksAt(201, 300), "data.key is not the declared value (last written by operator)", "new"},
		"edited after the hook":  {hooksAt(100, 199), "data.key is not the declared value (last written by operator)", "new"},

		"a removed field is put back": {func(r *run) { r.After.Live[a] = withExtra(asApplied(a, "new")).Build() },
			"data.extra was removed, and is back", "new"},
		"a removed field is the default": {func(r *run) { r.answer(withExtra(asApplied(a, "new"))) }, "", "new"},

		"an edit that is ignored": {func(r *run) {
			r.Rules.Ignore = []diff.Ignore{{Fields: []object.Pattern{{}}}}
			edit(r)
		}, "", "new"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRun()
			r.After.Baseline.Items[a] = inventory.Item{Ref: a, Digest: "old", Fields: withExtra(ot.New(a)).Build().Object}
			r.write(a)
			c.then(r)

			judgement := verify.JudgeApply(r.Apply)
			require.Equal(t, c.fault, judgement.Faults[a])
			require.Equal(t, c.baseline, valueIn(judgement.Baseline, a))
		})
	}
}

func TestAFinalizerIsNamedAndKeepsTheEntry(t *testing.T) {
	a, r := ot.ConfigMap("a"), newRun()
	r.had(a, "old")
	r.announce(plan.Delete, a)
	r.answer(asApplied(a, "old").Terminating("example.com/hold"))

	judgement := verify.JudgeApply(r.Apply)
	require.ErrorContains(t, judgement.Err(), "held by the finalizers example.com/hold")
	require.True(t, fault.Is(judgement.Err(), fault.NotAsDeclared))
	require.Empty(t, judgement.Gone)
	require.True(t, judgement.Baseline.Items[a].Deleting)
}

func TestAnUpgradeReplacesTheReleasesItems(t *testing.T) {
	web, left, r := ot.Release("web"), ot.ConfigMap("left"), newRun()
	r.Whole = false
	r.After.Baseline.Items[left] = inventory.Item{Ref: left, Release: web}
	r.Declared = []verify.Declared{{Item: inventory.Item{Ref: web, Revision: 2}, Applied: true, ByHelm: true}}
	require.ErrorContains(t, verify.JudgeApply(r.Apply).Err(), "Release/ns/web: does not exist")

	r.After.Releases[web] = inventory.Release{Exists: true, Revision: 2}
	judgement := verify.JudgeApply(r.Apply)
	require.NoError(t, judgement.Err())
	require.Equal(t, map[object.Ref]inventory.Item{web: {Ref: web, Revision: 2}}, judgement.Baseline.Items)
}

func TestADeadRunIsJudgedFromItsJournal(t *testing.T) {
	made, squatted, halfReplaced, web := ot.ConfigMap("made"), ot.ConfigMap("squatted"), ot.ConfigMap("half"), ot.Release("web")
	r := newRun()
	r.had(halfReplaced, "old")
	r.announce(plan.Replace, halfReplaced)
	for _, ref := range []object.Ref{made, squatted, web, ot.ConfigMap("never"), ot.Release("never")} {
		r.announce(plan.Create, ref)
	}
	r.After.Live = map[object.Ref]*object.Object{made: asApplied(made, "new").Build(), squatted: ot.Live(squatted, "x").Build()}
	r.After.Releases[web] = inventory.Release{Exists: true, Revision: 1, Trouble: "pending-install"}

	judgement := verify.JudgeApply(verify.Apply{Pending: r.Pending, After: r.After})

	require.Equal(t, []plan.Pending{{Action: plan.Create, Ref: made, UID: "made"}, {Action: plan.Create, Ref: web}}, judgement.Found)
	require.Equal(t, refSet{halfReplaced: true}, judgement.Gone)
	require.Equal(t, []object.Ref{halfReplaced, made, web}, object.Sorted(judgement.Baseline.Items))
	for ref, deployed := range judgement.Baseline.Items {
		require.True(t, deployed.Tainted, "%s is applied again", ref)
	}
}

func TestResultsTellAppliedFailedAndSkippedApart(t *testing.T) {
	named, r := ot.ConfigMap, newRun()
	r.fail()
	r.write(named("written"))
	r.write(named("vanished"))
	delete(r.After.Live, named("vanished"))
	r.announce(plan.Delete, named("deleted"))
	r.answer(asApplied(named("answered"), "new"))
	r.seen.answers[named("rejected")], r.Failed[named("unready")], r.Dropped[named("dropped")] = nil, true, true

	judgement := verify.JudgeApply(r.Apply)
	for name, c := range map[string]struct {
		op   plan.Action
		want verify.Result
	}{
		"written": {plan.Update, verify.Applied}, "answered": {plan.Create, verify.Applied},
		"deleted": {plan.Delete, verify.Applied}, "dropped": {plan.Drop, verify.Applied},
		"vanished": {plan.Update, verify.Failed}, "rejected": {plan.Update, verify.Failed}, "unready": {plan.Update, verify.Failed},
		"not reached": {plan.Update, verify.Skipped}, "not deleted": {plan.Delete, verify.Skipped},
	} {
		require.Equal(t, c.want, judgement.Result(&plan.Change{Action: c.op, Ref: named(name)}), name)
	}
	require.Equal(t, verify.Skipped, judgement.Result(&plan.Change{Action: plan.Update, Ref: named("written"), Deferred: true}))

	unjudged := verify.Unjudged(r.Claims, r.seen)
	require.Equal(t, verify.Applied, unjudged.Result(&plan.Change{Action: plan.Update, Ref: named("written")}))
	require.NotEqual(t, verify.Applied, unjudged.Result(&plan.Change{Action: plan.Delete, Ref: named("deleted")}), "it takes a look")
}

func TestNoClaimIsBelievedWithoutALook(t *testing.T) {
	a := ot.ConfigMap("a")

	for name, claim := range map[string]func(*run){
		"complete, with an object never made": func(r *run) {
			r.announce(plan.Create, a)
			r.declare(a)
		},
		"applied, with no request and the old value live": func(r *run) {
			r.had(a, "old")
			r.announce(plan.Update, a)
			r.declare(a).Applied = true
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRun()
			claim(r)

			judgement := verify.JudgeApply(r.Apply)
			require.Error(t, judgement.Err(), "the baseline has %+v", judgement.Baseline.Items[a])
		})
	}
}

func TestAReleaseWhoseLastRevisionFailedIsNotAsDeclared(t *testing.T) {
	web, r := ot.Release("web"), newRun()
	r.Declared = []verify.Declared{{Item: inventory.Item{Ref: web}, Applied: true}}

	r.After.Releases[web] = inventory.Release{Exists: true, Revision: 2}
	require.NoError(t, verify.JudgeApply(r.Apply).Err())

	r.After.Releases[web] = inventory.Release{Exists: true, Revision: 2, Trouble: "failed"}
	require.ErrorContains(t, verify.JudgeApply(r.Apply).Err(), "its last revision is failed")
}

func TestARetainedDeleteIsNoFault(t *testing.T) {
	a := ot.ConfigMap("a")
	apply := verify.Apply{Pending: []plan.Pending{{Action: plan.Delete, Ref: a, UID: "uid"}}, After: emptyInventory(),
		Claims: verify.Claims{Complete: true}}
	apply.After.Live[a] = ot.Live(a, "uid").Build()
	require.Error(t, verify.JudgeApply(apply).Err())

	apply.Retained = refSet{a: true}
	require.NoError(t, verify.JudgeApply(apply).Err())
}
