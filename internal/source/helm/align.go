package helm

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/belay/belay/internal/model/object"
)

// An element of a list that has no name is known by its index, which changes as others come and go.

// alignedWith returns a deployed document in which each such element with a generated value is where a new rendering has it.
// other is that rendering under other draws.
func (d *document) alignedWith(fresh, other *document) *document {
	aligned := *d
	aligned.fields = object.FieldsByPath(align(d.object.Object, fresh.object.Object, other.object.Object))
	return &aligned
}

func align(deployed, fresh, other any) any {
	if reflect.DeepEqual(fresh, other) {
		return deployed
	}

	switch deployed := deployed.(type) {
	case map[string]any:
		freshFields, _ := fresh.(map[string]any)
		otherFields, _ := other.(map[string]any)
		out := maps.Clone(deployed)
		for name, value := range deployed {
			out[name] = align(value, freshFields[name], otherFields[name])
		}
		return out
	case []any:
		freshList, _ := fresh.([]any)
		otherList, _ := other.([]any)
		if len(freshList) != len(otherList) {
			return deployed
		}
		return lists{deployed, freshList, otherList}.aligned()
	default:
		return deployed
	}
}

// lists is one list as it is deployed, as it is rendered now, and under other draws.
type lists struct{ deployed, fresh, other []any }

// likeness is how much says that an element of the fresh list is one of the deployed.
type likeness struct{ fresh, deployed, score int }

// aligned has nil in the place of an element that is new.
func (l lists) aligned() []any {
	var likenesses []likeness
	for i := range l.fresh {
		for j := range l.deployed {
			if score := l.score(i, j); score > 0 {
				likenesses = append(likenesses, likeness{i, j, score})
			}
		}
	}
	slices.SortStableFunc(likenesses, func(a, b likeness) int { return cmp.Compare(b.score, a.score) })

	out, taken := make([]any, len(l.fresh)), map[int]bool{}
	for _, like := range likenesses {
		if out[like.fresh] == nil && !taken[like.deployed] {
			out[like.fresh] = align(l.deployed[like.deployed], l.fresh[like.fresh], l.other[like.fresh])
			taken[like.deployed] = true
		}
	}
	return out
}

func (l lists) score(i, j int) int {
	if reflect.DeepEqual(l.fresh[i], l.deployed[j]) {
		return wholeField
	}
	if name := nameOf(l.fresh[i]); name != "" && name == nameOf(l.deployed[j]) {
		return wholeField
	}
	if reflect.DeepEqual(l.fresh[i], l.other[i]) {
		return 0 // It has nothing to keep.
	}
	if len(l.fresh) == 1 && len(l.deployed) == 1 {
		return 1
	}
	if _, isMap := l.fresh[i].(map[string]any); isMap {
		return l.scoreByFields(i, j)
	}
	return l.scoreByText(i, j)
}

func nameOf(element any) string { return object.Step{Value: element}.Name() }

// scoreByFields counts the fields, such as a user's name, that both elements have and no other deployed one has. Where nothing
// tells the deployed ones apart, it goes by their order.
func (l lists) scoreByFields(i, j int) int {
	var deployed []map[string]object.Field
	for _, element := range l.deployed {
		deployed = append(deployed, object.FieldsByPath(element))
	}

	score, canTell := 0, false
	other := object.FieldsByPath(l.other[i])
	for path, field := range object.FieldsByPath(l.fresh[i]) {
		if field.Value != other[path].Value {
			continue
		}
		sharing := 0
		for _, element := range deployed {
			if element[path].Value == field.Value {
				sharing++
			}
		}
		canTell = canTell || sharing < len(l.deployed)
		if sharing == 1 && deployed[j][path].Value == field.Value {
			score += 2
		}
	}

	if !canTell && i == j {
		score++
	}
	return score
}

// scoreByText is for arguments: it goes by the text around the drawn value, and by the flag before it.
func (l lists) scoreByText(i, j int) int {
	if slices.ContainsFunc(l.fresh, func(element any) bool { return reflect.DeepEqual(element, l.deployed[j]) }) {
		return 0
	}

	fresh, other, deployed := fmt.Sprint(l.fresh[i]), fmt.Sprint(l.other[i]), fmt.Sprint(l.deployed[j])
	// A drawn text may share a character or two with another by chance.
	before, after := commonPrefix(fresh, other), commonSuffix(fresh, other)
	score := 4 * (min(before, commonPrefix(fresh, deployed)) + min(after, commonSuffix(fresh, deployed)))
	if before+after < shortestDraw {
		score = 0
	}

	if min(i, j) > 0 && reflect.DeepEqual(l.fresh[i-1], l.deployed[j-1]) {
		score += 16
	}
	if i == j && len(fresh) == len(deployed) {
		score++
	}
	return score
}
