package checkpoint

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/belay/belay/internal/base/seal"
)

// An opened entry has its secrets in clear and still marked, as the engine and a program exchange them.

// Secret returns a value that is marked as one.
func Secret(value any) map[string]any {
	return properties{signatureKey: secretSignature, "value": value}
}

// InSecret returns what a marked value holds.
func InSecret(value any) (inner any, isSecret bool) {
	marked, _ := value.(properties)
	return marked["value"], marked[signatureKey] == secretSignature
}

// Signature tells the kind of a value that is no plain map, such as an asset. It is "" for any other.
func Signature(value map[string]any) string {
	signature, _ := value[signatureKey].(string)
	return signature
}

// Opened returns the JSON of an entry with its secrets opened.
func Opened(ctx context.Context, e Entry, key *seal.Key) (json.RawMessage, error) {
	if !e.HasSecrets() {
		return e.raw, nil
	}
	var whole any
	_ = json.Unmarshal(e.raw, &whole) // It has parsed before.
	opened, err := (&revelation{keepsMarks: true}).decrypt(ctx, key, whole)
	if err != nil {
		return nil, fmt.Errorf("cannot decrypt the secrets of %s: %w", e.URN, err)
	}
	return mustJSON(opened), nil
}

// Rewritten returns an entry with its inputs and outputs edited. edit gets each opened, and also the copy of the inputs that a
// provider keeps among the outputs.
func Rewritten(ctx context.Context, e Entry, key *seal.Key, edit func(part map[string]any, isInputs bool)) (Entry, error) {
	opened, err := Opened(ctx, e, key)
	if err != nil {
		return e, err
	}
	var whole properties
	_ = json.Unmarshal(opened, &whole) // It has just been encoded.

	outputs, _ := whole["outputs"].(properties)
	applied := outputs["__inputs"]
	if inner, isSecret := InSecret(applied); isSecret {
		applied = inner
	}
	for _, inputs := range []any{whole["inputs"], applied} {
		if part, isMap := inputs.(properties); isMap {
			edit(part, true)
		}
	}
	if outputs != nil {
		edit(outputs, false)
	}

	closed, err := encrypted(ctx, key, whole)
	if err != nil {
		return e, err
	}
	return entryOf(closed), nil
}

// encrypted edits a value in place. A secret inside another is in clear there, as the engine has it.
func encrypted(ctx context.Context, key *seal.Key, value any) (_ any, err error) {
	if inner, isSecret := InSecret(value); isSecret {
		if inner, err = encrypted(ctx, nil, inner); key == nil {
			return properties{signatureKey: secretSignature, "ciphertext": string(mustJSON(inner))}, err
		}
		return Encrypt(ctx, key, inner)
	}

	switch value := value.(type) {
	case []any:
		for i := range value {
			if value[i], err = encrypted(ctx, key, value[i]); err != nil {
				return nil, err
			}
		}
	case properties:
		for name := range value {
			if value[name], err = encrypted(ctx, key, value[name]); err != nil {
				return nil, err
			}
		}
	}
	return value, nil
}

// Abandoned returns an entry so that its removal leaves its resource where it is.
func Abandoned(e Entry) Entry {
	return e.edit(func(f fields) {
		f["retainOnDelete"] = mustJSON(true)
		delete(f, "protect")
		delete(f, "resourceHooks")
	})
}

// Exchanged returns two entries of one URN, each standing for the resource of the other.
func Exchanged(one, other Entry) (Entry, Entry) {
	return withResourceOf(one, other), withResourceOf(other, one)
}

func withResourceOf(e, other Entry) Entry {
	var theirs fields
	_ = json.Unmarshal(other.raw, &theirs) // It has parsed before.
	ofResource := []string{"id", "inputs", "outputs", "initErrors", "importID", "replacementTrigger", "created", "modified"}
	return e.edit(func(f fields) {
		for _, name := range ofResource {
			delete(f, name)
			if theirs[name] != nil {
				f[name] = theirs[name]
			}
		}
	})
}

// Provider returns the entry of one with some settings, which hold no secret.
func Provider(urn, token string, settings map[string]any) Entry {
	return entryOf(properties{"urn": urn, "type": token, "custom": true, "inputs": settings})
}

// Ignoring returns an entry with some paths for its ignoreChanges.
func Ignoring(e Entry, paths []string) Entry {
	return e.edit(func(f fields) { f["ignoreChanges"] = mustJSON(paths) })
}
