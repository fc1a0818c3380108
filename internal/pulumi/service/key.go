package service

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"

	"github.com/belay/belay/internal/base/seal"
)

// envelopePrefix starts what belay has encrypted. The data key follows, as the service has encrypted it, and then the data.
const envelopePrefix = "belay1:"

// Provider returns the secrets provider that the service gives a stack by default.
func (s *Stack) Provider() seal.Provider {
	settings, _ := json.Marshal(struct {
		URL     string `json:"url"`
		Owner   string `json:"owner"`
		Project string `json:"project"`
		Stack   string `json:"stack"`
	}{s.API, s.ID.Owner, s.ID.Project, s.ID.Stack.String()}) // It holds only strings.
	return seal.Provider{Type: seal.ByService, State: settings}
}

// Key opens that provider. It asks this stack's service, whichever one a file names, so that the token goes nowhere else.
func (s *Stack) Key() *seal.Key {
	c := &crypter{stack: s}
	return &seal.Key{Encrypter: c, Decrypter: c, ForState: direct{s}, Provider: s.Provider()}
}

// direct has the service encrypt a value itself, as the engine does.
type direct struct{ stack *Stack }

func (d direct) EncryptValue(ctx context.Context, plaintext string) (string, error) {
	ciphertext, err := d.stack.client.EncryptValue(ctx, d.stack.ID, []byte(plaintext))
	if err != nil {
		return "", failure("encrypt", err)
	}
	return base64.StdEncoding.EncodeToString(ciphertext), nil
}

// crypter sends the service only keys to encrypt: a snapshot is far larger than the values that it is made for.
type crypter struct {
	stack *Stack
	// opened maps each ciphertext that the service has been asked about to its plaintext.
	opened sync.Map
}

func (c *crypter) EncryptValue(ctx context.Context, plaintext string) (string, error) {
	key := make([]byte, config.SymmetricCrypterKeyBytes)
	_, _ = rand.Read(key) // It never fails.

	wrapped, err := direct{c.stack}.EncryptValue(ctx, base64.StdEncoding.EncodeToString(key))
	if err != nil {
		return "", err
	}

	sealed, err := config.NewSymmetricCrypter(key).EncryptValue(ctx, plaintext)
	return envelopePrefix + wrapped + ":" + sealed, err
}

// DecryptValue also opens the secrets in the state, which the service has encrypted itself.
func (c *crypter) DecryptValue(ctx context.Context, ciphertext string) (string, error) {
	envelope, isEnvelope := strings.CutPrefix(ciphertext, envelopePrefix)
	if !isEnvelope {
		return c.ask(ctx, ciphertext)
	}

	wrapped, sealed, _ := strings.Cut(envelope, ":")
	encoded, err := c.ask(ctx, wrapped)
	if err != nil {
		return "", err
	}

	key, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(key) != config.SymmetricCrypterKeyBytes {
		return "", fmt.Errorf("the service has answered with %d bytes that are no key", len(encoded))
	}
	return config.NewSymmetricCrypter(key).DecryptValue(ctx, sealed)
}

func (c *crypter) ask(ctx context.Context, ciphertext string) (string, error) {
	if plaintext, known := c.opened.Load(ciphertext); known {
		return plaintext.(string), nil
	}

	decoded, err := base64.StdEncoding.DecodeString(ciphertext)
	if err != nil {
		return "", err
	}
	plaintext, err := c.stack.client.DecryptValue(ctx, c.stack.ID, decoded)
	if err != nil {
		return "", failure("decrypt", err)
	}

	c.opened.Store(ciphertext, string(plaintext))
	return string(plaintext), nil
}
