package checkpoint_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/checkpoint"
)

func referenceTo(name, outputs string) string {
	return fmt.Sprintf(`{"urn":%q,"type":"pulumi:pulumi:StackReference","id":%q,"outputs":{"outputs":%s}}`,
		urnOf(name), name, outputs)
}

func TestAReferenceNamesItsStackInAnyForm(t *testing.T) {
	for name, project := range map[string]string{"prod": "own", "acme/prod": "own", "acme/network/prod": "network"} {
		references := checkpoint.References(stateWith(t, "", referenceTo(name, "{}")), "own")
		require.Equal(t, checkpoint.Name{Project: project, Stack: "prod"}, references[0].To)
	}
}

func TestItTakesEvidenceThatAnOutputIsNotRead(t *testing.T) {
	state := stateWith(t, "", referenceTo("prod", `{"address": "10.0.0.1", "port": 80, "spare": "unused"}`),
		thing("app", `,"inputs":{"url":"http://10.0.0.1"}`))
	reference := checkpoint.References(state, "own")[0]

	require.True(t, reference.Reads("address", []string{"port"}), "its value is in the state")
	require.True(t, reference.Reads("port", []string{"port"}), "its name is in the source")
	require.False(t, reference.Reads("spare", []string{"port"}))
	require.True(t, reference.Reads("spare", nil), "the source does not tell")
	require.False(t, reference.Reads("later", nil))

	hidden := referenceTo("prod", `{"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "ciphertext": "x"}`)
	require.True(t, checkpoint.References(stateWith(t, "", hidden), "own")[0].Reads("spare", []string{"port"}))
}
