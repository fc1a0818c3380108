package plan

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
)

// Selection is the part of a stack that an undo is for.
type Selection struct {
	// Only names the workloads. With none, it is all.
	Only []string
	// Forgotten holds what is no longer the stack's.
	Forgotten map[object.Ref]bool
}

// Comparison is how an earlier content stands to a later one.
type Comparison struct {
	Differs bool
	// IsDoubtful is set if some of the difference was not known then, or had failed.
	IsDoubtful bool
}

// Refs returns what the selected workloads have in any of some contents.
func (s Selection) Refs(contents ...Content) map[object.Ref]bool {
	refs := map[object.Ref]bool{}
	for _, content := range contents {
		for ref, v := range content.versions() {
			if len(s.Only) == 0 || slices.Contains(s.Only, v.workload.Name) {
				refs[ref] = true
			}
		}
	}
	maps.DeleteFunc(refs, func(ref object.Ref, _ bool) bool { return s.Forgotten[ref] })
	return refs
}

// Compare goes by objects, whichever workloads have them.
func (s Selection) Compare(earlier, later Content) (c Comparison) {
	if earlier.Program != nil && later.Program != nil {
		return Comparison{Differs: earlier.Program.Differs(*later.Program, s.Forgotten)}
	}
	if earlier.Program != nil || later.Program != nil {
		return Comparison{Differs: true}
	}

	then, now := earlier.versions(), later.versions()
	for ref := range s.Refs(earlier, later) {
		if isSame(then[ref], now[ref]) {
			continue
		}
		c.Differs = true
		wasUnknown := slices.Contains(earlier.Left, ref) && !ref.IsJob()
		c.IsDoubtful = c.IsDoubtful || wasUnknown || then[ref].Failed
	}
	return c
}

// isSame passes over the checksum of an object's configuration, which an undo works out anew.
func isSame(a, b version) bool {
	switch {
	case a.workload == nil || b.workload == nil:
		return false
	case a.Digest == b.Digest && a.Digest != "":
		return true
	case a.Object == nil || b.Object == nil:
		return false
	default:
		return withoutChecksum(a.Object) == withoutChecksum(b.Object)
	}
}

func withoutChecksum(o *object.Object) (digest string) {
	o = o.DeepCopy()
	unstructured.RemoveNestedField(o.Object, ChecksumPath()...)
	return object.Digest(o.Object)
}

// ChecksumPath is where an object has the checksum of its configuration.
func ChecksumPath() []string {
	return []string{"spec", "template", "metadata", "annotations", object.AnnotationChecksum}
}

// Followed is what an undo of some workloads takes back, given what has moved since the revision.
type Followed struct {
	Workloads []string
	// Objects holds those that go back to a workload which otherwise stays as it is.
	Objects map[object.Ref]bool
}

// Follow adds the workloads that the named ones were called, or are called now, and the objects that have moved into them.
func (c Content) Follow(deployed inventory.Baseline, only []string) (Followed, error) {
	followed := Followed{Workloads: slices.Clone(only), Objects: map[object.Ref]bool{}}
	then, now := c.versions(), deployed.Workloads()
	for _, ref := range object.Sorted(then) {
		from, to := then[ref].workload, deployed.Items[ref].Workload
		wasSelected, isSelected := slices.Contains(only, from.Name), slices.Contains(only, to)
		switch {
		case to == "", wasSelected == isSelected:
		case wasSelected:
			if !c.Has(to) && !slices.Contains(now, from.Name) {
				followed.Workloads = append(followed.Workloads, to)
			}
		case !slices.Contains(now, from.Name):
			followed.Workloads = append(followed.Workloads, from.Name)
		case from.Release == nil:
			followed.Objects[ref] = true
		case isUnchangedBeside(only, from.Name, then, deployed):
			followed.Workloads = append(followed.Workloads, from.Name)
		default:
			return followed, fault.New(fault.NoRevision, "%s has moved from the workload %s to %s, and can go back only with its chart",
				ref, from.Name, to).
				WithHint("To take that back too, run %s.", fault.Retry("--only", from.Name))
		}
	}
	followed.Workloads = slices.Compact(slices.Sorted(slices.Values(followed.Workloads)))
	return followed, nil
}

// isUnchangedBeside reports whether a chart is deployed as it was, but for the objects that have moved to some others.
func isUnchangedBeside(others []string, chart string, then map[object.Ref]version, deployed inventory.Baseline) bool {
	for ref, item := range deployed.Items {
		isOfChart := item.Workload == chart && !item.InCRDs
		if isOfChart && item.Digest != then[ref].Digest {
			return false
		}
	}
	for ref, v := range then {
		now := deployed.Items[ref].Workload
		hasLeftChart := v.workload.Name == chart && now != chart
		if hasLeftChart && !slices.Contains(others, now) {
			return false
		}
	}
	return true
}
