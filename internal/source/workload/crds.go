package workload

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// chartCRD is one object of a chart's crds folder, and what becomes of it.
type chartCRD struct {
	plan.Object
	plan.CRD
}

// decideCRDs decides on all that is in the charts' crds folders.
func (r *round) decideCRDs(ctx context.Context) error {
	hidden, err := readCRDs(ctx, r)
	if err != nil {
		return err
	}

	for _, u := range r.units {
		var withheld []string
		for _, crd := range u.fromCRDs {
			if hidden[crd.Ref] {
				continue
			}
			if err := crd.decide(ctx, r, u.CRDs); err != nil {
				return err
			}
			if crd.Withheld != "" {
				withheld = append(withheld, crd.Ref.String()+": "+crd.Withheld)
			}
		}

		if len(withheld) > 0 && !u.unchanged {
			r.Log.Warn("these differ from the copies in the crds folder of the chart %s, and are left as they are:%s",
				u.Chart.Name, text.Bullets(withheld))
		}
	}
	return nil
}

// readCRDs reads them one by one, since a list would bring every definition in the cluster. It returns those that the account
// has no right to see and that are there, since their kinds are served.
func readCRDs(ctx context.Context, r *round) (map[object.Ref]bool, error) {
	var mu sync.Mutex
	hidden := map[object.Ref]bool{}
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(cluster.Workers)
	for _, u := range r.units {
		for _, crd := range u.fromCRDs {
			reads.Go(func() error {
				live, err := r.client.Get(ctx, crd.Ref, crd.Version())
				mu.Lock()
				defer mu.Unlock()
				if live != nil {
					r.part.Inventory.Live[crd.Ref] = live
				}
				if fault.Is(err, fault.Permissions) {
					_, hidden[crd.Ref] = r.client.API().Kinds[object.Defines(crd.Object.Object)]
					return nil
				}
				return err
			})
		}
	}
	return hidden, reads.Wait()
}

func (c *chartCRD) decide(ctx context.Context, r *round, policy plan.Policy) error {
	c.CRD = plan.DecideCRD(c.Object, policy, r.part.Inventory, r.part.Rules)
	if c.Write == nil || c.Write.Live == nil {
		return nil
	}

	writer := cluster.Writer{Manager: r.part.Inventory.Mark.CRDManager(), DryRun: true}
	switch outcome, err := r.client.Rewrite(ctx, c.Write.Live, c.Write.Target, writer); {
	case err == nil:
		c.Write.TakeDiff(outcome)
	case cluster.Unauthorized(err):
		c.CRD = plan.CRD{Withheld: "the account may not patch it"}
	case observe.Answered(err) && !apierrors.IsInternalError(err):
		c.CRD = plan.CRD{Withheld: "the API server refuses the update: " + observe.Rejection{Cause: err}.Error()}
	default:
		return r.client.Explain(err)
	}
	return nil
}
