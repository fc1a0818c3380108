package render

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/model/object"
)

// MaxObjects bounds the objects of one stack.
const MaxObjects = 100_000

// Object is one declared object.
type Object struct {
	*object.Object
	// Source is file:line.
	Source string
	// Encrypted is set if it comes from a file that SOPS had encrypted.
	Encrypted bool
	// Digest is set on an object from an earlier revision, and is that of the object as it was written then.
	Digest string
}

// Parse returns the objects in the text of a file. Its errors are text.LineErrors.
func Parse(file string, data []byte) ([]Object, error) {
	return parser{file: file, whole: document.checkRepeats, declares: true}.parse(data)
}

// parser reads objects from one file.
type parser struct {
	file string
	// whole returns an error for a document of which a part would be lost.
	whole func(document) error
	// declares is set unless the text is a record of what was deployed, which must open whatever was wrong with it.
	declares bool
}

func (p parser) parse(data []byte) ([]Object, error) {
	documents, err := split(data)
	if err != nil {
		return nil, err
	}

	var objects []Object
	for _, d := range documents {
		value, err := d.decode()
		if err == nil {
			err = p.whole(d)
		}
		if err == nil && value != nil {
			objects, err = p.collect(objects, d, value)
		}
		if err != nil {
			return nil, err
		}
	}
	return objects, nil
}

func (p parser) collect(objects []Object, d document, value any) ([]Object, error) {
	fields, ok := value.(map[string]any)
	if !ok {
		return nil, d.fault("this is not a Kubernetes object: it is not a mapping")
	}
	o := &object.Object{Object: fields}
	_, hasItems := fields["items"].([]any)
	isTypedList := strings.HasSuffix(o.GetKind(), "List") && hasItems
	if o.GetKind() == "List" || isTypedList {
		return p.collectList(objects, d, o)
	}

	p.dropNulls(o)
	err := check(o)
	if err == nil && p.declares {
		err = cmp.Or(checkData(o), checkDecrypted(o))
	}
	if err != nil {
		return nil, d.fault("%v", err)
	}
	if len(objects) == MaxObjects {
		return nil, d.fault("the file holds more than the limit of %d objects", MaxObjects)
	}

	if o.GetUID() != "" {
		detach(o)
	}
	object.Clean(o)
	return append(objects, Object{Object: o, Source: fmt.Sprintf("%s:%d", p.file, d.line)}), nil
}

func (p parser) collectList(objects []Object, d document, list *object.Object) (_ []Object, err error) {
	declared, named := list.Object["items"]
	items, isList := declared.([]any)
	isOfOtherType := declared != nil && !isList
	lacksItems := !named || isOfOtherType
	if p.declares && lacksItems {
		return nil, d.fault("a List needs items, as a list")
	}

	lines := d.itemLines()
	for i, item := range items {
		inner := document{start: d.start, line: d.line, text: d.text}
		if i < len(lines) {
			inner.line = lines[i]
		}
		// The API server leaves these out of the items of a typed list.
		if item, ok := item.(map[string]any); ok && item["kind"] == nil && list.GetKind() != "List" {
			item["kind"] = strings.TrimSuffix(list.GetKind(), "List")
			item["apiVersion"] = list.GetAPIVersion()
		}
		if objects, err = p.collect(objects, inner, item); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// itemLines returns nothing for JSON, which keeps no positions.
func (d document) itemLines() []int {
	var lines []int
	for i := 0; d.root != nil && i+1 < len(d.root.Content); i += 2 {
		if d.root.Content[i].Value == "items" {
			for _, item := range d.root.Content[i+1].Content {
				lines = append(lines, item.Line)
			}
		}
	}
	return lines
}

// dropNulls leaves those in the content of a declared custom resource, where the server may store one as a value.
func (p parser) dropNulls(o *object.Object) {
	if !p.declares || !object.RefOf(o).IsCustom() {
		dropNulls(o.Object)
		return
	}
	maps.DeleteFunc(o.Object, func(_ string, value any) bool { return value == nil })
	dropNulls(o.Object["metadata"])
}

// dropNulls removes keys without a value, which mean nothing to a create but upset a server-side apply.
func dropNulls(v any) {
	switch v := v.(type) {
	case map[string]any:
		for name, child := range v {
			if dropNulls(child); child == nil {
				delete(v, name)
			}
		}
	case []any:
		for _, child := range v {
			dropNulls(child)
		}
	}
}

var template = regexp.MustCompile(`\{\{|\$\{\w+\}`)

func check(o *object.Object) error {
	groupVersion, err := schema.ParseGroupVersion(o.GetAPIVersion())
	switch {
	case o.GetKind() == "":
		return errors.New("the object has no kind")
	case o.GetAPIVersion() == "":
		return fmt.Errorf("the %s has no apiVersion", o.GetKind())
	case template.MatchString(o.GetAPIVersion() + o.GetKind() + o.GetName() + o.GetNamespace()):
		return fmt.Errorf("the name or namespace of this %s is an unrendered template", o.GetKind())
	case err != nil || groupVersion.Version == "" || strings.ContainsAny(o.GetAPIVersion()+o.GetKind(), ": $"):
		return fmt.Errorf("%q and %q are not an apiVersion and a kind", o.GetAPIVersion(), o.GetKind())
	case groupVersion.Group == "kustomize.config.k8s.io":
		return errors.New("this is a kustomization; name its folder under kustomize, not manifests")
	case o.GetName() == "" && o.GetGenerateName() != "":
		return fmt.Errorf("the %s has generateName, and belay needs a fixed metadata.name to track it", o.GetKind())
	case !object.Has(o, "metadata", "name"):
		return fmt.Errorf("the %s has no metadata.name", o.GetKind())
	case o.GetName() == "", object.Has(o, "metadata", "namespace") && !isString(o, "metadata", "namespace"):
		return fmt.Errorf("the name and namespace of this %s must be strings, and the name not empty; quote them", o.GetKind())
	case strings.ContainsAny(o.GetName()+o.GetNamespace(), "/%") || o.GetName() == "." || o.GetName() == "..":
		return fmt.Errorf("the name and namespace of this %s may not hold / or %%", o.GetKind())
	}
	for _, field := range []string{"labels", "annotations"} {
		if _, _, err := unstructured.NestedStringMap(o.Object, "metadata", field); err != nil {
			return fmt.Errorf("the %s of %s must all be strings; quote numbers, and words such as true or yes", field, object.RefOf(o))
		}
	}
	return nil
}

// checkData does not leave a Secret's fields to the server, since belay folds them first and the server would quote them.
func checkData(o *object.Object) error {
	ref := object.RefOf(o)
	if !ref.IsSecret() {
		return nil
	}

	for _, field := range []string{"data", "stringData"} {
		values, isMap := o.Object[field].(map[string]any)
		list, isList := o.Object[field].([]any)
		isEmptyList := isList && len(list) == 0
		if isEmptyList || o.Object[field] == "" {
			delete(o.Object, field) // Charts render these for no values.
		}
		if !isMap && o.Object[field] != nil {
			return fmt.Errorf("the %s of %s must be a mapping of keys to strings", field, ref)
		}
		for _, name := range slices.Sorted(maps.Keys(values)) {
			if _, ok := values[name].(string); !ok {
				return fmt.Errorf("%s.%s of %s must be a string; quote numbers, and words such as true or yes", field, name, ref)
			}
		}
	}
	return nil
}

func isString(o *object.Object, fields ...string) bool {
	_, _, err := unstructured.NestedString(o.Object, fields...)
	return err == nil
}

// detach removes, from the output of `kubectl get`, what one cluster assigned and another would reject.
func detach(o *object.Object) {
	remove := func(fields ...string) { unstructured.RemoveNestedField(o.Object, fields...) }
	remove("metadata", "ownerReferences")
	switch ref := object.RefOf(o); {
	case ref.Is("", "Service") && object.String(o, "spec", "clusterIP") != "None":
		remove("spec", "clusterIP")
		remove("spec", "clusterIPs")
	case ref.Is("batch", "Job"):
		if manual, _, _ := unstructured.NestedBool(o.Object, "spec", "manualSelector"); !manual {
			remove("spec", "selector")
			for _, label := range []string{"controller-uid", "batch.kubernetes.io/controller-uid"} {
				remove("metadata", "labels", label)
				remove("spec", "template", "metadata", "labels", label)
			}
		}
	}
}
