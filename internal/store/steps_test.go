package store_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/bucket/buckettest"
)

const (
	stepsFolder   = folder + "steps/"
	historyFolder = ".pulumi/history/shop/dev/"
)

func creating(n int64, name string) checkpoint.JournalEntry {
	return checkpoint.JournalEntry{Version: 1, Kind: checkpoint.StepBegun, SequenceID: 2 * n, OperationID: n,
		Operation: &checkpoint.Operation{Type: checkpoint.OpCreating, Resource: checkpointtest.Cloud(name, "")}}
}

func created(n int64, name string) checkpoint.JournalEntry {
	return checkpoint.JournalEntry{Version: 1, Kind: checkpoint.StepSucceeded, SequenceID: 2*n + 1, OperationID: n,
		State: new(checkpointtest.Cloud(name, name))}
}

// served has an engine work on the stack, and leaves the run's journal.
func served(engine func(context.Context, stored.EngineJournal) error, reclaims bool) verb {
	return func(s session) error {
		if _, err := s.apply([]string{"a"}); err != nil {
			return err
		}
		loan, err := s.w.Serve(s.ctx)
		if err != nil {
			return err
		}
		loan.Journal.Describe(stored.Update{Kind: "update", Message: loan.Message, Writer: "3.246.0"})
		if err = engine(s.ctx, loan.Journal); reclaims {
			_, reclaimErr := s.w.Reclaim(s.ctx)
			return errors.Join(err, reclaimErr)
		}
		return err
	}
}

// makes is an engine that makes each resource once its beginning is stored, and takes long enough for checkpoints.
func makes(made *[]string, names ...string) func(context.Context, stored.EngineJournal) error {
	return func(ctx context.Context, journal stored.EngineJournal) error {
		for n, name := range names {
			if err := journal.Append(ctx, []checkpoint.JournalEntry{creating(int64(n+1), name)}); err != nil {
				return err
			}
			*made = append(*made, name)
			time.Sleep(4 * time.Second)
			if err := journal.Append(ctx, []checkpoint.JournalEntry{created(int64(n+1), name)}); err != nil {
				return err
			}
		}
		return nil
	}
}

func nothing(session) error { return nil }

// cloudsIn returns the names of a state's buckets, made or pending.
func cloudsIn(state *checkpoint.State) (names []string) {
	entries := checkpoint.Select(state, checkpoint.Entry.IsInCloud)
	for _, op := range state.Pending {
		entries = append(entries, op.Resource)
	}
	for _, e := range entries {
		names = append(names, e.Ref.Name)
	}
	slices.Sort(names)
	return names
}

func (s *stack) inBackend() *checkpoint.State {
	state, err := checkpoint.Parse([]byte(s.get(stateKey)))
	require.NoError(s.t, err)
	return state
}

func TestNoStepIsLostWhereverTheRunDies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		before := newStack(t, deploy("a"))
		for _, lands := range []bool{false, true} {
			for at, isReached := int64(1), true; isReached; at++ {
				s := before.clone(t)
				cut := &buckettest.Cut{Bucket: s.memory, At: at, Lands: lands}
				var made []string
				_ = s.run(cut, served(makes(&made, "x", "y", "z"), true)) // It fails unless the cut is not reached.
				isReached = cut.Reached()
				where := fmt.Sprint("cut at ", at, ", landing: ", lands)

				require.Subset(t, cloudsIn(s.load().State), made, "a reader sees them, %s", where)
				if lags := len(cloudsIn(s.inBackend())) < len(made); lags {
					require.NotEmpty(t, s.memory.Contents(lockFolder), "plain Pulumi is kept out, %s", where)
				}

				require.NoError(t, s.reader().Locks.BreakLease(t.Context()))
				s.must(nothing)
				require.Subset(t, cloudsIn(s.inBackend()), made, where)
				require.Empty(t, s.get(stepsFolder+"00000000.json"), where)
				require.Empty(t, s.memory.Contents(lockFolder), where)
				require.NotContains(t, strings.Join(s.log, "\n"), "had died", where)
			}
		}
	})
}

// protecting is the steps of an engine that only protects each resource that the state has.
func protecting(journal stored.EngineJournal) (entries []checkpoint.JournalEntry) {
	for i, e := range journal.Base().Entries {
		same := created(int64(100+i), "")
		same.State = new(checkpointtest.With(e, "protect", "true"))
		same.RemoveOld = new(int64(i))
		entries = append(entries, same)
	}
	return entries
}

func protectedIn(state *checkpoint.State) int {
	return len(checkpoint.Select(state, func(e checkpoint.Entry) bool { return e.Protect }))
}

func TestAStepThatCallsNoProviderIsStoredWithTheNextThatDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStack(t, deploy("a"))
		s.must(served(func(ctx context.Context, journal stored.EngineJournal) error {
			require.NoError(t, journal.Append(ctx, protecting(journal)))
			require.Empty(t, s.memory.Contents(stepsFolder))

			require.NoError(t, journal.Append(ctx, []checkpoint.JournalEntry{creating(1, "x")}))
			require.Equal(t, len(journal.Base().Entries), protectedIn(s.load().State))
			require.Len(t, s.load().State.Pending, 1)

			require.NoError(t, journal.Append(ctx, []checkpoint.JournalEntry{created(1, "x")}))
			require.Empty(t, s.load().State.Pending)
			return nil
		}, true))
	})
}

func TestAnUpdateThatCallsNoProviderIsStoredWholeOrNotAtAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		before := newStack(t, deploy("a"))
		protect := func(ctx context.Context, journal stored.EngineJournal) error {
			return journal.Append(ctx, protecting(journal))
		}
		for at, isReached := int64(1), true; isReached; at++ {
			s := before.clone(t)
			cut := &buckettest.Cut{Bucket: s.memory, At: at, Lands: true}
			_ = s.run(cut, served(protect, true)) // It fails unless the cut is not reached.
			isReached = cut.Reached()

			require.NoError(t, s.reader().Locks.BreakLease(t.Context()))
			s.must(nothing)
			if left := s.inBackend(); protectedIn(left) > 0 || !isReached {
				require.Equal(t, len(left.Entries), protectedIn(left), "cut at %d", at)
			}
			require.NotContains(t, strings.Join(s.log, "\n"), "had died", "cut at %d", at)
		}
	})
}

func TestAServedUpdateLeavesWhatTheEngineWould(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStack(t, deploy("a"))
		s.must(served(func(ctx context.Context, journal stored.EngineJournal) error {
			err := makes(new([]string), "x", "y")(ctx, journal)
			require.Equal(t, []string{"x", "y"}, cloudsIn(s.inBackend()), "there has been a checkpoint")
			journal.Describe(stored.Update{Kind: "update", Result: "succeeded", Writer: "3.246.0"})
			return errors.Join(err, journal.Append(ctx, []checkpoint.JournalEntry{creating(2, "y"), created(2, "y")}))
		}, true))

		require.Empty(t, s.inBackend().Pending)
		require.Equal(t, []string{"x", "y"}, cloudsIn(s.inBackend()), "what is sent again counts once")
		require.Equal(t, "3.246.0", s.inBackend().Writer)
		require.Empty(t, s.memory.Contents(stepsFolder))

		history := slices.Sorted(maps.Keys(s.memory.Contents(historyFolder)))
		require.Len(t, history, 2)
		require.Equal(t, s.get(stateKey), s.get(history[0]))
		require.Contains(t, s.get(history[1]), `"result":"succeeded"`)
		require.Len(t, s.memory.Contents(".pulumi/backups/shop/dev/"), 1)
	})
}

func TestAnEngineMaySendWholeStates(t *testing.T) {
	s := newStack(t, deploy("a"))
	s.must(served(func(ctx context.Context, journal stored.EngineJournal) error {
		err := journal.Checkpoint(ctx, journal.Base().With(checkpointtest.Cloud("x", "x")))
		require.Equal(t, []string{"x"}, cloudsIn(s.inBackend()))
		return err
	}, true))
	require.Equal(t, []string{"x"}, cloudsIn(s.inBackend()))
	require.Len(t, s.memory.Contents(historyFolder), 2)
}

func TestAnEntryThatCannotBeReplayedBeginsNoStep(t *testing.T) {
	s := newStack(t, deploy("a"))
	unfit := created(3, "z")
	unfit.RemoveOld = new(int64(99))
	err := s.run(s.memory, served(func(ctx context.Context, journal stored.EngineJournal) error {
		return journal.Append(ctx, []checkpoint.JournalEntry{created(1, "x"), creating(2, "y"), unfit})
	}, true))
	require.ErrorIs(t, err, stored.ErrUnknownEntry)
	require.Equal(t, []string{"x"}, cloudsIn(s.inBackend()))
}

// diedMaking returns a stack whose last run has stored a step for each name, and no checkpoint.
func diedMaking(t *testing.T, names ...string) *stack {
	return newStack(t, deploy("a"), served(func(ctx context.Context, journal stored.EngineJournal) (err error) {
		for n, name := range names {
			err = errors.Join(err, journal.Append(ctx, []checkpoint.JournalEntry{created(int64(n+1), name)}))
		}
		return err
	}, false))
}

func TestStepsDoNotOverwriteSomeoneElsesState(t *testing.T) {
	s := diedMaking(t, "x")
	s.put(stateKey, string(s.inBackend().With(checkpointtest.Cloud("theirs", "theirs")).Bytes()))
	s.must(nothing)
	require.Equal(t, []string{"theirs", "x"}, cloudsIn(s.inBackend()))
	require.Contains(t, strings.Join(s.log, "\n"), "the state was written after a run had died")
}

func TestAReplacementOfADeadRunIsNeverTheOneToBeDeleted(t *testing.T) {
	replace := func(ctx context.Context, journal stored.EngineJournal) error {
		replacement := created(1, "x")
		replacement.State = new(checkpointtest.Cloud("x", "new"))
		replacement.DeleteOld = new(int64(len(journal.Base().Entries) - 1))
		return journal.Append(ctx, []checkpoint.JournalEntry{replacement})
	}
	deletes := func(theirs string) map[string]bool {
		s := diedMaking(t, "x")
		s.must(served(replace, false))
		written := s.inBackend().Without(checkpoint.Entry.IsInCloud)
		s.put(stateKey, string(written.With(checkpointtest.Cloud("x", theirs), checkpointtest.Cloud("y", "y")).Bytes()))
		s.must(nothing)

		isToGo := map[string]bool{}
		for _, e := range checkpoint.Select(s.inBackend(), checkpoint.Entry.IsInCloud) {
			isToGo[e.ID] = e.Delete
		}
		return isToGo
	}
	require.Equal(t, map[string]bool{"x": true, "new": false, "y": false}, deletes("x"))
	require.Equal(t, map[string]bool{"another": false, "y": false}, deletes("another"))
}

func TestStepsCountUpToTheFirstThatIsLost(t *testing.T) {
	for name, lose := range map[string]func(*stack){
		"damaged": func(s *stack) { s.put(stepsFolder+"00000001.json", `{"format`) },
		"missing": func(s *stack) { s.remove(stepsFolder + "00000001.json") },
	} {
		s := diedMaking(t, "x", "y", "z")
		lose(s)
		s.must(nothing)
		require.Equal(t, []string{"x"}, cloudsIn(s.inBackend()), name)
		require.Contains(t, strings.Join(s.log, "\n"), "00000001.json", name)
	}
}

func TestStepsOfALaterFormatStayWithTheirLock(t *testing.T) {
	s := diedMaking(t, "x")
	first := stepsFolder + "00000000.json"
	require.True(t, strings.HasPrefix(s.get(first), `{"format":"belay-steps","version":1,`), s.get(first))
	s.put(first, strings.Replace(s.get(first), `"version":1`, `"version":2`, 1))

	require.ErrorContains(t, s.run(s.memory, nothing), "00000000.json")
	require.NotEmpty(t, s.get(first))
	require.NotEmpty(t, s.memory.Contents(lockFolder))
	_, err := s.reader().HasSteps(t.Context(), &stored.Journal{})
	require.Error(t, err)
}

func TestAStacksTagsAreThoseThatPulumiHasSet(t *testing.T) {
	s := newStack(t)
	file := store.StateFile{Bucket: s.memory, Name: checkpointtest.Name()}
	tags, err := file.Tags(t.Context())
	require.NoError(t, err)
	require.Empty(t, tags)

	s.put(".pulumi/stacks/shop/dev.pulumi-tags", `{"version": 1, "tags": {"tier": "1"}}`)
	tags, err = file.Tags(t.Context())
	require.NoError(t, err)
	require.Equal(t, map[string]string{"tier": "1"}, tags)
}
