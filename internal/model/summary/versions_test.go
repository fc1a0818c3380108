package summary_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/model/summary"
)

func TestVersionsAreThoseThatRunAndHoldNoSecret(t *testing.T) {
	running := func(name, image string) *object.Object {
		return ot.New(ot.StatefulSet(name)).With("spec.image", image).Build()
	}
	baseline := inventory.Baseline{Items: map[object.Ref]inventory.Item{}}
	for _, item := range []inventory.Item{
		{Ref: ot.StatefulSet("a"), Fields: running("a", "shop:1").Object},
		{Ref: ot.StatefulSet("seen"), Fields: running("seen", "db:old").Object},
		{Ref: ot.StatefulSet("encrypted"), Fields: running("encrypted", "CANARY:1").Object, Secret: true},
		{Ref: ot.StatefulSet("masked"), Fields: running("masked", "tool:CANARY-tag").Object, Masks: []string{"CANARY-tag"}},
		{Ref: ot.Release("cache"), Chart: "redis", ChartVersion: "2.0.0"},
	} {
		baseline.Items[item.Ref] = item
	}

	seen := map[object.Ref]*object.Object{ot.StatefulSet("seen"): running("seen", "db:new")}
	require.Equal(t, summary.Versions{Images: []string{"db:new", "shop:1", "tool:" + redact.Mask}, Charts: []string{"redis-2.0.0"}},
		summary.VersionsOf(baseline, seen, &redact.Redactor{}))
}
