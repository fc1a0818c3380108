package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/belay/belay/internal/bucket"
	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/redact"
	"github.com/belay/belay/internal/seal"
)

// The names of belay's records, below the stack's folder in the backend.
const (
	identityFile = "identity.json"
	intentFile   = "intent.json"
	runsFile     = "runs.json"
	baselineFile = "baseline"
)

// planFile names the format of a saved plan, which is not in the backend.
const planFile = "plan"

func formatOf(file string) seal.Format {
	format := seal.Format{Name: "belay-" + strings.TrimSuffix(file, ".json"), Version: 1}
	if file == baselineFile || file == intentFile || file == planFile {
		format.Version = 2
	}
	return format
}

// Identity is the cluster that a stack was deployed to, and the ID of the backend that holds the stack.
type Identity struct {
	// UID is that of the cluster's kube-system namespace.
	UID string `json:"uid"`
	// Anchors holds the UIDs of other things that last, by name, where the account may not read kube-system.
	Anchors map[string]string `json:"anchors,omitempty"`
	// Clusters holds the UID of the cluster that each provider of a project has its objects on, by the provider's URN.
	Clusters map[string]string `json:"clusters,omitempty"`
	// Backend is in the stack's mark. It is made once, and stays whatever happens to the state and the cluster.
	Backend string `json:"backend,omitempty"`
}

// Unbound returns the identity of a stack that is free to go to any cluster.
func (i Identity) Unbound() Identity { return Identity{Backend: i.Backend} }

func (i Identity) equal(other Identity) bool {
	return i.UID == other.UID && i.Backend == other.Backend && maps.Equal(i.Anchors, other.Anchors) &&
		maps.Equal(i.Clusters, other.Clusters)
}

// Intent is the journal: the marker that a run writes before the engine starts, and clears once the result has been
// judged. It holds names only.
type Intent struct {
	Run string
	// Snapshot holds the state from before.
	Snapshot string
	// Engine is the process whose lock is this run's.
	Engine Process
	// Refresh is set for a refresh, and Pending for an apply.
	Refresh *RefreshIntent
	Pending []change.Pending

	damaged bool
}

// IsRefresh reports whether there is a refresh that has not been judged.
func (i *Intent) IsRefresh() bool { return i != nil && i.Refresh != nil }

// IsApply reports whether there is an apply that has not been judged.
func (i *Intent) IsApply() bool { return i != nil && i.Refresh == nil }

// RefreshIntent is what a later run needs to judge a refresh as this one would have.
type RefreshIntent struct {
	MaxShrink int  `json:"maxShrink"`
	Explicit  bool `json:"explicit,omitempty"`
	// Updates lists the engine's history records from before, and After is the digest of the state that the
	// engine left. They show whether someone else has written since.
	Updates []string `json:"updates,omitempty"`
	After   string   `json:"after,omitempty"`
}

type storedIntent struct {
	Run      string          `json:"run"`
	Snapshot string          `json:"snapshot"`
	Engine   Process         `json:"engine,omitzero"`
	Refresh  *RefreshIntent  `json:"refresh,omitempty"`
	Touches  []storedPending `json:"touches,omitempty"`
}

type storedPending struct {
	Op         change.Op     `json:"op"`
	Ref        object.Ref    `json:"ref"`
	Version    string        `json:"version,omitempty"`
	UID        string        `json:"uid,omitempty"`
	Revision   int           `json:"revision,omitempty"`
	Release    object.Ref    `json:"release,omitzero"`
	Marks      bool          `json:"marks,omitempty"`
	Hidden     []string      `json:"hidden,omitempty"`
	HeldSecret redact.Places `json:"heldSecret,omitempty"`
	Site       string        `json:"site,omitempty"`
}

func (i *Intent) stored() storedIntent {
	stored := storedIntent{Run: i.Run, Snapshot: i.Snapshot, Engine: i.Engine, Refresh: i.Refresh}
	for _, pending := range i.Pending {
		stored.Touches = append(stored.Touches, storedPending(pending))
	}
	return stored
}

func (s *storedIntent) intent() *Intent {
	if s == nil {
		return nil
	}
	intent := &Intent{Run: s.Run, Snapshot: s.Snapshot, Engine: s.Engine, Refresh: s.Refresh}
	for _, pending := range s.Touches {
		intent.Pending = append(intent.Pending, change.Pending(pending))
	}
	return intent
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
func readRecord[T any](ctx context.Context, r *Reader, file string) (T, error) {
	var none T
	data, err := r.bucket.Read(ctx, r.key(file))
	if errors.Is(err, bucket.ErrNotFound) {
		return none, nil
	}
	if err != nil {
		return none, err
	}

	// The version comes first: a later one may have data of another shape, and that is no damage.
	var outer record[json.RawMessage]
	if err := json.Unmarshal(data, &outer); err != nil {
		return none, r.unreadable(file, fmt.Errorf("%w: %w", seal.ErrDamaged, err))
	}
	if err := formatOf(file).Check(outer.Format); err != nil {
		return none, r.unreadable(file, err)
	}

	var value T
	if err := json.Unmarshal(outer.Data, &value); err != nil {
		return none, r.unreadable(file, fmt.Errorf("%w: %w", seal.ErrDamaged, err))
	}
	return value, nil
}

func (r *Reader) unreadable(file string, err error) error {
	return fmt.Errorf("cannot read %s in the backend: %w", r.key(file), err)
}
