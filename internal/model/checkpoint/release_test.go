package checkpoint_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/checkpoint"
	st "github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
)

func TestAReleaseHoldsItsObjects(t *testing.T) {
	web, a, b := ot.Release("web"), ot.ConfigMap("a"), ot.ConfigMap("b")
	before := st.New(st.Entry(web, "", "protect"), st.Entry(a, "old"), st.Entry(b, "b"))
	require.False(t, before.HasRecords())

	after, err := checkpoint.Parse(before.Holding(st.Name(), web, checkpoint.Member{Ref: a, Version: "v1", UID: "new"}).Bytes())
	require.NoError(t, err)
	entries := after.Resources()
	require.True(t, after.HasRecords())
	require.True(t, entries[web].IsRecord() && entries[web].Protect, "it takes the place of the provider's entry")
	require.Equal(t, []any{true, web, "new"}, []any{entries[a].Bare, entries[a].Release, entries[a].UID})
	require.False(t, entries[b].Bare)
	require.Empty(t, after.Unpinned())
	require.Equal(t, after.Digest(), after.Holding(st.Name(), web).Pin(st.Name()).Digest())

	require.Equal(t, 2, after.Units())
	require.Empty(t, after.Untracked(before))
	require.Len(t, after.Untracked(st.New()), 2)

	left := after.WithoutResources(map[object.Ref]bool{web: true})
	require.NoError(t, left.Verify())
	require.True(t, left.Resources()[a].Bare && left.Resources()[a].Release.IsZero())
}
