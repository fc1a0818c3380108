package enginetest

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/belay/belay/internal/model/checkpoint"
)

// outbox has each change of a snapshot as an entry of the engine's journal. The snapshot's lock guards it.
type outbox struct {
	unsent []unsent
	// places says how an entry names each record.
	places map[*record]place
	// operations holds the ID of the one that is under way on each record.
	operations map[*record]int64
	lastID     int64
}

// place has an index in the base, or else the ID of an operation.
type place struct{ old, new *int64 }

// unsent is an entry whose resource is not encrypted yet.
type unsent struct {
	checkpoint.JournalEntry
	resource  *record
	operation apitype.OperationType
}

func (o *outbox) nextID() int64 {
	o.lastID++
	return o.lastID
}

func (o *outbox) add(entry unsent) {
	entry.Version = checkpoint.JournalVersion
	entry.SequenceID = o.nextID()
	o.unsent = append(o.unsent, entry)
}

func (o *outbox) begun(r *record, operation apitype.OperationType) {
	o.operations[r] = o.nextID()
	o.add(unsent{checkpoint.JournalEntry{Kind: checkpoint.StepBegun, OperationID: o.operations[r]}, r, operation})
}

// ended follows the entries that say what the operation has done, if it has done anything.
func (o *outbox) ended(r *record) {
	if id, isOpen := o.operations[r]; isOpen {
		delete(o.operations, r)
		o.add(unsent{JournalEntry: checkpoint.JournalEntry{Kind: checkpoint.StepFailed, OperationID: id}})
	}
}

// registered ends the operation that is under way on the resource, if any.
func (o *outbox) registered(old, next *record) {
	id := o.nextID()
	for subject, open := range o.operations {
		if subject.URN == next.URN {
			id = open
			delete(o.operations, subject)
		}
	}

	sent := next
	if old != nil && old.URN != next.URN {
		sent = next.with(func(r *record) { r.Aliases = []resource.URN{old.URN} })
	}
	o.places[next] = place{new: &id}
	o.add(unsent{JournalEntry: checkpoint.JournalEntry{Kind: checkpoint.StepSucceeded, OperationID: id,
		RemoveOld: o.places[old].old, RemoveNew: o.places[old].new}, resource: sent})
}

func (o *outbox) swapped(old, next *record) {
	entry := checkpoint.JournalEntry{Kind: checkpoint.OutputsRegistered, OperationID: o.nextID(),
		RemoveOld: o.places[old].old, RemoveNew: o.places[old].new}
	if next == nil {
		entry.Kind = checkpoint.StepSucceeded
	} else {
		o.places[next] = o.places[old]
	}
	o.add(unsent{JournalEntry: entry, resource: next})
}

// takeEntries returns those since the last call.
func (s *snapshot) takeEntries(ctx context.Context) ([]checkpoint.JournalEntry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()

	var entries []checkpoint.JournalEntry
	for _, next := range s.outbox.unsent {
		if next.resource != nil {
			encoded, err := s.entryOf(ctx, next.resource)
			if err != nil {
				return nil, err
			}
			if next.operation == "" {
				next.State = &encoded
			} else {
				next.Operation = &checkpoint.Operation{Type: string(next.operation), Resource: encoded}
			}
		}
		entries = append(entries, next.JournalEntry)
	}
	s.outbox.unsent = nil
	return entries, nil
}
