package stored_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	st "github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
)

func TestWhatIsWatchedAfterADeployThatHasNotFinished(t *testing.T) {
	deployed := func(name string, release object.Ref) inventory.Item {
		return inventory.Item{Ref: ot.ConfigMap(name), Fields: ot.New(ot.ConfigMap(name)).Build().Object, Release: release}
	}
	web, none := ot.Release("web"), object.Ref{}
	stack := stackOf(st.New(st.Entry(web, "")),
		deployed("calm", none), deployed("updated", none), deployed("deleted", none), deployed("member", web),
		inventory.Item{Ref: web, Tainted: true}, inventory.Item{Ref: ot.ConfigMap("elsewhere"), Provider: "other"})
	stack.Journal = &stored.Journal{Pending: []plan.Pending{
		{Ref: ot.ConfigMap("updated"), Action: plan.Update},
		{Ref: ot.ConfigMap("deleted"), Action: plan.Delete},
		{Ref: ot.ConfigMap("created"), Action: plan.Create, Version: "v1"},
	}}

	type doubt struct{ mayDiffer, mayBeGone bool }
	doubts := map[string]doubt{}
	watched := stack.Watched("")
	for ref, item := range watched {
		doubts[ref.Name] = doubt{item.Tainted, item.Deleting}
	}
	require.Equal(t, map[string]doubt{
		"calm": {}, "updated": {true, false}, "deleted": {true, true}, "created": {true, true},
		"member": {true, true}, "web": {true, false},
	}, doubts)
	require.True(t, watched[ot.ConfigMap("created")].Secret, "nothing says that its values may be shown")
}
