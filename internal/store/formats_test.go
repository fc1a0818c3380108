//go:build !race

// The real keyring and backend link the clouds' SDKs, which take many minutes to compile for the race detector.

package store_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/override"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/internal/source/workload"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/backend"
	"github.com/belay/belay/internal/store/secrets"
)

// sample is a copy of a folder in testdata: belay's records of a stack whose second deploy was killed. It must never be edited.
type sample struct {
	*store.Reader
	state   store.StateFile
	keyring *secrets.Keyring
	log     *warnings
}

func openSample(t *testing.T, version string) sample {
	dir := filepath.Join(t.TempDir(), "backend")
	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", version))))
	opened, err := backend.Open(t.Context(), backend.FileURL(dir), false)
	require.NoError(t, err)
	t.Cleanup(opened.Close)

	name, log := checkpoint.Name{Project: "sample", Stack: "dev"}, &warnings{}
	keyring := &secrets.Keyring{Passphrase: func(bool) (string, error) { return "sample", nil }}
	reader := store.Open(opened, keyring, store.Settings{Name: name}, log)
	return sample{reader, store.StateFile{Bucket: opened, Name: name}, keyring, log}
}

func TestVersionOneOpens(t *testing.T) {
	s, ctx := openSample(t, "v1"), t.Context()
	settings := object.Ref{Kind: "ConfigMap", Namespace: "default", Name: "settings"}

	journal, err := s.Journal(ctx)
	require.NoError(t, err)
	require.Equal(t, []plan.Pending{{Action: plan.Update, Ref: settings, Version: "v1"}}, journal.Pending)

	saved, snapshot, err := s.Snapshots.Open(ctx, journal.Snapshot)
	require.NoError(t, err)
	require.Equal(t, "before deploy", snapshot.Reason)

	// The state is the engine's, so the sample has none.
	_, err = s.Load(ctx)
	require.Contains(t, fault.Of(err).Hint(word), "`rollback --to 3`")
	require.NoError(t, s.state.Write(ctx, saved))

	stack, err := s.Load(ctx)
	require.NoError(t, err)
	require.Equal(t, "one", object.String(stack.Baseline.Items[settings].Object(), "data", "key"))
	require.Equal(t, saved.Resources()[settings].UID, stack.Baseline.Items[settings].UID)
	require.NotEmpty(t, stack.Journal.Pending[0].UID, "the journal gets the UIDs that it did not hold")
	require.Equal(t, stack.Baseline.Items[settings].UID, stack.Journal.Pending[0].UID)

	identity, err := s.Identity(ctx)
	require.NoError(t, err)
	require.Equal(t, stored.Identity{UID: "c3b31b67-2e7f-4146-b243-84050c596aba"}, identity)

	runs, err := s.Records.Runs(ctx)
	require.NoError(t, err)
	require.Equal(t, "ok", runs[0].Outcome)

	holder, err := s.Locks.Holder(ctx)
	require.NoError(t, err)
	require.Equal(t, "deploy", holder.Command)

	sealed, err := s.state.Bucket.Read(ctx, "saved.plan")
	require.NoError(t, err)
	plan, err := store.OpenPlan(ctx, s.keyring, sealed)
	require.NoError(t, err)
	require.Equal(t, s.state.Name, plan.Stack)
	require.Equal(t, saved.Digest(), plan.State)

	require.Empty(t, *s.log, "nothing had to be mended")
}

// The sample has no release, so this test gives it a baseline with one.
func TestVersionOneOfTheBaselineIsMigrated(t *testing.T) {
	s, ctx := openSample(t, "v1"), t.Context()
	saved, _, err := s.Snapshots.Open(ctx, "3")
	require.NoError(t, err)
	require.NoError(t, s.state.Write(ctx, saved))
	key, err := s.KeyOf(ctx, saved, nil)
	require.NoError(t, err)

	sealed, err := seal.Seal(ctx, key, seal.Format{Name: "belay-baseline", Version: 1}, nil, []byte(`{"items": [
		{"ref": {"kind": "ConfigMap", "name": "plain"}, "fields": {"metadata": {"name": "plain"}, "data": {}}},
		{"ref": {"kind": "ConfigMap", "name": "inside"}, "fields": {"metadata": {"name": "inside"}},
		 "release": {"group": "helm.sh", "kind": "Release", "namespace": "default", "name": "shop"}}]}`))
	require.NoError(t, err)
	require.NoError(t, s.state.Bucket.Write(ctx, "belay/sample/dev/baseline", sealed))

	stack, err := s.Load(ctx)
	require.NoError(t, err)
	plain := stack.Baseline.Items[object.Ref{Kind: "ConfigMap", Name: "plain"}]
	require.Equal(t, map[string]any{"metadata": map[string]any{"name": "plain"}}, plain.Fields)
	inside := stack.Baseline.Items[object.Ref{Kind: "ConfigMap", Name: "inside"}]
	require.Equal(t, object.ReleaseRef("default", "shop"), object.ReleaseOf(inside.Object()))
}

// TestVersionTwoOpens is for the baseline, journal and plan, which have a chart's objects and rendering in them.
func TestVersionTwoOpens(t *testing.T) {
	s, ctx := openSample(t, "v2"), t.Context()
	shop, inside := object.ReleaseRef("default", "shop"), object.Ref{Kind: "ConfigMap", Namespace: "default", Name: "inside"}

	journal, err := s.Journal(ctx)
	require.NoError(t, err)
	require.Contains(t, journal.Pending, plan.Pending{Action: plan.Update, Ref: shop, Version: "v3", Revision: 1, Marks: true})
	require.Contains(t, journal.Pending, plan.Pending{Action: plan.Update, Ref: inside, Version: "v1", Release: shop,
		UID: "8863b53c-9a45-4f81-ae10-7db384bb21a2", Hidden: []string{"data"}})

	saved, _, err := s.Snapshots.Open(ctx, journal.Snapshot)
	require.NoError(t, err)
	require.Equal(t, shop, saved.Resources()[inside].Release)
	require.NoError(t, s.state.Write(ctx, saved))

	stack, err := s.Load(ctx)
	require.NoError(t, err)
	require.Equal(t, "one", object.String(stack.Baseline.Items[inside].Object(), "data", "key"))
	deployed, err := helm.ParseRendering(stack.Baseline.Items[shop].Rendering)
	require.NoError(t, err)
	require.Contains(t, deployed.Manifest, "key: one")

	sealed, err := s.state.Bucket.Read(ctx, "saved.plan")
	require.NoError(t, err)
	plan, err := store.OpenPlan(ctx, s.keyring, sealed)
	require.NoError(t, err)
	planned, err := helm.ParseRendering(plan.Renderings[shop.ID()])
	require.NoError(t, err)
	require.Contains(t, planned.Manifest, "key: two")

	require.Empty(t, *s.log, "nothing had to be mended")
}

// TestRevisionsOfVersionOneOpen has two good deploys, of which the second deleted an object.
func TestRevisionsOfVersionOneOpen(t *testing.T) {
	s, ctx := openSample(t, "revisions-v1"), t.Context()
	history, err := s.Revisions.History(ctx)
	require.NoError(t, err)
	require.Equal(t, "abc123", history.Newest().Commit)

	first, err := s.Revisions.Entry(ctx, history[1])
	require.NoError(t, err)
	require.Equal(t, map[string]string{"tag": "one"}, first.Vars)

	second, err := s.Revisions.Entry(ctx, history.Newest())
	require.NoError(t, err)
	gone := object.Ref{Kind: "ConfigMap", Namespace: "default", Name: "gone"}
	require.Contains(t, second.Steps, store.Step{Action: plan.Delete, Ref: gone}, "this version has them only as they were shown")

	read := func(content store.Content, into any) {
		encoded, err := s.Revisions.Content(ctx, content)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(encoded, into))
	}
	var deleted []*object.Object
	read(second.Deleted, &deleted)
	require.Equal(t, "one", object.String(deleted[0], "data", "key"))

	var content plan.Content
	read(first.Declared, &content)
	workloads, err := workload.Decode(content, "the sample")
	require.NoError(t, err)
	require.Len(t, workloads[0].Objects, 2)
	require.Contains(t, workloads[1].Rendering.Manifest, "name: inside")
}

func TestOverridesOfVersionOneOpen(t *testing.T) {
	s := openSample(t, "overrides-v1")
	record, err := s.Records.Overrides(t.Context())
	require.NoError(t, err)

	require.Equal(t, override.Record{
		All: override.Set{Images: map[string]override.Image{"shop": {Reference: "shop:42", Over: []string{"shop:1"}}}},
		Workloads: map[string]override.Set{"db": {Vars: map[string]override.Var{
			"token": {Value: "given", Secret: true, Over: override.Own{Default: new("files"), Env: "env"}},
		}}},
	}, record)
	require.Len(t, s.Records.OverrideNames(t.Context()), 2)
}

func TestHoldsOfVersionOneOpen(t *testing.T) {
	s, ctx := openSample(t, "holds-v1"), t.Context()
	freeze, freezeErr := s.Records.Freeze(ctx)
	commits, commitsErr := s.Records.Commits(ctx)
	undone, undoneErr := s.Records.Undone(ctx)
	require.NoError(t, errors.Join(freezeErr, commitsErr, undoneErr))

	require.Equal(t, "sale", freeze.Reason)
	require.Equal(t, "c0ffee1", commits.Of("app").ID)
	require.Equal(t, object.Ref{Kind: "ConfigMap", Namespace: "default", Name: "settings"}, undone[0].Ref)
	require.Equal(t, object.Digest("v2")[:16], undone[0].Fields["data.key"].Undone, "a later digest must be the same")
}

func TestALaterVersionIsRefused(t *testing.T) {
	s := openSample(t, "v1")
	later := []byte(`{"format":"belay-intent","version":3,"data":{}}`)
	require.NoError(t, s.state.Bucket.Write(t.Context(), "belay/sample/dev/intent.json", later))

	_, err := s.Journal(t.Context())
	require.ErrorContains(t, err, "use a later belay")
}

func TestABaselineWithADamagedHeaderMendsItself(t *testing.T) {
	const key = "belay/sample/dev/baseline"
	s, ctx := openSample(t, "v1"), t.Context()
	saved, _, err := s.Snapshots.Open(ctx, "3")
	require.NoError(t, err)
	require.NoError(t, s.state.Write(ctx, saved))

	sealed, err := s.state.Bucket.Read(ctx, key)
	require.NoError(t, err)
	require.NoError(t, s.state.Bucket.Write(ctx, key, bytes.Replace(sealed, []byte(`"salt":"v1`), []byte(`"salt":"w1`), 1)))

	stack, err := s.Load(ctx)
	require.NoError(t, err)
	require.True(t, stack.BaselineLost)
}

func TestStepsOfVersion1(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "backend")
	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", "steps-v1"))))
	opened, err := backend.Open(t.Context(), backend.FileURL(dir), false)
	require.NoError(t, err)
	t.Cleanup(opened.Close)

	state, err := store.Open(opened, nil, store.Settings{Name: checkpoint.Name{Project: "shop", Stack: "dev"}}, &warnings{}).
		State(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{"x", "y"}, cloudsIn(state))
	require.Len(t, state.Pending, 1)
}
