package diff

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay/belay/internal/model/object"
)

// isAssigned reports whether a difference in a claim is only that the cluster has filled in what was left open. An empty
// storageClassName is a choice: that of no class.
func isAssigned(d Diff) bool {
	switch d.Path.String() {
	case "spec.volumeName":
		return d.Want == nil || d.Want == ""
	case "spec.storageClassName":
		return d.Want == nil
	default:
		return false
	}
}

// Assigned returns the fields that the cluster has given a live claim, and that a declaration leaves open. They cannot change.
func Assigned(declared, live *object.Object) []Diff {
	if !object.RefOf(live).IsClaim() {
		return nil
	}

	var assigned []Diff
	for _, name := range []string{"storageClassName", "volumeName"} {
		d := Diff{Path: object.Path{{Field: "spec"}, {Field: name}}, Owners: claimsOf(live).field("spec").field(name).owners()}
		d.Want = fieldOf(declared.Object["spec"], name)
		d.Live = fieldOf(live.Object["spec"], name)
		if d.Live != nil && isAssigned(d) {
			assigned = append(assigned, d)
		}
	}
	return assigned
}

// withAssigned returns a claim with the assigned fields that an apply without them would take out, since the stack has
// declared them once.
func (r Rules) withAssigned(sent, live *object.Object) *object.Object {
	for _, d := range Assigned(sent, live) {
		if len(d.Owners) > 0 && !r.onlyOthersOwn(d) {
			sent = sent.DeepCopy()
			_ = unstructured.SetNestedField(sent.Object, d.Live, "spec", d.Path[1].Field) // The server rejects any other spec.
		}
	}
	return sent
}

// Carried returns a declared object as it is to replace a live one: with the live values of the fields that ignore rules cover.
func (r Rules) Carried(declared, live *object.Object) *object.Object {
	return Accept(declared, live, func(d Diff) bool { return d.Live != nil && r.ignores(object.RefOf(live), d.Path) })
}
