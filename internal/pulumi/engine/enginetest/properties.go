package enginetest

import (
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// revealed returns a deep copy of a value, with no secret marked and no null in an object.
func revealed(v resource.PropertyValue) resource.PropertyValue {
	switch {
	case v.IsSecret():
		return revealed(v.SecretValue().Element)
	case v.IsObject():
		return resource.NewProperty(inClear(v.ObjectValue()))
	case v.IsArray():
		elements := make([]resource.PropertyValue, len(v.ArrayValue()))
		for i, element := range v.ArrayValue() {
			elements[i] = revealed(element)
		}
		return resource.NewProperty(elements)
	default:
		return v
	}
}

func inClear(properties resource.PropertyMap) resource.PropertyMap {
	copied := make(resource.PropertyMap, len(properties))
	for name, value := range properties {
		if !value.IsNull() {
			copied[name] = revealed(value)
		}
	}
	return copied
}

// markedLike returns a copy of an object in which what is secret in the inputs is secret too, by the provider's rules: a list
// is secret as a whole, and of a Secret only the data is.
func markedLike(object, inputs resource.PropertyMap) resource.PropertyMap {
	marked := maps.Clone(object)
	isSecretKind := textAt(object, "kind") == "Secret"
	for name, value := range object {
		switch given := inputs[name]; {
		case isSecretKind && (name == "data" || name == "stringData"):
			marked[name] = resource.MakeSecret(value)
		case isSecretKind:
		case value.IsObject() && given.IsObject():
			marked[name] = resource.NewProperty(markedLike(value.ObjectValue(), given.ObjectValue()))
		case given.ContainsSecrets():
			marked[name] = resource.MakeSecret(value)
		}
	}
	return marked
}

// pruned returns the part of a live value that the inputs have too.
func pruned(live, inputs resource.PropertyValue) resource.PropertyValue {
	switch {
	case live.IsObject() && inputs.IsObject():
		kept := resource.PropertyMap{}
		for name, given := range inputs.ObjectValue() {
			if value, isLive := live.ObjectValue()[name]; isLive {
				kept[name] = pruned(value, given)
			}
		}
		return resource.NewProperty(kept)
	case live.IsArray() && inputs.IsArray():
		kept := make([]resource.PropertyValue, min(len(live.ArrayValue()), len(inputs.ArrayValue())))
		for i := range kept {
			kept[i] = pruned(live.ArrayValue()[i], inputs.ArrayValue()[i])
		}
		return resource.NewProperty(kept)
	default:
		return live
	}
}

func prunedTo(live, inputs resource.PropertyMap) resource.PropertyMap {
	return pruned(resource.NewProperty(live), resource.NewProperty(inputs)).ObjectValue()
}

// differences returns the paths at which two values in clear differ. What is not known differs.
func differences(at resource.PropertyPath, old, next resource.PropertyValue) (paths []resource.PropertyPath) {
	switch {
	case old.IsObject() && next.IsObject():
		both := maps.Clone(old.ObjectValue())
		maps.Copy(both, next.ObjectValue())
		for _, name := range both.StableKeys() {
			inner := append(slices.Clone(at), string(name))
			paths = append(paths, differences(inner, old.ObjectValue()[name], next.ObjectValue()[name])...)
		}
	case old.IsArray() && next.IsArray() && len(old.ArrayValue()) == len(next.ArrayValue()):
		for i, element := range old.ArrayValue() {
			paths = append(paths, differences(append(slices.Clone(at), i), element, next.ArrayValue()[i])...)
		}
	case next.IsComputed() || !old.DeepEquals(next):
		paths = append(paths, at)
	}
	return paths
}

// covers reports whether any of some paths, in Pulumi's notation, leads to or above another.
func covers(patterns []string, path resource.PropertyPath) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		parsed, err := resource.ParsePropertyPath(pattern)
		return err == nil && parsed.Contains(path)
	})
}

func valueAt(properties resource.PropertyMap, path ...any) resource.PropertyValue {
	value, _ := resource.PropertyPath(path).Get(resource.NewProperty(properties)) // What is not there is null.
	return value
}

// textAt returns "" for what is missing, secret or not known.
func textAt(properties resource.PropertyMap, path ...any) string {
	if value := valueAt(properties, path...); value.IsString() {
		return value.StringValue()
	}
	return ""
}

func annotation(object resource.PropertyMap, name string) string {
	return textAt(object, "metadata", "annotations", name)
}

// setText does nothing below a value that is not known.
func setText(properties resource.PropertyMap, text string, path ...any) {
	resource.PropertyPath(path).Add(resource.NewProperty(properties), resource.NewProperty(text))
}
