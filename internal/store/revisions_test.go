package store_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/seal"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/store"
)

// historyOf reads revisions, oldest first: ok, bad, or either after "N:" for an undo to N.
func historyOf(text string) (history store.History) {
	for i, word := range strings.Fields(text) {
		revision := store.Revision{ID: i + 1, Run: store.Run{Outcome: word}}
		if to, outcome, isUndo := strings.Cut(word, ":"); isUndo {
			revision.Restores, revision.Outcome = int(to[0]-'0'), outcome
		}
		history = slices.Insert(history, 0, revision)
	}
	return history
}

func ids(history store.History) (all []int) {
	for _, revision := range history {
		all = append(all, revision.ID)
	}
	return all
}

func TestWhichRevisionsAreKept(t *testing.T) {
	for text, want := range map[string][]int{
		"":                    nil,
		"ok":                  {1},
		"bad bad":             {2},
		"ok ok":               {2},
		"ok ok bad bad":       {4, 2},
		"ok bad ok":           {3},
		"ok ok 1:ok":          {3},
		"ok ok 1:interrupted": {3, 2, 1},
		"ok ok 1:bad 1:bad":   {4, 2, 1},
	} {
		require.Equal(t, want, ids(historyOf(text).Kept(1)), text)
	}
	require.Equal(t, []int{3, 2}, ids(historyOf("ok ok ok").After(1)))
}

func TestTheLastDeployIsOneThatMayHaveChangedSomething(t *testing.T) {
	runs := []store.Run{{Command: "refresh", Outcome: "ok"}, {Command: "deploy", Outcome: "refused"},
		{Command: "deploy", Outcome: "failed"}, {Command: "deploy", Outcome: "ok"}}
	require.Equal(t, runs[2], store.LastDeploy(runs))
	require.Equal(t, store.Good, store.LastDeploy(runs[:2]).Outcome)
}

// revise stores a good revision of a text, which shares what it can with the newest.
func revise(text []byte) verb {
	return func(s session) error {
		records, err := s.w.WithKey(s.ctx, stored.Stack{})
		require.NoError(s.t, err)
		history, err := s.w.Revisions.History(s.ctx)
		require.NoError(s.t, err)

		newest, _ := s.w.Revisions.Entry(s.ctx, history.Newest()) // The first has none before it.
		entry := store.Entry{Revision: store.Revision{ID: newest.ID + 1, Run: store.Run{Outcome: store.Good}}}
		if entry.Declared, err = s.w.Revisions.WriteContent(s.ctx, records.Key, text, newest.Declared); err != nil {
			return err
		}
		return s.w.Revisions.WriteEntry(s.ctx, records.Key, entry)
	}
}

func (s *stack) revision(id int) ([]byte, error) {
	entry, err := s.reader().Revisions.Entry(s.t.Context(), store.Revision{ID: id})
	if err != nil {
		return nil, err
	}
	return s.reader().Revisions.Content(s.t.Context(), entry.Declared)
}

func noise(dice ot.Dice, size int) []byte {
	var text []byte
	for len(text) < size {
		text = fmt.Appendf(text, "%x\n", dice.Uint64())
	}
	return text
}

func TestRevisionsShareWhatHasNotChanged(t *testing.T) {
	ot.ForSeeds(t, 3, func(t *testing.T, dice ot.Dice) {
		texts, s := [][]byte{noise(dice, 1<<20)}, newStack(t)
		s.settings.Keep = 2
		s.must(revise(texts[0]))
		whole := len(s.memory.Contents(folder + "content/"))

		for range 3 {
			last := texts[len(texts)-1]
			texts = append(texts, slices.Insert(slices.Clone(last), dice.IntN(len(last)), noise(dice, 100)...))
			s.must(revise(texts[len(texts)-1]))
		}

		require.Greater(t, whole, 10)
		require.InDelta(t, whole+1, len(s.memory.Contents(folder+"content/")), 4)
		for id := 3; id <= 4; id++ {
			text, err := s.revision(id)
			require.NoError(t, err)
			require.True(t, bytes.Equal(texts[id-1], text))
		}
		_, err := s.revision(2)
		require.ErrorIs(t, err, seal.ErrDamaged, "it has been pruned")
	})
}

func TestDamageDoesNotPassToLaterRevisions(t *testing.T) {
	s := newStack(t, revise([]byte("text")))
	part := slices.Collect(maps.Keys(s.memory.Contents(folder + "content/")))[0]
	s.put(part, s.get(part)[:len(s.get(part))-9])
	s.must(revise([]byte("text")))

	_, err := s.revision(1)
	require.ErrorIs(t, err, seal.ErrDamaged)
	text, err := s.revision(2)
	require.NoError(t, err)
	require.Equal(t, "text", string(text))

	const second = folder + "revisions/00000002.revision"
	whole := s.get(second)
	s.put(second, "")
	history, err := s.reader().Revisions.History(t.Context())
	require.NoError(t, err)
	require.ErrorIs(t, history.Newest().Damage, seal.ErrDamaged)
	require.Equal(t, 1, history.LastGood().ID)

	s.put(second, strings.Replace(whole, `"version":2`, `"version":9`, 1))
	_, err = s.reader().Revisions.History(t.Context())
	require.ErrorContains(t, err, "use a later belay")
}
