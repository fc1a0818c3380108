package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/store/bucket"
)

// The names of belay's records, below the stack's folder in the backend.
const (
	identityFile = "identity.json"
	journalFile  = "intent.json"
	runsFile     = "runs.json"
	baselineFile = "baseline"
	stepsDir     = "steps"
)

// planFile names the format of a saved plan, which is not in the backend.
const planFile = "plan"

func formatOf(file string) seal.Format {
	switch name, _, _ := strings.Cut(file, "/"); name { // The files of a folder have one format.
	case snapshotDir:
		return seal.Format{Name: "belay-snapshot", Version: 1}
	case revisionDir:
		return seal.Format{Name: "belay-revision", Version: 2}
	case baselineFile, journalFile, planFile:
		return seal.Format{Name: "belay-" + strings.TrimSuffix(name, ".json"), Version: 2}
	default:
		return seal.Format{Name: "belay-" + strings.TrimSuffix(name, ".json"), Version: 1}
	}
}

type storedJournal struct {
	Run      string          `json:"run"`
	Snapshot string          `json:"snapshot"`
	Engine   stored.Process  `json:"engine,omitzero"`
	Refresh  *stored.Refresh `json:"refresh,omitempty"`
	Pending  []storedPending `json:"touches,omitempty"`
}

type storedPending struct {
	Action     plan.Action     `json:"op"`
	Ref        object.Ref      `json:"ref"`
	Version    string          `json:"version,omitempty"`
	UID        string          `json:"uid,omitempty"`
	Revision   int             `json:"revision,omitempty"`
	Workload   string          `json:"workload,omitempty"`
	Release    object.Ref      `json:"release,omitzero"`
	Marks      bool            `json:"marks,omitempty"`
	Hidden     []string        `json:"hidden,omitempty"`
	HeldSecret redact.Places   `json:"heldSecret,omitempty"`
	Edits      inventory.Edits `json:"edits,omitzero"`
	Cluster    string          `json:"site,omitempty"`
}

func encodeJournal(i *stored.Journal) storedJournal {
	encoded := storedJournal{Run: i.Run, Snapshot: i.Snapshot, Engine: i.Engine, Refresh: i.Refresh}
	for _, pending := range i.Pending {
		encoded.Pending = append(encoded.Pending, storedPending(pending))
	}
	return encoded
}

func (s *storedJournal) journal() *stored.Journal {
	if s == nil {
		return nil
	}
	journal := &stored.Journal{Run: s.Run, Snapshot: s.Snapshot, Engine: s.Engine, Refresh: s.Refresh}
	for _, pending := range s.Pending {
		journal.Pending = append(journal.Pending, plan.Pending(pending))
	}
	return journal
}

// Run is one past run that held the lease.
type Run struct {
	Command string    `json:"command"`
	Who     string    `json:"who"`
	Time    time.Time `json:"time"`
	Commit  string    `json:"commit,omitempty"`
	Outcome string    `json:"outcome"`
}

// record is the form of each file that is not sealed.
type record[T any] struct {
	seal.Format
	Data T `json:"data"`
}

func encodeRecord[T any](file string, value T) ([]byte, error) {
	return json.Marshal(record[T]{formatOf(file), value})
}

// readRecord returns the zero value if there is no such record, or if it is damaged. The error then matches seal.ErrDamaged.
func readRecord[T any](ctx context.Context, f *folder, file string) (T, error) {
	var none T
	data, err := f.bucket.Read(ctx, f.key(file))
	if errors.Is(err, bucket.ErrNotFound) {
		return none, nil
	}
	if err != nil {
		return none, err
	}

	// The version comes first: a later one may have data of another shape, and that is no damage.
	var outer record[json.RawMessage]
	if err := json.Unmarshal(data, &outer); err != nil {
		return none, unreadable(f.key(file), fmt.Errorf("%w: %w", seal.ErrDamaged, err))
	}
	if err := formatOf(file).Check(outer.Format); err != nil {
		return none, unreadable(f.key(file), err)
	}

	var value T
	if err := json.Unmarshal(outer.Data, &value); err != nil {
		return none, unreadable(f.key(file), fmt.Errorf("%w: %w", seal.ErrDamaged, err))
	}
	return value, nil
}

func writeRecord[T any](ctx context.Context, f *folder, file string, value T) error {
	data, err := encodeRecord(file, value)
	if err != nil {
		return err
	}
	return f.bucket.Write(ctx, f.key(file), data)
}

// readSealed is readRecord for a file that is sealed.
func readSealed[T any](ctx context.Context, f *folder, file string) (T, error) {
	var value, none T
	sealed, err := f.bucket.Read(ctx, f.key(file))
	if errors.Is(err, bucket.ErrNotFound) {
		return none, nil
	}
	if err != nil {
		return none, err
	}

	data, err := f.open(ctx, sealed, formatOf(file))
	if err == nil && json.Unmarshal(data, &value) != nil {
		err = seal.ErrDamaged
	}
	if err != nil {
		return none, unreadable(f.key(file), err)
	}
	return value, nil
}

// writeSealed stores meta in clear, and value under a key.
func writeSealed(ctx context.Context, f *folder, key *seal.Key, file string, meta, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	sealed, err := seal.Seal(ctx, key, formatOf(file), meta, data)
	if err != nil {
		return err
	}
	return f.bucket.Write(ctx, f.key(file), sealed)
}

func unreadable(key string, err error) error {
	return fmt.Errorf("cannot read %s in the backend: %w", key, err)
}
