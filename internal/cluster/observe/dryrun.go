package observe

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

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

// Rejection is the server's word that an object is wrong in itself.
type Rejection struct{ Cause error }

func (r Rejection) Error() string {
	return quotedValue.ReplaceAllString(r.Cause.Error(), "a value of another type")
}

func (r Rejection) Unwrap() error { return r.Cause }

// DryRun has the API server try writes. That finds invalid objects, conflicts and fields that cannot change before anything is
// changed, and gives diffs that take defaults and admission into account.
type DryRun struct {
	Client    *cluster.Client
	Inventory inventory.Inventory
	Rules     diff.Rules
	Log       runlog.Log
	// OnlyShown is set if no deploy is to follow.
	OnlyShown bool
}

// Try works out how an object is to be written, or that it must be replaced.
func (d DryRun) Try(ctx context.Context, a *plan.Apply) error {
	if a.Action == plan.Replace {
		return d.tryReplacement(ctx, a)
	}

	outcome, err := d.Apply(ctx, a)
	forcing := plan.ImmutableFields(err)
	wasValidated := err == nil || apierrors.IsInvalid(err)
	if wasValidated && a.StaysHeadless(outcome) {
		forcing = []string{"spec.clusterIP"}
	}

	switch {
	case a.Live != nil && len(forcing) > 0:
		a.MustReplace(forcing, d.Inventory.Entries[a.Ref], d.Rules)
		return d.tryReplacement(ctx, a)
	case d.OnlyShown && cluster.Unauthorized(err):
		d.Log.Warn("the account may send no dry runs, so the API server has not checked this plan. It goes by the fields that " +
			"built-in kinds cannot change, and cannot show defaults, admission, conflicts or what the server would reject")
		if forcing := a.LikelyImmutable(); len(forcing) > 0 {
			a.MustReplace(forcing, d.Inventory.Entries[a.Ref], d.Rules)
		}
		return nil
	case len(a.Outgrown(err)) > 0:
		return Outgrown(a, err)
	case err != nil:
		return d.classify(err)
	case a.Live != nil:
		a.TakeDiff(outcome)
	}
	a.Passed = true
	return nil
}

// Outgrown words the refusal of an object with fields that only the stack's own copy of its definition has.
func Outgrown(a *plan.Apply, refusal error) error {
	crd := object.RefOf(a.Definition)
	return fault.New(fault.Input, "%s has fields that the chart's copy of %s defines, and the one in the cluster does not:%s",
		a.Ref, crd, text.Bullets(a.Outgrown(refusal))).
		WithHint("Update that definition: set `crds: upgrade` in a workload's helm settings, or apply the chart's crds folder "+
			"with `kubectl apply --server-side`. Then run %s.", fault.Retry())
}

// Apply finds the way to send an object, and returns what the server would make of it.
func (d DryRun) Apply(ctx context.Context, a *plan.Apply) (*object.Object, error) {
	outcome, conflicts, err := d.serverSide(ctx, a, d.Inventory.Mark.Manager)
	if conflicts != nil {
		a.Force = true
		a.Contend(conflicts, d.Inventory.Mark.Manager, d.Inventory.Mark.CRDManager())
	}

	writer := cluster.Writer{Manager: d.Inventory.Mark.Manager, DryRun: true}
	switch {
	case err != nil && !apierrors.IsInvalid(err), a.Live == nil && a.Ahead == plan.Nothing:
		return outcome, err
	case a.Live == nil:
		return d.Client.Create(ctx, a.Desired, writer)
	}

	if needsPatch(a, outcome, err) {
		applied := outcome
		isOnlyWay := err != nil || a.Ahead != plan.Nothing
		outcome, err = d.Client.Rewrite(ctx, a.Live, a.Target, writer)
		switch {
		case err != nil:
		case isOnlyWay, len(plan.Differences(applied, outcome)) > 0:
			a.Ahead = plan.Merge
		}
	}

	// A port that someone has renumbered, or a variable given a value in place of its reference, would stay beside
	// the declared one, and make the object invalid.
	mayFollowFromEdit := apierrors.IsInvalid(err) && len(plan.ImmutableFields(err)) == 0
	if mayFollowFromEdit && editedByHand(a.Live) {
		overwrite := *a
		overwrite.Ahead = plan.Overwrite
		if overwritten, err := d.Client.Rewrite(ctx, a.Live, overwrite.Target, writer); err == nil {
			a.Ahead = plan.Overwrite
			return overwritten, nil
		}
	}
	return outcome, err
}

// needsPatch reads the answer to an apply. That leaves what others own too, and what the server has defaulted, even where that
// makes the object invalid.
func needsPatch(a *plan.Apply, outcome *object.Object, refusal error) bool {
	switch {
	case a.Ahead != plan.Nothing:
		return true
	case len(plan.ImmutableFields(refusal)) > 0:
		return false // A patch may pass by leaving those fields alone, but the apply after it would not.
	case refusal != nil:
		return len(a.Diff.Removed) > 0
	default:
		return a.Lingers(outcome) || a.Hollows(outcome)
	}
}

// Conflicts gives its conflicts to a change that a provider or Helm is to make by force. sent is as much of the object as is
// known, and own holds the stack's field managers of it, the one that writes first. definition, if set, is the copy in
// its chart's crds folder.
func (d DryRun) Conflicts(ctx context.Context, c *plan.Change, sent, definition *object.Object, own ...string) error {
	d.Log = runlog.Silent{} // What is left out here is still sent.
	trial := *c
	trial.Desired = sent
	apply := &plan.Apply{Change: &trial, Definition: definition}
	_, conflicts, err := d.serverSide(ctx, apply, own[0])
	if err != nil && !Answered(err) {
		return d.Client.Explain(err)
	}
	if len(apply.Outgrown(err)) > 0 {
		return Outgrown(apply, err)
	}

	c.Contend(conflicts, own...)
	return nil
}

// Immutable returns the fields that keep an object from being applied over the live one, even by force.
func (d DryRun) Immutable(ctx context.Context, sent *object.Object, manager string) ([]string, error) {
	_, err := d.Client.DryRun(ctx, sent, manager, true)
	if err != nil && !Answered(err) {
		return nil, d.Client.Explain(err)
	}
	return plan.ImmutableFields(err), nil
}

// serverSide tries the apply itself, less what the server will not take in one, and by force if that has conflicts.
func (d DryRun) serverSide(
	ctx context.Context, a *plan.Apply, manager string,
) (outcome *object.Object, conflicts []plan.Conflict, err error) {
	force := false
	for {
		outcome, err = d.Client.DryRun(ctx, d.bodyOf(a), manager, force)
		if apierrors.IsConflict(err) && !force {
			force = true
			conflicts = plan.Conflicts(err)
			continue
		}

		unknown, changed := a.Tolerate(err)
		for _, path := range unknown {
			d.Log.Warn("%s has the field %s, which the API server does not know; it is left out", a.Ref, path)
		}
		if !changed {
			return outcome, append(conflicts, d.unseenConflicts(a.Change)...), err
		}
	}
}

func (d DryRun) unseenConflicts(c *plan.Change) []plan.Conflict {
	if !c.Ref.IsSecret() {
		return nil
	}

	// A chart's may have stringData.
	cleaned := func(o *object.Object) *object.Object {
		if o != nil {
			o = o.DeepCopy()
			object.Clean(o)
		}
		return o
	}
	return plan.StringDataConflicts(cleaned(c.Desired), c.Live, cleaned(d.Inventory.Baseline.Items[c.Ref].Object()))
}

// bodyOf adds the stack's marks only to what belay itself hands to the provider.
func (d DryRun) bodyOf(a *plan.Apply) *object.Object {
	if a.Declared == nil {
		return diff.Without(a.Desired, a.Released...)
	}
	return a.Body(d.Inventory.Mark)
}

func editedByHand(live *object.Object) bool {
	return slices.ContainsFunc(live.GetManagedFields(), func(f metav1.ManagedFieldsEntry) bool {
		return object.IsPerson(f.Manager) || object.IsHelm(f.Manager)
	})
}

// tryReplacement finds early what it can. The create is tried again, and must pass, just before the old object goes.
func (d DryRun) tryReplacement(ctx context.Context, a *plan.Apply) error {
	_, _, _ = d.serverSide(ctx, a, d.Inventory.Mark.Manager) // This is only to find how the new object must be sent.
	return d.Replacement(ctx, a.Change, object.ForProvider(a.Desired, d.Inventory.Mark))
}

// Replacement tries the create of the object that is to take the place of one. It returns a Rejection if that is wrong in itself.
func (d DryRun) Replacement(ctx context.Context, c *plan.Change, next *object.Object) error {
	refusal := d.Client.DryRunReplacement(ctx, c.Live, next)
	if refusal == nil {
		return nil
	}
	if err := d.classify(fmt.Errorf("it would be replaced, and the new one refused: %w", refusal)); err != nil {
		return err
	}

	d.Log.Warn("the replacement of %s does not pass a dry run yet, and a deploy stops before it unless it does by then: %v",
		c.Ref, refusal)
	return nil
}

// classify returns nil for a refusal that says nothing yet: it may be for want of something that this plan brings, such as
// a Role or a webhook's server.
func (d DryRun) classify(err error) error {
	switch {
	case !Answered(err):
		return d.Client.Explain(err)
	case apierrors.IsInvalid(err), offSchema.MatchString(err.Error()):
		return Rejection{err}
	default:
		return nil
	}
}

// Answered reports whether the API server itself has refused a request, for what the request was.
func Answered(err error) bool {
	if _, isStatus := errors.AsType[*apierrors.StatusError](err); !isStatus {
		return false
	}
	return !apierrors.IsUnexpectedServerError(err) && !apierrors.IsUnauthorized(err)
}
