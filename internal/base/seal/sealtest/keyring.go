// Package sealtest has a keyring for tests that must not link the key services, nor wait for a key to be derived.
package sealtest

import (
	"context"
	"encoding/hex"
	"errors"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
)

// Keyring has one key, which its value names. It protects nothing.
type Keyring string

// Key returns the one key.
func (k Keyring) Key() *seal.Key {
	provider := seal.Provider{Type: "test", State: []byte(strconv.Quote(string(k)))}
	return &seal.Key{Encrypter: k, Decrypter: k, Provider: provider, Derived: []byte(k)}
}

// Open refuses another keyring's key, as the real one does a wrong passphrase.
func (k Keyring) Open(_ context.Context, p seal.Provider) (*seal.Key, error) {
	if string(p.State) != string(k.Key().Provider.State) {
		return nil, fault.New(fault.Passphrase, "wrong passphrase")
	}
	return k.Key(), nil
}

// Create returns the one key.
func (k Keyring) Create(context.Context, string) (*seal.Key, error) { return k.Key(), nil }

// Restore returns the key of the keyring that a Derived names.
func (Keyring) Restore(_ seal.Provider, derived []byte) *seal.Key { return Keyring(derived).Key() }

// EncryptValue only encodes.
func (k Keyring) EncryptValue(_ context.Context, plaintext string) (string, error) {
	return string(k) + ":" + hex.EncodeToString([]byte(plaintext)), nil
}

// DecryptValue undoes EncryptValue.
func (k Keyring) DecryptValue(_ context.Context, ciphertext string) (string, error) {
	encoded, found := strings.CutPrefix(ciphertext, string(k)+":")
	if !found {
		return "", errors.New("it was encrypted with another key")
	}

	plaintext, err := hex.DecodeString(encoded)
	return string(plaintext), err
}
