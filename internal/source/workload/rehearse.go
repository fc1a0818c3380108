package workload

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

var (
	offSchema = regexp.MustCompile(`failed to create typed patch object|field not declared in schema|error decoding`)
	// The server quotes a whole invalid value, which may be large, or a secret.
	quotedValue = regexp.MustCompile(`&value\.valueUnstructured\{.*\}`)
)

// rehearse has the API server try each apply. That finds invalid objects, conflicts and fields that cannot change
// before anything is changed, and gives diffs that take defaults and admission into account.
func (v *survey) rehearse(ctx context.Context, r rehearsal, set plan.Set, absent map[string]bool) error {
	changing, hooked := map[object.Ref]bool{}, map[object.Ref]bool{}
	for _, c := range set.Changes {
		changing[c.Ref], hooked[c.Ref] = true, c.Hooks != nil && len(c.Hooks.Before) > 0
	}

	rejections := make([]error, len(set.Changes))
	tries, ctx := errgroup.WithContext(ctx)
	tries.SetLimit(cluster.Workers)
	for i, c := range set.Changes {
		if !v.canRehearse(c, changing) || absent[c.Ref.Namespace] {
			continue
		}
		tries.Go(func() error {
			err := r.try(ctx, c)
			v.excuseAutoscaler(c)
			rejected, ok := errors.AsType[rejection](err)
			switch {
			case !ok:
				return err
			case c.Deferred: // It is judged again in its round.
			case hooked[c.Release] && c.Live != nil && c.Op != plan.Replace && apierrors.IsInvalid(err):
				r.log.Warn("the API server rejects %s, and a deploy stops at it unless a hook changes that: %v", c.Ref, rejected)
			default:
				rejections[i] = fmt.Errorf("%s: %s: %w", v.sourceOf(c), c.Ref, rejected)
			}
			return nil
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

func (v *survey) canRehearse(c *plan.Change, changing map[object.Ref]bool) bool {
	if c.Declared == nil || !c.ByEngine() || !v.served(c) || v.unitOf(c).failure != nil {
		return false
	}
	// The server would judge the object by the definition that this plan replaces.
	crd, defined := v.catalog.Defined[c.Ref.GroupKind()]
	return !defined || !changing[object.RefOf(crd)]
}

// excuseAutoscaler lets the stack take the replicas back from an autoscaler that it deletes.
func (v *survey) excuseAutoscaler(c *plan.Change) {
	if v.unscaled[c.Ref] {
		c.Conflicts = slices.DeleteFunc(c.Conflicts, func(conflict plan.Conflict) bool { return conflict.Path == "spec.replicas" })
	}
}

// rejection is the server's word that an object is wrong in itself.
type rejection struct{ cause error }

func (r rejection) Error() string {
	return quotedValue.ReplaceAllString(r.cause.Error(), "a value of another type")
}

func (r rejection) Unwrap() error { return r.cause }

type rehearsal struct {
	client *cluster.Client
	inv    inventory.Inventory
	rules  diff.Rules
	log    runlog.Log
	// planning is set if no deploy is to follow.
	planning bool
}

func (r rehearsal) try(ctx context.Context, c *plan.Change) error {
	if c.Op == plan.Replace {
		return r.tryReplacement(ctx, c)
	}

	outcome, err := r.apply(ctx, c)
	forcing := plan.ImmutableFields(err)
	if (err == nil || apierrors.IsInvalid(err)) && c.StaysHeadless(outcome) {
		forcing = []string{"spec.clusterIP"}
	}

	switch {
	case c.Live != nil && len(forcing) > 0:
		c.MustReplace(forcing, r.inv.Entries[c.Ref], r.rules)
		return r.tryReplacement(ctx, c)
	case r.planning && cluster.Unauthorized(err):
		r.log.Warn("the account may send no dry runs, so the API server has not checked this plan. It goes by the fields that " +
			"built-in kinds cannot change, and cannot show defaults, admission, conflicts or what the server would reject")
		if forcing := c.LikelyImmutable(); len(forcing) > 0 {
			c.MustReplace(forcing, r.inv.Entries[c.Ref], r.rules)
		}
		return nil
	case err != nil:
		return r.judge(err)
	case c.Live != nil:
		c.Rehearsed(outcome)
	}
	c.Passed = true
	return nil
}

// apply finds the way to send an object, and returns what the server would make of it.
func (r rehearsal) apply(ctx context.Context, c *plan.Change) (*object.Object, error) {
	outcome, err := r.serverSide(ctx, c)
	writer := cluster.Writer{Manager: r.inv.Mark.Manager, DryRun: true}
	switch {
	case err != nil && !apierrors.IsInvalid(err), c.Live == nil && c.Ahead == plan.Nothing:
		return outcome, err
	case c.Live == nil:
		return r.client.Create(ctx, c.Sent, writer)
	}

	// An apply leaves what others own too, and what the server has defaulted, even where that makes the object invalid.
	fallsShort := err == nil && (c.Lingers(outcome) || c.Hollows(outcome))
	if c.Ahead != plan.Nothing || err != nil && len(c.Leaving) > 0 || fallsShort {
		applied, needed := outcome, err != nil || c.Ahead != plan.Nothing
		outcome, err = r.client.Rewrite(ctx, c.Live, c.Target, writer)
		if err == nil && (needed || len(plan.Differences(applied, outcome)) > 0) {
			c.Ahead = plan.Merge
		}
	}

	// A port that someone has renumbered, or a variable given a value in place of its reference, would stay beside
	// the declared one, and make the object invalid.
	if apierrors.IsInvalid(err) && editedByHand(c.Live) {
		overwrite := c.Apply
		overwrite.Ahead = plan.Overwrite
		if overwritten, overwriteErr := r.client.Rewrite(ctx, c.Live, overwrite.Target, writer); overwriteErr == nil {
			c.Apply = overwrite
			return overwritten, nil
		}
	}
	return outcome, err
}

// serverSide tries the apply itself, less what the server will not take in one.
func (r rehearsal) serverSide(ctx context.Context, c *plan.Change) (*object.Object, error) {
	force := false
	for {
		outcome, err := r.client.DryRun(ctx, c.Applied(r.inv.Mark), r.inv.Mark.Manager, force)
		if apierrors.IsConflict(err) && !force {
			force = true
			if c.Op != plan.Replace {
				c.Contend(plan.Conflicts(err), r.inv.Mark)
			}
			continue
		}

		unknown, changed := c.Tolerate(err)
		for _, path := range unknown {
			r.log.Warn("%s has the field %s, which the API server does not know; it is left out", c.Ref, path)
		}
		if !changed {
			return outcome, err
		}
	}
}

func editedByHand(live *object.Object) bool {
	return slices.ContainsFunc(live.GetManagedFields(), func(f metav1.ManagedFieldsEntry) bool {
		return object.IsPerson(f.Manager) || object.IsHelm(f.Manager)
	})
}

// tryReplacement finds early what it can. The create is rehearsed again, and must pass, just before the old object goes.
func (r rehearsal) tryReplacement(ctx context.Context, c *plan.Change) error {
	_, _ = r.serverSide(ctx, c) // This is only to find how the new object must be sent.
	err := r.client.RehearseReplacement(ctx, c.Live, object.ForProvider(c.Sent, r.inv.Mark))
	if err == nil {
		return nil
	}
	if err := r.judge(fmt.Errorf("it would be replaced, and the new one refused: %w", err)); err != nil {
		return err
	}

	r.log.Warn("the replacement of %s does not pass a dry run yet, and a deploy stops before it unless it does by then: %v",
		c.Ref, err)
	return nil
}

// judge returns nil for a refusal that says nothing yet: it may be for want of something that this plan brings, such as
// a Role or a webhook's server.
func (r rehearsal) judge(err error) error {
	switch {
	case !answered(err):
		return r.client.Explain(err)
	case apierrors.IsInvalid(err) || offSchema.MatchString(err.Error()):
		return rejection{err}
	default:
		return nil
	}
}

// answered reports whether the API server itself has refused a request, for what the request was.
func answered(err error) bool {
	_, isStatus := errors.AsType[*apierrors.StatusError](err)
	return isStatus && !apierrors.IsUnexpectedServerError(err) && !apierrors.IsUnauthorized(err)
}
