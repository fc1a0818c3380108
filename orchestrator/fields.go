package orchestrator

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/orchestrator/result"
)

// fields words some differences from the live values to the wanted ones, with no secret in them. versions holds what is known of
// the whole object, since a password may give itself away in one field and be repeated in another.
func (r *reporter) fields(diffs []diff.Diff, account plan.Account, versions ...*object.Object) []result.Field {
	if len(diffs) == 0 {
		return []result.Field{}
	}

	passwords := redact.PasswordsOf(versions...)
	for _, d := range diffs {
		passwords = slices.Concat(passwords, redact.Passwords(d.Path, d.Live), redact.Passwords(d.Path, d.Want))
	}
	masks := redact.Masks{Known: r.redactor, Values: account.Masks}.WithPasswords(passwords)

	fields := make([]result.Field, len(diffs))
	for i, d := range diffs {
		fields[i] = fieldOf(d, account, masks)
	}
	return fields
}

func fieldOf(d diff.Diff, account plan.Account, masks redact.Masks) result.Field {
	field := result.Field{Path: masks.Name(d.Path.String()), Secret: account.Secret && object.Confidential(d.Path[0].Field)}
	if len(d.Owners) > 0 {
		field.Manager, field.Time = d.Owners[0].Manager, d.Owners[0].Time
	}
	if field.Secret {
		return field
	}

	live, wanted := masks.Value(d.Path, d.Live), masks.Value(d.Path, d.Want)
	if !account.MasksKnowLive {
		live = account.HeldSecret.Hide(d.Path, live, wanted)
	}
	if account.MasksLackDeployed {
		wanted = account.HeldSecret.Hide(d.Path, wanted, live)
	}
	field.Old, field.New = encode(live), encode(wanted)
	return field
}

// content returns what a new object holds besides its identity, with no secret in it.
func (r *reporter) content(c *plan.Change) json.RawMessage {
	if c.Op != plan.Create && c.Hook == "" || c.Content == nil {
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
	masks := redact.Masks{Known: r.redactor, Values: c.Masks}.WithPasswords(redact.PasswordsOf(c.Content))
	return encode(masks.Value(nil, shown.Object))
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
