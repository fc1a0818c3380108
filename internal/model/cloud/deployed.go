package cloud

import (
	"context"
	"encoding/json"
	"errors"
	"maps"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
)

// InputsOf returns those in an entry.
func InputsOf(ctx context.Context, e checkpoint.Entry, key *seal.Key) (Inputs, error) {
	all, _, err := e.Inputs(ctx, key)
	inputs := Inputs{Fields: all.Object, Secrets: map[string]string{}}
	for _, name := range checkpoint.SecretsAmong(e.StoredInputs()) {
		inputs.Secrets[name] = object.Digest(inputs.Fields[name])
		delete(inputs.Fields, name)
	}
	return inputs, err
}

// Overwritten is what was deployed of a resource whose inputs a refresh has overwritten, or whose entry it has dropped.
type Overwritten struct {
	Ref object.Ref `json:"ref"`
	// Inputs is as the state had them, with secrets encrypted.
	Inputs json.RawMessage `json:"inputs,omitempty"`
	// With is the digest of the inputs that the refresh has left, or "" if it has left no entry. Others have been deployed since.
	With string `json:"with,omitempty"`
}

// Baseline holds them by URN. For any other resource, the state has what was deployed.
type Baseline map[string]Overwritten

// Restored returns a state with the deployed inputs in the place of those that a refresh has left. Under a new key they no longer
// open, and are left out.
func (b Baseline) Restored(ctx context.Context, state *checkpoint.State, key *seal.Key) *checkpoint.State {
	return state.Map(func(e checkpoint.Entry) checkpoint.Entry {
		overwritten, isKnown := b[e.URN]
		if !isKnown || e.Delete {
			return e
		}

		deployed := e.WithStoredInputs(overwritten.Inputs)
		inState, err := InputsOf(ctx, e, key)
		_, deployedErr := InputsOf(ctx, deployed, key)
		if errors.Join(err, deployedErr) != nil || inState.Digest() != overwritten.With {
			return e
		}
		return deployed
	})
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
func (b Baseline) Refreshed(
	ctx context.Context, before, after *checkpoint.State, beforeKey, afterKey *seal.Key,
) (Baseline, error) {
	next := Baseline{}
	maps.Copy(next, b.Dropped(before))
	left := Entries(after)
	for urn, e := range Entries(b.Restored(ctx, before, beforeKey)) {
		overwritten := Overwritten{Ref: e.Ref, Inputs: e.StoredInputs()}
		if refreshed, stays := left[urn]; stays {
			deployed, deployedErr := InputsOf(ctx, e, beforeKey)
			inState, err := InputsOf(ctx, refreshed, afterKey)
			if err := errors.Join(deployedErr, err); err != nil {
				return b, err
			}
			if overwritten.With = inState.Digest(); overwritten.With == deployed.Digest() {
				continue
			}
		}
		next[urn] = overwritten
	}
	if len(next) == 0 {
		return nil, nil
	}
	return next, nil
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
