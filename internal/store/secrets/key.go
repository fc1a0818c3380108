// Package secrets opens a stack's key the way Pulumi does: from a passphrase, or with a cloud's key service.
package secrets

import (
	"context"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/secrets/cloud"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
)

const (
	// TypePassphrase is that of a Provider whose key is derived from one.
	TypePassphrase = "passphrase"
	// probe is what Pulumi encrypts next to the salt, to tell a wrong passphrase.
	probe = "pulumi"
)

type providerState struct {
	Salt         string `json:"salt,omitempty"`
	URL          string `json:"url,omitempty"`
	EncryptedKey []byte `json:"encryptedkey,omitempty"`
}

func stateOf(p seal.Provider) providerState {
	var s providerState
	_ = json.Unmarshal(p.State, &s) // What does not parse fails in open, with a better message.
	return s
}

// Settings returns what the engine needs in its stack file to use the same key.
func Settings(p seal.Provider) workspace.ProjectStack {
	if p.Type == seal.ByService {
		return workspace.ProjectStack{} // There it is the default.
	}

	s := stateOf(p)
	return workspace.ProjectStack{
		EncryptionSalt: s.Salt, SecretsProvider: s.URL, EncryptedKey: base64.StdEncoding.EncodeToString(s.EncryptedKey),
	}
}

// ProviderOf returns the key that a stack file names.
func ProviderOf(settings workspace.ProjectStack) seal.Provider {
	kind, s := TypePassphrase, providerState{Salt: settings.EncryptionSalt}
	if settings.EncryptedKey != "" {
		kind = cloud.Type
		s = providerState{URL: settings.SecretsProvider}
		s.EncryptedKey, _ = base64.StdEncoding.DecodeString(settings.EncryptedKey) // What is damaged fails in Open.
	}
	state, _ := json.Marshal(s) // It holds only strings.
	return seal.Provider{Type: kind, State: state}
}

// Keyring opens each key once, since deriving one takes a million rounds of PBKDF2. Pulumi's own cache is
// process-wide and by salt alone, so it would let one orchestrator in with another's passphrase.
type Keyring struct {
	// Passphrase is asked only when one is needed. create is set when the key is a new one.
	Passphrase func(create bool) (string, error)
	// Service, if set, opens the key that Pulumi Cloud keeps for the stack.
	Service func(context.Context) (*seal.Key, error)

	mu   sync.Mutex
	keys map[string]*seal.Key
	// spare is a new key that Prepare has made, and nobody has taken.
	spare *seal.Key
	// known is the passphrase, once one has been given. Its file may be a pipe, which reads only once.
	known string
}

func (r *Keyring) passphrase(create bool) (_ string, err error) {
	if r.known == "" {
		r.known, err = r.Passphrase(create)
	}
	return r.known, err
}

// Open returns p's key.
func (r *Keyring) Open(ctx context.Context, p seal.Provider) (*seal.Key, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if key := r.keys[fmt.Sprint(stateOf(p))]; key != nil {
		return key, nil
	}
	if p.Type == seal.ByService && r.Service != nil {
		key, err := r.Service(ctx)
		if err != nil {
			return nil, err
		}
		key.Provider = p
		return r.keep(key), nil
	}
	if p.Type == cloud.Type {
		manager, err := cloud.NewCloudSecretsManagerFromState(p.State)
		if err != nil {
			return nil, fmt.Errorf("cannot open the stack's key with its secrets provider: %w", err)
		}
		return r.keep(&seal.Key{Encrypter: manager.Encrypter(), Decrypter: manager.Decrypter(), Provider: p}), nil
	}
	parts := strings.SplitN(stateOf(p).Salt, ":", 3)
	isKnownForm := len(parts) == 3 && parts[0] == "v1"
	if p.Type != TypePassphrase || !isKnownForm {
		return nil, fmt.Errorf("the stack's secrets provider, of type %q, %w", p.Type, seal.ErrNoKey)
	}
	salt, err := base64.StdEncoding.DecodeString(parts[1])
	if err != nil {
		return nil, fmt.Errorf("the stack's salt %w: %w", seal.ErrNoKey, err)
	}
	passphrase, err := r.passphrase(false)
	if err != nil {
		return nil, err
	}
	key, err := derive(passphrase, salt)
	if err != nil {
		return nil, err
	}
	if got, err := key.DecryptValue(ctx, parts[2]); err != nil || got != probe {
		return nil, fault.New(fault.Passphrase, "wrong passphrase: it is not the one that this stack was encrypted with").
			WithHint("Set PULUMI_CONFIG_PASSPHRASE or PULUMI_CONFIG_PASSPHRASE_FILE to the stack's passphrase.")
	}
	key.Provider = p
	return r.keep(key), nil
}

// derive is Pulumi's NewSymmetricCrypterFromPassphrase, which does not give the key away.
func derive(passphrase string, salt []byte) (*seal.Key, error) {
	const rounds = 1_000_000
	derived, err := pbkdf2.Key(sha256.New, passphrase, salt, rounds, config.SymmetricCrypterKeyBytes)
	if err != nil {
		return nil, err
	}
	crypter := config.NewSymmetricCrypter(derived)
	return &seal.Key{Encrypter: crypter, Decrypter: crypter, Passphrase: &passphrase, Derived: derived}, nil
}

// Restore is the reverse of a key's Derived.
func (*Keyring) Restore(p seal.Provider, derived []byte) *seal.Key {
	crypter := config.NewSymmetricCrypter(derived)
	return &seal.Key{Encrypter: crypter, Decrypter: crypter, Provider: p}
}

// Create makes a new key, from the passphrase or under the key that a URL names.
func (r *Keyring) Create(ctx context.Context, secretsProvider string) (*seal.Key, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if secretsProvider != "" && secretsProvider != TypePassphrase {
		manager, err := cloud.NewCloudSecretsManager(&workspace.ProjectStack{}, secretsProvider, false)
		if err != nil {
			return nil, fmt.Errorf("cannot make a key with secretsProvider: %w", err)
		}
		provider := seal.Provider{Type: cloud.Type, State: manager.State()}
		return r.keep(&seal.Key{Encrypter: manager.Encrypter(), Decrypter: manager.Decrypter(), Provider: provider}), nil
	}
	if spare := r.spare; spare != nil {
		r.spare = nil
		return r.keep(spare), nil
	}

	passphrase, err := r.passphrase(true)
	if err != nil {
		return nil, err
	}
	key, err := newKey(ctx, passphrase)
	if err != nil {
		return nil, err
	}
	return r.keep(key), nil
}

// Prepare does the slow part of the next Create, if there is a passphrase already. Any error is for Create to report.
func (r *Keyring) Prepare(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if passphrase, err := r.passphrase(false); err == nil && passphrase != "" {
		r.spare, _ = newKey(ctx, passphrase)
	}
}

func newKey(ctx context.Context, passphrase string) (*seal.Key, error) {
	salt := make([]byte, 8)
	_, _ = rand.Read(salt) // It never fails.
	key, err := derive(passphrase, salt)
	if err != nil {
		return nil, err
	}
	sealed, sealErr := key.EncryptValue(ctx, probe)
	state, stateErr := json.Marshal(providerState{Salt: "v1:" + base64.StdEncoding.EncodeToString(salt) + ":" + sealed})
	if err := errors.Join(sealErr, stateErr); err != nil {
		return nil, err
	}
	key.Provider = seal.Provider{Type: TypePassphrase, State: state}
	return key, nil
}

func (r *Keyring) keep(key *seal.Key) *seal.Key {
	if r.keys == nil {
		r.keys = map[string]*seal.Key{}
	}
	r.keys[fmt.Sprint(stateOf(key.Provider))] = key
	return key
}
