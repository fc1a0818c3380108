package summary

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
)

// Fields words some differences from the live values to the wanted ones. versions holds what is known of the whole object, since
// a password may give itself away in one field and be repeated in another.
func Fields(diffs []diff.Diff, secrets plan.Secrets, known *redact.Redactor, versions ...*object.Object) []Field {
	if len(diffs) == 0 {
		return nil
	}

	passwords := redact.PasswordsOf(versions...)
	for _, d := range diffs {
		passwords = slices.Concat(passwords, redact.Passwords(d.Path, d.Live), redact.Passwords(d.Path, d.Want))
	}
	masks := redact.Masks{Known: known, Values: secrets.Masks}.WithPasswords(passwords)

	fields := make([]Field, len(diffs))
	for i, d := range diffs {
		fields[i] = fieldOf(d, secrets, masks)
	}
	return fields
}

func fieldOf(d diff.Diff, secrets plan.Secrets, masks redact.Masks) Field {
	field := Field{Path: masks.Name(d.Path.String()), Secret: secrets.Withheld && object.Confidential(d.Path[0].Field)}
	if len(d.Owners) > 0 {
		field.Manager = d.Owners[0].Manager
		field.Time = d.Owners[0].Time
	}
	if field.Secret {
		return field
	}

	live := masks.Value(d.Path, d.Live)
	wanted := masks.Value(d.Path, d.Want)
	if secrets.Reach != plan.DesiredAndLive {
		live = secrets.Held.Hide(d.Path, live, wanted)
	}
	if secrets.Reach == plan.Neither {
		wanted = secrets.Held.Hide(d.Path, wanted, live)
	}
	field.Old = encode(live)
	field.New = encode(wanted)
	return field
}

// content returns what a new object holds besides its identity.
func content(c *plan.Change, known *redact.Redactor) json.RawMessage {
	isNew := c.Action == plan.Create || c.IsHook()
	if !isNew || c.Diff.Content == nil {
		return nil
	}

	shown := c.Diff.Content.DeepCopy()
	if !c.Ref.IsCloud() {
		object.Clean(shown)
		stripBookkeeping(shown)
	}
	if c.Secrets.Withheld || c.Ref.IsSecret() {
		withhold(shown)
	}
	masks := redact.Masks{Known: known, Values: c.Secrets.Masks}.WithPasswords(redact.PasswordsOf(c.Diff.Content))
	return encode(masks.Value(nil, shown.Object))
}

// Masked returns a declared object to show. Its identity stays whole, even if a secret is the same word.
func Masked(o plan.Object, masks redact.Masks) *object.Object {
	shown := o.DeepCopy()
	if o.Secret() {
		withhold(shown)
	}
	shown.Object, _ = masks.WithPasswords(redact.PasswordsOf(o.Object)).Value(nil, shown.Object).(map[string]any)
	shown.SetGroupVersionKind(o.GroupVersionKind())
	shown.SetNamespace(o.Ref.Namespace)
	shown.SetName(o.Ref.Name)
	return shown
}

func withhold(o *object.Object) {
	for name, value := range o.Object {
		if object.Confidential(name) {
			o.Object[name] = withheld(value)
		}
	}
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
