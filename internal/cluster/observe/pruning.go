package observe

import (
	"context"
	"slices"
	"strings"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// Pruning notes on each update of a CRD the values that live objects would lose by it.
func Pruning(ctx context.Context, client *cluster.Client, set plan.Set) error {
	for _, c := range set.Changes {
		pruners, err := c.Pruners()
		if err != nil {
			c.Cascade.Prunes = []string{err.Error()}
		}
		for _, pruner := range pruners {
			c.Cascade.Prunes = append(c.Cascade.Prunes, erasedBy(ctx, client, pruner, c, set)...)
		}
		slices.Sort(c.Cascade.Prunes)
		c.Cascade.Prunes = slices.Compact(c.Cascade.Prunes)
	}
	return ctx.Err()
}

// erasedBy takes objects that cannot be listed for a loss, since they may be one.
func erasedBy(ctx context.Context, client *cluster.Client, pruner plan.Pruner, crd *plan.Change, set plan.Set) []string {
	kind, served := client.API().Kinds[object.Defines(crd.Live)]
	if !served {
		return []string{"any that its objects have, which the cluster does not serve"}
	}
	objects, err := client.List(ctx, kind, pruner.Version, "", "")
	if err != nil {
		return []string{"any that its objects have, which belay could not list: " + client.Explain(err).Error()}
	}

	own := map[object.Ref]*plan.Change{}
	for _, c := range set.Changes {
		own[c.Ref] = c
	}

	var erased []string
	for i := range objects {
		ref := object.RefOf(&objects[i])
		if fields := pruner.Erased(&objects[i], own[ref]); len(fields) > 0 {
			erased = append(erased, ref.String()+": "+strings.Join(fields, ", "))
		}
	}
	return erased
}
