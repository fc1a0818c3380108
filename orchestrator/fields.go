package orchestrator

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/drift"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/redact"
	"github.com/belay/belay/orchestrator/result"
)

// field words a difference from the live value to the wanted one, with no secret in it.
func (r *reporter) field(d drift.Diff, account change.Account) result.Field {
	masks := redact.Masks{Known: r.redactor, Values: account.Masks}
	field := result.Field{Path: masks.Name(d.Path.String()), Secret: account.Secret && object.Confidential(d.Path[0].Field)}
	if len(d.Owners) > 0 {
		field.Manager, field.Time = d.Owners[0].Manager, d.Owners[0].Time
	}

	// What a person has set is in no file, so nothing else says whether it is a secret.
	if object.IsPerson(field.Manager) {
		byHand := &redact.Redactor{}
		byHand.Add(redact.TelltaleAt(d.Path, d.Live)...)
		byHand.Add(redact.TelltaleAt(d.Path, d.Want)...)
		masks.Values = append(slices.Clip(masks.Values), byHand)
	}
	if !field.Secret {
		field.Old, field.New = encode(masks.Value(d.Path, d.Live)), encode(masks.Value(d.Path, d.Want))
	}
	return field
}

// content returns what a new object holds besides its identity, with no secret in it.
func (r *reporter) content(c *change.Change) json.RawMessage {
	if c.Op != change.Create && c.Hook == "" || c.Content == nil {
		return nil
	}

	shown := c.Content.DeepCopy()
	if !c.Ref.IsCloud() {
		object.Clean(shown)
		stripBookkeeping(shown)
	}
	for name, value := range shown.Object {
		if (c.Secret || c.Ref.IsSecret()) && object.Confidential(name) {
			shown.Object[name] = withheld(value)
		}
	}
	return encode(redact.Masks{Known: r.redactor, Values: c.Masks}.Value(nil, shown.Object))
}

// stripBookkeeping takes out what names an object, and the marks of whoever deploys it.
func stripBookkeeping(o *object.Object) {
	for _, path := range [][]string{{"apiVersion"}, {"kind"}, {"metadata", "name"}, {"metadata", "namespace"}} {
		unstructured.RemoveNestedField(o.Object, path...)
	}
	for _, name := range []string{object.AnnotationManager, object.AnnotationSkipAwait, object.AnnotationBackend,
		"meta.helm.sh/release-name", "meta.helm.sh/release-namespace"} {
		unstructured.RemoveNestedField(o.Object, "metadata", "annotations", name)
	}

	for _, path := range [][]string{{"metadata", "annotations"}, {"metadata"}} {
		if fields, found, _ := unstructured.NestedMap(o.Object, path...); found && len(fields) == 0 {
			unstructured.RemoveNestedField(o.Object, path...)
		}
	}
}

// withheld keeps the keys of a map, and nothing else.
func withheld(value any) any {
	fields, isMap := value.(map[string]any)
	if !isMap {
		return redact.Mask
	}
	for name := range fields {
		fields[name] = redact.Mask
	}
	return fields
}

func encode(value any) json.RawMessage {
	if value == nil {
		return nil
	}
	encoded, _ := json.Marshal(value) // It was parsed from JSON.
	return encoded
}
