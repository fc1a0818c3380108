package plan

import (
	"maps"
	"slices"

	"github.com/belay/belay/internal/model/object"
)

// Schema lists the fields that a definition gains and loses, without those inside another, and those whose type, default or
// rules change. Each is written as version.path.
type Schema struct{ Added, Removed, Changed []string }

// SchemaChange returns nil for a change that is no update of a definition.
func (c *Change) SchemaChange() *Schema {
	if !c.Ref.IsCRD() || !c.Writes() {
		return nil
	}
	if c.Live == nil || c.Desired == nil {
		return nil
	}

	s := &Schema{}
	s.compare(versionsOf(c.Live), versionsOf(c.Desired), "")
	return s
}

func (s *Schema) compare(old, next map[string]property, prefix string) {
	for _, name := range slices.Sorted(maps.Keys(old)) {
		if _, stays := next[name]; !stays {
			s.Removed = append(s.Removed, prefix+name)
		}
	}

	for _, name := range slices.Sorted(maps.Keys(next)) {
		before, existed := old[name]
		if !existed {
			s.Added = append(s.Added, prefix+name)
			continue
		}
		if object.Digest(before.rules) != object.Digest(next[name].rules) {
			s.Changed = append(s.Changed, prefix+name)
		}
		s.compare(before.fields, next[name].fields, prefix+name+".")
	}
}

// property is a part of a schema. Of a list or a map, it has the rules and fields of the elements too.
type property struct {
	rules  map[string]any
	fields map[string]property
}

func versionsOf(crd *object.Object) map[string]property {
	byName := map[string]property{}
	versions, _ := below(crd.Object, "spec", "versions").([]any)
	for _, version := range versions {
		name, _ := below(version, "name").(string)
		byName[name] = propertyOf(below(version, "schema", "openAPIV3Schema"))
	}
	return byName
}

func propertyOf(node any) property {
	p := property{rules: map[string]any{}, fields: map[string]property{}}
	keywords, _ := node.(map[string]any)
	for keyword, value := range keywords {
		inner, isMap := value.(map[string]any)
		isZero := value == nil || value == false
		isOfElements := keyword == "items" || keyword == "additionalProperties"
		switch {
		case keyword == "description":
		case keyword != "default" && isZero: // The server stores no such zero.
		case keyword == "properties":
			for name, field := range inner {
				p.fields[name] = propertyOf(field)
			}
		case isMap && isOfElements:
			element := propertyOf(inner)
			p.rules[keyword] = element.rules
			maps.Copy(p.fields, element.fields)
		default:
			p.rules[keyword] = value
		}
	}
	return p
}

func below(v any, names ...string) any {
	for _, name := range names {
		fields, _ := v.(map[string]any)
		v = fields[name]
	}
	return v
}

// defines reports whether a definition, which may be nil, keeps a field of its objects.
func defines(crd *object.Object, version string, field object.Path) bool {
	if crd == nil || field[0].Field == "metadata" {
		return false
	}
	at, found := versionsOf(crd)[version]
	for _, step := range field {
		switch next, isNamed := at.fields[step.Field]; {
		case step.Element:
		case isNamed:
			at = next
		case at.rules["x-kubernetes-preserve-unknown-fields"] == true:
			return true
		case at.rules["additionalProperties"] != nil:
			at.rules, _ = at.rules["additionalProperties"].(map[string]any) // The step is to any key.
		default:
			return false
		}
	}
	return found
}
