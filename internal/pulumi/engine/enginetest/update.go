package enginetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/store/bucket"
)

// errStopped is for what has failed or was never begun. The cause is in the event log.
var errStopped = errors.New("the engine has stopped")

// update is one operation under way.
type update struct {
	settings engine.Settings
	op       engine.Operation
	preview  bool
	// reads is set if the program runs only for its providers' settings.
	reads bool
	// interrupted returns an error once belay has asked the engine to stop.
	interrupted func() error

	snapshot *snapshot
	events   *eventLog
	provider *provider
	backend  bucket.Bucket

	file stateFile
	// saving has room for one, and keeps checkpoints in order. A bubble's clock would stand still for a mutex.
	saving chan struct{}
	// targeted holds the URNs of the targets that the program has registered, and of their dependents if those count.
	targeted sync.Map
}

func (e *Engine) newUpdate(
	ctx context.Context, op engine.Operation, kind kind, file stateFile, base *checkpoint.State,
) (_ *update, err error) {
	u := &update{settings: e.settings, op: op, preview: kind == previewing, interrupted: ctx.Err, backend: e.backend,
		events: newEventLog(op, e.settings.Events), file: file, saving: make(chan struct{}, 1)}
	if u.snapshot, err = newSnapshot(ctx, codec{key: op.Key}, base); err != nil {
		return nil, err
	}

	api, err := newAPI(op)
	u.provider = &provider{api: api, preview: u.preview, force: op.ForceApply, interrupt: ctx.Done()}
	return u, err
}

// resourceProvider is the Kubernetes provider, or the cloud's.
type resourceProvider interface {
	create(ctx context.Context, next *record) (*record, error)
	update(ctx context.Context, old, next *record) (*record, error)
	read(ctx context.Context, old *record) (*record, error)
	delete(ctx context.Context, old *record) error
}

func (u *update) providerOf(r *record) resourceProvider {
	if !r.isRule() {
		return u.provider
	}
	configured := u.snapshot.find(resource.URN(checkpoint.ProviderIn(r.Provider)))
	return cloud{bucket: u.backend, settings: inClear(configured.inputs), preview: u.preview}
}

// step is one thing that the engine does to a resource. old or next may be nil.
type step struct {
	op        apitype.OpType
	old, next *record
	// keys holds the fields that force a replacement.
	keys []string
}

func (s step) subject() *record { return cmp.Or(s.next, s.old) }

// pendingAs returns "" for a step that asks nothing of a provider that could be left half done.
func (s step) pendingAs() apitype.OperationType {
	if !s.subject().isResource() {
		return ""
	}
	return map[apitype.OpType]apitype.OperationType{
		apitype.OpCreate: apitype.OperationTypeCreating, apitype.OpCreateReplacement: apitype.OperationTypeCreating,
		apitype.OpUpdate: apitype.OperationTypeUpdating,
		apitype.OpDelete: apitype.OperationTypeDeleting, apitype.OpDeleteReplaced: apitype.OperationTypeDeleting,
	}[s.op]
}

// take has do make a step and edit the snapshot, between two checkpoints. Once any step has failed, it begins no other.
func (u *update) take(ctx context.Context, s step, do func() error) error {
	if err := u.interrupted(); err != nil {
		u.events.failed("", err)
	}
	if u.events.hasFailed() {
		return errStopped
	}
	u.events.starting(s)

	err := u.between(ctx, s, do)
	if err != nil {
		return u.fail(s.subject().URN, err)
	}
	u.events.done(s)
	return nil
}

func (u *update) between(ctx context.Context, s step, do func() error) error {
	operation := s.pendingAs()
	if operation == "" {
		return do()
	}

	err := u.checkpoint(ctx, func() { u.snapshot.begin(s.subject(), operation) })
	if err != nil {
		u.snapshot.end(s.subject())
		return err
	}
	err = do()
	return errors.Join(err, u.checkpoint(ctx, func() { u.snapshot.end(s.subject()) }))
}

func (u *update) fail(urn resource.URN, err error) error {
	if !errors.Is(err, errStopped) {
		u.events.failed(urn, err)
	}
	return errStopped
}

// checkpoint makes an edit of the snapshot and stores it in one turn, so that whoever has made it hears of the error.
func (u *update) checkpoint(ctx context.Context, edit func()) error {
	u.saving <- struct{}{}
	defer func() { <-u.saving }()

	edit()
	if u.preview || u.op.SkipCheckpoints {
		return nil
	}
	_, err := u.save(ctx)
	return err
}

func (u *update) save(ctx context.Context) (*checkpoint.State, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	state, err := u.file.write(ctx, u.snapshot)
	if err != nil {
		return nil, fmt.Errorf("failed to save snapshot: %w", err)
	}
	return state, nil
}

// finish writes the last checkpoint. An engine that was killed leaves the one before, and its lock.
func (u *update) finish(ctx context.Context) (engine.Outcome, error) {
	if err := context.Cause(ctx); err != nil {
		return u.events.outcome, failure([]string{err.Error()})
	}

	if !u.preview {
		state, err := u.save(ctx)
		if err != nil {
			u.events.failed("", err)
		} else if u.op.Scratch != nil && state.Digest() != u.op.Scratch.Digest() {
			u.events.outcome.Scratch = state
		}
	}
	if err := u.file.close(ctx, !u.events.hasFailed()); err != nil {
		u.events.failed("", err)
	}
	return u.events.outcome, cmp.Or(u.file.refused(), failure(u.events.errors))
}

// up deletes only once the program has succeeded.
func (u *update) up(ctx context.Context) {
	if u.events.hasFailed() {
		return
	}
	u.runProgram(ctx)
	if !u.events.hasFailed() {
		u.prune(ctx)
	}
}

// read is a refresh that writes nothing, with the settings that the program gives its providers.
func (u *update) read(ctx context.Context) {
	if u.op.RunsProgram {
		u.reads = true
		u.runProgram(ctx)
	}
	if !u.events.hasFailed() {
		u.refresh(ctx)
	}
}

// refresh goes on after a read that fails, and keeps what the others have found.
func (u *update) refresh(ctx context.Context) {
	var reads sync.WaitGroup
	for _, old := range u.snapshot.unregistered() {
		// A recovery can leave the entry of a whole Helm release. That is taken to be there still.
		exists := old.isResource() && !old.PendingReplacement
		if !exists || old.Type == checkpoint.ReleaseType {
			continue
		}
		if slices.Contains(u.op.Excludes, string(old.URN)) {
			continue
		}
		reads.Go(func() {
			s := step{op: apitype.OpRefresh, old: old, next: old}
			u.events.starting(s)
			next, err := u.providerOf(old).read(ctx, old)
			if err != nil {
				u.events.failed(old.URN, err)
				return
			}
			u.snapshot.swap(old, next)
			u.events.done(s)
			u.events.read(old, next)
		})
	}
	reads.Wait()
}

// prune deletes what the program has not registered, in waves, each resource before those that it needs.
func (u *update) prune(ctx context.Context) {
	condemned := slices.DeleteFunc(u.snapshot.unregistered(), func(r *record) bool { return !u.isTarget(r) })
	for _, r := range condemned {
		if r.Protect && !r.Delete {
			u.events.failed(r.URN, errDeleteProtected)
		}
	}

	for len(condemned) > 0 && !u.events.hasFailed() {
		var wave []*record
		wave, condemned = unneeded(condemned)

		var deletes sync.WaitGroup
		for _, old := range wave {
			deletes.Go(func() { _ = u.delete(ctx, old) }) // The event log has the error.
		}
		deletes.Wait()
	}
}

// unneeded splits records, which are in a state's order, by whether any later one needs them.
func unneeded(records []*record) (free, needed []*record) {
	needs := map[resource.URN]bool{}
	for _, r := range slices.Backward(records) {
		if needs[r.URN] {
			needed = append(needed, r)
		} else {
			free = append(free, r)
		}
		for _, urn := range r.needs() {
			needs[urn] = true
		}
	}
	slices.Reverse(needed)
	return free, needed
}

func (u *update) delete(ctx context.Context, old *record) error {
	s := step{op: apitype.OpDelete, old: old}
	switch {
	case old.PendingReplacement:
		s.op = apitype.OpRemovePendingReplace
	case old.Delete:
		s.op = apitype.OpDeleteReplaced
	}

	return u.take(ctx, s, func() error {
		if err := u.providerOf(old).delete(ctx, old); err != nil {
			return err
		}
		u.snapshot.swap(old, nil)
		return nil
	})
}

// isTarget is true of all that is not excluded, in an operation that has no targets.
func (u *update) isTarget(r *record) bool {
	if len(u.op.Targets) == 0 {
		return !slices.Contains(u.op.Excludes, string(r.URN))
	}

	isTargeted := func(urn resource.URN) bool {
		_, found := u.targeted.Load(urn)
		return found
	}
	follows := u.op.TargetDependents && slices.ContainsFunc(r.needs(), isTargeted)
	if follows || slices.Contains(u.op.Targets, string(r.URN)) {
		u.targeted.Store(r.URN, true)
	}
	return isTargeted(r.URN)
}
