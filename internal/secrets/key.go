// Package secrets encrypts with a stack's key, the way Pulumi does, and keeps known secrets out of text.
package secrets

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/secrets/cloud"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/belay/belay/orchestrator/result"
)

const (
	typePassphrase = "passphrase"
	// probe is what Pulumi encrypts next to the salt, to tell a wrong passphrase.
	probe = "pulumi"
)

// Provider says how to get a key. It is the secrets_providers field of Pulumi's state, and holds no secret.
type Provider struct {
	Type  string          `json:"type"`
	State json.RawMessage `json:"state,omitempty"`
}

type providerState struct {
	Salt         string `json:"salt,omitempty"`
	URL          string `json:"url,omitempty"`
	EncryptedKey []byte `json:"encryptedkey,omitempty"`
}

func (p Provider) state() providerState {
	var s providerState
	_ = json.Unmarshal(p.State, &s) // What does not parse fails in open, with a better message.
	return s
}

// Settings returns what the engine needs in its stack file to use the same key.
func (p Provider) Settings() workspace.ProjectStack {
	s := p.state()
	return workspace.ProjectStack{
		EncryptionSalt: s.Salt, SecretsProvider: s.URL, EncryptedKey: base64.StdEncoding.EncodeToString(s.EncryptedKey),
	}
}

// Key is an opened Provider.
type Key struct {
	config.Encrypter
	config.Decrypter
	Provider Provider
	// Passphrase is set for a key that is derived from one.
	Passphrase *string
}

// Keyring opens each key once, since deriving one takes a million rounds of PBKDF2. Pulumi's own cache is
// process-wide and by salt alone, so it would let one orchestrator in with another's passphrase.
type Keyring struct {
	// Passphrase is asked only when one is needed. create is set when the key is a new one.
	Passphrase func(create bool) (string, error)

	mu   sync.Mutex
	keys map[string]*Key
}

// Open returns p's key.
func (r *Keyring) Open(ctx context.Context, p Provider) (*Key, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if key := r.keys[fmt.Sprint(p.state())]; key != nil {
		return key, nil
	}
	if p.Type == cloud.Type {
		manager, err := cloud.NewCloudSecretsManagerFromState(p.State)
		if err != nil {
			return nil, fmt.Errorf("cannot open the stack's key with its secrets provider: %w", err)
		}
		return r.keep(&Key{Encrypter: manager.Encrypter(), Decrypter: manager.Decrypter(), Provider: p}), nil
	}
	parts := strings.SplitN(p.state().Salt, ":", 3)
	if p.Type != typePassphrase || len(parts) != 3 || parts[0] != "v1" {
		return nil, fmt.Errorf("the stack's secrets provider, of type %q, is not one that belay can open", p.Type)
	}
	salt, err := base64.StdEncoding.DecodeString(parts[1])
	if err != nil {
		return nil, fmt.Errorf("the stack's salt is damaged: %w", err)
	}
	passphrase, err := r.Passphrase(false)
	if err != nil {
		return nil, err
	}
	crypter := config.NewSymmetricCrypterFromPassphrase(passphrase, salt)
	if got, err := crypter.DecryptValue(ctx, parts[2]); err != nil || got != probe {
		return nil, result.Errorf(result.ReasonPassphrase, "wrong passphrase: it is not the one that this stack was encrypted with").
			WithHint("Set PULUMI_CONFIG_PASSPHRASE or PULUMI_CONFIG_PASSPHRASE_FILE to the stack's passphrase.")
	}
	return r.keep(&Key{crypter, crypter, p, &passphrase}), nil
}

// Create makes a new key, from the passphrase or under the key that a URL names.
func (r *Keyring) Create(ctx context.Context, secretsProvider string) (*Key, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if secretsProvider != "" && secretsProvider != typePassphrase {
		manager, err := cloud.NewCloudSecretsManager(&workspace.ProjectStack{}, secretsProvider, false)
		if err != nil {
			return nil, fmt.Errorf("cannot make a key with secretsProvider: %w", err)
		}
		return r.keep(&Key{Encrypter: manager.Encrypter(), Decrypter: manager.Decrypter(), Provider: Provider{cloud.Type, manager.State()}}), nil
	}
	passphrase, err := r.Passphrase(true)
	if err != nil {
		return nil, err
	}
	salt := make([]byte, 8)
	_, saltErr := rand.Read(salt)
	crypter := config.NewSymmetricCrypterFromPassphrase(passphrase, salt)
	sealed, sealErr := crypter.EncryptValue(ctx, probe)
	state, stateErr := json.Marshal(providerState{Salt: "v1:" + base64.StdEncoding.EncodeToString(salt) + ":" + sealed})
	if err := errors.Join(saltErr, sealErr, stateErr); err != nil {
		return nil, err
	}
	return r.keep(&Key{crypter, crypter, Provider{typePassphrase, state}, &passphrase}), nil
}

func (r *Keyring) keep(key *Key) *Key {
	if r.keys == nil {
		r.keys = map[string]*Key{}
	}
	r.keys[fmt.Sprint(key.Provider.state())] = key
	return key
}
