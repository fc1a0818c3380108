// Package seal encrypts and checksums what belay stores, with the stack's key.
package seal

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
)

// ErrNoKey is the cause when a Provider describes no key that belay knows how to open, with any credentials.
var ErrNoKey = errors.New("is not one that belay can open")

// Provider says how to get a key. It is the secrets_providers field of Pulumi's state, and holds no secret.
type Provider struct {
	Type  string          `json:"type"`
	State json.RawMessage `json:"state,omitempty"`
}

// Equal reports whether two providers give the same key, however their JSON is laid out.
func (p Provider) Equal(other Provider) bool {
	var own, others any
	_ = json.Unmarshal(p.State, &own) // A state that is missing is nil.
	_ = json.Unmarshal(other.State, &others)
	return p.Type == other.Type && reflect.DeepEqual(own, others)
}

// ByService is the Type of a Provider that is Pulumi Cloud.
const ByService = "service"

// Encrypter encrypts a value as Pulumi does a secret.
type Encrypter interface {
	EncryptValue(ctx context.Context, plaintext string) (string, error)
}

// Decrypter undoes an Encrypter's work.
type Decrypter interface {
	DecryptValue(ctx context.Context, ciphertext string) (string, error)
}

// Key is an opened Provider.
type Key struct {
	Encrypter
	Decrypter
	Provider Provider
	// ForState is set if Pulumi cannot open what Encrypter makes. It encrypts the secrets that go into a state.
	ForState Encrypter
	// Passphrase is set for a key that is derived from one, and Derived is then that key.
	Passphrase *string
	Derived    []byte
}

// EncryptForState encrypts a secret that goes into a state.
func (k *Key) EncryptForState(ctx context.Context, plaintext string) (string, error) {
	if k.ForState != nil {
		return k.ForState.EncryptValue(ctx, plaintext)
	}
	return k.EncryptValue(ctx, plaintext)
}

// Keyring opens and makes keys.
type Keyring interface {
	Open(ctx context.Context, p Provider) (*Key, error)
	// Create makes a key from the passphrase, or under the key that a URL names.
	Create(ctx context.Context, secretsProvider string) (*Key, error)
	// Restore returns the key that had a Derived. It has no passphrase.
	Restore(p Provider, derived []byte) *Key
}
