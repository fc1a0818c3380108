package stored

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/belay/belay/internal/model/checkpoint"
)

// Loan is what an engine needs to change the stack's own state. It has either Started or Journal.
type Loan struct {
	// Message goes in the engine's history.
	Message string
	// Started is for an engine that writes to the backend itself. It must be called before that can take its lock.
	Started func(Process) error
	// Journal is for one that belay serves, and stores for.
	Journal EngineJournal
}

// EngineJournal stores one update of the engine's. It is safe for concurrent use.
type EngineJournal interface {
	// Base is the state that the update starts from.
	Base() *checkpoint.State
	// Describe keeps the record for the engine's history. It may be called again as more is known.
	Describe(Update)
	// Append returns nil once the entries would survive a crash. If one cannot be replayed, the error matches ErrUnknownEntry, and
	// the others are stored all the same.
	Append(context.Context, []checkpoint.JournalEntry) error
	// Checkpoint stores a whole state, from an engine that sends no entries.
	Checkpoint(context.Context, *checkpoint.State) error
}

// Update is the record of one run in the engine's history, as Pulumi writes it.
type Update struct {
	Kind        string                     `json:"kind"`
	StartTime   int64                      `json:"startTime"`
	Message     string                     `json:"message"`
	Environment map[string]string          `json:"environment"`
	Config      map[string]json.RawMessage `json:"config"`
	Version     int                        `json:"version"`
	Result      string                     `json:"result"`
	EndTime     int64                      `json:"endTime"`
	// ResourceChanges counts the steps by their operation.
	ResourceChanges map[string]int `json:"resourceChanges,omitempty"`

	// Writer is the engine's version, which goes into the state.
	Writer string `json:"-"`
}

// ErrUnknownEntry is the cause if the engine's journal has what belay cannot replay.
var ErrUnknownEntry = errors.New("belay does not understand an entry of the engine's journal")
