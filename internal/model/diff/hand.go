package diff

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/belay/belay/internal/model/object"
)

// Undeclared is a part of an object: the fields that the stack does not declare, and that are no hand edits while they keep
// these values. Those are what people had set when the stack took the object, the server's defaults, and the replicas. It is nil
// if nobody looked.
type Undeclared map[string]any

// Add takes a hand edit in, so that it is none any more.
func (u Undeclared) Add(edit Diff) { put(map[string]any(u), edit.Path, edit.Live) }

// HandEdits returns the fields that a person has set with kubectl, and that are not declared. Want is the value that one had
// before, if it had any.
func (r Rules) HandEdits(declared, live *object.Object, known Undeclared) []Diff {
	// A job may have been suspended for a while before anything was on record.
	isResumed := func(d Diff) bool { return d.Path.String() == "spec.suspend" && d.Want == nil && d.Live == false }
	return slices.DeleteFunc(r.setByPeople(declared, live, known), isResumed)
}

func (r Rules) setByPeople(declared, live *object.Object, known Undeclared) []Diff {
	var edits []Diff
	if IsTouched(live) {
		f := finder{rules: r, object: live, counts: anyone}
		if known == nil {
			f.counts = r.sinceLastDeploy(live)
		}
		edits = f.walk(spot{old: map[string]any(known), next: declared.Object, live: live.Object, owners: claimsOf(live)})
	}

	if scaled, found := r.scaled(declared, live, known); found && !slices.ContainsFunc(edits, IsReplicas) {
		edits = append(edits, scaled)
	}
	return edits
}

// Undeclared returns the record for an object that has just been deployed. before is the earlier record of the same object.
func (r Rules) Undeclared(declared, live *object.Object, before Undeclared) Undeclared {
	known := Undeclared(runtime.DeepCopyJSON(before))
	if before == nil {
		known = Undeclared{}
		for _, found := range (Rules{Manager: r.Manager}).setByPeople(declared, live, known) {
			known.Add(found)
		}
	}

	if object.Has(live, "spec") {
		root := spot{next: declared.Object, live: live.Object, owners: claimsOf(live)}
		for _, found := range r.defaults(root.field("spec")) {
			known.Add(found)
		}
	}

	// A scale by hand stays one through a deploy that leaves it alone.
	if _, byHand := r.scaled(declared, live, known); byHand {
		return known
	}
	unstructured.RemoveNestedField(known, "spec", "replicas")
	if replicas := replicasOf(live.Object); replicas != nil && replicasOf(declared.Object) == nil {
		put(map[string]any(known), replicasPath(), replicas)
	}
	return known
}

// defaults returns the values that the server has filled in. Who changes one and sets it back goes on owning it, as after a
// CronJob was suspended for a while.
func (r Rules) defaults(s spot) (found []Diff) {
	isOthers := slices.ContainsFunc(s.owners, func(c claim) bool { return !r.ours(c.Manager) })
	if s.next == nil && isOthers {
		return nil
	}

	switch live := s.live.(type) {
	case nil:
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(live)) {
			found = append(found, r.defaults(s.field(name))...)
		}
	case []any:
		if keys, _ := s.owners.listType(); keys != nil {
			for _, element := range s.elements(live, keys) {
				found = append(found, r.defaults(element)...)
			}
		}
	default:
		if d := s.diff(); s.next == nil && !IsReplicas(d) {
			found = append(found, d)
		}
	}
	return found
}

func replicasOf(fields map[string]any) any { return fieldOf(fields["spec"], "replicas") }

func replicasPath() object.Path { return object.Path{{Field: "spec"}, {Field: "replicas"}} }

// scaled goes by the value, since a scale may leave no manager. To have no pods counts whoever has done it, and whatever the
// number was.
func (r Rules) scaled(declared, live *object.Object, known Undeclared) (Diff, bool) {
	d := Diff{Path: replicasPath(), Want: replicasOf(known), Live: replicasOf(live.Object)}
	if d.Live == nil || replicasOf(declared.Object) != nil {
		return Diff{}, false
	}
	hasNoPods := object.StandstillOf(live) == object.NoPods
	isUnrecorded := d.Want == nil && !hasNoPods
	if isUnrecorded || sameScalar(d.Want, d.Live) {
		return Diff{}, false
	}

	d.Owners = ReplicaOwners(live)
	counts := hasNoPods || onlyPeople(d.Owners)
	return d, counts && !r.Yields(live, d)
}

// ReplicaOwners returns the managers of spec.replicas.
func ReplicaOwners(live *object.Object) []Owner {
	return claimsOf(live).field("spec").field("replicas").owners()
}

// IsNote reports whether a field is a label or an annotation, or all of those, on an object or in a template.
func IsNote(d Diff) bool {
	for i, step := range d.Path {
		isNotes := step.Field == "labels" || step.Field == "annotations"
		if isNotes && i > 0 && d.Path[i-1].Field == "metadata" {
			return true
		}
	}
	return false
}

// IsTouched reports whether any person has set a field of an object. It is quick.
func IsTouched(live *object.Object) bool {
	entries, _ := fieldOf(live.Object["metadata"], "managedFields").([]any)
	return slices.ContainsFunc(entries, func(entry any) bool { return object.IsPerson(textOf(entry, "manager")) })
}

func onlyPeople(owners []Owner) bool {
	return !slices.ContainsFunc(owners, func(o Owner) bool { return !object.IsPerson(o.Manager) })
}

func anyone(Owner) bool { return true }

// sinceLastDeploy stands in for a record. A manager that may have made the object owns the server's defaults too.
func (r Rules) sinceLastDeploy(live *object.Object) func(Owner) bool {
	var deployed time.Time
	for _, owner := range claimsOf(live).owners() {
		if r.ours(owner.Manager) && deployed.IsZero() {
			deployed = owner.Time
		}
	}

	makers := []string{"before-first-apply", "kubectl-create", "kubectl-client-side-apply", "kubectl-expose", "kubectl-run"}
	return func(o Owner) bool {
		isLater := !deployed.IsZero() && !o.Time.Before(deployed)
		return isLater && !slices.Contains(makers, o.Manager)
	}
}

// finder walks the known fields as old, and the declared ones as next.
type finder struct {
	rules  Rules
	object *object.Object
	counts func(Owner) bool
}

func (f finder) walk(s spot) []Diff {
	isPerson := func(c claim) bool { return object.IsPerson(c.Manager) && c.Subresource != "status" }
	if !slices.ContainsFunc(s.owners, isPerson) || isKubectlsOwn(s.path) {
		return nil
	}

	switch live := s.live.(type) {
	case map[string]any:
		return f.walkMap(s, live)
	case []any:
		if keys, set := s.owners.listType(); keys != nil || set {
			return f.walkList(s, live, keys)
		}
	}
	return f.whole(s)
}

// whole returns a field that is not declared, if only people have set it.
func (f finder) whole(s spot) []Diff {
	d := s.diff()
	d.Want = s.old
	switch {
	case s.next != nil, s.live == nil, sameScalar(s.old, s.live), len(d.Owners) == 0, !onlyPeople(d.Owners):
		return nil
	case s.path.String() == "immutable": // Only a replacement could take it back, and would lose what others have added.
		return nil
	case !slices.ContainsFunc(d.Owners, f.counts), f.rules.Yields(f.object, d):
		return nil
	default:
		return []Diff{d}
	}
}

func (f finder) walkMap(s spot, live map[string]any) []Diff {
	var edits []Diff
	for _, name := range slices.Sorted(maps.Keys(live)) {
		if field := s.field(name); !isDeclaredAccount(f.object, s, field) {
			edits = append(edits, f.walk(field)...)
		}
	}

	// What a person has brought goes as one, since its shell may well be invalid: a probe with no handler, say.
	isBrought := s.old == nil && len(s.path) > 0
	isByHand := len(edits) > 0 || len(live) == 0
	mayGoAsOne := isBrought && isByHand && !isBag(s.name())
	if mayGoAsOne && !f.retains(s) {
		if whole := f.whole(s); whole != nil {
			return whole
		}
	}
	return edits
}

// retains reports whether an ignore rule covers a field, or any below it.
func (f finder) retains(s spot) bool {
	if f.rules.Yields(f.object, s.diff()) {
		return true
	}
	fields, _ := s.live.(map[string]any)
	for name := range fields {
		if f.retains(s.field(name)) {
			return true
		}
	}
	return false
}

// isBag reports whether a map's fields have nothing to do with each other.
func isBag(name string) bool {
	return slices.Contains([]string{"metadata", "labels", "annotations", "data", "binaryData", "spec"}, name)
}

func (f finder) walkList(s spot, live []any, keys []string) []Diff {
	var edits []Diff
	for _, element := range s.elements(live, keys) {
		edits = append(edits, f.walk(element)...)
	}
	return edits
}

// isKubectlsOwn reports whether a field is kubectl's bookkeeping, or the mark of a `rollout restart`.
func isKubectlsOwn(path object.Path) bool {
	notes := []string{corev1.LastAppliedConfigAnnotation, "kubectl.kubernetes.io/restartedAt", "kubernetes.io/change-cause",
		"deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"}
	if len(path) == 0 {
		return false
	}
	isNote := slices.Contains(notes, path[len(path)-1].Field)
	return isNote || path[0].Field == "status" || object.IsBookkeeping(path)
}

// put sets a field in v, with whatever leads to it, and returns v.
func put(v any, path object.Path, value any) any {
	if len(path) == 0 {
		return runtime.DeepCopyJSONValue(value)
	}

	step := path[0]
	if !step.Element {
		fields, _ := v.(map[string]any)
		if fields == nil {
			fields = map[string]any{}
		}
		fields[step.Field] = put(fields[step.Field], path[1:], value)
		return fields
	}

	list, _ := v.([]any)
	i := slices.IndexFunc(list, func(element any) bool { return leadsTo(step, element) })
	if i < 0 {
		identity := map[string]any{}
		for _, key := range step.Keys {
			identity[key] = fieldOf(step.Value, key)
		}
		i = len(list)
		list = append(list, identity)
	}
	list[i] = put(list[i], path[1:], value)
	return list
}
