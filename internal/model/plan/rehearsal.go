package plan

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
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

// Conflicts reads the server's refusal of an apply.
func Conflicts(refusal error) []Conflict {
	var found []Conflict
	for _, cause := range statusOf(refusal).Details.Causes {
		manager := cause.Message
		if match := conflictsBy.FindStringSubmatch(cause.Message); match != nil {
			manager, _ = strconv.Unquote(match[1]) // The server quoted it.
		}
		found = append(found, Conflict{Path: strings.TrimPrefix(cause.Field, "."), Manager: manager})
	}
	return found
}

// Contend makes a change take fields from other managers. Helm's are no conflict: the object is being taken from it, or
// has been, and Helm still owns the server's defaults. Inside a release only a Secret's value is a reason to refuse, since
// nothing brings that back. The plan tells of the others, which Helm 3 takes unasked.
func (c *Change) Contend(conflicts []Conflict, own object.Mark) {
	c.Force = true
	c.Conflicts = slices.DeleteFunc(conflicts, func(conflict Conflict) bool {
		return conflict.Manager == own.Manager || conflict.Manager == own.FolderManager() || object.IsHelm(conflict.Manager)
	})
	if !c.InRelease() {
		return
	}

	var notes []string
	for _, conflict := range c.Conflicts {
		if !object.IsProvider(conflict.Manager) {
			notes = append(notes, fmt.Sprintf("takes %s from %q", conflict.Path, conflict.Manager))
		}
	}
	c.Note = cmp.Or(strings.Join(notes, "; "), c.Note)
	c.Conflicts = slices.DeleteFunc(c.Conflicts, func(conflict Conflict) bool {
		return !c.Ref.IsSecret() || !strings.HasPrefix(conflict.Path, "data")
	})
}

// Lingers reports whether what a dry run made of the object still has a field that is to leave it.
func (c *Change) Lingers(outcome *object.Object) bool {
	return slices.ContainsFunc(c.Leaving, func(d diff.Diff) bool { return diff.Has(outcome, d.Path) })
}

// Hollows reports whether a dry run has lost a map that is declared empty. An apply takes a map out with its last field.
func (c *Change) Hollows(outcome *object.Object) bool {
	return slices.ContainsFunc(diff.Compare(c.Sent, outcome), func(lost diff.Diff) bool {
		_, isMap := lost.Want.(map[string]any)
		return isMap && diff.IsUnstored(lost) && slices.ContainsFunc(c.Leaving, func(d diff.Diff) bool {
			return strings.HasPrefix(d.Path.String(), lost.Path.String())
		})
	})
}

// StaysHeadless reports whether a Service that is to have an address would keep having none. The server does not refuse
// that, or only because the new type needs one, and then there is no outcome.
func (c *Change) StaysHeadless(outcome *object.Object) bool {
	if !c.Ref.IsService() || c.Live == nil || object.String(cmp.Or(outcome, c.Live), "spec", "clusterIP") != "None" {
		return false
	}
	leaves := func(d diff.Diff) bool { return d.Path.String() == "spec.clusterIP" }
	emptied := object.Has(c.Sent, "spec", "clusterIP") && object.String(c.Sent, "spec", "clusterIP") == ""
	return emptied || slices.ContainsFunc(c.Leaving, leaves)
}

// Differences returns those between two versions of an object that a user would see.
func Differences(old, next *object.Object) []diff.Diff {
	return slices.DeleteFunc(diff.Between(old, next), func(d diff.Diff) bool { return object.IsBookkeeping(d.Path) })
}

// Rehearsed takes the diffs from what a dry run made of the object, which has defaults and admission in it.
func (c *Change) Rehearsed(outcome *object.Object) {
	shown := func(path object.Path) func(diff.Diff) bool {
		return func(d diff.Diff) bool { return d.Path.String() == path.String() }
	}
	diffs := slices.DeleteFunc(Differences(c.Live, outcome), func(d diff.Diff) bool {
		// A dry run cannot cede a field first, and so shows it going.
		return diff.IsReplicas(d) && slices.ContainsFunc(c.Ceded, func(path object.Path) bool { return shown(path)(d) })
	})

	for i := range diffs {
		if j := slices.IndexFunc(c.Diffs, shown(diffs[i].Path)); j >= 0 {
			diffs[i].Owners = c.Diffs[j].Owners
		}
	}
	c.Diffs, c.Quiet = diffs, c.Op == Update && len(diffs) == 0 && !c.Restores
}

// MustReplace makes a replacement of a change that cannot be made in place. Its conflicts stay: a value that goes with its
// object is as lost as one that is overwritten.
func (c *Change) MustReplace(forcing []string, entry checkpoint.Entry, rules diff.Rules) {
	c.Op, c.Forcing, c.Quiet = Replace, forcing, false
	c.Sent = rules.Carried(c.Declared, c.Live)
	c.Leaving, c.Ahead, c.Ceded = nil, Nothing, nil
	c.Protected = entry.Protect || entry.RetainOnDelete
}

// NoteLostValues makes conflicts of the keys that other managers have added to a ConfigMap or Secret which is replaced.
// What controllers add to other kinds, they add again.
func (c *Change) NoteLostValues(rules diff.Rules) {
	if c.Op != Replace || c.Live == nil {
		return
	}
	if c.Sent == nil || !c.Ref.IsConfig() {
		return
	}
	if c.URN != "" && c.Force {
		return // The program has asked for force.
	}

	for _, d := range rules.Restorable(c.Sent, c.Live, nil) {
		isKey := d.Path[0].Field == "data" || d.Path[0].Field == "binaryData"
		if isKey && len(d.Owners) > 0 {
			c.Conflicts = append(c.Conflicts, Conflict{Path: d.Path.String(), Manager: d.Owners[0].Manager})
		}
	}
}
