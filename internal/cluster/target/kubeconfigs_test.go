package target

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/cluster"
)

func kubeconfigOf(name string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: %[1]s, contexts: [{name: %[1]s, context: {cluster: %[1]s}}],
  clusters: [{name: %[1]s, cluster: {server: "https://127.0.0.1:1/%[1]s"}}]}`, name)
}

// inHome returns the kubeconfigs of a stack whose own is ~/stack, on a machine where KUBECONFIG is ~/ambient.
func inHome(t *testing.T, program string) kubeconfigs {
	home := t.TempDir()
	for _, name := range []string{"stack", "ambient", "beside"} {
		require.NoError(t, os.WriteFile(filepath.Join(home, name), []byte(kubeconfigOf(name)), 0o600))
	}
	env := map[string]string{"HOME": home, "KUBECONFIG": filepath.Join(home, "ambient")}
	return kubeconfigs{
		settings: Settings{Dir: home, Getenv: func(name string) string { return env[name] }},
		stack:    config.Stack{Program: program, Cluster: config.Cluster{Kubeconfig: "~/stack", Context: "stack"}},
	}
}

func TestWhereAProvidersSettingsLead(t *testing.T) {
	for name, c := range map[string]struct {
		program string
		address cluster.Address
		want    string
	}{
		"nowhere":                          {want: "stack"},
		"to a file beside the program":     {address: cluster.Address{Kubeconfig: "beside"}, want: "beside"},
		"to a kubeconfig's text":           {address: cluster.Address{Kubeconfig: kubeconfigOf("text")}, want: "text"},
		"to a context of the machine":      {address: cluster.Address{Context: "ambient"}},
		"which plain Pulumi would find":    {"infra", cluster.Address{Context: "ambient"}, "ambient"},
		"to another cluster of the config": {"infra", cluster.Address{Context: "ambient", Cluster: "stack"}, "stack"},
	} {
		kubeconfig, context, err := inHome(t, c.program).providerContext(c.address)
		require.NoError(t, err, name)

		var got string
		if found := kubeconfig.Contexts[context]; found != nil {
			got = found.Cluster
		}
		require.Equal(t, c.want, got, name)
	}
}

func TestAKubeconfigThatDoesNotParseIsNotQuoted(t *testing.T) {
	_, _, err := inHome(t, "").providerContext(cluster.Address{Kubeconfig: "users: hunter22"})
	require.EqualError(t, err, "its kubeconfig is neither a file here nor the text of one")
}

func TestWhatAnSDKFillsInIsNoChoiceOfTheProgram(t *testing.T) {
	k := inHome(t, "infra")

	require.True(t, k.isAmbient(cluster.Address{}))
	require.True(t, k.isAmbient(cluster.Address{Kubeconfig: k.settings.Getenv("KUBECONFIG"), Context: "stack"}))
	require.False(t, k.isAmbient(cluster.Address{Context: "ambient"}))
	require.False(t, k.isAmbient(cluster.Address{Kubeconfig: "beside"}))
}
