package diff

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/model/object"
)

// Applied returns the fields of a live object that a manager has applied, by the server's own record, or nil if there are none.
// A list or map that is written as one value is left empty, since the server may have added its defaults to that.
func Applied(live *object.Object, manager string) *object.Object {
	return claimsOf(live).applied(live, manager)
}

func (cs claims) applied(live *object.Object, manager string) *object.Object {
	i := slices.IndexFunc(cs, func(c claim) bool { return c.isApply && c.Manager == manager })
	if i < 0 {
		return nil
	}
	fields, _ := project(live.Object, cs[i:i+1]).(map[string]any)
	return &object.Object{Object: fields}
}

// AppliedAt returns the server's time of a manager's last apply that has changed an object, which may be nil, or the zero time.
func AppliedAt(live *object.Object, manager string) time.Time {
	if live == nil {
		return time.Time{}
	}
	entries, _ := fieldOf(live.Object["metadata"], "managedFields").([]any)
	for _, entry := range entries {
		if textOf(entry, "manager") == manager && textOf(entry, "operation") == string(metav1.ManagedFieldsOperationApply) {
			at, _ := time.Parse(time.RFC3339, textOf(entry, "time")) // An apply of nothing but a name has none.
			return at.UTC()
		}
	}
	return time.Time{}
}

// project returns the part of a value that one claim covers.
func project(live any, own claims) any {
	isWhole := own[0].below == nil
	switch live := live.(type) {
	case map[string]any:
		fields := map[string]any{}
		for name, value := range live {
			if below := own.field(name); len(below) > 0 && !isWhole {
				fields[name] = project(value, below)
			}
		}
		return fields
	case []any:
		if isWhole {
			return []any{}
		}
		return projectList(live, own)
	default:
		return live
	}
}

func projectList(live []any, own claims) []any {
	keys, _ := own.listType()
	var elements []any
	for _, element := range live {
		below := own.element(element)
		if len(below) == 0 {
			continue
		}
		projected := project(element, below)
		if fields, isMap := projected.(map[string]any); isMap {
			for _, key := range keys {
				fields[key] = fieldOf(element, key)
			}
		}
		elements = append(elements, projected)
	}
	return elements
}

// Leftovers returns the fields that a manager has applied and a declaration lacks, whatever the stack's records remember.
func (r Rules) Leftovers(declared, live *object.Object, manager string) []Diff {
	owners := claimsOf(live)
	applied := owners.applied(live, manager)
	if declared == nil || applied == nil {
		return nil
	}
	return slices.DeleteFunc(r.removedFields(declared, live, owners, applied), func(d Diff) bool {
		isApplied := slices.ContainsFunc(d.Owners, func(o Owner) bool { return o.Manager == manager })
		return !isApplied || isKubectlsOwn(d.Path)
	})
}
