package journal

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/stored"
)

// Guard has a say in each step that a provider is about to take. It is safe for concurrent use.
type Guard interface {
	// Admit stops the step with an error.
	Admit(context.Context, Step) error
	// Made is told of each resource of another cloud that the update has created, imported or read.
	Made(urn string, id checkpoint.CloudID)
}

// Step is what a provider is about to do to a resource.
type Step struct {
	// Type is one of those of a checkpoint.Operation.
	Type string
	URN  string
	// ID is empty for a create.
	ID string
	// Provider is the URN of the resource's, if that is known.
	Provider string
	// Forcing, on a delete, holds the fields for which the provider asks for a replacement. Nothing has been made or deleted yet.
	Forcing []string
}

// ErrRetained is a Guard's answer to a delete whose entry is to leave the state, while its resource stays.
var ErrRetained = errors.New("the resource is still in use, and only its entry is to go")

// Refusal is the error for what the engine must not send again.
type Refusal struct{ Cause error }

func (r *Refusal) Error() string { return r.Cause.Error() }

func (r *Refusal) Unwrap() error { return r.Cause }

// Session takes what the engine sends in one update to the guard, and then to the store.
type Session struct {
	journal stored.EngineJournal
	guard   Guard

	// turn has room for one, who may use the fields below.
	turn chan struct{}
	// refusal is the first. No step begins after it: the engine does not wait for the answer to each entry, and may not know.
	refusal error
	// begun holds the operations that were admitted and have not ended, by their IDs.
	begun map[int64]checkpoint.Operation
	// admitted says of each pending operation in a checkpoint whether it was.
	admitted map[pendingKey]bool
}

// pendingKey tells a pending operation from the others.
type pendingKey struct{ operation, urn, id string }

// keyOf has an ID only for a delete. Any other operation may get one while it is pending.
func keyOf(op checkpoint.Operation) pendingKey {
	key := pendingKey{operation: op.Type, urn: op.Resource.URN}
	if op.Type == checkpoint.OpDeleting {
		key.id = op.Resource.ID
	}
	return key
}

// NewSession takes a guard that may be nil.
func NewSession(journal stored.EngineJournal, guard Guard) *Session {
	return &Session{journal: journal, guard: guard, turn: make(chan struct{}, 1), begun: map[int64]checkpoint.Operation{},
		admitted: map[pendingKey]bool{}}
}

func (s *Session) takeTurn() (giveBack func()) {
	s.turn <- struct{}{}
	return func() { <-s.turn }
}

// Refused returns the cause of the first Refusal, or nil.
func (s *Session) Refused() error {
	defer s.takeTurn()()
	return s.refusal
}

// Stop refuses each step from now on.
func (s *Session) Stop(cause error) {
	defer s.takeTurn()()
	s.refusal = cmp.Or(s.refusal, cause)
}

// Append stores a batch. An error fails each of its entries, so the engine then takes none of the steps that it begins. What it
// says of finished steps is stored all the same.
func (s *Session) Append(ctx context.Context, entries []checkpoint.JournalEntry) error {
	defer s.takeTurn()()
	for _, entry := range entries {
		s.noteEnd(entry)
	}
	for _, entry := range entries {
		if begins(entry) {
			s.admit(ctx, *entry.Operation)
			s.begun[entry.OperationID] = *entry.Operation
		}
	}

	isRefused := s.refusal != nil && slices.ContainsFunc(entries, begins)
	if isRefused {
		entries = slices.DeleteFunc(slices.Clone(entries), begins)
	}
	err := s.journal.Append(ctx, entries)
	if errors.Is(err, stored.ErrUnknownEntry) {
		s.refusal = cmp.Or(s.refusal, err)
		isRefused = true
	}
	if isRefused {
		return &Refusal{s.refusal}
	}
	return err
}

func begins(entry checkpoint.JournalEntry) bool {
	return entry.Kind == checkpoint.StepBegun && entry.Operation != nil
}

func (s *Session) noteEnd(entry checkpoint.JournalEntry) {
	op, wasBegun := s.begun[entry.OperationID]
	if !wasBegun || entry.Kind == checkpoint.StepBegun {
		return
	}
	delete(s.begun, entry.OperationID)
	if entry.Kind == checkpoint.StepSucceeded && entry.State != nil {
		s.noteMade(op.Type, *entry.State)
	}
}

func (s *Session) noteMade(operation string, e checkpoint.Entry) {
	isNew := operation != checkpoint.OpUpdating && operation != checkpoint.OpDeleting
	if isNew && s.guard != nil && e.CloudID.ID != "" {
		s.guard.Made(e.URN, e.CloudID)
	}
}

func (s *Session) admit(ctx context.Context, op checkpoint.Operation) {
	e := op.Resource
	asksProvider := e.IsResource() && e.ViewOf == ""
	if s.refusal == nil && s.guard != nil && asksProvider {
		s.refusal = s.guard.Admit(ctx, Step{Type: op.Type, URN: e.URN, ID: e.ID, Provider: e.ProviderURN()})
	}
}

// Checkpoint is Append for an engine that sends its whole state. There a step begins as a new pending operation, and one that was
// refused stays among those.
func (s *Session) Checkpoint(ctx context.Context, state *checkpoint.State) error {
	defer s.takeTurn()()
	own, pending := s.splitPending(state)
	s.noteEnds(state, own)

	isRefused := false
	for _, op := range own {
		if _, isKnown := s.admitted[keyOf(op)]; !isKnown {
			s.admit(ctx, op)
			s.admitted[keyOf(op)] = s.refusal == nil
			isRefused = isRefused || s.refusal != nil
		}
		if s.admitted[keyOf(op)] {
			pending = append(pending, op)
		}
	}

	err := s.journal.Checkpoint(ctx, state.WithPending(pending))
	if isRefused {
		return &Refusal{s.refusal}
	}
	return err
}

// splitPending tells the update's own operations from the creates that an earlier engine has left, which come last. The update
// may create one of those again.
func (s *Session) splitPending(state *checkpoint.State) (own, inherited []checkpoint.Operation) {
	left := map[pendingKey]int{}
	for _, op := range s.journal.Base().Pending {
		if op.Type == checkpoint.OpCreating {
			left[keyOf(op)]++
		}
	}
	for _, op := range slices.Backward(state.Pending) {
		if left[keyOf(op)]--; left[keyOf(op)] >= 0 {
			inherited = append(inherited, op)
		} else {
			own = append(own, op)
		}
	}
	return own, inherited
}

func (s *Session) noteEnds(state *checkpoint.State, own []checkpoint.Operation) {
	for key := range s.admitted {
		if slices.ContainsFunc(own, func(op checkpoint.Operation) bool { return keyOf(op) == key }) {
			continue
		}
		delete(s.admitted, key)
		for _, e := range state.Entries {
			if e.URN == key.urn && !e.Delete {
				s.noteMade(key.operation, e)
			}
		}
	}
}
