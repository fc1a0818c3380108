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

	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/inventory"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/runlog"
	"github.com/belay/belay/internal/text"
)

var (
	offSchema = regexp.MustCompile(`failed to create typed patch object|field not declared in schema|error decoding`)
	// The server quotes a whole invalid value, which may be large, or a secret.
	quotedValue = regexp.MustCompile(`&value\.valueUnstructured\{.*\}`)
)

// rehearse has the API server try each apply. That finds invalid objects, conflicts and fields that cannot change
// before anything is changed, and gives diffs that take defaults and admission into account.
func (v *survey) rehearse(
	ctx context.Context, client *kube.Client, set change.Set, absent map[string]bool, log runlog.Log,
) error {
	changing := map[object.Ref]bool{}
	for _, c := range set.Changes {
		changing[c.Ref] = true
	}

	r := rehearsal{client: client, inv: v.inv, log: log}
	rejections := make([]error, len(set.Changes))
	tries, ctx := errgroup.WithContext(ctx)
	tries.SetLimit(kube.Workers)
	for i, c := range set.Changes {
		if !v.canRehearse(c, changing) || absent[c.Ref.Namespace] {
			continue
		}
		tries.Go(func() error {
			err := r.try(ctx, c)
			if rejected, ok := errors.AsType[rejection](err); ok {
				rejections[i], err = fmt.Errorf("%s: %s: %w", v.places[c.Ref].source, c.Ref, rejected), nil
			}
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

func (v *survey) canRehearse(c *change.Change, changing map[object.Ref]bool) bool {
	if c.Declared == nil || c.Deferred || !v.served(c) {
		return false
	}
	// What the baseline has of an object is not enough to create it from.
	if c.Live == nil && v.unitOf(c).unchanged {
		return false
	}
	// The server would judge the object by the definition that this plan replaces.
	crd, defined := v.catalog.Defined[c.Ref.GroupKind()]
	return !defined || !changing[object.RefOf(crd)]
}

// rejection is the server's word that an object is wrong in itself.
type rejection struct{ cause error }

func (r rejection) Error() string {
	return quotedValue.ReplaceAllString(r.cause.Error(), "a value of another type")
}

func (r rejection) Unwrap() error { return r.cause }

type rehearsal struct {
	client *kube.Client
	inv    inventory.Inventory
	log    runlog.Log
}

func (r rehearsal) try(ctx context.Context, c *change.Change) error {
	outcome, err := r.apply(ctx, c)
	if err == nil {
		if c.Live != nil && !c.InRelease() {
			c.Rehearsed(outcome)
		}
		return nil
	}

	if forcing := change.ImmutableFields(err); c.Live != nil && len(forcing) > 0 {
		c.MustReplace(forcing, r.inv.Entries[c.Ref])
		return r.tryReplacement(ctx, c)
	}
	if c.InRelease() && answered(err) {
		return nil // Helm applies in another way, which tolerates more.
	}
	return r.judge(err)
}

func (r rehearsal) apply(ctx context.Context, c *change.Change) (*object.Object, error) {
	sent, manager := object.ForProvider(c.Sent, r.inv.Mark), r.inv.Mark.Manager
	outcome, err := r.client.DryRun(ctx, sent, manager, c.InRelease())
	if apierrors.IsConflict(err) {
		c.Conflicts, c.Force = change.Conflicts(err, c.Op == change.Adopt), true
		outcome, err = r.client.DryRun(ctx, sent, manager, true)
	}

	// A port that someone has renumbered, or a variable given a value in place of its reference, would stay beside
	// the declared one, and make the object invalid.
	if apierrors.IsInvalid(err) && c.Live != nil && editedByHand(c.Live) {
		if overwritten, overwriteErr := r.client.Overwrite(ctx, c.Sent, true); overwriteErr == nil {
			c.Overwrite = true
			return overwritten, nil
		}
	}
	return outcome, err
}

func editedByHand(live *object.Object) bool {
	return slices.ContainsFunc(live.GetManagedFields(), func(f metav1.ManagedFieldsEntry) bool { return object.IsPerson(f.Manager) })
}

// tryReplacement finds early what it can. The create is rehearsed again, and must pass, just before the old object goes.
func (r rehearsal) tryReplacement(ctx context.Context, c *change.Change) error {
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
