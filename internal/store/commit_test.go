package store_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/bucket/buckettest"
)

// story is a verb, what came before it, and the records that it is to leave.
type story struct {
	history []verb
	verb    verb
	want    summary
	// unjournaled is set on a verb that only edits records. It may die with some of them old and some new.
	unjournaled bool
}

func TestACommitCutShortAtAnyWriteRecovers(t *testing.T) {
	ab, bc := deploy("a", "b"), deploy("b", "c")
	const oldUIDs, newUIDs = "first-a first-b", "first-b first-c"
	atAB, atBC := summary{oldUIDs, oldUIDs, "first", false}, summary{newUIDs, newUIDs, "first", false}
	damageState := func(s session) error { return s.bucket.Write(s.ctx, stateKey, []byte("{")) }

	for name, c := range map[string]story{
		"a first deploy":            {nil, ab, atAB, false},
		"a deploy":                  {[]verb{ab}, bc, atBC, false},
		"a deploy after a dead one": {[]verb{ab, deadDeploy("a", "d")}, bc, atBC, false},
		"a destroy":                 {[]verb{ab}, deploy(), summary{Cluster: "first"}, false},

		"a refresh that finds a loss": {[]verb{ab, deleteByHand("a")}, refresh("a"),
			summary{"first-b", oldUIDs, "first", false}, false},
		"a refresh that is rejected": {[]verb{ab}, refresh("a"), atAB, false},
		"a refresh after a dead one": {[]verb{ab, deadRefresh("a", "b")}, refresh(), atAB, false},

		"forget one":                     {[]verb{ab}, forget("a"), summary{"first-b", "first-b", "first", false}, true},
		"forget all":                     {[]verb{ab}, forget(), summary{}, true},
		"forget all after a dead deploy": {[]verb{ab, deadDeploy("c")}, forget(), summary{}, true},
		"rebind": {[]verb{ab, moveTo("second", "b")}, rebind,
			summary{"second-b", "second-b", "second", false}, true},

		"rollback":                   {[]verb{ab, bc}, rollback("2"), summary{oldUIDs, newUIDs, "first", false}, true},
		"rollback of a dead refresh": {[]verb{ab, deadRefresh("a")}, rollback("2"), atAB, true},
		"rollback to the first cluster": {[]verb{ab, moveTo("second"), rebind}, rollback("2"),
			summary{oldUIDs, "", "first", false}, true},
	} {
		t.Run(name, func(t *testing.T) { c.cutEverywhere(t) })
	}

	t.Run("rollback of a damaged state", func(t *testing.T) {
		eachCut(t, func(t *testing.T, cut *buckettest.Cut) {
			s := newStack(t, ab, damageState)
			s.runCut(cut, rollback("2"))
			if stack, err := s.reader().Load(t.Context()); !fault.Is(err, fault.DamagedState) {
				require.Equal(t, atAB, summarize(stack))
			}

			s.must(rollback("2"))
			require.Equal(t, atAB, summarize(s.load()))
		})
	})
}

// eachCut runs a test for each write that it makes: once with that write lost, and once with only its answer lost.
func eachCut(t *testing.T, test func(*testing.T, *buckettest.Cut)) {
	for _, lands := range []bool{false, true} {
		for at := int64(1); ; at++ {
			cut := &buckettest.Cut{At: at, Lands: lands}
			t.Run(fmt.Sprintf("write=%d,lands=%t", at, lands), func(t *testing.T) { test(t, cut) })
			if !cut.Reached() {
				break
			}
		}
	}
}

// runCut returns whether the verb claimed success, once the lease of its run has expired.
func (s *stack) runCut(cut *buckettest.Cut, v verb) bool {
	cut.Bucket = s.memory
	err := s.run(cut, v)
	if err != nil {
		require.ErrorIs(s.t, err, buckettest.ErrDown)
	}

	require.NoError(s.t, s.reader().Locks.BreakLease(s.t.Context()))
	return err == nil
}

func (c story) cutEverywhere(t *testing.T) {
	start := newStack(t, c.history...)
	old := start.load()

	eachCut(t, func(t *testing.T, cut *buckettest.Cut) {
		s := start.clone(t)
		succeeded := s.runCut(cut, c.verb)
		left := s.load()
		if succeeded {
			require.Equal(t, c.want, summarize(left))
		}
		c.checkLeft(t, old, left)

		s.must(c.verb)
		require.Equal(t, c.want, summarize(s.load()), "doing it again")
		require.Empty(t, s.memory.Contents(lockFolder))
		if !c.unjournaled {
			require.Equal(t, c.want.State, s.lastGoodUIDs(), "the last good snapshot")
		}
	})
}

func (c story) checkLeft(t *testing.T, old, left stored.Stack) {
	was, is := summarize(old), summarize(left)
	if old.State == nil {
		was.Cluster = is.Cluster // A new stack is bound before its first journal.
	} else {
		require.NotNil(t, left.State, "it is never taken for a new stack")
		require.Equal(t, old.Identity.Backend, left.Identity.Backend)
	}

	switch {
	case c.unjournaled:
		require.Contains(t, []string{was.State, c.want.State}, is.State)
		require.Contains(t, []string{was.Baseline, c.want.Baseline}, is.Baseline)
		require.True(t, is.Cluster == was.Cluster || is.State == c.want.State, "the identity follows the state")
	case !is.Journal && !was.Journal:
		require.Contains(t, []summary{was, c.want}, is)
	}
}

func (s *stack) lastGoodUIDs() string {
	snapshots := s.snapshots()
	good := snapshots[slices.IndexFunc(snapshots, func(s store.Snapshot) bool { return !s.Rejected })]
	saved, _, err := s.reader().Snapshots.Open(s.t.Context(), good.ID)
	require.NoError(s.t, err)
	return uids(saved)
}

// TestNoChainOfDeadRunsLosesAnObject has each run die at a random write, the recoveries too.
func TestNoChainOfDeadRunsLosesAnObject(t *testing.T) {
	ot.ForSeeds(t, 25, func(t *testing.T, dice ot.Dice) {
		s := newStack(t, deploy("a"))
		s.settings.Keep = 1 + dice.IntN(3)
		backend := s.load().Identity.Backend

		for range 6 {
			names := slices.DeleteFunc([]string{"a", "b", "c"}, func(string) bool { return dice.OneIn(2) })
			cut := &buckettest.Cut{At: 4 + dice.Int64N(14), Lands: dice.OneIn(2)}
			s.runCut(cut, ot.Pick(dice, deploy(names...), deploy(names...), refresh(names...)))
			require.NotNil(t, s.load().State)
		}

		s.must(refresh())
		require.Equal(t, object.Sorted(s.live), object.Sorted(s.load().State.Resources()))
		require.Equal(t, object.Sorted(s.live), object.Sorted(s.load().Baseline.Items))
		require.Equal(t, backend, s.load().Identity.Backend)
	})
}

func TestTheBackendIDSurvives(t *testing.T) {
	lose := func(prefixes ...string) verb {
		return func(s session) error {
			for _, prefix := range prefixes {
				for key := range s.memory.Contents(prefix) {
					s.remove(key)
				}
			}
			return nil
		}
	}

	for name, verbs := range map[string][]verb{
		"forget":                      {forget()},
		"rollback to before it all":   {rollback("1")},
		"rebind":                      {moveTo("second"), rebind},
		"a lost state":                {lose(stateKey), rollback("2")},
		"a lost identity":             {lose(identityKey)},
		"forget and a lost identity":  {forget(), lose(identityKey)},
		"lost identity and snapshots": {lose(identityKey, folder+"snapshots/")},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStack(t, deploy("a"))
			backend := s.load().Identity.Backend
			require.NotEmpty(t, backend)

			s.must(verbs...)
			require.Equal(t, backend, s.load().Identity.Backend)

			s.must(deploy("b"))
			require.Contains(t, s.get(identityKey), backend)
		})
	}

	require.NotEqual(t, newStack(t, deploy()).load().Identity.Backend, newStack(t, deploy()).load().Identity.Backend)
}

func TestNothingIsWrittenOnceTheLeaseIsLost(t *testing.T) {
	for name, step := range map[string]func(session, stored.Stack) error{
		"journal": func(s session, stack stored.Stack) error {
			stack.Journal = &stored.Journal{}
			_, err := s.w.Journal(s.ctx, stack, "before deploy")
			return err
		},
		"commit": func(s session, stack stored.Stack) error {
			_, err := s.w.Commit(s.ctx, store.Commit{Stack: stack.Without(refs("a")), Before: "before forget"})
			return err
		},
		"reclaim": func(s session, _ stored.Stack) error {
			_, err := s.w.Reclaim(s.ctx)
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStack(t, deploy("a"))
			var theirs map[string]string

			s.must(func(loser session) error {
				stack, err := loser.w.Load(loser.ctx)
				require.NoError(t, err)
				require.NoError(t, s.reader().Locks.BreakLease(loser.ctx))
				s.must(deploy("a", "b"))
				theirs = s.memory.Contents("")

				require.True(t, fault.Is(step(loser, stack), fault.Lease))
				require.True(t, fault.Is(loser.w.Hold(loser.ctx), fault.Lease))
				_, err = loser.w.Reject(loser.ctx, stack.Key, "rejected refresh")
				require.True(t, fault.Is(err, fault.Lease))
				return nil
			})

			require.Equal(t, theirs, s.memory.Contents(""))
		})
	}
}

func TestAWriteByOthersDuringARefreshIsNoticed(t *testing.T) {
	const history = ".pulumi/history/shop/dev/dev-2.history.json"

	for name, c := range map[string]struct {
		meanwhile func(*stack)
		foreign   bool
	}{
		"nobody": {func(*stack) {}, false},
		"its own engine": {func(s *stack) {
			s.put(history, `{"message":"belay run `+s.load().Journal.Run+`"}`)
		}, false},
		"plain pulumi": {func(s *stack) { s.put(history, `{"message":"by hand"}`) }, true},
		"an import": {func(s *stack) {
			s.put(stateKey, string(checkpointtest.New(checkpointtest.Entry(ot.ConfigMap("imported"), "x")).Bytes()))
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStack(t, deploy("a"))
			s.put(strings.Replace(history, "-2", "-1", 1), `{"message":"long ago"}`)
			s.must(deadRefresh("a"))
			c.meanwhile(s)

			err := s.run(s.memory, refresh())
			require.Equal(t, c.foreign, err != nil, err)
			require.Equal(t, c.foreign, fault.Is(err, fault.ForeignWrite))
		})
	}
}

func TestAForgetThatIsCutShortAfterADeadDeployStillForgets(t *testing.T) {
	eachCut(t, func(t *testing.T, cut *buckettest.Cut) {
		s := newStack(t, deploy("a", "b"), func(s session) error {
			defer func() { s.live = newStack(t, deploy("a", "b")).live }() // It died before its delete of a.
			return deadDeploy("b")(s)
		})
		s.runCut(cut, forget("a"))

		s.must(forget("a"), deploy("b"))
		require.Len(t, s.live, 2, "what was forgotten stays in the cluster")
	})
}
