package workload

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// brought is one object of a chart's crds folder, and what becomes of it.
type brought struct {
	plan.Object
	plan.Brought
}

// bring decides on all that is in the charts' crds folders. These are read one by one: the account may have no right
// to see them, and a list would bring every definition in the cluster.
func (v *survey) bring(ctx context.Context, client *cluster.Client, log runlog.Log) error {
	var mu sync.Mutex
	hidden := map[object.Ref]bool{}
	reads, readCtx := errgroup.WithContext(ctx)
	reads.SetLimit(cluster.Workers)
	for _, u := range v.units {
		for _, b := range u.folder {
			reads.Go(func() error {
				live, err := client.Get(readCtx, b.Ref, b.Version())
				mu.Lock()
				defer mu.Unlock()
				if live != nil {
					v.inv.Live[b.Ref] = live
				}
				if fault.Is(err, fault.Permissions) {
					_, hidden[b.Ref] = client.API().Kinds[object.Defines(b.Object.Object)]
					return nil
				}
				return err
			})
		}
	}
	if err := reads.Wait(); err != nil {
		return err
	}

	for _, u := range v.units {
		if err := v.bringFolder(ctx, client, u, hidden, log); err != nil {
			return err
		}
	}
	return nil
}

// bringFolder leaves alone what is hidden: it is there, since its kind is served, and that is all the account may know.
func (v *survey) bringFolder(
	ctx context.Context, client *cluster.Client, u *unit, hidden map[object.Ref]bool, log runlog.Log,
) error {
	var withheld []string
	for _, b := range u.folder {
		if hidden[b.Ref] {
			continue
		}
		b.Brought = plan.Bring(b.Object, u.CRDs, v.inv, v.rules)
		if b.Change != nil && b.Change.Live != nil {
			if err := v.rehearseBrought(ctx, client, b); err != nil {
				return err
			}
		}
		if b.Withheld != "" {
			withheld = append(withheld, b.Ref.String()+": "+b.Withheld)
		}
	}

	if len(withheld) > 0 && !u.unchanged {
		log.Warn("these differ from the copies in the crds folder of the chart %s, and are left as they are:%s",
			u.Chart.Name, text.Bullets(withheld))
	}
	return nil
}

func (v *survey) rehearseBrought(ctx context.Context, client *cluster.Client, b *brought) error {
	c := b.Change
	outcome, err := client.Rewrite(ctx, c.Live, c.Target, cluster.Writer{Manager: v.inv.Mark.FolderManager(), DryRun: true})
	switch {
	case err == nil:
		c.Rehearsed(outcome)
	case cluster.Unauthorized(err):
		b.Brought = plan.Brought{Withheld: "the account may not patch it"}
	case answered(err) && !apierrors.IsInternalError(err):
		b.Brought = plan.Brought{Withheld: "the API server refuses the update: " + rejection{err}.Error()}
	default:
		return client.Explain(err)
	}
	return nil
}

// installFolder writes what is in a chart's crds folder, as belay's own requests: with an entry, the engine could delete it.
func (w *work) installFolder(ctx context.Context, u *unit) error {
	var changes []*plan.Change
	var writes errgroup.Group
	writes.SetLimit(cluster.Workers)
	for _, b := range u.folder {
		if c := b.Change; c != nil {
			changes = append(changes, c)
			writes.Go(func() error { return w.settle(c.Ref, w.writeBrought(ctx, c)) })
		}
	}
	if err := writes.Wait(); err != nil {
		return err
	}
	return w.awaitDefinitions(ctx, changes)
}

func (w *work) writeBrought(ctx context.Context, c *plan.Change) (err error) {
	writer := cluster.Writer{Manager: w.inv.Mark.FolderManager()}
	if c.Live != nil {
		_, err = w.client.Rewrite(ctx, c.Live, c.Target, writer)
	} else {
		installed := c.Sent.DeepCopy()
		object.Annotate(installed, map[string]string{object.AnnotationInstalledBy: w.inv.Mark.Manager})
		_, err = w.client.Create(ctx, installed, writer)
	}

	// Another stack may have brought the same one since the plan.
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("cannot write %s: %w", c.Ref, err)
	}
	return nil
}
