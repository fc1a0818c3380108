package run

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

func createNamespaces(ctx context.Context, g *gateway, step plan.CreateNamespaces) error {
	for _, name := range step.Names {
		if err := g.client.CreateNamespace(ctx, name, g.part.Inventory.Mark.Manager); err != nil {
			return err
		}
	}
	return nil
}

func takeFields(ctx context.Context, g *gateway, step plan.TakeFields) error {
	c := step.Change
	if err := cluster.ManagersOf(g.client, c.Live).TakeOver(ctx, c.Diff.Removed, step.Manager); err != nil {
		return fmt.Errorf("cannot take over the fields that leave %s: %w", c.Ref, err)
	}
	return nil
}

// patch carries on with the others if one fails.
func patch(ctx context.Context, g *gateway, step plan.Patches) error {
	var writes errgroup.Group
	writes.SetLimit(cluster.Workers)
	for _, write := range step.Objects {
		writes.Go(func() error { return g.ended(write.Ref, patchOne(ctx, g, write, step.Manager)) })
	}
	return writes.Wait()
}

func patchOne(ctx context.Context, g *gateway, write *plan.Apply, manager string) (err error) {
	writer := cluster.Writer{Manager: manager}
	switch {
	case write.Live != nil:
		_, err = g.client.Rewrite(ctx, write.Live, write.Target, writer)
	case write.InCRDs():
		installed := write.Desired.DeepCopy()
		object.Annotate(installed, map[string]string{object.AnnotationInstalledBy: g.part.Inventory.Mark.Manager})
		if _, err = g.client.Create(ctx, installed, writer); apierrors.IsAlreadyExists(err) {
			return nil // Another stack has brought the same one since the plan.
		}
	default:
		_, err = g.client.Create(ctx, write.Desired, writer)
	}

	if err != nil {
		return fmt.Errorf("cannot write %s: %w", write.Ref, err)
	}
	return nil
}

// records is the writes to Helm's records on one cluster.
type records struct {
	*gateway

	mu sync.Mutex
	// begun holds the releases whose next revision is pending.
	begun []object.Ref
}

func (r *records) write(ctx context.Context, step plan.Record) error {
	err := r.Helm.Write(ctx, r.client, step, r.part.Inventory.Mark)
	switch {
	case err != nil, step.Action == plan.SucceedRevision, step.Action == plan.Purge:
		return r.ended(step.Release, err)
	case step.Action == plan.BeginRevision:
		r.mu.Lock()
		defer r.mu.Unlock()
		r.begun = append(r.begun, step.Release)
	}
	return nil
}

// failBegun closes the revisions that have not succeeded. One that cannot be closed is repaired by the next deploy.
func (r *records) failBegun(ctx context.Context) {
	for _, release := range r.begun {
		if isDone, _ := r.progress(release); isDone {
			continue
		}

		_ = r.Fail(nil, release)
		err := r.Helm.Write(ctx, r.client, plan.Record{Action: plan.FailRevision, Release: release}, r.part.Inventory.Mark)
		if err != nil && ctx.Err() == nil {
			r.User.Warn("%v", err)
		}
	}
}
