package object

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Step is one step of a Path: into a field of a map, or into an element of a list.
type Step struct {
	Field string
	// Element is set for a step into a list, to the element at Index.
	Element bool
	Index   int
	// Key names the field that identifies the elements of the list, if one does.
	Key string
	// Keys has all the fields that identify them together, where there are more and that matters.
	Keys  []string
	Value any
}

// Path leads to one field of one object.
type Path []Step

var plainField = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// String gives the form that ParsePattern reads, such as spec.containers[name=web].image.
func (p Path) String() string {
	var b strings.Builder
	for i, s := range p {
		switch {
		case s.Element && s.Key != "":
			fmt.Fprintf(&b, "[%s=%v]", s.Key, s.get(s.Key))
		case s.Element:
			fmt.Fprintf(&b, "[%d]", s.Index)
		case !plainField.MatchString(s.Field):
			fmt.Fprintf(&b, "[%s]", strconv.Quote(s.Field))
		case i > 0:
			b.WriteString("." + s.Field)
		default:
			b.WriteString(s.Field)
		}
	}
	return b.String()
}

func (s Step) get(field string) any {
	element, _ := s.Value.(map[string]any)
	return element[field]
}

// Pattern selects fields, and everything below them.
type Pattern []selector

// selector matches one step of a path. With no field, index or key it matches any field, or any element.
type selector struct {
	element bool
	// field is set if isNamed is. It may be empty.
	field   string
	isNamed bool
	index   string
	// key and value select the elements that have them.
	key, value string
}

func (sel selector) matches(step Step) bool {
	switch {
	case sel.element != step.Element:
		return false
	case sel.isNamed:
		return sel.field == step.Field
	case sel.index != "":
		return sel.index == strconv.Itoa(step.Index)
	case sel.key != "":
		return sel.value == fmt.Sprint(step.get(sel.key))
	default:
		return true
	}
}

var patternStep = regexp.MustCompile(
	`^(?:\.([^.\[\]"\s]+)|\[("(?:[^"\\]|\\.)*")\]|\[(\d{1,9}|\*)\]|\[([A-Za-z0-9_-]+)=([^\]]*)\])`)

// ParsePattern reads a path made of .field, ["field"], [0], [key=value], and the wildcards .* and [*].
func ParsePattern(s string) (Pattern, error) {
	rest := s
	if !strings.HasPrefix(s, ".") && !strings.HasPrefix(s, "[") {
		rest = "." + s
	}
	var pattern Pattern
	for rest != "" {
		m := patternStep.FindStringSubmatch(rest)
		if m == nil {
			return nil, fmt.Errorf(
				`%q is not a field path such as spec.replicas, spec.containers[name=web].image or metadata.labels["a.io/b"]`, s)
		}
		rest = rest[len(m[0]):]
		switch {
		case m[1] == "*":
			pattern = append(pattern, selector{})
		case m[1] != "":
			pattern = append(pattern, selector{field: m[1], isNamed: true})
		case m[2] != "":
			field, err := strconv.Unquote(m[2])
			if err != nil {
				return nil, fmt.Errorf("%q: %s is not a quoted string", s, m[2])
			}
			pattern = append(pattern, selector{field: field, isNamed: true})
		case m[3] == "*":
			pattern = append(pattern, selector{element: true})
		case m[3] != "":
			pattern = append(pattern, selector{element: true, index: m[3]})
		default:
			pattern = append(pattern, selector{element: true, key: m[4], value: m[5]})
		}
	}
	return pattern, nil
}

// Covers reports whether path is selected.
func (p Pattern) Covers(path Path) bool {
	if len(path) < len(p) {
		return false
	}
	for i, sel := range p {
		if !sel.matches(path[i]) {
			return false
		}
	}
	return true
}

// VersionLabels lists the labels that only say which version of an application or a chart an object is from.
func VersionLabels() []string { return []string{"app.kubernetes.io/version", "helm.sh/chart", "chart"} }

// IsVersionLabel reports whether a field is one of those, on an object or in a template.
func IsVersionLabel(path Path) bool {
	n := len(path)
	isLabel := n > 1 && path[n-2].Field == "labels"
	return isLabel && slices.Contains(VersionLabels(), path[n-1].Field)
}
