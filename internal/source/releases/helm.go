package releases

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/internal/source/render"
)

// Helm is the records of releases, for one run. Its zero value is ready for concurrent use.
type Helm struct {
	mu sync.Mutex
	// read holds the records that have been checked against the plan, and begun the revisions that are pending.
	read  map[object.Ref]*helm.Records
	begun map[object.Ref]*helm.Pending
}

// Read reads releases, with their objects.
func (*Helm) Read(ctx context.Context, client *cluster.Client, refs []object.Ref) (map[object.Ref]inventory.Release, error) {
	found, _, err := Read(ctx, client, refs)
	return found, err
}

// Exists says no only if the API server lists no record of a release that is installed.
func (*Helm) Exists(ctx context.Context, client *cluster.Client, ref object.Ref) (bool, error) {
	records, err := helm.ReadRecords(ctx, client, ref)
	if err != nil {
		return false, err
	}
	return records.Exists(), nil
}

// Mark returns that of the stack which has the release deployed, if any has.
func (*Helm) Mark(ctx context.Context, client *cluster.Client, ref object.Ref) (object.Mark, error) {
	records, err := helm.ReadDeployed(ctx, client, ref)
	if err != nil {
		return object.Mark{}, err
	}
	return records.Mark(), nil
}

// LastRevision returns the number of a release's last revision, or 0 if it is not installed.
func (*Helm) LastRevision(ctx context.Context, client *cluster.Client, ref object.Ref) (int, error) {
	return helm.LastRevision(ctx, client, ref)
}

// Hooks returns those of the last revision, and none for a release that is not installed.
func (*Helm) Hooks(ctx context.Context, client *cluster.Client, ref object.Ref) ([]object.Ref, error) {
	records, err := helm.ReadRecords(ctx, client, ref)
	if err != nil {
		return nil, err
	}
	hooks, err := place(observe.Catalog{API: client.API()}, ref, records.Hooks())
	var refs []object.Ref
	for _, hook := range hooks {
		refs = append(refs, object.RefOf(hook.Object))
	}
	return refs, err
}

// Tests returns the hooks that `helm test` would run.
func (*Helm) Tests(ctx context.Context, client *cluster.Client, ref object.Ref) ([]object.Hook, error) {
	records, err := helm.ReadRecords(ctx, client, ref)
	if err != nil {
		return nil, err
	}
	tests := slices.DeleteFunc(records.Hooks(), func(hook helm.Hook) bool { return !hook.Tests() })
	return place(observe.Catalog{API: client.API()}, ref, tests)
}

// Write carries out one step on a release's records.
func (h *Helm) Write(ctx context.Context, client *cluster.Client, step plan.Record, mark object.Mark) error {
	records, pending := h.known(step.Release)
	switch step.Action {
	case plan.SucceedRevision:
		return pending.Succeed()
	case plan.FailRevision:
		return pending.Fail()
	case plan.BeginUninstall:
		return records.Reviser(client).BeginUninstall(mark)
	case plan.Purge:
		return records.Reviser(client).Purge()
	}

	records, err := readUnchanged(ctx, client, step)
	if err != nil {
		return err
	}
	switch step.Action {
	case plan.BeginRevision:
		pending, err = begin(client, records, step, mark)
	case plan.HandOver:
		err = handOver(client, records, step)
	}
	h.keep(step.Release, records, pending)
	return err
}

func (h *Helm) known(release object.Ref) (*helm.Records, *helm.Pending) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.read[release], h.begun[release]
}

func (h *Helm) keep(release object.Ref, records *helm.Records, pending *helm.Pending) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.read == nil {
		h.read = map[object.Ref]*helm.Records{}
		h.begun = map[object.Ref]*helm.Pending{}
	}
	h.read[release] = records
	h.begun[release] = pending
}

func readUnchanged(ctx context.Context, client *cluster.Client, step plan.Record) (*helm.Records, error) {
	records, err := helm.ReadRecords(ctx, client, step.Release)
	if err != nil {
		return nil, err
	}
	if records.Revision() == step.Revision && records.Trouble() == step.Trouble {
		return records, nil
	}
	return nil, fault.New(fault.StalePlan, "someone has changed %s since the plan: its revision %d is %s",
		step.Release, records.Revision(), cmp.Or(records.Trouble(), "deployed")).
		WithHint("See what is to do now with %s.", fault.Run("plan"))
}

func begin(client *cluster.Client, records *helm.Records, step plan.Record, mark object.Mark) (*helm.Pending, error) {
	chart, rendering, err := helm.Decode(step.Content)
	if err != nil {
		return nil, err
	}
	return records.Reviser(client).Begin(chart, rendering, mark)
}

func handOver(client *cluster.Client, records *helm.Records, step plan.Record) error {
	catalog := observe.Catalog{API: client.API()}
	stays := func(document string) bool {
		objects, _ := render.ReleaseObjects([]helm.File{{Text: document}}) // It has parsed before.
		return slices.ContainsFunc(objects, func(o render.Object) bool {
			return step.Staying[object.RefOf(catalog.Place(o.Object, step.Release.Namespace))]
		})
	}
	reviser := records.Reviser(client)
	if err := errors.Join(reviser.Repair(), reviser.Disown(stays)); err != nil {
		return fmt.Errorf("cannot prepare %s: %w", step.Release, err)
	}
	return nil
}
