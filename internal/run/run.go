// Package run has the order in which belay works on a stack. Every verb is a stretch of it:
//
//	open -> prove -> observe -> plan -> gate -> journal -> execute -> observe -> judge -> commit
//
// deploy.go has all of it, from top to bottom. Each verb has a file, and so has each step. A step takes the stack as a value and
// returns the next, and can store it only with a store.Writer, which only a lease gives.
//
// Nothing here knows what is being deployed, or by what. Sources, Helm and the engine are behind the interfaces in ports.go.
package run

import (
	"context"
	"fmt"
	"time"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/store"
)

// Run is one verb on one stack.
type Run struct {
	// Verb names it in snapshots.
	Verb   string
	Name   checkpoint.Name
	Traits plan.Traits
	Guards stored.Guards
	// DeleteTimeout bounds the wait for deleted objects to go.
	DeleteTimeout time.Duration

	Store  Store
	Target *target.Target
	Engine Engine
	// Clouds is nil if they are not to be read.
	Clouds Clouds
	Helm   Helm
	// Recording is for what a program has deployed before this run.
	Recording  Recording
	Repository Repository
	Neighbours Neighbours
	User       User
	// Unseen is set for a verb that writes nothing, and tells what it can without reading Secrets.
	Unseen *cluster.Unseen
	// Redactor knows the run's secrets.
	Redactor *redact.Redactor

	// Result is filled as the verb goes on, and so says how far it came if it fails.
	Result *Result
}

// leased is a run that holds the stack's lease.
type leased struct {
	*Run
	writer *store.Writer
}

// read opens the backend, and loads the stack. It takes no lease.
func (r *Run) read(ctx context.Context) (*store.Reader, stored.Stack, error) {
	r.User.Phase("load")
	reader, err := r.Store.Open(ctx)
	if err != nil {
		return nil, stored.Stack{}, err
	}
	stack, err := r.load(ctx, reader.Load)
	if err != nil {
		return nil, stack, err
	}

	if stack.State == nil && !r.Store.IsLocal() {
		err = reader.WarnIfUnused(ctx)
	}
	return reader, stack, err
}

// acquire takes the lease, and loads the stack.
func (r *Run) acquire(ctx context.Context) (leased, stored.Stack, error) {
	writer, err := r.Store.Lease(ctx)
	if err != nil {
		return leased{}, stored.Stack{}, err
	}

	r.User.Phase("load")
	stack, err := r.load(ctx, writer.Load)
	return leased{Run: r, writer: writer}, stack, err
}

func (r *Run) load(ctx context.Context, load func(context.Context) (stored.Stack, error)) (stored.Stack, error) {
	stack, err := load(ctx)
	if err != nil {
		return stack, err
	}
	r.User.Unmask(object.Sorted(stack.State.Resources())...)
	r.Result.Freeze = stack.Freeze
	return r.Store.Require(ctx, stack)
}

// confirm asks whether to go on with the changes in the result.
func (r *Run) confirm(ctx context.Context, question string, args ...any) error {
	_, err := r.User.Confirm(ctx, fmt.Sprintf(question, args...))
	return err
}

// confirmAndProve asks whether to go on, and then proves the cluster again, since the answer may have taken any time.
func (r *Run) confirmAndProve(ctx context.Context, stack stored.Stack, question string) error {
	asked, err := r.User.Confirm(ctx, question)
	if err != nil || !asked {
		return err
	}
	return r.prove(ctx, stack)
}
