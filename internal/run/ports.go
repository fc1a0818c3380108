package run

import (
	"context"
	"fmt"

	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/cluster/proof"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/cloud"
	"github.com/belay/belay/internal/model/hold"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/replay"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/store"
)

// Source turns what is to be deployed into a plan: workloads, an earlier revision, a program, or the end of any of them.
type Source interface {
	// Declares returns the objects and releases that are known without a cluster. An object of a kind that is not
	// namespaced may have a namespace here.
	Declares() []object.Ref
	// Digest identifies what is declared, as far as that is known without a cluster.
	Digest() string
	// Plan observes the clusters, and works out the changes and their order. It writes nothing.
	Plan(context.Context, target.Inputs) (*plan.Plan, error)
}

// Program is a source whose plans have a plan.ProgramRun.
type Program interface {
	Recording
	// Run carries out that operation of its last plan. The outcome counts even with an error.
	Run(context.Context, stored.Stack, target.Execution) (plan.ProgramOutcome, error)
}

// Revisions makes sources of what the history holds.
type Revisions interface {
	// Source deploys the content of a revision again.
	Source(ctx context.Context, id int, content plan.Content, undo *plan.Undo) (Source, error)
}

// Recording makes the revisions of a program.
type Recording interface {
	// Record returns what a stack has, with the files that its resources name. earlier returns the last revision that may have
	// some of those, or nil.
	Record(ctx context.Context, stack stored.Stack, earlier func() *replay.Program) (*replay.Program, error)
}

// Engine is the Pulumi engine.
type Engine interface {
	// Check refuses a state that the engine could damage. Install gets the plugins that it needs for a stack.
	Check(*checkpoint.State) error
	Install(context.Context, stored.Stack) error
	// Refresh reads every resource but those with the excluded URNs, and writes what it finds to the stack's own state. It asks
	// lease before each request.
	Refresh(ctx context.Context, stack stored.Stack, excluded []string, loan stored.Loan, lease func(context.Context) error) error
	// Apply applies whatever work gives to apply, and makes the run's deletes once work has succeeded. It returns the engine's
	// entries for what it has applied, or nil if it was killed.
	Apply(
		ctx context.Context, stack stored.Stack, run plan.EngineRun, gateway target.Gateway,
		work func(ctx context.Context, apply func(*plan.Apply) error) error,
	) (*checkpoint.State, error)
}

// Clouds reaches the resources of other providers than Kubernetes, with the settings that the stack's program gives those now.
// The ones in the state may have expired. It writes nothing.
type Clouds interface {
	Read(context.Context, stored.Stack) (cloud.Readings, error)
	// AreUnmoved reports whether a refresh would find nothing new. In doubt it is false.
	AreUnmoved(context.Context, stored.Stack) bool
	// WithSettings returns the stack's state with those settings in it. With an error, it has none of them.
	WithSettings(context.Context, stored.Stack) (*checkpoint.State, error)
}

// Helm keeps the records of releases.
type Helm interface {
	observe.Releases
	Write(context.Context, *cluster.Client, plan.Record, object.Mark) error
	// Tests returns the hooks of a release that `helm test` would run.
	Tests(context.Context, *cluster.Client, object.Ref) ([]object.Hook, error)
}

// Repository is the one that the files are from. It tells what it knows, and never fails.
type Repository interface {
	Describe(ctx context.Context, id string) hold.Commit
	Order(ctx context.Context, id, other string) hold.Order
}

// Neighbours is the other stacks of the config.
type Neighbours interface {
	// Readers returns those that have a reference to this one, each with the ones that it may read among some outputs.
	Readers(ctx context.Context, outputs []string) ([]Reader, error)
	// StillExports reports whether this stack's own source may still have an output.
	StillExports(output string) bool
}

// Command is the user's own check of a deploy.
type Command interface {
	fmt.Stringer
	// Run returns an error with the cause and the end of the log, unless the check passes. revision is 0 if nothing has changed.
	Run(ctx context.Context, deployed stored.Stack, on proof.Cluster, revision int) error
}

// Store is the backend that holds the stack.
type Store interface {
	// Open takes no lease, and Lease holds it until the verb ends.
	Open(context.Context) (*store.Reader, error)
	Lease(context.Context) (*store.Writer, error)
	// Require refuses a stack that has no state, unless belay may make one.
	Require(context.Context, stored.Stack) (stored.Stack, error)
	// IsLocal reports whether the backend is the default folder, whose address cannot be misspelt.
	IsLocal() bool
}

// User is whoever has started the run.
type User interface {
	runlog.Log
	// Unmask keeps objects' names readable in messages, even if a secret is the same word.
	Unmask(...object.Ref)
	// Confirm shows the run's result so far, and returns an error unless it is to go on. It says whether anyone was asked.
	Confirm(ctx context.Context, question string) (asked bool, err error)
	// Outcome returns the word for a run that ends with an error.
	Outcome(error) string
	// Hint says what to do next about an error.
	Hint(error) string
}
