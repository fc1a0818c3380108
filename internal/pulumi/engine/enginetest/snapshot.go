package enginetest

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/belay/belay/internal/model/checkpoint"
)

// snapshot is the state during an operation. It is safe for concurrent use.
type snapshot struct {
	codec
	base *checkpoint.State

	mu sync.Mutex
	// A checkpoint has what the program has registered, and then the rest of the base.
	registered, rest []*record
	pending          map[*record]apitype.OperationType
	// renamed gives the new URN of each resource that was found by an alias.
	renamed map[resource.URN]resource.URN
	encoded map[*record]checkpoint.Entry
	outbox  outbox
}

func newSnapshot(ctx context.Context, c codec, base *checkpoint.State) (*snapshot, error) {
	s := &snapshot{codec: c, base: base, pending: map[*record]apitype.OperationType{},
		renamed: map[resource.URN]resource.URN{}, encoded: map[*record]checkpoint.Entry{}}
	s.outbox = outbox{places: map[*record]place{}, operations: map[*record]int64{}}
	for i, entry := range base.Entries {
		r, err := c.decode(ctx, entry)
		if err != nil {
			return nil, err
		}
		s.rest = append(s.rest, r)
		s.encoded[r] = entry
		s.outbox.places[r] = place{old: new(int64(i))}
	}
	return s, nil
}

// unregistered returns what the program has not registered so far, and what waits to be deleted.
func (s *snapshot) unregistered() []*record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.rest)
}

// find returns the current resource with the first of some URNs that any has, or nil.
func (s *snapshot) find(urns ...resource.URN) *record {
	s.mu.Lock()
	defer s.mu.Unlock()

	all := slices.Concat(s.registered, s.rest)
	for _, urn := range urns {
		if i := slices.IndexFunc(all, func(r *record) bool { return r.URN == urn && !r.Delete }); i >= 0 {
			return all[i]
		}
	}
	return nil
}

// register puts next at the end of what is registered. old, which may be nil, leaves.
func (s *snapshot) register(old, next *record) {
	s.mu.Lock()
	defer s.mu.Unlock()

	s.outbox.registered(old, next)
	s.put(old, nil)
	s.registered = append(s.registered, next)
	if old != nil && old.URN != next.URN {
		s.renamed[old.URN] = next.URN
	}
}

// swap puts next in the place of old. With nil, old just leaves.
func (s *snapshot) swap(old, next *record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outbox.swapped(old, next)
	s.put(old, next)
}

func (s *snapshot) put(old, next *record) {
	for _, list := range []*[]*record{&s.registered, &s.rest} {
		switch i := slices.Index(*list, old); {
		case i < 0:
		case next == nil:
			*list = slices.Delete(*list, i, i+1)
		default:
			(*list)[i] = next
		}
	}
}

func (s *snapshot) begin(r *record, operation apitype.OperationType) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending[r] = operation
	s.outbox.begun(r, operation)
}

func (s *snapshot) end(r *record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.pending, r)
	s.outbox.ended(r)
}

// state returns the checkpoint of this moment.
func (s *snapshot) state(ctx context.Context) (*checkpoint.State, error) {
	s.mu.Lock()
	defer s.mu.Unlock()

	next := *s.base
	next.Entries = nil
	seen := map[resource.URN]bool{"": true}
	for _, r := range slices.Concat(s.registered, s.rest) {
		entry, err := s.entryOf(ctx, s.relinked(r, seen))
		if err != nil {
			return nil, err
		}
		next.Entries = append(next.Entries, entry)
		seen[r.URN] = true
	}

	// Of an earlier engine's operations only the creates stay, since nothing else says that their objects may exist.
	next.Pending = slices.DeleteFunc(slices.Clone(s.base.Pending), func(op checkpoint.Operation) bool {
		return op.Type != string(apitype.OperationTypeCreating)
	})
	for r, operation := range s.pending {
		entry, err := s.entryOf(ctx, r)
		if err != nil {
			return nil, err
		}
		next.Pending = append(next.Pending, checkpoint.Operation{Resource: entry, Type: string(operation)})
	}
	return &next, nil
}

func (s *snapshot) entryOf(ctx context.Context, r *record) (entry checkpoint.Entry, err error) {
	entry, found := s.encoded[r]
	if !found {
		entry, err = s.encode(ctx, r)
	}
	if err == nil {
		s.encoded[r] = entry
	}
	return entry, err
}

// relinked returns r with its references to what was renamed brought up to date, and without those to what has gone.
func (s *snapshot) relinked(r *record, seen map[resource.URN]bool) *record {
	if !slices.ContainsFunc(r.needs(), func(urn resource.URN) bool { return !seen[urn] }) {
		return r
	}

	follow := func(urns ...resource.URN) (current []resource.URN) {
		for _, urn := range urns {
			if seen[urn] {
				current = append(current, urn)
			} else if to, wasRenamed := s.renamed[urn]; wasRenamed {
				current = append(current, to)
			}
		}
		return current
	}
	return r.with(func(r *record) {
		r.Parent = append(follow(r.Parent), "")[0]
		r.Dependencies = follow(r.Dependencies...)
		r.PropertyDependencies = maps.Clone(r.PropertyDependencies)
		for property, urns := range r.PropertyDependencies {
			r.PropertyDependencies[property] = follow(urns...)
		}
	})
}
