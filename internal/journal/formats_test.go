package journal_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/backend"
	"github.com/belay/belay/internal/journal"
	"github.com/belay/belay/internal/lease"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/secrets"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/orchestrator/result"
)

// open returns a copy of testdata/v1: the backend of a stack whose second deploy was killed. It must never be edited.
func open(t *testing.T) journal.Journal {
	dir := filepath.Join(t.TempDir(), "backend")
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	bucket, err := backend.Open(t.Context(), backend.FileURL(dir), false)
	require.NoError(t, err)
	return journal.Journal{Bucket: bucket, Name: state.Name{Project: "sample", Stack: "dev"},
		Keyring: &secrets.Keyring{Passphrase: func(bool) (string, error) { return "sample", nil }}}
}

func TestVersionOneOpens(t *testing.T) {
	j, ctx := open(t), t.Context()
	settings := object.Ref{Kind: "ConfigMap", Namespace: "default", Name: "settings"}

	baseline, err := j.Baseline(ctx)
	require.NoError(t, err)
	require.Equal(t, "one", object.String(baseline.Items[settings].Object(), "data", "key"))
	identity, err := j.Identity(ctx)
	require.NoError(t, err)
	require.Len(t, identity.UID, 36)
	runs, err := j.Runs(ctx)
	require.NoError(t, err)
	require.Equal(t, result.OK, runs[0].Outcome)
	intent, err := j.Intent(ctx)
	require.NoError(t, err)
	require.Contains(t, intent.Touches, journal.Touch{Op: result.Update, Ref: settings, Version: "v1"})
	holder, err := lease.Desk{Bucket: j.Bucket, Dir: j.Key("lease")}.Holder(ctx)
	require.NoError(t, err)
	require.Equal(t, "deploy", holder.Command)

	saved, info, err := snapshot.Shelf{Bucket: j.Bucket, Dir: j.Key("snapshots"), Keyring: j.Keyring}.Load(ctx, intent.Snapshot)
	require.NoError(t, err)
	require.Equal(t, "before deploy", info.Reason)
	require.Equal(t, baseline.Items[settings].UID, saved.Resources()[settings].UID)

	plan, err := j.Bucket.Read(ctx, "saved.plan")
	require.NoError(t, err)
	plan, err = j.Keyring.Unseal(ctx, plan, secrets.Format{Name: "belay-plan", Version: 1})
	require.NoError(t, err)
	require.Contains(t, string(plan), saved.Digest())
}

func TestALaterVersionIsRefused(t *testing.T) {
	j := open(t)
	require.NoError(t, j.Bucket.Write(t.Context(), j.Key("intent.json"), []byte(`{"format":"belay-intent","version":2,"data":{}}`)))
	_, err := j.Intent(t.Context())
	require.ErrorContains(t, err, "use a later belay")
}
