package store_test

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/hold"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/bucket/buckettest"
)

func TestARemovalCutShortLeavesAnEmptyStackOrNone(t *testing.T) {
	remove := func(s session) error { return s.w.Remove(s.ctx) }
	others := map[string]string{
		".pulumi/stacks/shop/dev.2.json": "{}", ".pulumi/stacks/shop/dev2.json.gz": "{}", "belay/shop/dev2/runs.json": "{}",
		"belay/shop/dev3/snapshots/00000001.snapshot": "{}", ".pulumi/stacks/shop/prod.json": "{}",
	}
	destroyed := newStack(t, deploy("a"), deploy())
	destroyed.put(stateKey+".bak", "{}")
	destroyed.put(".pulumi/history/shop/dev/dev-1.history.json", "{}")
	for key, content := range others {
		destroyed.put(key, content)
	}
	names, err := store.Stacks(t.Context(), destroyed.memory, "shop", "de")
	require.NoError(t, err)
	require.Equal(t, []string{"dev", "dev.2", "dev2", "dev3"}, names)

	eachCut(t, func(t *testing.T, cut *buckettest.Cut) {
		s := destroyed.clone(t)
		s.runCut(cut, remove)
		require.Empty(t, s.load().State.Resources())

		s.must(remove)
		left := s.memory.Contents("")
		maps.DeleteFunc(left, func(key, _ string) bool { return key == ".pulumi/meta.yaml" || key == "belay/backend.json" })
		require.Equal(t, others, left)
	})
}

func TestHoldsAreStoredUntilTheyEnd(t *testing.T) {
	s, ctx := newStack(t, deploy("a")), t.Context()
	before := slices.Sorted(maps.Keys(s.memory.Contents("")))
	keep := func(freeze *stored.Freeze, commits hold.Commits, undone hold.Undone) {
		s.must(func(s session) error {
			return errors.Join(s.reader().Records.SetFreeze(ctx, freeze), s.w.Records.SetCommits(ctx, commits),
				s.w.Records.SetUndone(ctx, s.load().Key, undone))
		})
		foundFreeze, freezeErr := s.reader().Records.Freeze(ctx)
		foundCommits, commitsErr := s.reader().Records.Commits(ctx)
		foundUndone, undoneErr := s.reader().Records.Undone(ctx)
		require.NoError(t, errors.Join(freezeErr, commitsErr, undoneErr))
		require.Equal(t, []any{freeze, commits, undone}, []any{foundFreeze, foundCommits, foundUndone})
	}

	keep(&stored.Freeze{Who: "ada", Reason: "sale"}, hold.Commits{All: hold.Commit{ID: "c0ffee"}}, hold.Undone{{Who: "ada"}})
	require.NotContains(t, s.get(folder+"undone"), `"ada"`)
	keep(nil, hold.Commits{}, nil)
	require.Equal(t, before, slices.Sorted(maps.Keys(s.memory.Contents(""))))
}
