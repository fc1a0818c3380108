// Package enginetest has an engine that needs no process and no socket, and so runs in a testing/synctest bubble.
//
// It runs the real program, works out the steps as Pulumi's engine does, and sends the Kubernetes provider's requests through
// the real relay policy. It knows plain Kubernetes objects, providers, components and one other cloud. It refuses projects, Helm
// releases, patches, reads and imports. Unlike Pulumi's, it passes on no log of the program, keeps no outputs of a
// component, and does not replace the dependents of what it replaces.
package enginetest

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/base/seal/sealtest"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/bucket"
)

// startTime keeps two operations from having the same time, which names their files in the history.
const startTime = 10 * time.Millisecond

var errKilled = errors.New("the engine was killed")

// Engine is an engine.Runner.
type Engine struct {
	settings engine.Settings
	backend  bucket.Bucket
}

// New returns an engine whose stack is in a backend.
func New(settings engine.Settings, backend bucket.Bucket) *Engine {
	return &Engine{settings: settings, backend: backend}
}

// Check accepts any state.
func (e *Engine) Check(*checkpoint.State) error { return nil }

// EnsureProviders has no plugin to install.
func (e *Engine) EnsureProviders(context.Context, *checkpoint.State, *seal.Key) error { return nil }

// ScratchKey returns a key that no stack has.
func (e *Engine) ScratchKey(context.Context) (*seal.Key, error) {
	return sealtest.Keyring("scratch").Key(), nil
}

// Folder is of no use to providers that read no files.
func (e *Engine) Folder() (string, error) { return "", unsupported("files") }

// StandBy has no process to start.
func (e *Engine) StandBy(context.Context) {}

// StandByForProgram has none either.
func (e *Engine) StandByForProgram(context.Context) {}

// WhyNotServed has no reason.
func (e *Engine) WhyNotServed() string { return "" }

// Close has nothing to end.
func (e *Engine) Close() {}

// Refresh reads every object, and writes what it finds to the state.
func (e *Engine) Refresh(ctx context.Context, op engine.Operation) (engine.Outcome, error) {
	return e.run(ctx, op, refreshing, (*update).refresh)
}

// Read is a Refresh that writes nothing.
func (e *Engine) Read(ctx context.Context, op engine.Operation) (engine.Outcome, error) {
	return e.run(ctx, op, previewing, (*update).read)
}

// Preview finds the steps that Up would take.
func (e *Engine) Preview(ctx context.Context, op engine.Operation, refresh bool) (engine.Outcome, error) {
	return e.run(ctx, op, previewing, func(u *update, ctx context.Context) {
		if refresh {
			u.refresh(ctx)
		}
		u.up(ctx)
	})
}

// Up runs the program.
func (e *Engine) Up(ctx context.Context, op engine.Operation) (engine.Outcome, error) {
	return e.run(ctx, op, updating, (*update).up)
}

// Destroy deletes every resource.
func (e *Engine) Destroy(ctx context.Context, op engine.Operation) (engine.Outcome, error) {
	return e.run(ctx, op, destroying, (*update).prune)
}

// kind is an operation, as Pulumi's history names it.
type kind string

const (
	previewing kind = "preview"
	refreshing kind = "refresh"
	updating   kind = "update"
	destroying kind = "destroy"
)

// run gives work a context that ends only if the engine is killed. Cancelling ctx is an interrupt, which lets the steps
// under way be recorded.
func (e *Engine) run(
	ctx context.Context, op engine.Operation, kind kind, work func(*update, context.Context),
) (engine.Outcome, error) {
	if e.settings.Project != nil {
		return engine.Outcome{}, unsupported("a project")
	}
	time.Sleep(startTime)
	alive, kill := e.untilKilled(ctx)
	defer kill()

	file := e.stateFileOf(op, kind)
	base, err := file.open(alive)
	if err != nil {
		return engine.Outcome{}, failure([]string{err.Error()})
	}

	u, err := e.newUpdate(ctx, op, kind, file, base)
	if err != nil {
		return engine.Outcome{}, errors.Join(err, file.close(alive, false))
	}
	work(u, alive)
	return u.finish(alive)
}

func (e *Engine) untilKilled(ctx context.Context) (context.Context, func()) {
	alive, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	go func() {
		select {
		case <-e.settings.Kill:
			cancel(errKilled)
		case <-alive.Done():
		}
	}()
	return alive, func() { cancel(nil) }
}

func (e *Engine) stateFileOf(op engine.Operation, kind kind) stateFile {
	if state := cmp.Or(op.Scratch, op.From); state != nil {
		return scratchFile{state: state}
	}
	if op.Loan.Journal != nil {
		return newServedFile(op, kind)
	}
	own := store.StateFile{Bucket: e.backend, Name: e.settings.Name}
	return &stackFile{StateFile: own, kind: kind, loan: op.Loan}
}

func unsupported(what string) error { return errors.New("the fake engine cannot handle " + what) }
