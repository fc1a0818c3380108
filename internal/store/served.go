package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/stored"
)

// checkpointDelay is how far the state lags behind the engine's journal, for whoever reads it without belay.
const checkpointDelay = 5 * time.Second

// Serve is Lend for an engine that belay stores for. The lock stays belay's, so if the run dies, plain Pulumi is kept off the
// state until the next has brought that up to date.
func (w *Writer) Serve(ctx context.Context) (stored.Loan, error) {
	hostname, _ := os.Hostname() // No lock has to be told by it.
	if err := w.noteEngine(ctx, stored.Process{PID: os.Getpid(), Hostname: hostname}); err != nil {
		return stored.Loan{}, err
	}

	s := &served{w: w, id: rand.Text(), base: w.stored.State, replay: checkpoint.NewReplay(w.stored.State)}
	s.taken = map[int64]bool{}
	s.turn = make(chan struct{}, 1)
	s.wake = make(chan struct{}, 1)
	s.ended = make(chan struct{})
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stop = stop
	go s.keepCheckpoints(background)

	w.served = s
	w.keeper.isStored = false
	return stored.Loan{Message: historyMessage(w.lease.ID), Journal: s}, nil
}

// served is a stored.EngineJournal.
type served struct {
	w      *Writer
	id     string
	base   *checkpoint.State
	update atomic.Pointer[stored.Update]

	wake, ended chan struct{}
	stop        context.CancelFunc

	// turn has room for one, who may use the writer and the fields below.
	turn   chan struct{}
	replay *checkpoint.Replay
	// taken holds the sequence IDs of the entries in the replay.
	taken map[int64]bool
	// whole is the last state of an engine that sends no entries.
	whole *checkpoint.State
	// records counts those that are stored, and unstored holds the entries that wait for the next.
	records  int
	unstored []checkpoint.JournalEntry
	// owesWrite is set while one of those tells what a provider has done.
	owesWrite bool
	hasBegun  bool
}

func (s *served) Base() *checkpoint.State { return s.base }

func (s *served) Describe(update stored.Update) { s.update.Store(&update) }

func (s *served) described() stored.Update { return *cmp.Or(s.update.Load(), &stored.Update{}) }

func (s *served) takeTurn() (giveBack func()) {
	s.turn <- struct{}{}
	return func() { <-s.turn }
}

// Append keeps what has been done even if it cannot store that, for the next write to do so. The engine does not take a step
// whose beginning gets an error. A step that calls no provider waits for the next write too: any later run takes it again.
func (s *served) Append(ctx context.Context, entries []checkpoint.JournalEntry) error {
	defer s.takeTurn()()
	s.hasBegun = true

	var unknown error
	var beginnings []checkpoint.JournalEntry
	for _, entry := range entries {
		switch {
		case entry.Kind != checkpoint.StepBegun:
			unknown = cmp.Or(unknown, s.take(entry))
		case entry.Operation != nil && !s.taken[entry.SequenceID]:
			beginnings = append(beginnings, entry)
		}
	}
	if unknown != nil {
		beginnings = nil
	}

	if len(beginnings) > 0 || s.owesWrite {
		if err := s.write(ctx, stepsRecord{Entries: beginnings}); err != nil {
			return errors.Join(unknown, err)
		}
		for _, entry := range beginnings {
			unknown = cmp.Or(unknown, s.take(entry))
		}
		s.unstored = nil
	}

	select {
	case s.wake <- struct{}{}:
	default:
	}
	return unknown
}

// take passes over an entry that the engine sends again, as it does if an answer is lost.
func (s *served) take(entry checkpoint.JournalEntry) error {
	if s.taken[entry.SequenceID] {
		return nil
	}
	tellsOfProvider := s.replay.TellsOfProvider(entry)
	if err := s.replay.Add(entry); err != nil {
		return fmt.Errorf("%w: %w", stored.ErrUnknownEntry, err)
	}
	s.owesWrite = s.owesWrite || tellsOfProvider
	s.taken[entry.SequenceID] = true
	s.unstored = append(s.unstored, entry)
	return nil
}

// write stores the next record, which begins with the entries that are not stored yet.
func (s *served) write(ctx context.Context, record stepsRecord) error {
	record.Run = s.w.lease.ID
	record.Loan = s.id
	record.Time = time.Now()
	record.Entries = slices.Concat(s.unstored, record.Entries)
	if s.records == 0 {
		record.Base = s.base.Bytes()
		record.BaseDigest = s.base.Digest()
		record.Update = new(s.described())
		record.Writer = record.Update.Writer
	}

	s.w.hasSteps = true // From now on, since a write may take effect although it fails.
	if err := writeRecord(ctx, s.w.folder, stepsFile(s.records), record); err != nil {
		return err
	}
	s.records++
	s.unstored = nil
	s.owesWrite = false
	return nil
}

func (s *served) Checkpoint(ctx context.Context, state *checkpoint.State) error {
	defer s.takeTurn()()
	s.hasBegun = true
	s.whole = state
	return s.w.writeState(ctx, state)
}

func (s *served) keepCheckpoints(ctx context.Context) {
	defer close(s.ended)
	for {
		select {
		case <-s.wake:
		case <-ctx.Done():
			return
		}
		select {
		case <-time.After(checkpointDelay):
		case <-ctx.Done():
			return
		}

		// It is not cancelled, since a write that is given up may still land, and after a later one. The journal has it all, so a
		// failure does not matter.
		giveBack := s.takeTurn()
		_ = s.writeReplayed(context.WithoutCancel(ctx), s.state())
		giveBack()
	}
}

func (s *served) state() *checkpoint.State {
	if s.whole != nil {
		return s.whole
	}
	return s.replay.State().WrittenBy(s.described().Writer, time.Now())
}

// writeReplayed announces the state, so that a later run can tell it from someone else's.
func (s *served) writeReplayed(ctx context.Context, state *checkpoint.State) error {
	if err := s.write(ctx, stepsRecord{Checkpoint: state.Digest()}); err != nil {
		return err
	}
	return s.w.writeState(ctx, state)
}

func (s *served) halt() {
	s.stop()
	<-s.ended
}

// fold stores the state and the history as the engine would have, once that has ended.
func (s *served) fold(ctx context.Context) error {
	s.halt()
	defer s.takeTurn()()
	if !s.hasBegun {
		return nil
	}

	// Only a stored journal could take the state for someone else's.
	state := s.state()
	if s.whole == nil && s.w.hasSteps {
		if err := s.writeReplayed(ctx, state); err != nil {
			return err
		}
	} else if err := s.w.writeState(ctx, state); err != nil {
		return err
	}

	update := s.described()
	update.Result = cmp.Or(update.Result, failedUpdate)
	if err := s.w.stateFile().record(ctx, update, state, time.Now()); err != nil || !s.w.hasSteps {
		return err
	}
	return s.w.clearSteps(ctx)
}
