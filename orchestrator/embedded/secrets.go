package embedded

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	backendsecrets "github.com/pulumi/pulumi/pkg/v3/backend/secrets"
	cmdstack "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/stack"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/pkg/v3/secrets/passphrase"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/belay/belay/internal/pulumi/engine"
)

// secretsOf returns the stack's secrets manager, and the way to that of any state. It spares the engine the million rounds
// that a passphrase takes, if belay has passed on the key that came of them.
func secretsOf(
	ctx context.Context, s backend.Stack, settings *workspace.ProjectStack,
) (secrets.Manager, secrets.Provider, error) {
	key, err := hex.DecodeString(os.Getenv(engine.KeyVariable))
	if err = errors.Join(err, os.Unsetenv(engine.KeyVariable)); err != nil { // The plugins have no need of it.
		return nil, nil, err
	}
	if len(key) == 0 {
		manager, _, err := (&cmdstack.SecretsManagerLoader{}).GetSecretsManager(ctx, s, settings)
		return manager, backendsecrets.DefaultProvider, err
	}

	known := derivedKey{Salt: settings.EncryptionSalt, crypter: config.NewSymmetricCrypter(key)}
	return stack.NewBatchingCachingSecretsManager(known), known, nil
}

// derivedKey stands in for Pulumi's passphrase manager, and leaves the same trace in a state.
type derivedKey struct {
	Salt    string `json:"salt"`
	crypter config.Crypter
}

func (derivedKey) Type() string { return passphrase.Type }

func (k derivedKey) Encrypter() config.Encrypter { return k.crypter }

func (k derivedKey) Decrypter() config.Decrypter { return k.crypter }

func (k derivedKey) State() json.RawMessage {
	state, _ := json.Marshal(k) // It holds only a string.
	return state
}

// OfType leaves any other key to Pulumi, such as that of a stack which the program refers to.
func (k derivedKey) OfType(ctx context.Context, kind string, state json.RawMessage) (secrets.Manager, error) {
	var asked derivedKey
	isPassphrase := kind == passphrase.Type && json.Unmarshal(state, &asked) == nil
	if isPassphrase && asked.Salt == k.Salt {
		return stack.NewBatchingCachingSecretsManager(k), nil
	}
	return backendsecrets.DefaultProvider.OfType(ctx, kind, state)
}
