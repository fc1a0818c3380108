package plan

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/drift"
	"github.com/belay/belay/internal/guard"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/orchestrator/result"
)

// rehearse has the API server try each apply. That finds invalid objects, conflicts and fields that cannot change
// before anything is changed, and gives diffs that take defaults and admission into account.
func (s *Survey) rehearse(ctx context.Context, p *Plan) error {
	changing := map[object.Ref]bool{}
	for _, st := range p.steps {
		changing[st.Ref] = true
	}
	invalid := make([]string, len(p.steps))
	tries, ctx := errgroup.WithContext(ctx)
	tries.SetLimit(kube.Workers)
	for n, st := range p.steps {
		if st.item == nil || st.deferred || !s.catalog.served(st.item) || s.absent[st.Ref.Namespace] || st.item.asStored && st.live == nil {
			continue
		}
		// The server would judge the object by the definition that this plan replaces.
		if d, ok := s.catalog.defined[st.Ref.GroupKind()]; ok && changing[object.RefOf(d.crd)] {
			continue
		}
		tries.Go(func() error {
			rejection, err := s.try(ctx, st)
			if rejection != "" {
				invalid[n] = st.item.Source + ": " + st.Ref.String() + ": " + rejection
			}
			return err
		})
	}
	if err := tries.Wait(); err != nil {
		return err
	}
	if invalid = slices.DeleteFunc(invalid, func(s string) bool { return s == "" }); len(invalid) > 0 {
		return result.Errorf(result.ReasonInput, "the API server rejects %s:%s", text.Count(len(invalid), "object"), text.Bullets(invalid))
	}
	return nil
}

var (
	immutable   = regexp.MustCompile(`immutable|cannot change|may not change|may not be changed|updates to .* forbidden|must not be changed`)
	offSchema   = regexp.MustCompile(`failed to create typed patch object|field not declared in schema|error decoding`)
	conflictsBy = regexp.MustCompile(`conflict with ("(?:[^"\\]|\\.)*")`)
	// The server quotes a whole invalid value, which may be large, or a secret.
	quotedValue = regexp.MustCompile(`&value\.valueUnstructured\{.*\}`)
)

func (s *Survey) try(ctx context.Context, st *step) (rejection string, err error) {
	inRelease := !st.release.IsZero()
	sent := object.ForProvider(st.apply, s.Rules.Manager)
	outcome, err := s.Client.DryRun(ctx, sent, s.Rules.Manager, inRelease)
	if apierrors.IsConflict(err) {
		st.Conflicts = conflicts(err, st.Op == result.Adopt)
		st.force = true
		outcome, err = s.Client.DryRun(ctx, sent, s.Rules.Manager, true)
	}
	// A port that someone has renumbered, or a variable given a value in place of its reference, would stay beside
	// the declared one, and make the object invalid.
	if apierrors.IsInvalid(err) && st.live != nil && editedByHand(st.live) {
		if overwritten, overwriteErr := s.Client.Overwrite(ctx, st.apply, true); overwriteErr == nil {
			outcome, err, st.overwrite = overwritten, nil, true
		}
	}
	if err == nil {
		if st.live != nil && !inRelease {
			st.diffs = withOwners(slices.DeleteFunc(drift.Between(st.live, outcome), isProviderNote), st.diffs)
			st.quiet = st.Op == result.Update && len(st.diffs) == 0
		}
		return "", nil
	}
	if forcing := immutableFields(err); st.live != nil && len(forcing) > 0 {
		st.Op, st.forcing, st.apply, st.Conflicts, st.quiet = result.Replace, forcing, st.item.Object.Object, nil, false
		return "", nil
	}
	status, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case !answered || apierrors.IsUnexpectedServerError(err) || apierrors.IsUnauthorized(err):
		return "", s.Client.Explain(err)
	case inRelease:
		return "", nil // Helm applies in another way, which tolerates more.
	case apierrors.IsInvalid(err) || offSchema.MatchString(status.Error()):
		return quotedValue.ReplaceAllString(status.Error(), "a value of another type"), nil
	default:
		// A refusal for want of something that this plan brings, such as a Role or a webhook's server, says nothing yet.
		return "", nil
	}
}

func editedByHand(live *object.Object) bool {
	return slices.ContainsFunc(live.GetManagedFields(), func(f metav1.ManagedFieldsEntry) bool { return object.IsPerson(f.Manager) })
}

func causes(err error) []metav1.StatusCause {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Details != nil {
		return status.ErrStatus.Details.Causes
	}
	return nil
}

func conflicts(err error, adopting bool) []guard.Conflict {
	var found []guard.Conflict
	for _, cause := range causes(err) {
		manager := cause.Message
		if match := conflictsBy.FindStringSubmatch(cause.Message); match != nil {
			manager, _ = strconv.Unquote(match[1]) // The server quoted it.
		}
		if !adopting || manager != "helm" {
			found = append(found, guard.Conflict{Path: strings.TrimPrefix(cause.Field, "."), Manager: manager})
		}
	}
	return found
}

// immutableFields returns nothing if the object is wrong in any other way too, since then its replacement would fail.
func immutableFields(err error) []string {
	var fields []string
	for _, cause := range causes(err) {
		if !apierrors.IsInvalid(err) || !immutable.MatchString(cause.Message) {
			return nil
		}
		fields = append(fields, strings.TrimSuffix(cause.Field, "s[0]"))
	}
	return fields
}

func isProviderNote(d drift.Diff) bool {
	return len(d.Path) == 3 && (d.Path[2].Field == object.AnnotationManager || d.Path[2].Field == object.AnnotationSkipAwait)
}

// withOwners carries over who wrote each live value.
func withOwners(diffs, from []drift.Diff) []drift.Diff {
	for i := range diffs {
		if j := slices.IndexFunc(from, func(d drift.Diff) bool { return d.Path.String() == diffs[i].Path.String() }); j >= 0 {
			diffs[i].Owners = from[j].Owners
		}
	}
	return diffs
}
