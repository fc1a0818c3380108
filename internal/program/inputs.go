package program

import (
	"fmt"
	"maps"

	pulumi "github.com/pulumi/pulumi/sdk/v3/go/common/resource"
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
		case inner.IsComputed() || inner.IsOutput() && !inner.OutputValue().Known:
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
	if value := plain(v); value != nil {
		return fmt.Sprint(value)
	}
	return ""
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
	return metadata.IsNull() || metadata.IsObject() && unwrap(metadata.ObjectValue()["name"]).IsNull()
}
