package readiness

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay/belay/internal/model/object"
)

// count returns 0 for a number that is left out.
func count(o *object.Object, fields ...string) int64 {
	number, _, _ := unstructured.NestedInt64(o.Object, fields...)
	return number
}

// withNumericGeneration is for the operators that write status.observedGeneration as text, as Argo Rollouts does.
func withNumericGeneration(live *object.Object) *object.Object {
	seen, err := strconv.ParseInt(object.String(live, "status", "observedGeneration"), 10, 64)
	if err != nil {
		return live
	}
	live = live.DeepCopy()
	_ = unstructured.SetNestedField(live.Object, seen, "status", "observedGeneration") // The status is a map.
	return live
}

// condition is one of those in a status. Its generation is 0 if it names none.
type condition struct {
	kind, status string
	generation   int64
}

func conditionsOf(live *object.Object) []condition {
	listed, _, _ := unstructured.NestedFieldNoCopy(live.Object, "status", "conditions")
	elements, _ := listed.([]any)

	var conditions []condition
	for _, element := range elements {
		fields, _ := element.(map[string]any)
		generation, _ := strconv.ParseInt(fmt.Sprint(fields["observedGeneration"]), 10, 64)
		conditions = append(conditions, condition{fmt.Sprint(fields["type"]), fmt.Sprint(fields["status"]), generation})
	}
	return conditions
}

// whyOutdated returns "" unless the status says that it is about the object as it was, for better or worse.
func whyOutdated(live *object.Object) string {
	seen := count(live, "status", "observedGeneration")
	if object.RefOf(live).IsCustom() {
		seen = minKnown(seen, conditionsGeneration(live))
	}
	if seen == 0 || seen >= live.GetGeneration() {
		return ""
	}
	return fmt.Sprintf("its controller has not seen the change yet: the status is of generation %d, and the object of %d",
		seen, live.GetGeneration())
}

func minKnown(a, b int64) int64 { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// conditionsGeneration returns that of the condition Ready. Without one it returns the latest of any, since a controller may
// leave those that no longer matter as they are.
func conditionsGeneration(live *object.Object) int64 {
	var latest int64
	for _, c := range conditionsOf(live) {
		if c.kind == "Ready" {
			return c.generation
		}
		latest = max(latest, c.generation)
	}
	return latest
}

// whyConditionIsUnclear is for a condition Ready with another status than the three that kstatus knows.
func whyConditionIsUnclear(live *object.Object) string {
	for _, c := range conditionsOf(live) {
		isReadiness := c.kind == "Ready" && object.RefOf(live).IsCustom()
		if isReadiness && !strings.EqualFold(c.status, "true") {
			return fmt.Sprintf("its condition Ready has the status %q", c.status)
		}
	}
	return ""
}
