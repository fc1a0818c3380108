package store

import (
	"cmp"
	"context"
	"errors"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/stored"
)

// Journal makes it safe for a run to die in the step that follows: the stack and its cluster are on record, the state is
// in a snapshot, and the journal says what is about to happen. next.State is the state that the step starts from, and
// next.Journal says what it is. The stack is returned as it is stored.
func (w *Writer) Journal(ctx context.Context, next stored.Stack, reason string) (stored.Stack, error) {
	if err := w.lease.Verify(ctx); err != nil {
		return next, err
	}

	// The state comes first: a snapshot with no state beside it would read as a state that was lost.
	if w.stored.State == nil {
		if err := w.writeState(ctx, next.State); err != nil {
			return next, err
		}
	}
	if err := errors.Join(w.stateFile().repairLayout(ctx), w.writeIdentity(ctx, next.Identity)); err != nil {
		return next, err
	}

	w.base = w.stored.State
	w.stored.Key = next.Key
	journal, err := w.announce(ctx, *next.Journal, reason)
	if err != nil {
		return next, err
	}
	if err := w.writeJournal(ctx, journal); err != nil {
		return next, err
	}

	err = w.writeState(ctx, next.State)
	next.Journal = journal
	next.Stored = w.stored.Stored
	return next, err
}

// announce completes a journal with what a later run needs to judge it: above all, a snapshot of the stored state.
func (w *Writer) announce(ctx context.Context, journal stored.Journal, reason string) (_ *stored.Journal, err error) {
	journal.Run = w.lease.ID
	if journal.Refresh == nil {
		journal.Snapshot, err = w.snapshot(ctx, w.stored, reason)
		return &journal, err
	}

	refresh := *journal.Refresh
	journal.Refresh = &refresh
	if refresh.Updates, err = w.stateFile().updates(ctx); err != nil {
		return nil, err
	}

	// A refresh that is rolled back keeps its snapshot, so the next must not take another of the same state.
	good, err := w.Snapshots.lastGood(ctx)
	if err != nil {
		return nil, err
	}
	if good.Digest == w.stored.Stored && good.Cluster == w.stored.Identity.UID {
		journal.Snapshot = good.ID
		w.before = cmp.Or(w.before, good.ID)
		return &journal, nil
	}
	journal.Snapshot, err = w.snapshot(ctx, w.stored, reason)
	return &journal, err
}

// Amend stores a state between Journal and Commit, for the judgement to start from.
func (w *Writer) Amend(ctx context.Context, state *checkpoint.State) error {
	if err := w.lease.Verify(ctx); err != nil {
		return err
	}
	return w.writeState(ctx, state)
}

// Commit is the stack that is to be stored, and the snapshots to take around that.
type Commit struct {
	stored.Stack
	// Before, if set, is the reason of a snapshot of the state as it is stored.
	Before string
	// Reject marks that snapshot as one of a state that is not to be trusted.
	Reject bool
	// After, if set, is the reason of a snapshot of the new state. It is left out if nothing that matters has changed.
	After string
	// IsTheirs is set if someone else has written the state, which then stays as it is to the byte.
	IsTheirs bool
}

// Commit stores whatever differs, and returns the stack as it is stored. A run may die between any two writes:
//
//   - The journal goes last, so the next run judges again whatever a deploy or refresh was about to store.
//   - The baseline goes before the state, and the identity after it, so a verb that edits them can be run again: it
//     finds its work by the state, and a stack is bound to a new cluster only once its entries are from there.
//   - The second snapshot is there before the journal goes, so the last good one never brings back what has gone.
func (w *Writer) Commit(ctx context.Context, c Commit) (stored.Stack, error) {
	next := c.Stack
	if err := w.lease.Verify(ctx); err != nil {
		return next, err
	}

	w.stored.Key = next.Key
	if err := w.snapshotBefore(ctx, c); err != nil {
		return next, err
	}

	matters := c.Before != "" || w.matters(ctx, next)
	next, withKey, err := w.keeper.forCommit(ctx, w, next)
	if err != nil {
		return next, err
	}
	if c.IsTheirs {
		next = c.Stack
		withKey = nil
	}
	if err := w.writeBaseline(ctx, next); err != nil {
		return next, err
	}
	if err := w.writeStateWithKey(ctx, next.State, withKey); err != nil {
		return next, err
	}
	w.eventful = w.eventful || matters
	if err := w.writeIdentity(ctx, next.Identity); err != nil {
		return next, err
	}

	if c.After != "" && matters {
		if _, err := w.snapshot(ctx, next, c.After); err != nil {
			return next, err
		}
	}

	err = w.writeJournal(ctx, next.Journal)
	w.base = next.State
	next.Stored = w.stored.Stored
	next.BaselineLost = w.stored.BaselineLost
	return next, err
}

func (w *Writer) snapshotBefore(ctx context.Context, c Commit) (err error) {
	switch {
	case c.Reject:
		w.before, err = w.Reject(ctx, c.Key, c.Before)
	case c.Before != "" && w.stored.State != nil:
		_, err = w.snapshot(ctx, w.stored, c.Before)
	}
	return err
}

// matters reports whether a stack differs from what the step began with in more than what a refresh reads anew.
func (w *Writer) matters(ctx context.Context, next stored.Stack) bool {
	if next.Identity.UID != w.stored.Identity.UID || !next.Baseline.SameItems(w.stored.Baseline) {
		return true
	}
	return next.State != w.base && !w.base.Equivalent(ctx, next.State, next.Key, w.settings.External)
}

func (w *Writer) writeBaseline(ctx context.Context, next stored.Stack) error {
	if next.Baseline.State == w.stored.Baseline.State && next.Baseline.SameItems(w.stored.Baseline) {
		return nil
	}

	sealed, err := sealBaseline(ctx, next.Key, next.Baseline)
	if err != nil {
		return err
	}
	if err := w.bucket.Write(ctx, w.key(baselineFile), sealed); err != nil {
		return err
	}
	w.stored.Baseline = next.Baseline
	w.stored.BaselineLost = false
	return nil
}

func (w *Writer) writeState(ctx context.Context, next *checkpoint.State) error {
	if next == w.stored.State && w.stored.Stored != "" {
		return nil
	}

	if digest := next.Digest(); digest != w.stored.Stored {
		if err := w.stateFile().Write(ctx, next); err != nil {
			return err
		}
		w.stored.Stored = digest
		w.damaged = nil
		w.keeper.isStored = false
	}
	w.stored.State = next
	return nil
}

// writeStateWithKey writes withKey for a state, unless that is nil.
func (w *Writer) writeStateWithKey(ctx context.Context, next, withKey *checkpoint.State) error {
	if withKey == nil {
		return w.writeState(ctx, next)
	}

	if digest := next.Digest(); digest != w.stored.Stored || !w.keeper.isStored {
		if err := w.stateFile().Write(ctx, withKey); err != nil {
			return err
		}
		w.stored.Stored = digest
		w.damaged = nil
		w.keeper.isStored = true
	}
	w.stored.State = next
	return nil
}

func (w *Writer) writeIdentity(ctx context.Context, next stored.Identity) error {
	// An external stack marks nothing, and a stack with no state must leave no trace.
	isUnbound := func(i stored.Identity) bool { return i.UID == "" && len(i.Clusters) == 0 }
	staysUnbound := isUnbound(w.identityRecord) && isUnbound(next)
	saysNothing := w.settings.External && staysUnbound
	unneeded := saysNothing || w.stored.State == nil
	if !next.Equal(w.identityRecord) && !unneeded {
		if err := writeRecord(ctx, w.folder, identityFile, next); err != nil {
			return err
		}
		w.identityRecord = next
	}
	w.stored.Identity = next
	return nil
}

// writeJournal writes the journal, or with nil, clears it.
func (w *Writer) writeJournal(ctx context.Context, next *stored.Journal) (err error) {
	switch next {
	case w.stored.Journal:
	case nil:
		err = w.bucket.Delete(ctx, w.key(journalFile))
	default:
		err = writeRecord(ctx, w.folder, journalFile, encodeJournal(next))
	}
	if err == nil {
		w.stored.Journal = next
	}
	return err
}

// NoteRefreshed adds to the journal which state the refresh has left, so that a later run can tell whether someone
// else has written since.
func (w *Writer) NoteRefreshed(ctx context.Context) error {
	journal, refresh := *w.stored.Journal, *w.stored.Journal.Refresh
	journal.Refresh = &refresh
	refresh.After = w.stored.Stored
	return w.writeJournal(ctx, &journal)
}

// WrittenByOthers reports whether the stored state, which is not nil, has more in it than the refresh in the journal.
// The engine's history shows an update. An import or a `pulumi state` edit shows only in the entries.
func (w *Writer) WrittenByOthers(ctx context.Context, before *checkpoint.State) (bool, error) {
	journal := w.stored.Journal
	noted := journal.Refresh.After
	hasChanged := noted != "" && noted != w.stored.Stored
	if hasChanged || len(w.stored.State.Lost(before)) > 0 {
		return true, nil
	}
	return w.stateFile().updatedByOthers(ctx, journal.Refresh.Updates, historyMessage(journal.Run))
}
