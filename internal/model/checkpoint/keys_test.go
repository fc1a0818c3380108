package checkpoint_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/seal/sealtest"
	"github.com/belay/belay/internal/model/checkpoint"
	st "github.com/belay/belay/internal/model/checkpoint/checkpointtest"
)

func TestTheKeptKeyOutlivesANewPassphraseAndIsInNoEntry(t *testing.T) {
	ctx, old, next := t.Context(), sealtest.Keyring("old").Key(), sealtest.Keyring("new").Key()
	kept, err := checkpoint.KeepKey(ctx, old)
	require.NoError(t, err)

	for _, settings := range []map[string]any{{"region": "north"}, {"__internal": map[string]any{}}} {
		state := st.New()
		state.Entries = []checkpoint.Entry{
			checkpoint.Provider("urn:pulumi:dev::shop::pulumi:providers:a::b", "pulumi:providers:a", settings),
		}
		toStore, asRead := checkpoint.WithKeptKey(state, *kept)
		require.Equal(t, state.Entries, asRead.Entries)

		changed, err := checkpoint.Reencrypted(ctx, toStore.Bytes(), old, next)
		require.NoError(t, err)
		read, err := checkpoint.Parse(changed)
		require.NoError(t, err)
		require.JSONEq(t, string(state.Entries[0].StoredInputs()), string(read.Entries[0].StoredInputs()))

		material, err := read.KeptKey.Open(ctx, next)
		require.NoError(t, err)
		require.Equal(t, old.Derived, material.Derived)
		_, err = read.KeptKey.Open(ctx, old)
		require.Error(t, err)
	}
}

func TestARewrittenEntryKeepsItsSecretsEncrypted(t *testing.T) {
	ctx, key := t.Context(), sealtest.Keyring("key").Key()
	inner := map[string]any{"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "ciphertext": `"CANARY"`}
	secret, err := checkpoint.Encrypt(ctx, key, map[string]any{"chart": "old", "password": inner}) // The engine nests one so.
	require.NoError(t, err)
	outputs, err := json.Marshal(map[string]any{"chart": "old", "__inputs": secret})
	require.NoError(t, err)
	entry := st.With(st.With(st.Cloud("a", "one"), "inputs", `{"chart": "old"}`), "outputs", string(outputs))

	edited, err := checkpoint.Rewritten(ctx, entry, key, func(part map[string]any, _ bool) { part["chart"] = "new" })
	require.NoError(t, err)
	stored, err := edited.MarshalJSON()
	require.NoError(t, err)
	require.NotContains(t, string(stored), "CANARY")

	opened, err := checkpoint.Opened(ctx, edited, key)
	require.NoError(t, err)
	require.Contains(t, string(opened), "CANARY")
	require.NotContains(t, string(opened), "old")
}

func TestEntriesExchangeTheirResourcesAndKeepTheirPlaces(t *testing.T) {
	old, successor := checkpoint.Exchanged(st.With(st.Cloud("a", "one"), "delete", "true"),
		st.With(st.Cloud("a", "two"), "protect", "true"))
	require.Equal(t, []any{"two", true, "one", true}, []any{old.ID, old.Delete, successor.ID, successor.Protect})

	abandoned := checkpoint.Abandoned(successor)
	require.True(t, abandoned.RetainOnDelete && !abandoned.Protect)
}
