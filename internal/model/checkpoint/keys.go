package checkpoint

import (
	"bytes"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/seal"
)

// When Pulumi changes a stack's passphrase, it encrypts the state's secrets anew, and nothing else. So the state holds the key of
// belay's records as one of those. That is among the internal settings of a provider, which no plugin and no diff sees.

const (
	internalInput = "__internal"
	keptKeyInput  = "belayKey"
)

// KeptKey is a key as a state holds it.
type KeptKey struct {
	Version int `json:"version"`
	// Secret is encrypted as any in the state.
	Secret json.RawMessage `json:"secret"`
	// Alone is set if the provider has no other internal settings, not even an empty map.
	Alone bool `json:"alone,omitempty"`
}

const keptKeyVersion = 1

// KeyMaterial opens what a key has sealed, without its passphrase.
type KeyMaterial struct {
	Provider seal.Provider `json:"provider"`
	Derived  []byte        `json:"derived"`
}

// KeepKey encrypts a key with itself.
func KeepKey(ctx context.Context, key *seal.Key) (*KeptKey, error) {
	secret, err := Encrypt(ctx, key, KeyMaterial{Provider: key.Provider, Derived: key.Derived})
	return &KeptKey{Version: keptKeyVersion, Secret: mustJSON(secret)}, err
}

// Open takes the key of the state.
func (k *KeptKey) Open(ctx context.Context, key *seal.Key) (material KeyMaterial, _ error) {
	revealed, err := Revealed(ctx, key, k.Secret)
	if err != nil {
		return material, err
	}
	return material, json.Unmarshal(mustJSON(revealed), &material)
}

// WithKeptKey returns a state as it is to be stored with a key in it, and as it will then be read. Without a provider it has no
// place for one, and both are s.
func WithKeptKey(s *State, key KeptKey) (toStore, asRead *State) {
	i := slices.IndexFunc(s.Entries, Entry.IsProvider)
	if i < 0 {
		return s, s
	}

	stored := *s
	stored.Entries = slices.Clone(s.Entries)
	stored.Entries[i] = editInputs(s.Entries[i], func(inputs fields) {
		internal := fields{}
		key.Alone = json.Unmarshal(inputs[internalInput], &internal) != nil
		internal[keptKeyInput] = mustJSON(key)
		inputs[internalInput] = mustJSON(internal)
	})

	read := stored
	read.Entries = slices.Clone(stored.Entries)
	takeKeptKey(&read)
	return &stored, &read
}

// takeKeptKey takes it out of the entries of a state that has just been read, so that no rule meets it.
func takeKeptKey(s *State) {
	for i, e := range s.Entries {
		if !e.IsProvider() || !bytes.Contains(e.raw, []byte(`"`+keptKeyInput+`"`)) {
			continue
		}
		s.Entries[i] = editInputs(e, func(inputs fields) {
			var internal fields
			var key KeptKey
			_ = json.Unmarshal(inputs[internalInput], &internal) // The word may be in another setting.
			if json.Unmarshal(internal[keptKeyInput], &key) != nil {
				return
			}

			s.KeptKey = &key
			delete(internal, keptKeyInput)
			inputs[internalInput] = mustJSON(internal)
			if key.Alone {
				delete(inputs, internalInput)
			}
		})
	}
}

func editInputs(e Entry, change func(inputs fields)) Entry {
	return e.edit(func(f fields) {
		inputs := fields{}
		_ = json.Unmarshal(f["inputs"], &inputs) // A provider with no settings has none.
		change(inputs)
		f["inputs"] = mustJSON(inputs)
		if len(inputs) == 0 {
			delete(f, "inputs")
		}
	})
}

var ciphertextField = regexp.MustCompile(`"ciphertext":\s*"[^"\\]*"`)

// Reencrypted returns JSON with those of its secrets that one key opens under another.
func Reencrypted(ctx context.Context, text []byte, from, to *seal.Key) ([]byte, error) {
	var err error
	replaced := ciphertextField.ReplaceAllFunc(text, func(field []byte) []byte {
		plain, notOpened := from.DecryptValue(ctx, strings.Split(string(field), `"`)[3])
		if notOpened != nil || err != nil {
			return field
		}
		var ciphertext string
		ciphertext, err = to.EncryptForState(ctx, plain)
		return append([]byte(`"ciphertext":`), mustJSON(ciphertext)...)
	})
	return replaced, err
}
