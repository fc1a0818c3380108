package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// dryRun has the API server try each apply, but for those in absent namespaces.
func (r *round) dryRun(ctx context.Context, draft plan.Draft, absent map[string]bool) error {
	changing := map[object.Ref]bool{}
	for _, c := range draft.Changes {
		changing[c.Ref] = true
	}

	rejections := make([]error, len(draft.Changes))
	tries, ctx := errgroup.WithContext(ctx)
	tries.SetLimit(cluster.Workers)
	for i, c := range draft.Changes {
		if !canTry(r.declaration, c, changing) || absent[c.Ref.Namespace] {
			continue
		}
		tries.Go(func() (err error) {
			rejections[i], err = r.try(ctx, draft.Applies[c], draft.Hooks[c.Origin.Release])
			return err
		})
	}
	if err := tries.Wait(); err != nil {
		return err
	}

	rejections = slices.DeleteFunc(rejections, func(err error) bool { return err == nil })
	if len(rejections) == 0 {
		return nil
	}
	return fault.Because(errors.Join(rejections...), fault.Input, "the API server rejects %s:%s",
		text.Count(len(rejections), "object"), text.Bullets(rejections))
}

func canTry(d declaration, c *plan.Change, changing map[object.Ref]bool) bool {
	switch {
	case !c.Writes(), !c.ByEngine():
		return false
	case !d.served(c), d.unitOf(c).failure != nil:
		return false
	}

	// The server would judge the object by the definition that this plan replaces.
	crd, defined := d.catalog.Defined[c.Ref.GroupKind()]
	return !defined || !changing[object.RefOf(crd)]
}

// try returns a rejection only if it is sure to stop the deploy. hooks holds those of the object's release.
func (r *round) try(ctx context.Context, apply *plan.Apply, hooks plan.Hooks) (rejection, err error) {
	dryRun := observe.DryRun{Client: r.client, Inventory: r.part.Inventory, Rules: r.part.Rules, Log: r.Log, OnlyShown: r.OnlyShown}
	err = dryRun.Try(ctx, apply)
	if r.unscaled[apply.Ref] {
		// The stack takes the replicas back from an autoscaler that it deletes.
		apply.Conflicts = slices.DeleteFunc(apply.Conflicts, func(c plan.Conflict) bool { return c.Path == "spec.replicas" })
	}

	rejected, isRejected := errors.AsType[observe.Rejection](err)
	isUpdate := apply.Live != nil && apply.Action != plan.Replace
	hookMayHelp := isUpdate && len(hooks.Before) > 0
	switch {
	case !isRejected:
		return nil, err
	case apply.Deferred:
		return nil, nil // It is judged again in its round.
	case hookMayHelp && apierrors.IsInvalid(err):
		r.Log.Warn("the API server rejects %s, and a deploy stops at it unless a hook changes that: %v", apply.Ref, rejected)
		return nil, nil
	default:
		return fmt.Errorf("%s: %s: %w", r.sourceOf(apply.Change), apply.Ref, rejected), nil
	}
}
