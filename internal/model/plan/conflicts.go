package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
)

// Conflict is a field that another manager owns, and whose value would change.
type Conflict struct {
	Path, Manager string
	// Foreign is set if the object is not the stack's, so that any manager has as good a right.
	Foreign bool
}

// Counts reports whether it takes a flag to override the manager. A person's edit is drift, and what the provider or an undo
// has written is the stack's.
func (c Conflict) Counts() bool {
	switch {
	case c.Foreign:
		return true
	case object.IsPerson(c.Manager), object.IsProvider(c.Manager):
		return false
	default:
		return c.Manager != object.UndoManager
	}
}

var conflictsBy = regexp.MustCompile(`conflict with ("(?:[^"\\]|\\.)*")`)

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

// StringDataConflicts returns those that the server does not see. A manager that applies a Secret's key as stringData comes to
// own that spelling only, and keeps it for good. So it counts only while the live value is not the deployed one, which may be
// nil.
func StringDataConflicts(desired, live, deployed *object.Object) []Conflict {
	if live == nil || !object.RefOf(live).IsSecret() {
		return nil
	}

	var found []Conflict
	for _, entry := range live.GetManagedFields() {
		for _, key := range stringDataKeys(entry) {
			value := object.String(live, "data", key)
			changes := object.Has(desired, "data", key) && object.String(desired, "data", key) != value
			isDeployed := deployed != nil && object.String(deployed, "data", key) == value
			if value != "" && changes && !isDeployed {
				found = append(found, Conflict{Path: "data." + key, Manager: entry.Manager})
			}
		}
	}
	return found
}

func stringDataKeys(entry metav1.ManagedFieldsEntry) []string {
	var owned struct {
		StringData map[string]json.RawMessage `json:"f:stringData"`
	}
	if entry.FieldsV1 != nil {
		_ = json.Unmarshal(entry.FieldsV1.Raw, &owned) // The server has written it.
	}

	var keys []string
	for _, field := range slices.Sorted(maps.Keys(owned.StringData)) {
		if key, isField := strings.CutPrefix(field, "f:"); isField {
			keys = append(keys, key)
		}
	}
	return keys
}

// Contend gives a change those of a dry run's conflicts that the gate is to judge. own holds the stack's field managers.
//
// Helm's are no conflict: the object is being taken from it, or has been, and Helm still owns the server's defaults. Inside a
// release only a Secret's value is a reason to refuse, since nothing brings that back. The plan tells of the others, which
// Helm 3 takes unasked. A patch has no more right to a field than any other manager.
func (c *Change) Contend(conflicts []Conflict, own ...string) {
	c.Conflicts = nil
	if c.Is(Forced) {
		return
	}

	var taken []string
	for _, conflict := range conflicts {
		switch {
		case slices.Contains(own, conflict.Manager):
			continue
		case c.IsPatch():
			conflict.Foreign = true
		case object.IsHelm(conflict.Manager):
			continue
		}

		if c.InRelease() && !object.IsProvider(conflict.Manager) {
			taken = append(taken, fmt.Sprintf("takes %s from %q", conflict.Path, conflict.Manager))
		}
		isSecretValue := c.Ref.IsSecret() && strings.HasPrefix(conflict.Path, "data")
		if !c.InRelease() || isSecretValue {
			c.Conflicts = append(c.Conflicts, conflict)
		}
	}
	c.Diff.Note = cmp.Or(strings.Join(taken, "; "), c.Diff.Note)
}

// NoteLostValues makes conflicts of the keys that other managers have added to a ConfigMap or Secret which is replaced.
// What controllers add to other kinds, they add again.
func (c *Change) NoteLostValues(rules diff.Rules) {
	switch {
	case c.Action != Replace, !c.Ref.IsConfig():
		return
	case c.Live == nil, c.Desired == nil:
		return
	case c.IsHook(), c.Is(Forced):
		return
	}

	for _, d := range rules.Restorable(c.Desired, c.Live, nil) {
		isKey := d.Path[0].Field == "data" || d.Path[0].Field == "binaryData"
		if isKey && len(d.Owners) > 0 {
			c.Conflicts = append(c.Conflicts, Conflict{Path: d.Path.String(), Manager: d.Owners[0].Manager})
		}
	}
}
