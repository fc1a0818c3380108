package change

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay/belay/internal/drift"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/state"
)

var (
	immutable = regexp.MustCompile(
		`immutable|cannot change|may not change|may not be changed|updates to .* forbidden|must not be changed|self == oldSelf`)
	conflictsBy = regexp.MustCompile(`conflict with ("(?:[^"\\]|\\.)*")`)
)

func statusOf(err error) metav1.Status {
	status := metav1.Status{}
	if answer, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status = answer.ErrStatus
	}
	if status.Details == nil {
		status.Details = &metav1.StatusDetails{}
	}
	return status
}

// ImmutableFields returns the fields that the server's refusal of an update shows cannot change. Words alone are no
// evidence, since a policy or a webhook may use any: the server's own validation must blame a field with each cause.
// An object that is wrong in any other way too gives nothing, since its replacement would fail.
func ImmutableFields(refusal error) []string {
	status := statusOf(refusal)
	if !apierrors.IsInvalid(refusal) || strings.HasPrefix(status.Message, "admission webhook ") {
		return nil
	}

	var fields []string
	for _, cause := range status.Details.Causes {
		if cause.Field == "" || !immutable.MatchString(verdictIn(cause.Message)) {
			return nil
		}
		fields = append(fields, strings.TrimSuffix(cause.Field, "s[0]"))
	}
	return fields
}

var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// verdictIn leaves out the values that a cause quotes, which are the user's words and not the server's.
func verdictIn(message string) string { return quoted.ReplaceAllString(message, `""`) }

// CreateWouldPass reads the answer to a dry run of a replacement's create, sent while the old object is still there.
// The server finds the name taken only after validation and admission, and a Service finds its own address and ports taken.
func CreateWouldPass(answer error, old *object.Object) bool {
	if answer == nil || apierrors.IsAlreadyExists(answer) {
		return true
	}

	causes := statusOf(answer).Details.Causes
	return apierrors.IsInvalid(answer) && len(causes) > 0 && !slices.ContainsFunc(causes, func(cause metav1.StatusCause) bool {
		return !takenBy(old, cause)
	})
}

var allocated = regexp.MustCompile(
	`(?:Invalid value: (\d+): provided port|failed to allocate IP (\S+): provided IP) is already allocated`)

func takenBy(old *object.Object, cause metav1.StatusCause) bool {
	match := allocated.FindStringSubmatch(cause.Message)
	if match == nil || old == nil {
		return false
	}

	port, address := match[1], match[2]
	if address != "" {
		addresses, _, _ := unstructured.NestedStringSlice(old.Object, "spec", "clusterIPs")
		return slices.Contains(addresses, address)
	}

	ports, _, _ := unstructured.NestedSlice(old.Object, "spec", "ports")
	return slices.ContainsFunc(ports, func(element any) bool {
		fields, _ := element.(map[string]any)
		return fmt.Sprint(fields["nodePort"]) == port
	})
}

// Conflicts reads the server's refusal of an apply. Helm's fields are no conflict in an object that is being adopted.
func Conflicts(refusal error, adopting bool) []Conflict {
	var found []Conflict
	for _, cause := range statusOf(refusal).Details.Causes {
		manager := cause.Message
		if match := conflictsBy.FindStringSubmatch(cause.Message); match != nil {
			manager, _ = strconv.Unquote(match[1]) // The server quoted it.
		}
		if !adopting || manager != "helm" {
			found = append(found, Conflict{Path: strings.TrimPrefix(cause.Field, "."), Manager: manager})
		}
	}
	return found
}

// Rehearsed takes the diffs from what a dry run made of the object, which has defaults and admission in it.
func (c *Change) Rehearsed(outcome *object.Object) {
	diffs := slices.DeleteFunc(drift.Between(c.Live, outcome), func(d drift.Diff) bool { return object.IsBookkeeping(d.Path) })

	// A dry run keeps a leaving field that others own too. The deploy takes it from them first.
	shown := func(path object.Path) func(drift.Diff) bool {
		return func(d drift.Diff) bool { return d.Path.String() == path.String() }
	}
	for _, leaving := range c.Leaving {
		if drift.Shared(c.Live, leaving) && !slices.ContainsFunc(diffs, shown(leaving.Path)) {
			diffs = append(diffs, leaving)
		}
	}

	for i := range diffs {
		if j := slices.IndexFunc(c.Diffs, shown(diffs[i].Path)); j >= 0 {
			diffs[i].Owners = c.Diffs[j].Owners
		}
	}
	c.Diffs, c.Quiet = diffs, c.Op == Update && len(diffs) == 0
}

// MustReplace makes a replacement of a change that cannot be made in place.
func (c *Change) MustReplace(forcing []string, entry state.Entry) {
	c.Op, c.Forcing, c.Quiet = Replace, forcing, false
	c.Sent, c.Leaving, c.Conflicts, c.Overwrite = c.Declared, nil, nil, false
	c.Protected = entry.Protect || entry.RetainOnDelete
}
