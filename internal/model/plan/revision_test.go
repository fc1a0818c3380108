package plan_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/plan"
)

// contentOf reads workloads such as "app: a1 b2", where a1 is version 1 of the ConfigMap a. One whose name starts with "chart" is
// a release.
func contentOf(workloads ...string) (content plan.Content) {
	for _, text := range workloads {
		name, objects, _ := strings.Cut(text, ":")
		w := plan.Workload{Name: name}
		if strings.HasPrefix(name, "chart") {
			w.Release, _ = json.Marshal(map[string]any{"ref": ot.Release(name), "digest": objects})
		}
		for word := range strings.FieldsSeq(objects) {
			o := ot.New(ot.ConfigMap(word[:1])).With("data.key", word[1:2]).Build()
			w.Objects = append(w.Objects, plan.RenderedObject{Object: o, Digest: word[:2], Failed: strings.HasSuffix(word, "!")})
		}
		content.Workloads = append(content.Workloads, w)
	}
	return content
}

func baselineOf(workloads ...string) inventory.Baseline {
	baseline := inventory.Baseline{Items: map[object.Ref]inventory.Item{}}
	for i, w := range contentOf(workloads...).Workloads {
		var release object.Ref
		if w.Release != nil {
			release = ot.Release(w.Name)
			_, digest, _ := strings.Cut(workloads[i], ":")
			baseline.Items[release] = inventory.Item{Ref: release, Digest: digest, Workload: w.Name}
		}
		for _, o := range w.Objects {
			ref := object.RefOf(o.Object)
			baseline.Items[ref] = inventory.Item{Ref: ref, Digest: o.Digest, Workload: w.Name, Release: release, Fields: o.Object.Object}
		}
	}
	return baseline
}

func wordsOf(content plan.Content) (workloads []string) {
	for _, w := range content.Workloads {
		text := w.Name + ":"
		for _, o := range w.Objects {
			text += " " + o.Digest + map[bool]string{true: "!"}[o.Failed]
		}
		workloads = append(workloads, text)
	}
	return workloads
}

func TestARevisionIsWhatIsLive(t *testing.T) {
	attempted, lastGood := contentOf("app: a2 b2", "chart: c2"), contentOf("app: a1 b1", "chart: c1", "gone: d1")
	live := plan.Live{Baseline: baselineOf("app: a2 b1 e0", "chart: c1"), Held: []object.Ref{ot.ConfigMap("unknown")},
		Failed: refSet{ot.ConfigMap("a"): true}}

	content := live.Content(attempted, lastGood)
	require.Equal(t, []string{"app: a2! b1 e0", "chart: c1"}, wordsOf(content))
	require.Equal(t, []object.Ref{ot.ConfigMap("unknown")}, content.Left)

	require.Equal(t, []object.Ref{ot.ConfigMap("c"), ot.Release("chart"), ot.ConfigMap("unknown")}, live.Content(attempted).Left,
		"a release cannot be had from its objects")
}

func TestWhateverIsDeployedIsInTheRevisionAsItIs(t *testing.T) {
	ot.ForSeeds(t, 200, func(t *testing.T, dice ot.Dice) {
		drawn := func() []string {
			workloads := []string{"app:", "base:"}
			for _, name := range "abcde" {
				if !dice.OneIn(3) {
					workloads[dice.IntN(2)] += fmt.Sprintf(" %c%d", name, dice.IntN(3))
				}
			}
			return workloads
		}
		deployed := drawn()
		content := plan.Live{Baseline: baselineOf(deployed...)}.Content(contentOf(drawn()...), contentOf(drawn()...))
		require.Empty(t, content.Left)
		for _, only := range [][]string{nil, {"app"}, {"base"}} {
			require.False(t, plan.Selection{Only: only}.Compare(contentOf(deployed...), content).Differs)
		}
	})
}

func TestWhetherASelectionWasDifferent(t *testing.T) {
	now := contentOf("app: a2", "base: b1")
	unknown := contentOf("base: b1")
	unknown.Left = []object.Ref{ot.ConfigMap("a")}
	for name, c := range map[string]struct {
		plan.Selection
		earlier plan.Content
		want    plan.Comparison
	}{
		"the same":         {earlier: now},
		"changed":          {earlier: contentOf("app: a1", "base: b1"), want: plan.Comparison{Differs: true}},
		"another's change": {Selection: plan.Selection{Only: []string{"base"}}, earlier: contentOf("app: a1", "base: b1")},
		"only moved":       {earlier: contentOf("old: a2 b1")},
		"moved and changed": {Selection: plan.Selection{Only: []string{"app"}}, earlier: contentOf("base: a1 b1"),
			want: plan.Comparison{Differs: true}},
		"forgotten": {Selection: plan.Selection{Forgotten: refSet{ot.ConfigMap("c"): true}},
			earlier: contentOf("app: a2 c1", "base: b1")},
		"failed":    {earlier: contentOf("app: a1!", "base: b1"), want: plan.Comparison{Differs: true, IsDoubtful: true}},
		"not known": {earlier: unknown, want: plan.Comparison{Differs: true, IsDoubtful: true}},
		"a program": {earlier: plan.Content{Program: new(programOf())}, want: plan.Comparison{Differs: true}},
	} {
		require.Equal(t, c.want, c.Compare(c.earlier, now), name)
	}
}

func TestAnUndoOfSomeWorkloadsFollowsWhatHasMoved(t *testing.T) {
	for name, c := range map[string]struct {
		earlier, now, workloads []string
		only                    string
		objects                 refSet
	}{
		"by its new name": {[]string{"old: a1"}, []string{"new: a2"}, []string{"new", "old"}, "new", refSet{}},
		"by its old name": {[]string{"old: a1"}, []string{"new: a2"}, []string{"new", "old"}, "old", refSet{}},
		"one object": {[]string{"base: a1 b1"}, []string{"app: a2", "base: b2"}, []string{"app"}, "app",
			refSet{ot.ConfigMap("a"): true}},
		"out of a chart": {[]string{"chart: a1 b1"}, []string{"app: a2", "chart: b1"}, nil, "app", nil},
	} {
		followed, err := contentOf(c.earlier...).Follow(baselineOf(c.now...), []string{c.only})
		if c.workloads == nil {
			require.ErrorContains(t, err, "can go back only with its chart", name)
			continue
		}
		require.NoError(t, err, name)
		require.Equal(t, plan.Followed{Workloads: c.workloads, Objects: c.objects}, followed, name)
	}
}

func TestAPlanSaysWhatBecomesOfAClaimsData(t *testing.T) {
	data, owned, db := ot.Claim("data"), ot.Claim("data-db-0"), ot.StatefulSet("db")
	notes := func(part *plan.Part) []string { return []string{part.Changes[0].Diff.Note, part.Changes[1].Diff.Note} }
	deleting := func() *plan.Part {
		return &plan.Part{Set: plan.Set{Changes: []*plan.Change{
			{Action: plan.Delete, Ref: data, Live: ot.Live(data, "1").With("spec.volumeName", "disk").Build()},
			{Action: plan.Delete, Ref: db, Live: ot.Live(db, "2").Build(), Cascade: plan.Cascade{Deletes: []object.Ref{owned}}},
		}}}
	}
	lost := plan.LostClaims(deleting().Changes)
	require.Equal(t, []plan.LostClaim{{Claim: data, Cause: data}, {Claim: owned, Cause: db}}, lost)

	final, kept := deleting(), deleting()
	final.NoteLostClaims(false)
	kept.NoteLostClaims(true)
	require.Equal(t, []string{"the delete is final: no undo brings its data back",
		"the delete of its claims is final: no undo brings their data back"}, notes(final))
	require.Equal(t, []string{"its volume is kept", "the volumes of its claims are kept"}, notes(kept))

	unbound := deleting()
	unbound.Changes[0].Live = ot.Live(data, "1").Build()
	unbound.NoteLostClaims(true)
	require.Equal(t, "it has no volume to keep yet", notes(unbound)[0])

	back := &plan.Part{Set: plan.Set{Changes: []*plan.Change{{Action: plan.Create, Ref: data}, {Action: plan.Create, Ref: db}}}}
	back.BindAgain([]plan.KeptVolume{{Name: "elsewhere", Cluster: "other", LostClaim: lost[0]}, {Name: "first", LostClaim: lost[0]},
		{Name: "later", LostClaim: lost[0]}, {Name: "owned", LostClaim: lost[1]}})
	require.Equal(t, []string{"on its volume first", "data-db-0 on its volume owned"}, notes(back))
	_, without := (&plan.Undo{}).Limits(&plan.Plan{Parts: []*plan.Part{back}})
	require.Empty(t, without)
}
