package program

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/readiness"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/object"
)

// lookPause is the time between two looks at what the providers wait for. Most steps are over before the first.
const lookPause = time.Second

// watch follows the waits of the providers and of Helm, which say little of their causes, and never give up early.
type watch struct {
	*update
	followers map[*target.Cluster]*readiness.Follower

	mu sync.Mutex
	// open holds the steps that have not succeeded, by URN.
	open map[string]*openStep
	// whyStuck is set once the run is to fail fast.
	whyStuck error
}

type openStep struct {
	*side
	begun time.Time
	// writes is false for a delete.
	writes, hasFailed bool
	// members holds what Helm has been seen to deploy for a Release.
	members []object.Ref
}

func newWatch(u *update) *watch {
	return &watch{update: u, followers: map[*target.Cluster]*readiness.Follower{}, open: map[string]*openStep{}}
}

func (w *watch) begin(step apitype.StepEventMetadata) {
	writes := slices.Contains([]apitype.OpType{apitype.OpCreate, apitype.OpUpdate, apitype.OpCreateReplacement}, step.Op)
	var subject *apitype.StepEventStateMetadata
	switch {
	case writes:
		subject = step.New
	case isDelete(step):
		subject = step.Old
	default:
		return
	}
	if !subject.Custom || strings.HasPrefix(step.Type, "pulumi:") {
		return
	}

	begun := &openStep{side: w.sideOf(subject), begun: time.Now(), writes: writes}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open[step.URN] = begun
}

func (w *watch) end(step apitype.StepEventMetadata, succeeded bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch open := w.open[step.URN]; {
	case open == nil, step.Op == apitype.OpReplace:
	case succeeded:
		delete(w.open, step.URN)
	default:
		open.hasFailed = true
	}
}

// stuck returns the error of a run that is to fail fast, or nil. The watch may be nil.
func (w *watch) stuck() error {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.whyStuck
}

// during runs the engine, and gives its failure the causes that belay has found.
func (w *watch) during(ctx context.Context, runEngine func(context.Context) error) error {
	running, stopEngine := context.WithCancel(ctx)
	defer stopEngine()
	var watching sync.WaitGroup
	watching.Go(func() { w.follow(running, stopEngine) })

	err := runEngine(running)
	stopEngine()
	watching.Wait()
	for _, follower := range w.followers {
		follower.Close()
	}

	switch {
	case err == nil, ctx.Err() != nil:
		return err
	case w.stuck() != nil:
		return w.stuck()
	case !fault.Is(err, fault.Failed):
		return err
	default:
		return w.explain(ctx, err)
	}
}

// follow lets the steps on other clouds end first, since their providers may lose track of what they have begun.
func (w *watch) follow(ctx context.Context, stopEngine func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(lookPause):
		}

		if w.stuck() == nil {
			w.look(ctx)
		}
		if w.stuck() != nil && !w.isBusyInClouds() {
			stopEngine()
		}
	}
}

func (w *watch) look(ctx context.Context) {
	isWaiting := func(step *openStep) bool { return time.Since(step.begun) >= lookPause }
	awaited := w.awaited(ctx, isWaiting)
	for on, follower := range w.followers {
		if err := follower.Look(ctx, awaited[on]); err != nil && ctx.Err() == nil {
			w.mu.Lock()
			w.whyStuck = err
			w.mu.Unlock()
		}
	}
}

func (w *watch) isBusyInClouds() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	isBusy := func(step *openStep) bool { return step.ref.IsCloud() && !step.hasFailed }
	return slices.ContainsFunc(slices.Collect(maps.Values(w.open)), isBusy)
}

func (w *watch) explain(ctx context.Context, failure error) error {
	var causes []error
	clear(w.followers) // Their context has ended.
	for on, targets := range w.awaited(ctx, func(*openStep) bool { return true }) {
		causes = append(causes, w.followers[on].Explain(ctx, targets))
	}
	if cause := errors.Join(causes...); cause != nil {
		return fault.New(fault.NotReady, "%w\n%w", cause, failure)
	}
	return failure
}

// awaited returns the objects that some steps have written and that may take time, and has a follower for each cluster among
// those. One that has not been written yet may be stuck on the very fault that the run mends.
func (w *watch) awaited(ctx context.Context, counts func(*openStep) bool) map[*target.Cluster]cluster.Targets {
	awaited := map[*target.Cluster]cluster.Targets{}
	for on, refs := range w.concerned(counts) {
		gateway, err := w.execution.On(on)
		if err != nil || gateway.Client() == nil {
			continue
		}

		client := gateway.Client()
		awaited[on] = cluster.Targets{}
		for _, ref := range refs {
			if written := client.Traffic.Answer(ref); written != nil && isAwaited(written) {
				awaited[on][ref] = written.GroupVersionKind().Version
			}
		}
		if w.followers[on] == nil {
			w.followers[on] = readiness.Follow(client, whyNotReady(ctx, client), w.FailFast, w.Log)
		}
	}
	return awaited
}

func (w *watch) concerned(counts func(*openStep) bool) map[*target.Cluster][]object.Ref {
	w.mu.Lock()
	defer w.mu.Unlock()

	refs := map[*target.Cluster][]object.Ref{}
	for _, step := range w.open {
		writesObject := step.writes && !step.ref.IsCloud()
		if !writesObject || !counts(step) {
			continue
		}
		on := w.Target.OfProvider(step.provider)
		if !step.ref.IsRelease() {
			refs[on] = append(refs[on], step.ref)
			continue
		}

		if members := w.on(on).upgrades.membersOf(step.ref); len(members) > 0 && step.shown.Object["skipAwait"] != true {
			step.members = members
		}
		refs[on] = slices.Concat(refs[on], step.members, w.on(on).part.Jobs)
	}
	return refs
}

// whyNotReady has no reason for what is gone, as a hook is once it has run.
func whyNotReady(ctx context.Context, client *cluster.Client) readiness.Condition {
	return func(_ object.Ref, live *object.Object) (why string, final bool) {
		if live == nil {
			return "", false
		}
		return readiness.WhyNotReady(ctx, client, live, object.StandstillOf(live), readiness.Rules{})
	}
}
