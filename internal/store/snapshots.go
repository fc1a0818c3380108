package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/store/bucket"
)

// BackupID stands for the engine's own latest backup, where a snapshot's ID is expected.
const BackupID = "backup"

const (
	snapshotDir    = "snapshots"
	snapshotSuffix = ".snapshot"
)

func snapshotFormat() seal.Format { return formatOf(snapshotDir) }

// Snapshot describes a sealed copy of the state. The description is stored in clear.
type Snapshot struct {
	// ID counts up from 1, so that the order does not depend on anyone's clock.
	ID      string    `json:"-"`
	Time    time.Time `json:"time"`
	Reason  string    `json:"reason"`
	Entries int       `json:"entries"`
	Digest  string    `json:"digest"`
	// Cluster and Backend are from the stack's Identity.
	Cluster  string `json:"cluster,omitempty"`
	Backend  string `json:"backend,omitempty"`
	Rejected bool   `json:"rejected,omitempty"`
}

// Snapshots is those of one stack.
type Snapshots struct{ *folder }

// ids returns the newest first.
func (s Snapshots) ids(ctx context.Context) ([]string, error) {
	items, err := s.bucket.List(ctx, s.key(snapshotDir)+"/")
	var ids []string
	for _, item := range slices.Backward(items) {
		if n, err := strconv.Atoi(strings.TrimSuffix(path.Base(item.Key), snapshotSuffix)); err == nil {
			ids = append(ids, strconv.Itoa(n))
		}
	}
	return ids, err
}

// List returns the newest first. One whose description does not read is listed as rejected.
func (s Snapshots) List(ctx context.Context) ([]Snapshot, error) {
	ids, err := s.ids(ctx)
	if err != nil {
		return nil, err
	}

	snapshots := make([]Snapshot, len(ids))
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for i, id := range ids {
		reads.Go(func() error {
			head, err := s.bucket.ReadHead(ctx, s.snapshotKey(id), 8<<10)
			if err != nil && !errors.Is(err, bucket.ErrNotFound) {
				return err
			}
			snapshots[i] = describe(id, head)
			return nil
		})
	}
	return snapshots, reads.Wait()
}

func describe(id string, sealed []byte) Snapshot {
	snapshot := Snapshot{ID: id}
	if err := seal.ReadMeta(sealed, snapshotFormat(), &snapshot); err != nil {
		snapshot.Rejected = true
		snapshot.Reason = "unreadable: " + err.Error()
	}
	return snapshot
}

// lastGood returns the newest snapshot that is whole and was not rejected, or the zero value.
func (s Snapshots) lastGood(ctx context.Context, except ...string) (Snapshot, error) {
	ids, err := s.ids(ctx)
	for _, id := range ids {
		if slices.Contains(except, id) {
			continue
		}
		sealed, err := s.bucket.Read(ctx, s.snapshotKey(id))
		if err != nil && !errors.Is(err, bucket.ErrNotFound) {
			return Snapshot{}, err
		}
		if snapshot := describe(id, sealed); !snapshot.Rejected && seal.Verify(sealed, snapshotFormat()) == nil {
			return snapshot, nil
		}
	}
	return Snapshot{}, err
}

// Open opens a snapshot, or one of the engine's backups: with BackupID, the latest.
func (s Snapshots) Open(ctx context.Context, id string) (*checkpoint.State, Snapshot, error) {
	if id == BackupID {
		return s.stateFile().latestBackup(ctx)
	}
	if strings.HasPrefix(id, backupPrefix) {
		return s.stateFile().backupByID(ctx, id)
	}

	sealed, err := s.bucket.Read(ctx, s.snapshotKey(id))
	if errors.Is(err, bucket.ErrNotFound) {
		return nil, Snapshot{}, listThem(fault.New(fault.Input, "there is no snapshot %q", id))
	}
	if err != nil {
		return nil, Snapshot{}, err
	}

	content, err := seal.Open(ctx, s.keys, sealed, snapshotFormat())
	if errors.Is(err, seal.ErrDamaged) {
		return nil, Snapshot{}, listThem(fault.New(fault.Failed, "snapshot %s: %w", id, err))
	}
	if err != nil {
		return nil, Snapshot{}, fmt.Errorf("snapshot %s: %w", id, err)
	}

	saved, err := checkpoint.Parse(content)
	if err != nil {
		return nil, Snapshot{}, listThem(fault.New(fault.Failed, "snapshot %s: %w", id, err))
	}
	return saved, describe(id, sealed), nil
}

func (s StateFile) latestBackup(ctx context.Context) (*checkpoint.State, Snapshot, error) {
	saved, written, err := s.Backup(ctx)
	if saved == nil && err == nil {
		err = listThem(fault.New(fault.Input, "the backend has no snapshot or backup of this stack to restore"))
	}
	return saved, Snapshot{ID: BackupID, Time: written, Reason: "the engine's backup"}, err
}

// LastBeforeChange returns the ID of what a rollback restores by default: the last good snapshot that differs from the
// state, or the engine's backup if there is neither a state nor a snapshot.
func (s Snapshots) LastBeforeChange(ctx context.Context, current stored.Stack) (string, error) {
	if current.Journal.IsRefresh() {
		return current.Journal.Snapshot, nil
	}

	snapshots, err := s.List(ctx)
	if err != nil {
		return "", err
	}
	differs := func(snapshot Snapshot) bool { return !snapshot.Rejected && snapshot.Digest != current.Stored }
	if i := slices.IndexFunc(snapshots, differs); i >= 0 {
		return snapshots[i].ID, nil
	}

	if current.State == nil {
		return BackupID, nil
	}
	return "", listThem(fault.New(fault.Input, "no snapshot differs from the state"))
}

func listThem(err *fault.Error) error {
	return err.WithHint("List the snapshots with %s.", fault.Run("snapshots"))
}

// save stores a state file, and returns its ID once it has been read back.
func (s Snapshots) save(ctx context.Context, key *seal.Key, snapshot Snapshot, content []byte) (string, error) {
	ids, err := s.ids(ctx)
	if err != nil {
		return "", err
	}
	last, _ := strconv.Atoi(append(ids, "0")[0])
	id := strconv.Itoa(last + 1)

	snapshot.Time = time.Now().UTC().Truncate(time.Second)
	sealed, err := seal.Seal(ctx, key, snapshotFormat(), snapshot, content)
	if err != nil {
		return "", err
	}
	if err := s.bucket.Write(ctx, s.snapshotKey(id), sealed); err != nil {
		return "", err
	}

	stored, err := s.bucket.Read(ctx, s.snapshotKey(id))
	if err != nil || !slices.Equal(stored, sealed) {
		return "", fault.Because(err, fault.Backend, "snapshot %s could not be read back as it was written", id)
	}
	return id, nil
}

func snapshotOf(stack stored.Stack, reason string) Snapshot {
	return Snapshot{Reason: reason, Entries: len(stack.State.Resources()), Digest: stack.State.Digest(),
		Cluster: stack.Identity.UID, Backend: stack.Identity.Backend}
}

// snapshot saves the state of a stack, unless this run has just done so.
func (w *Writer) snapshot(ctx context.Context, stack stored.Stack, reason string) (string, error) {
	snapshot := snapshotOf(stack, reason)
	if len(w.taken) > 0 {
		last := w.taken[len(w.taken)-1]
		if last.Digest == snapshot.Digest && last.Cluster == snapshot.Cluster {
			return last.ID, nil
		}
	}

	id, err := w.Snapshots.save(ctx, stack.Key, snapshot, stack.State.Bytes())
	if err != nil {
		return "", err
	}
	snapshot.ID = id
	w.taken = append(w.taken, snapshot)
	w.before = cmp.Or(w.before, id)
	return id, nil
}

// Keep saves the state that was loaded, even if an earlier snapshot is as good, and returns the ID.
func (w *Writer) Keep(ctx context.Context, reason string) (string, error) {
	w.eventful = true
	return w.snapshot(ctx, w.stored, reason)
}

// Reject keeps the stored state as a rejected snapshot, even one that does not parse, and returns its ID if there is
// a state at all. A refresh that is rejected night after night needs only one.
func (w *Writer) Reject(ctx context.Context, key *seal.Key, reason string) (string, error) {
	if w.damaged != nil {
		return w.Snapshots.save(ctx, key, Snapshot{Reason: "damaged state", Rejected: true}, w.damaged.Content)
	}
	if w.stored.State == nil {
		return "", nil
	}

	ids, err := w.Snapshots.ids(ctx)
	if err != nil {
		return "", err
	}
	if len(ids) > 0 {
		last, described, err := w.Snapshots.Open(ctx, ids[0])
		wasRejected := err == nil && described.Rejected
		if wasRejected && last.Equivalent(ctx, w.stored.State, key, w.settings.External) {
			return ids[0], nil
		}
	}

	snapshot := snapshotOf(w.stored, reason)
	snapshot.Rejected = true
	return w.Snapshots.save(ctx, key, snapshot, w.stored.State.Bytes())
}
