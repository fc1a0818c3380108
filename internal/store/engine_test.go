package store_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/bucket"
)

func TestOnlyBelaysOwnEngineLocksAreCleared(t *testing.T) {
	for name, c := range map[string]struct {
		file, content string
		cleared       bool
	}{
		"an earlier run's":          {"belay-ABC.json", `{"pid":1}`, true},
		"the journal's engine's":    {"1.json", `{"pid":7,"hostname":"runner"}`, true},
		"one that it left half way": {"1.json.tmp", "", true},
		"its PID on another host":   {"1.json", `{"pid":7,"hostname":"laptop","username":"ann"}`, false},
		"one that does not parse":   {"1.json", "{", false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStack(t, deploy("a"), deadRefresh())
			s.put(lockFolder+c.file, c.content)

			err := s.run(s.memory, deploy("a"))
			if c.cleared {
				require.NoError(t, err)
				require.Empty(t, s.memory.Contents(lockFolder))
				return
			}
			require.True(t, fault.Is(err, fault.EngineLock), err)
			require.Equal(t, map[string]string{lockFolder + c.file: c.content}, s.memory.Contents(lockFolder))
		})
	}
}

func TestRunningTellsALiveDeployFromADeadOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStack(t)
		var claims map[string]string
		running := func(command string) bool {
			holder, err := s.reader().Locks.Running(t.Context(), command)
			require.NoError(t, err)
			return holder != nil
		}

		s.must(func(session) error {
			require.True(t, running("deploy"))
			require.False(t, running("destroy"))
			claims = s.memory.Contents(folder + "lease/")
			return nil
		})

		for key, claim := range claims {
			s.put(key, claim)
		}
		require.False(t, running("deploy"), "its heartbeat has stopped")
	})
}

func TestACompressedStateStaysCompressed(t *testing.T) {
	s := newStack(t, deploy("a"))
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	_, err := zip.Write([]byte(s.get(stateKey)))
	require.NoError(t, err)
	require.NoError(t, zip.Close())
	s.put(stateKey+".gz", packed.String())
	s.remove(stateKey)

	s.must(deploy("a", "b"))
	require.Equal(t, "first-a first-b", uids(s.load().State))
	require.Empty(t, s.get(stateKey))

	s.put(stateKey+".gz", packed.String()[:20])
	require.True(t, s.followHint())
}

// deaf claims to have written the keys that start with prefix.
type deaf struct {
	bucket.Bucket
	prefix string
}

func (d deaf) Write(ctx context.Context, key string, data []byte) error {
	if strings.HasPrefix(key, d.prefix) {
		return nil
	}
	return d.Bucket.Write(ctx, key, data)
}

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	for _, prefix := range []string{stateKey, folder + "snapshots/"} {
		s := newStack(t, deploy("a"))
		err := s.run(deaf{s.memory, prefix}, deploy("b"))
		require.True(t, fault.Is(err, fault.Backend), "%s: %v", prefix, err)
	}
}

func TestAStateThatDoesNotHoldTogetherIsNotWritten(t *testing.T) {
	s, entry := newStack(t), checkpointtest.Entry(ot.ConfigMap("a"), "")
	err := store.StateFile{Bucket: s.memory, Name: checkpointtest.Name()}.Write(t.Context(), checkpointtest.New(entry, entry))
	require.ErrorContains(t, err, "is there twice")
	require.Empty(t, s.memory.Contents(""))
}
