package embedded

import (
	"bytes"
	"encoding/hex"
	"os"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/secrets/passphrase"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/pulumi/engine"
)

func TestTheEngineIsThisExecutable(t *testing.T) {
	binary, err := Engine()()
	require.NoError(t, err)
	self, err := os.Executable()
	require.NoError(t, err)
	require.Equal(t, engine.Binary{Path: self, Embedded: true}, binary)
}

func TestParseCommandTakesTheAutomationAPIsFlags(t *testing.T) {
	c, err := parseCommand([]string{"up", "--yes", "--skip-preview", "--stack", "dev", "--parallel=8", "--refresh",
		"--target=urn:a,b", "--target=urn:c", "--client=127.0.0.1:1", "--non-interactive"})
	require.NoError(t, err)
	c.flags = nil
	require.Equal(t, command{verb: "up", stack: "dev", parallel: 8, refresh: true, targets: []string{"urn:a,b", "urn:c"},
		client: "127.0.0.1:1"}, c)

	_, err = parseCommand([]string{"up", "--continue-on-error"})
	require.ErrorContains(t, err, "unknown flag")
}

func TestEachPolicyPackNeedsAConfigIfAnyHasOne(t *testing.T) {
	_, err := command{policyPacks: []string{"a", "b"}, policyPackFiles: []string{"a.json"}}.options(nil, backend.UpdateOperation{})
	require.ErrorContains(t, err, "each needs one")
}

func TestTheKeyFromBelayStandsInForThePassphrase(t *testing.T) {
	key := bytes.Repeat([]byte{7}, config.SymmetricCrypterKeyBytes)
	t.Setenv(engine.KeyVariable, hex.EncodeToString(key))

	manager, provider, err := secretsOf(t.Context(), nil, &workspace.ProjectStack{EncryptionSalt: "v1:salt"})
	require.NoError(t, err)
	require.Empty(t, os.Getenv(engine.KeyVariable), "no plugin must inherit it")
	require.Equal(t, passphrase.Type, manager.Type())
	require.JSONEq(t, `{"salt": "v1:salt"}`, string(manager.State()))

	encrypted, err := config.NewSymmetricCrypter(key).EncryptValue(t.Context(), "hunter2")
	require.NoError(t, err)
	ofState, err := provider.OfType(t.Context(), manager.Type(), manager.State())
	require.NoError(t, err)
	decrypted, err := ofState.Decrypter().DecryptValue(t.Context(), encrypted)
	require.NoError(t, err)
	require.Equal(t, "hunter2", decrypted)
}
