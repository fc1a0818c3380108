package store

import (
	"context"
	"errors"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/hold"
	"github.com/belay/belay/internal/model/override"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/store/lease"
)

const (
	freezeFile    = "freeze.json"
	commitsFile   = "commits.json"
	undoneFile    = "undone"
	overridesFile = "overrides"
	volumesFile   = "volumes.json"
)

// Records reads the small ones that stand by themselves: each is one file, which no commit has to write in its turn.
type Records struct{ *folder }

// RecordWriter also writes those that need the lease.
type RecordWriter struct {
	Records
	lease *lease.Lease
}

// Runs returns the last runs, newest first.
func (r Records) Runs(ctx context.Context) ([]Run, error) {
	runs, err := readRecord[[]Run](ctx, r.folder, runsFile)
	if errors.Is(err, seal.ErrDamaged) {
		r.log.Warn("%s is damaged, so the list of past runs starts afresh", r.key(runsFile))
		return nil, nil
	}
	return runs, err
}

// Freeze returns the stack's, or nil. It needs no key. A record that is damaged still counts.
func (r Records) Freeze(ctx context.Context) (*stored.Freeze, error) {
	freeze, err := readRecord[*stored.Freeze](ctx, r.folder, freezeFile)
	if errors.Is(err, seal.ErrDamaged) {
		return &stored.Freeze{Who: "unknown", Reason: r.key(freezeFile) + " is damaged"}, nil
	}
	return freeze, err
}

// SetFreeze freezes the stack, or with nil ends that. It takes no lease, so that a queue of deploys cannot keep it waiting.
func (r Records) SetFreeze(ctx context.Context, freeze *stored.Freeze) error {
	if freeze == nil {
		return r.bucket.Delete(ctx, r.key(freezeFile))
	}
	return writeRecord(ctx, r.folder, freezeFile, freeze)
}

// Commits returns those that are deployed. It needs no key.
func (r Records) Commits(ctx context.Context) (hold.Commits, error) {
	commits, err := readRecord[hold.Commits](ctx, r.folder, commitsFile)
	if errors.Is(err, seal.ErrDamaged) {
		r.log.Warn("%s is damaged, so only the history tells which commit is deployed", r.key(commitsFile))
		return commits, nil
	}
	return commits, err
}

// SetCommits stores those that are deployed.
func (w RecordWriter) SetCommits(ctx context.Context, commits hold.Commits) error {
	if commits.Equal(hold.Commits{}) {
		return w.bucket.Delete(ctx, w.key(commitsFile))
	}
	return writeRecord(ctx, w.folder, commitsFile, commits)
}

// Undone returns what people have undone. If that has been lost, the error matches seal.ErrDamaged.
func (r Records) Undone(ctx context.Context) (hold.Undone, error) {
	return readSealed[hold.Undone](ctx, r.folder, undoneFile)
}

// SetUndone seals even the digests, since a weak secret could be guessed from one.
func (w RecordWriter) SetUndone(ctx context.Context, key *seal.Key, undone hold.Undone) error {
	if len(undone) == 0 {
		return w.bucket.Delete(ctx, w.key(undoneFile))
	}
	return writeSealed(ctx, w.folder, key, undoneFile, nil, undone)
}

// Overrides returns what flags have set. If that has been lost to damage or to a change of passphrase, the error matches
// seal.ErrDamaged.
func (r Records) Overrides(ctx context.Context) (override.Record, error) {
	return readSealed[override.Record](ctx, r.folder, overridesFile)
}

// OverrideNames returns the overrides without their values, and so needs no key. It returns none if they cannot be read.
func (r Records) OverrideNames(ctx context.Context) (names []override.Line) {
	if sealed, err := r.bucket.Read(ctx, r.key(overridesFile)); err == nil {
		_ = seal.ReadMeta(sealed, formatOf(overridesFile), &names) // Overrides says why not.
	}
	return names
}

// SetOverrides stores what flags have set, unless that is stored already.
func (w RecordWriter) SetOverrides(ctx context.Context, stack stored.Stack, record override.Record) error {
	switch current, err := w.Overrides(ctx); {
	case err != nil && !errors.Is(err, seal.ErrDamaged):
		return err
	case err == nil && current.Equal(record):
		return nil
	}

	if err := w.lease.Verify(ctx); err != nil {
		return err
	}
	if record.Equal(override.Record{}) {
		return w.bucket.Delete(ctx, w.key(overridesFile))
	}

	names := record.Lines()
	for i := range names {
		names[i].Value = ""
	}
	return writeSealed(ctx, w.folder, stack.Key, overridesFile, names, record)
}

// Volumes returns those that are kept, oldest first. It needs no key.
func (r Records) Volumes(ctx context.Context) ([]plan.KeptVolume, error) {
	volumes, err := readRecord[[]plan.KeptVolume](ctx, r.folder, volumesFile)
	if errors.Is(err, seal.ErrDamaged) {
		r.log.Warn("%s is damaged, so no undo binds a kept volume again. `kubectl get pv` shows them as Released", r.key(volumesFile))
		return nil, nil
	}
	return volumes, err
}

// SetVolumes stores the list of those that are kept.
func (w RecordWriter) SetVolumes(ctx context.Context, volumes []plan.KeptVolume) error {
	if len(volumes) == 0 {
		return w.bucket.Delete(ctx, w.key(volumesFile))
	}
	return writeRecord(ctx, w.folder, volumesFile, volumes)
}
