package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/store/bucket"
)

// The engine's journal is stored as numbered records in the folder "steps". They count from the first, which has the base state,
// up to a gap. Until they are folded into the state, that is only a checkpoint of some seconds before.

// stepsRecord is one batch of the engine's journal. Its secrets are encrypted as the state's are.
type stepsRecord struct {
	// Run is the ID of the lease, and Loan tells the updates of one run apart.
	Run  string    `json:"run"`
	Loan string    `json:"loan"`
	Time time.Time `json:"time"`

	// These are in the first record only. The digest is that of the base as the backend has it, byte for byte.
	Base       json.RawMessage `json:"base,omitempty"`
	BaseDigest string          `json:"baseDigest,omitempty"`
	Update     *stored.Update  `json:"update,omitempty"`
	Writer     string          `json:"writer,omitempty"`

	Entries []checkpoint.JournalEntry `json:"entries,omitempty"`
	// Checkpoint is the digest of a state that is about to be written.
	Checkpoint string `json:"checkpoint,omitempty"`
}

func stepsFile(n int) string { return fmt.Sprintf("%s/%08d.json", stepsDir, n) }

// replayed is what the stored journal of an update comes to.
type replayed struct {
	base, state *checkpoint.State
	// update is its record for the history, as that of a run which has failed at its last entry.
	update stored.Update
	end    time.Time
	// own holds the digests of the states that the update may have left in the backend.
	own []string
	// damage says why the later records do not count.
	damage error
}

// replaySteps returns nil if the run of a journal has left no steps that are not in the state.
func (r *Reader) replaySteps(ctx context.Context, journal *stored.Journal) (*replayed, error) {
	if !journal.IsApply() {
		return nil, nil
	}
	records, damage, err := r.readSteps(ctx)
	if err != nil {
		return nil, err
	}
	if len(records) == 0 {
		return unreplayed(damage), nil
	}

	first := records[0]
	if first.Run != journal.Run && !journal.IsDamaged() {
		return nil, nil
	}
	base, err := checkpoint.Parse(first.Base)
	if err != nil || first.Update == nil {
		return unreplayed(fmt.Errorf("%s has no state to start from", r.key(stepsFile(0)))), nil
	}

	done := &replayed{base: base, update: *first.Update, own: []string{first.BaseDigest}, damage: damage}
	replay := checkpoint.NewReplay(base)
	for _, record := range records {
		for _, entry := range record.Entries {
			done.damage = cmp.Or(done.damage, replay.Add(entry))
		}
		done.own = append(done.own, record.Checkpoint)
		done.end = record.Time
	}
	done.state = replay.State().WrittenBy(first.Writer, done.end)
	done.own = append(done.own, done.state.Digest())
	return done, nil
}

func unreplayed(damage error) *replayed {
	if damage == nil {
		return nil
	}
	return &replayed{damage: damage}
}

// readSteps returns the records that count. damage is set if one after them does not read.
func (r *Reader) readSteps(ctx context.Context) (_ []*stepsRecord, damage, err error) {
	items, err := r.bucket.List(ctx, r.key(stepsDir)+"/")
	if err != nil {
		return nil, nil, err
	}
	items = slices.DeleteFunc(items, func(item bucket.Item) bool { return path.Ext(item.Key) != ".json" })
	if len(items) == 0 || items[0].Key != r.key(stepsFile(0)) {
		return nil, nil, nil
	}

	records := make([]*stepsRecord, len(items))
	errs := make([]error, len(items))
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for n := range items {
		reads.Go(func() error {
			records[n], errs[n] = readRecord[*stepsRecord](ctx, r.folder, stepsFile(n))
			return nil
		})
	}
	_ = reads.Wait() // errs has them.

	for n, record := range records {
		switch {
		case errors.Is(errs[n], seal.ErrDamaged):
			return records[:n], errs[n], nil
		case errs[n] != nil:
			return nil, nil, errs[n]
		case record == nil && n > 0:
			return records[:n], fmt.Errorf("%s is missing", r.key(stepsFile(n))), nil
		case record == nil, record.Loan != records[0].Loan:
			return records[:n], nil, nil
		}
	}
	return records, nil, nil
}

// merged is the state to go by after a run has died.
type merged struct {
	*checkpoint.State
	// added holds the URNs of the resources that it has got from the journal, and left those that it has no place for.
	added, left []string
}

// over takes the state in the backend, which is nil if it is missing or damaged. The replay takes its place, unless someone has
// written since. Their state then stays, and gets the resources that only the journal knows.
func (done *replayed) over(current *checkpoint.State) merged {
	if done.state == nil {
		return merged{State: current}
	}
	isOwn := current == nil || slices.Contains(done.own, current.Digest())
	if isOwn && done.state.Verify() == nil {
		return merged{State: done.state}
	}

	m := merged{State: cmp.Or(current, done.base)}
	inBase, isNew := map[string]bool{}, map[string]bool{}
	for _, e := range done.base.Entries {
		inBase[e.Key()] = true
	}
	for _, e := range done.state.Untracked(done.base) {
		isNew[e.Key()] = true
	}

	for _, e := range done.state.Untracked(m.State) {
		isTheirs := func(other checkpoint.Entry) bool { return other.URN == e.URN && !other.Delete && !inBase[other.Key()] }
		hasOtherKey := e.HasSecrets() && !done.state.Secrets.Equal(m.Secrets)
		switch {
		case !isNew[e.Key()]:
		case hasOtherKey, slices.ContainsFunc(m.Entries, isTheirs):
			m.left = append(m.left, e.URN+", with the ID "+e.ID)
		default:
			m.State = m.Superseded(e).Readmitting(e, done.state)
			m.added = append(m.added, e.URN)
		}
	}
	return m
}

// HasSteps reports whether an update has left steps that are not in the state. Whoever takes the lease puts them there.
func (r *Reader) HasSteps(ctx context.Context, journal *stored.Journal) (bool, error) {
	done, err := r.replaySteps(ctx, journal)
	return done != nil, err
}

// foldSteps puts the steps of a run that has died into the state.
func (w *Writer) foldSteps(ctx context.Context) error {
	done, err := w.replaySteps(ctx, w.stored.Journal)
	if done == nil || err != nil {
		w.hasSteps = err != nil
		return err
	}
	if done.damage != nil {
		w.log.Warn("the last steps of a run that has died are lost, so look for what it may have made: %v", done.damage)
	}

	current, err := w.Reread(ctx)
	if err != nil {
		return err
	}
	m := done.over(current)
	if len(m.added) > 0 {
		w.log.Warn("the state was written after a run had died, and lacked what that had made. It has these now:%s",
			text.Bullets(m.added))
	}
	if len(m.left) > 0 {
		w.log.Warn("the state was written after a run had died, and has no place for what that had made. Delete or import these:%s",
			text.Bullets(m.left))
	}

	next := m.State
	if next != nil {
		if err := w.writeState(ctx, next); err != nil {
			return err
		}
	}
	if next != nil && next == done.state {
		done.update.Result = failedUpdate
		if err := w.stateFile().record(ctx, done.update, next, done.end); err != nil {
			return err
		}
	}
	return w.clearSteps(ctx)
}

// clearSteps deletes the first record before the others, which then no longer count.
func (w *Writer) clearSteps(ctx context.Context) error {
	if err := w.bucket.Delete(ctx, w.key(stepsFile(0))); err != nil {
		return err
	}
	w.hasSteps = false

	items, err := w.bucket.List(ctx, w.key(stepsDir)+"/")
	var deletes errgroup.Group
	deletes.SetLimit(parallelDeletes)
	for _, item := range items {
		deletes.Go(func() error { return w.bucket.Delete(ctx, item.Key) })
	}
	if err := errors.Join(err, deletes.Wait()); err != nil {
		w.log.Warn("could not delete all of %s, which is no longer needed: %v", w.key(stepsDir), err)
	}
	return nil
}

const parallelDeletes = 32
