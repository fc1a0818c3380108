package checkpoint

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/object"
)

// Inputs returns e's inputs with their secrets decrypted, and whether there were any.
func (e Entry) Inputs(ctx context.Context, key *seal.Key) (inputs *object.Object, secret bool, err error) {
	revealed, err := e.reveal(ctx, key, "inputs")
	return &object.Object{Object: revealed.properties}, revealed.secret, err
}

// HasSecrets reports whether any value of e is encrypted.
func (e Entry) HasSecrets() bool { return bytes.Contains(e.raw, []byte(secretSignature)) }

// FinishedJobs returns the Jobs that delete themselves and are not known to have failed, as the provider last saw them.
func FinishedJobs(ctx context.Context, s *State, key *seal.Key) (map[object.Ref]*object.Object, error) {
	jobs := map[object.Ref]*object.Object{}
	for ref, e := range s.Resources() {
		if !e.SelfDeleting || !e.Claims() {
			continue
		}
		outputs, err := e.reveal(ctx, key, "outputs")
		if err != nil {
			return nil, err
		}

		job := &object.Object{Object: outputs.properties}
		maps.DeleteFunc(job.Object, func(name string, _ any) bool { return strings.HasPrefix(name, "__") })
		if len(e.InitErrors) == 0 && !object.IsFailedJob(job) {
			jobs[ref] = job
		}
	}
	return jobs, nil
}

// SecretOutputs returns the stack's outputs, with their secrets decrypted.
func (s *State) SecretOutputs(ctx context.Context, key *seal.Key) (map[string]json.RawMessage, error) {
	i := slices.IndexFunc(s.Entries, func(e Entry) bool { return e.Type == stackType })
	if i < 0 {
		return nil, nil
	}

	revealed, err := s.Entries[i].reveal(ctx, key, "outputs")
	outputs := map[string]json.RawMessage{}
	for name, value := range revealed.properties {
		outputs[name] = mustJSON(value)
	}
	return outputs, err
}

// revelation is the inputs or outputs of an entry, in clear.
type revelation struct {
	properties properties
	secret     bool
	// keepsMarks has it leave each secret marked as one.
	keepsMarks bool
	// depth counts the secrets around a value. The engine encrypts only the outermost, though it calls each a ciphertext.
	depth int
}

func (e Entry) reveal(ctx context.Context, key *seal.Key, part string) (revelation, error) {
	var entry fields
	var value any
	_ = json.Unmarshal(e.raw, &entry) // It has parsed before.
	if entry[part] == nil {
		return revelation{}, nil
	}
	if err := kjson.Unmarshal(entry[part], &value); err != nil {
		return revelation{}, err
	}

	var r revelation
	value, err := r.decrypt(ctx, key, value)
	if err != nil {
		return r, fmt.Errorf("cannot decrypt the %s of %s: %w", part, e.URN, err)
	}
	r.properties, _ = value.(properties)
	return r, nil
}

// decrypt edits value in place.
func (r *revelation) decrypt(ctx context.Context, key *seal.Key, value any) (_ any, err error) {
	switch value := value.(type) {
	case []any:
		for i := range value {
			if value[i], err = r.decrypt(ctx, key, value[i]); err != nil {
				return nil, err
			}
		}
	case properties:
		if value[signatureKey] == secretSignature {
			return r.open(ctx, key, value)
		}
		for name := range value {
			if value[name], err = r.decrypt(ctx, key, value[name]); err != nil {
				return nil, err
			}
		}
	}
	return value, nil
}

func (r *revelation) open(ctx context.Context, key *seal.Key, sealed properties) (any, error) {
	r.secret = true
	plain, _ := sealed["plaintext"].(string)
	if ciphertext, ok := sealed["ciphertext"].(string); ok && r.depth > 0 {
		plain = ciphertext
	} else if ok {
		var err error
		if plain, err = key.DecryptValue(ctx, ciphertext); err != nil {
			return nil, err
		}
	}

	var value any
	if err := kjson.Unmarshal([]byte(plain), &value); err != nil {
		return nil, err
	}
	r.depth++
	value, err := r.decrypt(ctx, key, value)
	r.depth--
	if r.keepsMarks {
		return Secret(value), err
	}
	return value, err
}

// Revealed returns a JSON value as the engine stores it, with its secrets decrypted.
func Revealed(ctx context.Context, key *seal.Key, stored any) (any, error) {
	var copied any
	if err := kjson.Unmarshal(mustJSON(stored), &copied); err != nil {
		return nil, err
	}
	return new(revelation).decrypt(ctx, key, copied)
}
