package plan

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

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
