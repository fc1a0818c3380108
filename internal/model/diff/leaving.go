package diff

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/belay/belay/internal/model/object"
)

// RemovedFields returns the live fields that a first install of declared would not give, and that are the stack's to remove:
// those that a former version declared, and those that the server has derived from them. What others have added stays,
// and so does a value that a controller has taken over.
func (r Rules) RemovedFields(declared, live *object.Object, former ...*object.Object) []Diff {
	if declared == nil || live == nil {
		return nil
	}
	return r.removedFields(declared, live, claimsOf(live), former...)
}

func (r Rules) removedFields(declared, live *object.Object, owners claims, former ...*object.Object) []Diff {
	l := leaver{rules: r, object: live}
	root := spot{next: declared.Object, live: live.Object, owners: owners}
	var leaving []Diff
	for _, old := range former {
		if old != nil {
			root.old = old.Object
			leaving = append(leaving, l.walk(root)...)
		}
	}
	if root.old == nil {
		leaving = l.walk(root)
	}
	return outermost(leaving)
}

// spot is one place in three versions of an object: as it was declared, as it is declared, and as it is live.
type spot struct {
	old, next, live any
	path            object.Path
	owners          claims
}

func (s spot) field(name string) spot {
	return spot{fieldOf(s.old, name), fieldOf(s.next, name), fieldOf(s.live, name),
		extend(s.path, object.Step{Field: name}), s.owners.field(name)}
}

// elements leads into a live list that is merged by keys, or with none, as a set.
func (s spot) elements(live []any, keys []string) []spot {
	old, next := indexOf(s.old, keys), indexOf(s.next, keys)
	spots := make([]spot, len(live))
	for i, element := range live {
		step := object.Step{Element: true, Index: i, Keys: keys, Value: element}
		if keys != nil {
			step.Key = keys[0]
		}
		spots[i] = spot{old.at(step), next.at(step), element, extend(s.path, step), s.owners.element(element)}
	}
	return spots
}

func (s spot) name() string {
	if len(s.path) == 0 {
		return ""
	}
	return s.path[len(s.path)-1].Field
}

func (s spot) diff() Diff { return Diff{Path: s.path, Live: s.live, Owners: s.owners.owners()} }

func fieldOf(v any, name string) any {
	fields, _ := v.(map[string]any)
	return fields[name]
}

type leaver struct {
	rules  Rules
	object *object.Object
}

func (l leaver) walk(s spot) []Diff {
	if s.old == nil && s.next == nil {
		return nil
	}
	switch live := s.live.(type) {
	case nil:
		return nil
	case map[string]any:
		return l.walkMap(s, live)
	case []any:
		return l.walkList(s, live)
	default:
		return l.value(s)
	}
}

// value is for what is written as one: a scalar, or a list whose elements have no identity.
func (l leaver) value(s spot) []Diff {
	if s.next != nil {
		return nil
	}
	if contains(s.live, s.old) || byHand(s.owners.owners()) || !l.foreign(s) {
		return l.whole(s)
	}
	return nil
}

func (l leaver) whole(s spot) []Diff {
	if d := s.diff(); !l.rules.Yields(l.object, d) && !object.IsBookkeeping(d.Path) {
		return []Diff{d}
	}
	return nil
}

// foreign reports whether anyone owns a field who does not deploy the object. Helm 3 owns the server's defaults too.
func (l leaver) foreign(s spot) bool {
	return slices.ContainsFunc(s.owners, func(c claim) bool { return !l.rules.Deploys(c.Manager) })
}

func (l leaver) walkMap(s spot, live map[string]any) []Diff {
	if s.next == nil && isOneSetting(s.path) {
		return l.whole(s)
	}

	var leaving []Diff
	stays := s.next != nil || s.path[0].Field == "metadata"
	for _, name := range slices.Sorted(maps.Keys(live)) {
		below := s.field(name)
		found := l.walk(below)
		if l.isOutdated(s, below) {
			found = l.whole(below)
		}
		if l.isFormerNull(s, name) {
			below.live = Null{}
			found = l.whole(below)
		}
		leaving = append(leaving, found...)
		stays = stays || l.remains(below, found)
	}

	if stays {
		return leaving
	}
	return l.whole(s)
}

// isFormerNull reports whether a field of a map is a null that was declared, and is not any more.
func (l leaver) isFormerNull(s spot, name string) bool {
	isNullIn := func(v any) bool {
		fields, _ := v.(map[string]any)
		value, isThere := fields[name]
		return isThere && value == nil
	}
	isDeclared := isNullIn(s.next) || fieldOf(s.next, name) != nil
	hasStayedNull := isNullIn(s.live) && isNullIn(s.old)
	isUndeclaredNull := hasStayedNull && !isDeclared
	return isUndeclaredNull && object.RefOf(l.object).IsCustom()
}

// remains reports whether a field keeps the map that holds it alive. The server's defaults do not.
func (l leaver) remains(s spot, leaving []Diff) bool {
	if len(leaving) == 1 && len(leaving[0].Path) == len(s.path) {
		return false
	}
	return s.old != nil || l.foreign(s) || l.rules.Yields(l.object, s.diff())
}

// isOneSetting reports whether a map means nothing once its declared part has gone, as a probe or a volume's source.
func isOneSetting(path object.Path) bool {
	inElement := slices.ContainsFunc(path, func(step object.Step) bool { return step.Element })
	bags := []string{"resources", "limits", "requests", "securityContext", "metadata", "labels", "annotations"}
	return inElement && !slices.Contains(bags, path[len(path)-1].Field)
}

func (l leaver) walkList(s spot, live []any) []Diff {
	keys, set := s.owners.listType()
	if keys == nil && !set {
		// Nobody owns a list that has gone by patch, so no apply would take an element out of it.
		staysDeclared := s.old != nil && s.next != nil
		if len(s.owners) == 0 && staysDeclared && !contains(live, s.next) {
			return l.whole(s)
		}
		return l.value(s)
	}

	var leaving []Diff
	gone := 0
	for _, below := range s.elements(live, keys) {
		if below.old == nil || below.next != nil {
			leaving = append(leaving, l.walk(below)...)
		} else if found := l.whole(below); found != nil {
			leaving = append(leaving, found...)
			gone++
		}
	}

	if s.next == nil && gone == len(live) {
		return l.whole(s)
	}
	return leaving
}

// elementIn returns the element of a list that a step with Keys, or one into a set, leads to. It is nil if there is none.
func elementIn(list any, step object.Step) any {
	elements, _ := list.([]any)
	if i := slices.IndexFunc(elements, func(element any) bool { return leadsTo(step, element) }); i >= 0 {
		return elements[i]
	}
	return nil
}

func leadsTo(step object.Step, element any) bool {
	if step.Keys == nil {
		return sameScalar(step.Value, element)
	}
	return sameKey(step.Keys, element, step.Value)
}

// outermost leaves out each field that is another of them, or inside one.
func outermost(fields []Diff) []Diff {
	slices.SortStableFunc(fields, func(a, b Diff) int { return cmp.Compare(len(a.Path), len(b.Path)) })
	var kept []Diff
	isKept := map[string]bool{}
	for _, d := range fields {
		place, isInside := "", isKept[""]
		for _, step := range d.Path {
			place += strconv.Quote(step.Field) + strconv.Itoa(step.Index)
			isInside = isInside || isKept[place]
		}
		if !isInside {
			isKept[place] = true
			kept = append(kept, d)
		}
	}
	return kept
}

// Overlap reports whether one of two paths into the same object leads to the other's field, or into it.
func Overlap(a, b object.Path) bool {
	return within(a, b[:min(len(a), len(b))])
}

// within compares paths into one and the same object.
func within(path, outer object.Path) bool {
	return slices.EqualFunc(path[:len(outer)], outer, func(a, b object.Step) bool {
		return a.Field == b.Field && a.Index == b.Index
	})
}
