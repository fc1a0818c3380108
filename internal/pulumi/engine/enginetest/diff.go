package enginetest

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// difference is what the provider, and the option replaceOnChanges, make of new inputs.
type difference struct {
	any bool
	// fields holds those of a cloud's resource that change, and replaces the changed fields that force a replacement.
	fields, replaces []string
	deleteFirst      bool
}

// compare goes by the object as it was last read, of which only the fields in the last inputs count.
func compare(old, next *record) (d difference) {
	if next.isRule() {
		return compareRules(old, next)
	}
	live := inClear(old.outputs)
	wanted := inClear(next.inputs)
	applied := pruned(resource.NewProperty(live), live[inputsKey])

	byProvider := false
	for _, path := range differences(nil, applied, resource.NewProperty(wanted)) {
		if covers(next.IgnoreChanges, path) {
			continue
		}
		d.any = true

		isImmutable := touchesImmutable(wanted, path)
		byProvider = byProvider || isImmutable
		if isImmutable || covers(next.ReplaceOnChanges, path) {
			d.replaces = append(d.replaces, path.String())
		}
	}

	keepsItsName := idOf(wanted) == idOf(live) && !isAutoNamed(wanted)
	d.deleteFirst = byProvider && keepsItsName
	return d
}

// touchesImmutable is also true of a part that is added whole and has such a field in it, whatever its live value.
func touchesImmutable(wanted resource.PropertyMap, changed resource.PropertyPath) bool {
	return slices.ContainsFunc(immutableFields(wanted), func(field string) bool {
		path, _ := resource.ParsePropertyPath(field) // Each of them parses.
		if path.Contains(changed) {
			return true
		}
		return changed.Contains(path) && !valueAt(wanted, path...).IsNull()
	})
}

// immutableFields is the provider's list, for the kinds that tests use. belay lets it edit ConfigMaps and Secrets in place.
func immutableFields(object resource.PropertyMap) []string {
	fields := map[string][]string{
		"DaemonSet":             {"spec.selector"},
		"Deployment":            {"spec.selector"},
		"Job":                   {"spec.completions", "spec.parallelism", "spec.selector", "spec.template"},
		"PersistentVolumeClaim": {"spec.accessModes", "spec.selector", "spec.storageClassName", "spec.volumeName"},
		"RoleBinding":           {"roleRef"},
		"Secret":                {"type"},
		"Service":               {"spec.clusterIP"},
		"StatefulSet":           {"spec.podManagementPolicy", "spec.selector", "spec.serviceName", "spec.volumeClaimTemplates"},
	}[textAt(object, "kind")]

	if immutable := object["immutable"]; immutable.IsBool() && immutable.BoolValue() {
		fields = append(fields, "data", "binaryData")
	}
	return slices.Concat(fields, []string{"metadata.name", "metadata.namespace"})
}

func isAutoNamed(object resource.PropertyMap) bool { return annotation(object, autoNamedKey) == "true" }

func idOf(object resource.PropertyMap) resource.ID {
	name := textAt(object, "metadata", "name")
	if namespace := textAt(object, "metadata", "namespace"); namespace != "" {
		return resource.ID(namespace + "/" + name)
	}
	return resource.ID(name)
}
