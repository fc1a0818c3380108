package store_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/base/seal/sealtest"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	"github.com/belay/belay/internal/model/hold"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/override"
	"github.com/belay/belay/internal/model/plan"
)

// changePassphrase does what Pulumi does: it encrypts the state's secrets anew, and nothing else.
func changePassphrase(s *stack, to sealtest.Keyring) {
	changed, err := checkpoint.Reencrypted(s.t.Context(), []byte(s.get(stateKey)), s.keyring.Key(), to.Key())
	require.NoError(s.t, err)
	state, err := checkpoint.Parse(changed)
	require.NoError(s.t, err)
	if state.KeptKey != nil {
		state, _ = checkpoint.WithKeptKey(state, *state.KeptKey)
	}
	state.Secrets = to.Key().Provider
	s.put(stateKey, string(state.Bytes()))
	s.keyring = to
}

func requireWholeRecords(s *stack) {
	s.t.Helper()
	text, err := s.revision(1)
	require.NoError(s.t, err)
	require.Equal(s.t, "text", string(text))
	require.Contains(s.t, s.load().Baseline.Items, ot.ConfigMap("a"))
}

func TestANewPassphraseCostsNoRecord(t *testing.T) {
	s := newStack(t)
	s.settings.KeepsKey = true
	s.must(deploy("a"), revise([]byte("text")))

	for _, passphrase := range []sealtest.Keyring{"second", "third"} {
		changePassphrase(s, passphrase)
		requireWholeRecords(s)
		s.must(deploy("a", string(passphrase)))
		requireWholeRecords(s)
	}
}

func TestANewPassphraseLeavesNothingUnderTheOldOne(t *testing.T) {
	s := newStack(t)
	s.settings.KeepsKey = true
	s.must(deploy("a"), revise([]byte("text")))
	undone := hold.Undone{{Who: "ann"}}
	set := override.Record{All: override.Set{Vars: map[string]override.Var{"tag": {Value: "2"}}}}
	s.must(func(run session) error {
		stack := s.load()
		return errors.Join(run.w.Records.SetUndone(run.ctx, stack.Key, undone), run.w.Records.SetOverrides(run.ctx, stack, set))
	})

	changePassphrase(s, "second")
	s.must(deploy("a", "b"))

	foundUndone, err := s.reader().Records.Undone(t.Context())
	require.NoError(t, err)
	require.Equal(t, undone, foundUndone)
	foundSet, err := s.reader().Records.Overrides(t.Context())
	require.NoError(t, err)
	require.True(t, set.Equal(foundSet))
}

func TestTheFormerPassphraseOpensWhatNoKeptKeyDoes(t *testing.T) {
	s := newStack(t, deploy("a"), revise([]byte("text")))
	changePassphrase(s, "second")
	_, err := s.revision(1)
	require.ErrorIs(t, err, seal.ErrDamaged)
	require.ErrorContains(t, err, "BELAY_OLD_PASSPHRASE")

	s.settings.Former = checkpointtest.Keyring
	s.must(deploy("a", "b"))
	s.settings.Former = nil
	requireWholeRecords(s)
}

func TestKeptVolumesAreListedWithoutAKey(t *testing.T) {
	kept := []plan.KeptVolume{{Name: "pv", UID: "uid", Policy: "Delete", Revision: 2, Time: time.Unix(0, 0).UTC()}}
	write := func(volumes []plan.KeptVolume) verb {
		return func(s session) error { return s.w.Records.SetVolumes(s.ctx, volumes) }
	}
	s := newStack(t, write(kept))
	s.keyring = "wrong"
	listed, err := s.reader().Records.Volumes(t.Context())
	require.NoError(t, err)
	require.Equal(t, kept, listed)

	s.put(folder+"volumes.json", "{")
	listed, err = s.reader().Records.Volumes(t.Context())
	require.NoError(t, err)
	require.Empty(t, listed)
	require.Contains(t, s.log[0], "is damaged")

	s.must(write(nil))
	require.Empty(t, s.get(folder+"volumes.json"))
}
