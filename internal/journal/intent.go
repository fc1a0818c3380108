package journal

import (
	"context"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/orchestrator/result"
)

// Intent is the marker that a run writes before the engine starts, and clears once it has dealt with the result.
// It holds names only. One of Refresh and Touches is set.
type Intent struct {
	Run string `json:"run"`
	// Snapshot holds the state from before.
	Snapshot string `json:"snapshot"`
	// Engine is the process whose lock is this run's.
	Engine  state.Process  `json:"engine,omitzero"`
	Refresh *RefreshIntent `json:"refresh,omitempty"`
	Touches []Touch        `json:"touches,omitempty"`
}

// RefreshIntent is what a later run needs to judge a refresh as this one would have.
type RefreshIntent struct {
	MaxShrink int  `json:"maxShrink"`
	Explicit  bool `json:"explicit,omitempty"`
	// Updates lists the engine's history records from before, and After is the digest of the state that the
	// engine left. They show whether someone else has written since.
	Updates []string `json:"updates,omitempty"`
	After   string   `json:"after,omitempty"`
}

// Touch is one object or release that an apply may have changed.
type Touch struct {
	Op      result.Op  `json:"op"`
	Ref     object.Ref `json:"ref"`
	Version string     `json:"version,omitempty"`
	// Revision is a release's from before.
	Revision int `json:"revision,omitempty"`
	// Hidden lists the top-level fields that hold secrets.
	Hidden []string `json:"hidden,omitempty"`
}

// Intent returns the marker, or nil.
func (j Journal) Intent(ctx context.Context) (*Intent, error) { return read[*Intent](ctx, j, "intent") }

// SetIntent writes the marker.
func (j Journal) SetIntent(ctx context.Context, intent *Intent) error {
	return write(ctx, j, "intent", intent)
}

// ClearIntent removes the marker.
func (j Journal) ClearIntent(ctx context.Context) error {
	return j.Bucket.Delete(ctx, j.Key("intent.json"))
}
