package hold_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/hold"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/plan"
)

// version gives the values of a Deployment's image, replicas and label, and those of a ConfigMap's keys a and b.
// The word extra stands for a further object.
type version string

func (v version) objects(t *testing.T) map[object.Ref]*object.Object {
	values := map[string]string{"name": "web", "image": "shop:1", "replicas": "1", "label": "one", "a": "one", "b": "one"}
	for setting := range strings.FieldsSeq(string(v)) {
		name, value, _ := strings.Cut(setting, "=")
		values[name] = value
	}

	texts := []string{
		`{apiVersion: apps/v1, kind: Deployment, metadata: {name: $name, labels: {version: $label}},
			spec: {replicas: $replicas, template: {spec: {containers: [{name: main, image: "$image"}]}}}}`,
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: $a, b: $b}}",
	}
	if _, isThere := values["extra"]; isThere {
		texts = append(texts, "{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}, data: {key: v$extra}}")
	}
	objects := map[object.Ref]*object.Object{}
	for _, text := range texts {
		o := ot.Parse(t, os.Expand(text, func(name string) string { return values[name] }))
		objects[object.RefOf(o)] = o
	}
	return objects
}

func writes(t *testing.T, from, to version) []hold.Write {
	return hold.WritesOf(&plan.Plan{Parts: []*plan.Part{partOf(from.objects(t), to.objects(t))}})
}

func partOf(live, wanted map[object.Ref]*object.Object) *plan.Part {
	part := &plan.Part{Set: plan.Set{Declared: map[object.Ref]bool{}}}
	for _, ref := range object.Sorted(wanted) {
		part.Declared[ref] = true
		c := &plan.Change{Action: plan.Create, Ref: ref, Live: live[ref], Desired: wanted[ref]}
		if c.Live != nil {
			c.Action = plan.Update
			c.Diff.Fields = diff.Compare(c.Desired, c.Live)
			c.Diff.Quiet = len(c.Diff.Fields) == 0
		}
		part.Changes = append(part.Changes, c)
	}
	for ref, o := range live {
		if wanted[ref] == nil {
			part.Changes = append(part.Changes, &plan.Change{Action: plan.Delete, Ref: ref, Live: o})
		}
	}
	return part
}

func undo(t *testing.T, earlier hold.Undone, bad, good version) hold.Undone {
	return earlier.AfterUndo(writes(t, bad, good), "ada", time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC))
}

func TestTheSameBadVersionIsToldFromAFix(t *testing.T) {
	for name, c := range map[string]struct {
		good, bad, next version
		refusal         string
	}{
		"the same image":               {"", "image=shop:2", "image=shop:2", "image, undone by ada at 2026-01-02T00:00:00Z"},
		"with an unrelated change":     {"", "image=shop:2", "image=shop:2 a=two", "image"},
		"with other replicas":          {"", "image=shop:2 replicas=2", "image=shop:2 replicas=3", "image"},
		"under another spelling":       {"", "image=shop:2", "image=docker.io/library/shop:2", "image"},
		"in a renamed object":          {"", "image=shop:2", "image=shop:2 name=www", "image"},
		"a revert":                     {"", "image=shop:2", "a=two", ""},
		"a new image":                  {"", "image=shop:2", "image=shop:3", ""},
		"a new image with its setting": {"", "image=shop:2 a=two", "image=shop:3 a=two", ""},
		"a setting":                    {"", "a=two b=two", "a=two b=two", "data.a and 1 other field"},
		"beside an image of its own":   {"", "a=two", "a=two image=shop:2", "data.a"},
		"one of two settings mended":   {"", "a=two b=two", "a=two b=three", ""},
		"only the label is new":        {"", "replicas=2 label=two", "replicas=2 label=three", "spec.replicas"},
		"only the label is the same":   {"", "a=two label=two", "a=three label=two", ""},
		"a label was all":              {"", "label=two", "label=two", "labels"},
		"an object":                    {"", "extra=1", "extra=1", "the whole object"},
		"a mended object":              {"", "extra=1", "extra=2", ""},
		"a delete":                     {"extra=1", "", "", "its delete"},
	} {
		returns := undo(t, nil, c.bad, c.good).Returns(writes(t, c.good, c.next))
		if c.refusal == "" {
			require.Empty(t, returns, name)
		} else {
			require.Contains(t, fmt.Sprint(returns), c.refusal, name)
		}
	}
}

func TestAHoldLastsUntilItsFieldIsDeployed(t *testing.T) {
	held := undo(t, nil, "image=shop:2", "")
	require.Equal(t, held, held.AfterDeploy(writes(t, "", "a=two")))
	require.Empty(t, held.AfterDeploy(writes(t, "", "image=shop:2")))
	require.Empty(t, held.AfterDeploy(writes(t, "", "image=shop:3")))

	takenBack := undo(t, held, "", "image=shop:2")
	require.Empty(t, takenBack.Returns(writes(t, "image=shop:0", "image=shop:2")))
}

func TestWhatWasUndoneIsAlwaysRefusedAndWhatIsLiveNever(t *testing.T) {
	ot.ForSeeds(t, 300, func(t *testing.T, dice ot.Dice) {
		draw := func() version {
			n := func() int { return dice.IntN(2) }
			return version(fmt.Sprintf("image=shop:%d replicas=%d label=v%d a=v%d %s", n(), n(), n(), n(),
				ot.Pick(dice, "", "extra=1", "extra=2")))
		}
		good, bad := draw(), draw()

		var held hold.Undone
		stored, err := json.Marshal(undo(t, undo(t, nil, draw(), draw()), bad, good))
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(stored, &held))
		require.Equal(t, good != bad, len(held.Returns(writes(t, good, bad))) > 0, "%s, undone to %s", bad, good)
		require.Empty(t, held.Returns(writes(t, good, good)))
	})
}
