package program

import (
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// Whatever has kept belay from rendering a chart as the provider does, no Secret of it loses a value that may be generated.

// needsSecondPreview is true where only that can tell what the provider draws from what the program sets.
func (w *work) needsSecondPreview(resources []*resource) bool {
	if w.earlier != nil || w.Destroy {
		return false
	}
	for _, c := range w.previewed.components.all() {
		if c.rendering != nil && len(c.rendering.Generated) > 0 {
			return true
		}
	}
	return slices.ContainsFunc(resources, func(r *resource) bool {
		isRewritten := r.changes() && len(r.sides()) == 2
		ofChart := isRewritten && checkpoint.IsInChart(r.urn)
		return ofChart && r.new.ref.IsSecret()
	})
}

// differingFields returns the paths of the fields that two versions of an object both have, with other values.
func differingFields(one, other *object.Object) map[string]bool {
	asStored := func(o *object.Object) map[string]object.Field {
		stored := o.DeepCopy()
		object.Clean(stored)
		return object.FieldsByPath(stored.Object)
	}

	differing, others := map[string]bool{}, asStored(other)
	for path, field := range asStored(one) {
		if theirs, has := others[path]; has && theirs.Value != field.Value {
			differing[path] = true
		}
	}
	return differing
}

func differingKeys(one, other *object.Object) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(differingFields(one, other))),
		func(path string) bool { return !strings.HasPrefix(path, "data") })
}

// refuseRedraws finds the live keys of Charts' Secrets to which two previews would give two values.
func (w *work) refuseRedraws(p *plan.Plan) error {
	if w.earlier == nil {
		return nil
	}
	for _, c := range p.Whole().Changes {
		if !c.Ref.IsSecret() || !checkpoint.IsInChart(c.Origin.URN) {
			continue
		}
		if c.Live == nil || !c.Writes() {
			continue
		}

		planned := objectIn(w.previewed.declared[c.Origin.URN].inputs)
		changed := differingFields(planned, c.Live)
		keys := slices.DeleteFunc(differingKeys(planned, objectIn(w.earlier.declared[c.Origin.URN].inputs)),
			func(path string) bool { return !changed[path] })
		if len(keys) == 0 {
			continue
		}
		w.renewable = append(w.renewable, c.Ref)
		if !w.renews(c.Ref) {
			return cannotKeep(c.Ref, keys, "each run gives them other values, and belay's own rendering does not show why")
		}
	}
	return nil
}

// renews reports whether the user has asked for new values in an object of a Chart.
func (w *work) renews(ref object.Ref) bool {
	for _, c := range w.previewed.components.all() {
		if c.release.Matches(w.Regenerate...) && c.has(ref) {
			return true
		}
	}
	return ref.Matches(w.Regenerate...)
}

func (c *component) has(ref object.Ref) bool {
	return slices.ContainsFunc(c.objects, func(o *object.Object) bool { return object.RefOf(o) == ref })
}

// refuseChangedSecrets is for a Release that belay cannot render. staying holds its objects as Helm has rendered them.
func (w *clusterWork) refuseChangedSecrets(release object.Ref, staying map[object.Ref]*object.Object, cause error) error {
	deployed := w.part.Inventory.Releases[release].Objects
	for _, ref := range object.Sorted(staying) {
		if !ref.IsSecret() || deployed[ref] == nil {
			continue
		}
		if ref.Matches(w.Regenerate...) || release.Matches(w.Regenerate...) {
			continue
		}
		if keys := differingKeys(deployed[ref], staying[ref]); len(keys) > 0 {
			return cannotKeep(ref, keys, "belay cannot render the chart to tell: "+cause.Error())
		}
	}
	return nil
}

func cannotKeep(secret object.Ref, keys []string, why string) error {
	return fault.New(fault.Protected, "%s would lose values that its chart may have generated, and %s%s",
		secret, why, text.Bullets(keys)).
		WithHint("Give them in the chart's values. To let them change, run %s.", fault.Retry("--regenerate", secret.String()))
}
