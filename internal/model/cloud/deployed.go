package cloud

import (
	"context"
	"maps"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
)

// InputsOf returns those in an entry.
func InputsOf(ctx context.Context, e checkpoint.Entry, key *seal.Key) (Inputs, error) {
	all, _, err := e.Inputs(ctx, key)
	inputs := Inputs{Fields: all.Object, Secrets: map[string]string{}}
	for _, name := range e.SecretInputs() {
		inputs.Secrets[name] = object.Digest(inputs.Fields[name])
		delete(inputs.Fields, name)
	}
	return inputs, err
}

// Overwritten is what was deployed of a resource whose inputs a refresh has overwritten, or whose entry it has dropped.
type Overwritten struct {
	Ref      object.Ref `json:"ref"`
	Deployed Inputs     `json:"deployed"`
	// With is the digest of the inputs that the refresh has left, or "" if it has left no entry. Others have been deployed since.
	With string `json:"with,omitempty"`
}

// Baseline holds them by URN. For any other resource, the state has what was deployed.
type Baseline map[string]Overwritten

// Deployed returns what was, given the inputs in the state.
func (b Baseline) Deployed(urn string, inState Inputs) Inputs {
	if overwritten, isKnown := b[urn]; isKnown && overwritten.With == inState.Digest() {
		return overwritten.Deployed
	}
	return inState
}

// Dropped returns the resources that a refresh has found gone, and that the state has not got back.
func (b Baseline) Dropped(state *checkpoint.State) Baseline {
	entries := Entries(state)
	return b.Without(func(urn string, overwritten Overwritten) bool {
		_, isBack := entries[urn]
		return isBack || overwritten.With != ""
	})
}

// Without returns a copy, or nil if nothing is left.
func (b Baseline) Without(drop func(urn string, overwritten Overwritten) bool) Baseline {
	left := maps.Clone(b)
	if maps.DeleteFunc(left, drop); len(left) == 0 {
		return nil
	}
	return left
}

// Refreshed returns the baseline after a refresh has made one state of another. Each key opens its state.
func (b Baseline) Refreshed(ctx context.Context, before, after *checkpoint.State, beforeKey, afterKey *seal.Key) (Baseline, error) {
	next := Baseline{}
	maps.Copy(next, b.Dropped(before))
	left := Entries(after)
	for urn, e := range Entries(before) {
		inputs, err := InputsOf(ctx, e, beforeKey)
		if err != nil {
			return b, err
		}

		overwritten := Overwritten{Ref: e.Ref, Deployed: b.Deployed(urn, inputs)}
		if refreshed, stays := left[urn]; stays {
			if inputs, err = InputsOf(ctx, refreshed, afterKey); err != nil {
				return b, err
			}
			overwritten.With = inputs.Digest()
		}
		next[urn] = overwritten
	}
	return next.Without(func(_ string, o Overwritten) bool { return o.With == o.Deployed.Digest() }), nil
}

// Entries returns those of the resources that a stack has in other clouds, and means to keep, by URN.
func Entries(state *checkpoint.State) map[string]checkpoint.Entry {
	entries := map[string]checkpoint.Entry{}
	for _, e := range checkpoint.Select(state, checkpoint.Entry.IsInCloud) {
		if !e.Delete {
			entries[e.URN] = e
		}
	}
	return entries
}

// Any reports whether a state has a resource in another cloud.
func Any(state *checkpoint.State) bool {
	return len(checkpoint.Select(state, checkpoint.Entry.IsInCloud)) > 0
}
