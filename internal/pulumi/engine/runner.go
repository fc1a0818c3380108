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
	// StandBy gets ready for the next Up of a slice.
	StandBy(context.Context)
	// Share lets the running operation, on a scratch state, refer to another stack.
	Share(ctx context.Context, reference string) error

	Refresh(context.Context, Operation) error
	Preview(ctx context.Context, op Operation, refresh bool) (Outcome, error)
	Up(context.Context, Operation) (Outcome, error)
	Destroy(context.Context, Operation) (Outcome, error)
	Close()
}
