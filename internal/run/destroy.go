package run

import (
	"context"
	"errors"
	"slices"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/override"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
)

// Teardown holds the two ways to delete what a stack has. Each declares only what is to stay.
type Teardown struct {
	// Workloads keeps the order of the baseline, and uninstalls releases. Program leaves both to the engine.
	Workloads, Program Source
	// WithHooks is Program with the program running. It is asked only if the state has delete hooks, since that may take more.
	WithHooks func() (Source, error)
	// Declared returns what the files have, as far as they can be read. It is asked only if the stack has no state.
	Declared func() []object.Ref
}

// Destroy deletes the stack's objects, or with request.Revision.Only those of some workloads. It returns nil only if it has
// seen them gone.
func (r *Run) Destroy(ctx context.Context, teardown Teardown, request Request) error {
	held, stack, err := r.acquire(ctx)
	if err != nil {
		return err
	}
	if err := stack.Freeze.Refusal(); err != nil {
		return err
	}
	if stack, err = held.proveAndRecover(ctx, stack); err != nil {
		return err
	}

	if stack.State == nil {
		err = r.refuseIfLive(ctx, stack, teardown.Declared(), request.Namespaces)
	} else {
		stack, err = destroy(ctx, held, stack, teardown, request)
	}
	if err != nil || request.Removal == nil {
		return err
	}

	if err := remove(ctx, held, stack, request); err != nil {
		return fault.AfterChanges(err)
	}
	if len(r.Result.Changes) > 0 {
		r.Result.Summary = r.Result.Changes.Tally(true)
	}
	if stack.State != nil {
		r.Result.Summary += "; the stack is removed"
	}
	return nil
}

func destroy(ctx context.Context, l leased, stack stored.Stack, teardown Teardown, request Request) (_ stored.Stack, err error) {
	isWhole := len(request.Revision.Only) == 0
	request.destroys = true
	request.Revision.Empty = isWhole
	request.Limits.Deletes = unlimited
	if isWhole {
		if err := checkReadersOfAll(ctx, l.Run, request, stack); err != nil {
			return stack, err
		}
	}
	if err := l.check(ctx, stack, request.Revision.Only); err != nil {
		return stack, err
	}
	if stack, err = proveClouds(ctx, l.Run, stack); err != nil {
		return stack, err
	}

	source, err := teardown.of(stack, l.Traits, isWhole)
	if err != nil {
		return stack, err
	}
	d := newDeployment(l, source, request)
	if err := d.readRecords(ctx, stack); err != nil {
		return stack, err
	}
	p, err := d.planFirstRound(ctx, stack)
	if err != nil {
		return stack, err
	}
	stack, err = d.round(ctx, p, stack, request.Limits)
	if err := d.history.end(ctx, err); err != nil {
		return stack, err
	}

	l.Result.Summary = l.Result.Changes.Tally(true)
	if !isWhole {
		return stack, nil
	}
	if left := len(stack.State.Resources()); left > 0 {
		l.User.Warn("the state still has %s of other providers; to destroy them, run %s again with no workloads in the config",
			text.Count(left, "resource"), fault.Run("destroy"))
	}
	err = errors.Join(l.writer.Records.SetOverrides(ctx, stack, override.Record{}), d.holds.clear(ctx, l.writer))
	return stack, fault.AfterChanges(err)
}

// refuseIfLive is the destroy of a stack that has no state. A backend that is misspelt reads just the same.
func (r *Run) refuseIfLive(ctx context.Context, stack stored.Stack, declared []object.Ref, namespaces []string) error {
	var live []object.Ref
	if client := r.Target.Client(); client != nil {
		var err error
		if live, err = observe.Marked(ctx, client, r.Helm, stack.Mark(), declared, namespaces, r.User); err != nil {
			return err
		}
	}
	if len(live) == 0 {
		r.Result.Summary = "nothing to destroy"
		return nil
	}

	return fault.New(fault.NotOwned, "the backend has no state of this stack, but these are live with its names on them:%s",
		text.Bullets(live)).
		WithHint("Check backend in the config. If the state is lost, take them back with %s, and destroy them then.",
			fault.Run("deploy", "--adopt"))
}

// of goes by what has deployed the stack, whatever its config says now: the state of workloads holds no order.
func (t Teardown) of(stack stored.Stack, traits plan.Traits, isWhole bool) (Source, error) {
	switch {
	case traits.Rendered, !isWhole:
		return t.Workloads, nil
	case stack.HasWorkloads():
		return t.Workloads, nil
	case slices.ContainsFunc(stack.State.Entries, checkpoint.Entry.HasDeleteHooks):
		return t.WithHooks()
	default:
		return t.Program, nil
	}
}
