package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/cloud"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/store/bucket"
)

type storedBaseline struct {
	Items   []storedItem          `json:"items"`
	Patches map[string]storedItem `json:"patches,omitempty"`
	Clouds  cloud.Baseline        `json:"clouds,omitempty"`
	State   string                `json:"state,omitempty"`
}

type storedItem struct {
	Ref          object.Ref      `json:"ref"`
	Digest       string          `json:"digest,omitempty"`
	Fields       map[string]any  `json:"fields,omitempty"`
	Unstored     []string        `json:"unstored,omitempty"`
	Undeclared   diff.Undeclared `json:"undeclared,omitzero"`
	UID          string          `json:"uid,omitempty"`
	AppliedAt    time.Time       `json:"appliedAt,omitzero"`
	Workload     string          `json:"workload,omitempty"`
	Release      object.Ref      `json:"release,omitzero"`
	NamedRelease object.Ref      `json:"namedRelease,omitzero"`
	InCRDs       bool            `json:"folder,omitempty"`
	Provider     string          `json:"provider,omitempty"`
	Wave         int             `json:"wave,omitempty"`
	Secret       bool            `json:"secret,omitempty"`
	HeldSecret   redact.Places   `json:"heldSecret,omitempty"`
	Tainted      bool            `json:"unsure,omitempty"`
	Edits        inventory.Edits `json:"edits,omitzero"`
	Deleting     bool            `json:"deleting,omitempty"`
	Salt         string          `json:"salt,omitempty"`
	Chart        string          `json:"chart,omitempty"`
	ChartVersion string          `json:"chartVersion,omitempty"`
	ChartFiles   string          `json:"chartFiles,omitempty"`
	Revision     int             `json:"revision,omitempty"`
	Masks        []string        `json:"masks,omitempty"`
	Rendering    json.RawMessage `json:"rendering,omitempty"`
}

func sealBaseline(ctx context.Context, key *seal.Key, baseline inventory.Baseline) ([]byte, error) {
	stored := storedBaseline{State: baseline.State, Clouds: baseline.Clouds, Patches: map[string]storedItem{}}
	for urn, patch := range baseline.Patches {
		stored.Patches[urn] = storedItem(patch)
	}
	for _, ref := range object.Sorted(baseline.Items) {
		stored.Items = append(stored.Items, storedItem(baseline.Items[ref]))
	}

	data, err := json.Marshal(stored)
	if err != nil {
		return nil, err
	}
	return seal.Seal(ctx, key, formatOf(baselineFile), nil, data)
}

// readBaseline returns one with no items before the first deploy.
func (r *Reader) readBaseline(ctx context.Context) (inventory.Baseline, error) {
	baseline := inventory.Baseline{Items: map[object.Ref]inventory.Item{}}
	sealed, err := r.bucket.Read(ctx, r.key(baselineFile))
	if errors.Is(err, bucket.ErrNotFound) {
		return baseline, nil
	}
	if err != nil {
		return baseline, err
	}

	data, err := seal.Open(ctx, r.keys, sealed, formatOf(baselineFile))
	if fault.Is(err, fault.Passphrase) {
		return baseline, err // It is not about this file.
	}
	if err != nil {
		return baseline, unreadable(r.key(baselineFile), err)
	}

	var stored storedBaseline
	if err := kjson.Unmarshal(data, &stored); err != nil {
		return baseline, unreadable(r.key(baselineFile), fmt.Errorf("%w: %w", seal.ErrDamaged, err))
	}
	first := seal.VersionOf(sealed) == 1
	for _, item := range stored.Items {
		loaded := inventory.Item(item)
		if first {
			loaded = migrateItem(loaded)
		}
		baseline.Items[loaded.Key()] = loaded
	}
	baseline.Patches = map[string]inventory.Item{}
	for urn, patch := range stored.Patches {
		baseline.Patches[urn] = inventory.Item(patch)
	}
	baseline.Clouds = stored.Clouds
	baseline.State = stored.State
	return baseline, nil
}

// BaselineKey returns the key that the baseline names, without opening it. It returns the zero Provider if there is no baseline.
func BaselineKey(ctx context.Context, b bucket.Bucket, name checkpoint.Name) (seal.Provider, error) {
	sealed, err := b.Read(ctx, layout{name}.key(baselineFile))
	if errors.Is(err, bucket.ErrNotFound) {
		return seal.Provider{}, nil
	}
	if err != nil {
		return seal.Provider{}, err
	}
	return seal.ProviderOf(sealed, formatOf(baselineFile))
}
