package program

import (
	"maps"
	"slices"

	pulumi "github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
)

// unwrap returns what a secret or an output holds.
func unwrap(v pulumi.PropertyValue) pulumi.PropertyValue {
	switch {
	case v.IsSecret():
		return unwrap(v.SecretValue().Element)
	case v.IsOutput() && v.OutputValue().Known:
		return unwrap(v.OutputValue().Element)
	default:
		return v
	}
}

// plain returns an input as JSON has it, with nil for what is not known.
func plain(v pulumi.PropertyValue) any {
	return v.MapRepl(nil, func(inner pulumi.PropertyValue) (any, bool) {
		switch {
		case inner.IsComputed(), inner.IsOutput() && !inner.OutputValue().Known:
			return nil, true
		case inner.IsSecret() || inner.IsOutput():
			return plain(unwrap(inner)), true
		default:
			return nil, false
		}
	})
}

// textOf returns "" for an input that is not set, or not known.
func textOf(v pulumi.PropertyValue) string {
	return cluster.SettingText(plain(v))
}

// with returns v with a nested field set, and as secret as it was. What is not known stays so.
func with(v pulumi.PropertyValue, value string, path ...pulumi.PropertyKey) pulumi.PropertyValue {
	switch {
	case len(path) == 0:
		return pulumi.NewProperty(value)
	case v.IsSecret():
		return pulumi.MakeSecret(with(v.SecretValue().Element, value, path...))
	case v.IsOutput() && v.OutputValue().Known:
		output := v.OutputValue()
		output.Element = with(output.Element, value, path...)
		return pulumi.NewProperty(output)
	case v.IsNull():
		return with(pulumi.NewProperty(pulumi.PropertyMap{}), value, path...)
	case v.IsObject():
		fields := pulumi.PropertyMap{}
		maps.Copy(fields, v.ObjectValue())
		fields[path[0]] = with(fields[path[0]], value, path[1:]...)
		return pulumi.NewProperty(fields)
	default:
		return v
	}
}

// isUnnamed reports whether an object is sure to get a generated name.
func isUnnamed(inputs pulumi.PropertyMap) bool {
	metadata := unwrap(inputs["metadata"])
	if !metadata.IsObject() {
		return metadata.IsNull()
	}
	return unwrap(metadata.ObjectValue()["name"]).IsNull()
}

// withField returns inputs in which a field has another value, and is as secret as it was. It adds no field.
func withField(v pulumi.PropertyValue, path object.Path, value any) pulumi.PropertyValue {
	switch {
	case v.IsSecret():
		return pulumi.MakeSecret(withField(v.SecretValue().Element, path, value))
	case v.IsOutput() && v.OutputValue().Known:
		output := v.OutputValue()
		output.Element = withField(output.Element, path, value)
		return pulumi.NewProperty(output)
	case len(path) == 0:
		return pulumi.NewPropertyValue(value)
	case v.IsObject() && v.ObjectValue().HasValue(pulumi.PropertyKey(path[0].Field)):
		fields, name := maps.Clone(v.ObjectValue()), pulumi.PropertyKey(path[0].Field)
		fields[name] = withField(fields[name], path[1:], value)
		return pulumi.NewProperty(fields)
	case v.IsArray() && path[0].Element:
		elements := slices.Clone(v.ArrayValue())
		list, _ := plain(v).([]any)
		if i := path[0].IndexIn(list); i >= 0 {
			elements[i] = withField(elements[i], path[1:], value)
		}
		return pulumi.NewProperty(elements)
	default:
		return v
	}
}

// overwritten returns an object's inputs with other values in some fields.
func overwritten(inputs pulumi.PropertyMap, of object.Ref, fields []object.Field) pulumi.PropertyMap {
	edited := pulumi.NewProperty(inputs)
	for _, field := range fields {
		for _, spelling := range field.Spellings(of) {
			edited = withField(edited, spelling.Path, spelling.Value)
		}
	}
	return edited.ObjectValue()
}

// objectIn returns inputs as an object, with its secrets in clear.
func objectIn(inputs pulumi.PropertyMap) *object.Object {
	fields, _ := plain(pulumi.NewProperty(inputs)).(map[string]any)
	return &object.Object{Object: fields}
}

// concealed returns a copy of an input in which each text that holds one of some secrets is marked as one.
func concealed(v pulumi.PropertyValue, secrets *redact.Redactor) pulumi.PropertyValue {
	return mapLeaves(v, func(leaf pulumi.PropertyValue) pulumi.PropertyValue {
		if leaf.IsString() && secrets.RedactValue(leaf.StringValue()) != leaf.StringValue() {
			return pulumi.MakeSecret(leaf)
		}
		return leaf
	})
}

// masked returns a copy of an input with the mask in the place of each secret. The engine's events mask the whole list
// around one.
func masked(v pulumi.PropertyValue) pulumi.PropertyValue {
	return mapLeaves(v, func(leaf pulumi.PropertyValue) pulumi.PropertyValue {
		switch {
		case leaf.IsSecret(), leaf.IsOutput() && leaf.OutputValue().Secret:
			return pulumi.NewProperty(redact.Mask)
		case leaf.IsOutput() && leaf.OutputValue().Known:
			return masked(leaf.OutputValue().Element)
		default:
			return leaf
		}
	})
}

func mapLeaves(v pulumi.PropertyValue, replace func(pulumi.PropertyValue) pulumi.PropertyValue) pulumi.PropertyValue {
	switch {
	case v.IsObject():
		fields := pulumi.PropertyMap{}
		for name, field := range v.ObjectValue() {
			fields[name] = mapLeaves(field, replace)
		}
		return pulumi.NewProperty(fields)
	case v.IsArray():
		elements := slices.Clone(v.ArrayValue())
		for i := range elements {
			elements[i] = mapLeaves(elements[i], replace)
		}
		return pulumi.NewProperty(elements)
	default:
		return replace(v)
	}
}

// withConcealedNotes returns an object's inputs with the secrets in its labels and annotations marked.
func withConcealedNotes(inputs pulumi.PropertyMap, secrets *redact.Redactor) pulumi.PropertyMap {
	if !inputs["metadata"].IsObject() {
		return inputs
	}
	metadata := maps.Clone(inputs["metadata"].ObjectValue())
	for _, notes := range []pulumi.PropertyKey{"annotations", "labels"} {
		if metadata.HasValue(notes) {
			metadata[notes] = concealed(metadata[notes], secrets)
		}
	}

	out := maps.Clone(inputs)
	out["metadata"] = pulumi.NewProperty(metadata)
	return out
}

// secretsIn returns the values in an input that are marked as secret.
func secretsIn(v pulumi.PropertyValue) []any {
	var found []any
	switch {
	case v.IsSecret(), v.IsOutput() && v.OutputValue().Secret:
		found = append(found, plain(v))
	case v.IsOutput():
		found = secretsIn(v.OutputValue().Element)
	case v.IsArray():
		for _, element := range v.ArrayValue() {
			found = append(found, secretsIn(element)...)
		}
	case v.IsObject():
		for _, field := range v.ObjectValue() {
			found = append(found, secretsIn(field)...)
		}
	}
	return found
}
