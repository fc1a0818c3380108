package inventory

import (
	"slices"
	"time"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
)

// Edits says which declared fields of an object had others' values when a run set out to write it. Pulumi's provider begins an
// update by giving its own manager all that kubectl has set. If the run ends there, the managers no longer tell.
type Edits struct {
	// Paths holds digests, since the journal is not sealed.
	Paths []string `json:"paths"`
	// DeployedAt is the server's time of the last deploy that had changed the object by then.
	DeployedAt time.Time `json:"deployedAt"`
}

// EditsOf returns those of the item's object, which may be nil.
func (i Item) EditsOf(rules diff.Rules, live *object.Object) Edits {
	if i.Fields == nil || live == nil {
		return Edits{}
	}

	var paths []string
	for _, d := range i.OthersDrift(rules, live) {
		paths = append(paths, object.Digest(d.Path.String()))
	}
	if len(paths) == 0 {
		return Edits{}
	}
	return Edits{Paths: paths, DeployedAt: deployedAt(rules, live)}
}

// stands reports whether a field is among the edits, and no deploy has changed the object since.
func (e Edits) stands(field diff.Diff, rules diff.Rules, live *object.Object) bool {
	isEdit := slices.Contains(e.Paths, object.Digest(field.Path.String()))
	return isEdit && !deployedAt(rules, live).After(e.DeployedAt)
}

// deployedAt goes by the managers' times, which a move of fields between them leaves as they are.
func deployedAt(rules diff.Rules, live *object.Object) time.Time {
	var last time.Time
	for _, entry := range live.GetManagedFields() {
		if entry.Time != nil && rules.Deploys(entry.Manager) {
			last = latest(last, entry.Time.UTC())
		}
	}
	return last
}
