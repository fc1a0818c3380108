package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/belay/belay/internal/backend"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/secrets"
	"github.com/belay/belay/orchestrator/result"
)

// Baseline is what was last deployed.
type Baseline struct {
	Items map[object.Ref]Item
	// State, for an external stack, is the digest of the state that the baseline goes with.
	State string
}

// Item is one deployed object or Helm release.
type Item struct {
	Ref object.Ref `json:"ref"`
	// Digest identifies what was declared: the object, or a release's chart and values.
	Digest string `json:"digest,omitempty"`
	// Fields holds an object's declared fields, as the server stored them.
	Fields map[string]any `json:"fields,omitempty"`
	UID    string         `json:"uid,omitempty"`
	// Release is the one that holds the object.
	Release object.Ref `json:"release,omitzero"`
	// Provider is the URN of the provider, in an external stack.
	Provider string `json:"provider,omitempty"`
	// Wave orders deletes: the highest goes first.
	Wave   int  `json:"wave,omitempty"`
	Secret bool `json:"secret,omitempty"`
	// Unsure marks an item that a failed or dead run may have changed. The next deploy applies it again.
	Unsure bool `json:"unsure,omitempty"`

	// The rest is for releases.
	Chart    string `json:"chart,omitempty"`
	Revision int    `json:"revision,omitempty"`
	// Masks holds the values to keep out of reports.
	Masks []string `json:"masks,omitempty"`
}

// Key is the item's place in a Baseline: its Ref, told apart by provider where a stack spans clusters.
func (i Item) Key() object.Ref {
	key := i.Ref
	key.Name += i.Provider
	return key
}

// Object returns the item's fields as an object, or nil if it has none.
func (i Item) Object() *object.Object {
	if i.Fields == nil {
		return nil
	}
	return &object.Object{Object: i.Fields}
}

// Clone returns a baseline whose set of items can be changed freely.
func (b Baseline) Clone() Baseline {
	out := Baseline{Items: make(map[object.Ref]Item, len(b.Items)), State: b.State}
	maps.Copy(out.Items, b.Items)
	return out
}

// Remove takes out the given items, and the objects of the releases among them.
func (b Baseline) Remove(refs map[object.Ref]bool) {
	maps.DeleteFunc(b.Items, func(ref object.Ref, item Item) bool { return refs[ref] || refs[item.Release] })
}

type storedBaseline struct {
	Items []Item `json:"items"`
	State string `json:"state,omitempty"`
}

// Baseline returns the baseline, which has no items before the first deploy.
func (j Journal) Baseline(ctx context.Context) (Baseline, error) {
	baseline := Baseline{Items: map[object.Ref]Item{}}
	data, err := j.Bucket.Read(ctx, j.Key("baseline"))
	if errors.Is(err, backend.ErrNotFound) {
		return baseline, nil
	} else if err != nil {
		return baseline, err
	}
	var stored storedBaseline
	if data, err = j.Keyring.Unseal(ctx, data, formatOf("baseline")); err == nil {
		err = kjson.Unmarshal(data, &stored)
	}
	if errors.Is(err, result.ErrInvalid) {
		return baseline, err // It is about the passphrase, not this file.
	} else if err != nil {
		return baseline, fmt.Errorf("cannot read %s in the backend: %w", j.Key("baseline"), err)
	}
	for _, item := range stored.Items {
		baseline.Items[item.Key()] = item
	}
	baseline.State = stored.State
	return baseline, nil
}

// SetBaseline replaces the baseline.
func (j Journal) SetBaseline(ctx context.Context, key *secrets.Key, baseline Baseline) error {
	stored := storedBaseline{State: baseline.State}
	for _, ref := range object.Sorted(baseline.Items) {
		stored.Items = append(stored.Items, baseline.Items[ref])
	}
	data, err := json.Marshal(stored)
	if err == nil {
		data, err = secrets.Seal(ctx, key, formatOf("baseline"), nil, data)
	}
	if err != nil {
		return err
	}
	return j.Bucket.Write(ctx, j.Key("baseline"), data)
}
