package engine

import (
	"context"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/checkpoint"
)

// Runner is what belay asks of the engine, one operation at a time. Engine is the real one, and enginetest has a fake.
type Runner interface {
	// Check refuses a state that the engine could damage.
	Check(*checkpoint.State) error
	// EnsureProviders installs the plugins that a project's state needs.
	EnsureProviders(context.Context, *checkpoint.State, *seal.Key) error
	// ScratchKey makes a key for a preview of a stack that has none, since a plan must not leave one behind.
	ScratchKey(context.Context) (*seal.Key, error)
	// WhyNotServed returns "" if an update's loan is to have a journal.
	WhyNotServed() string
	// Folder returns one for files that the providers are to read. It goes with Close.
	Folder() (string, error)
	// StandBy gets ready for the next Up of a slice, and StandByForProgram for a program's next operation.
	StandBy(context.Context)
	StandByForProgram(context.Context)

	Refresh(context.Context, Operation) (Outcome, error)
	Read(context.Context, Operation) (Outcome, error)
	Preview(ctx context.Context, op Operation, refresh bool) (Outcome, error)
	Up(context.Context, Operation) (Outcome, error)
	Destroy(context.Context, Operation) (Outcome, error)
	Close()
}
