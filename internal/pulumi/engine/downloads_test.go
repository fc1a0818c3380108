package engine

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/checkpoint"
)

// standInCLI notes its arguments, and installs an empty plugin.
const standInCLI = `#!/bin/sh
echo "$@" >> "$CALLS"
folder="$PULUMI_HOME/plugins/$3-$4-v$5"
mkdir -p "$folder" && touch "$folder/pulumi-$3-$4"
`

func TestThePluginsOfAStateAreInstalledBeforeTheEngineStarts(t *testing.T) {
	for name, c := range map[string]struct{ provider, inputs, installs, refusal string }{
		"installed":      {provider: "kubernetes", inputs: `{"version": "4.0.0"}`},
		"any version":    {provider: "kubernetes", inputs: `{}`},
		"bundled":        {provider: "pulumi-nodejs", inputs: `{}`},
		"another":        {provider: "kubernetes", inputs: `{"version": "4.1.0"}`, installs: "kubernetes 4.1.0"},
		"half installed": {provider: "kubernetes", inputs: `{"version": "4.2.0"}`, installs: "kubernetes 4.2.0"},
		"another cloud": {provider: "cloud", inputs: `{"version": "1.0.0", "__internal": {"pluginDownloadURL": "https://mirror"}}`,
			installs: "cloud 1.0.0 --server https://mirror"},
		"another package name": {provider: "widgets", installs: "kubernetes 4.34.0",
			inputs: `{"version": "1.0.0", "__internal": {"name": "kubernetes", "version": "4.34.0", "parameterization": ""}}`},
		"from git": {provider: "kubernetes", inputs: `{"__internal": {"pluginDownloadURL": "git://host/fork"}}`,
			refusal: "comes from a git repository"},
		"another plugin": {provider: "kubernetes", inputs: `{"__internal": {"name": "fork"}}`, refusal: "or another plugin"},
		"mapped": {provider: "kubernetes", inputs: `{"__internal": {"envVarMappings": {"EDGE": "PULUMI_K8S_HELM_DRIVER"}}}`,
			refusal: "envVarMappings that set PULUMI_K8S_HELM_DRIVER"},
	} {
		t.Run(name, func(t *testing.T) {
			home := t.TempDir()
			require.NoError(t, os.CopyFS(home, fstest.MapFS{
				"pulumi": {Data: []byte(standInCLI), Mode: 0o700},
				"calls":  {},
				"plugins/resource-kubernetes-v4.0.0/" + ProviderRole: {},
				"plugins/resource-kubernetes-v4.2.0/" + ProviderRole: {},
				"plugins/resource-kubernetes-v4.2.0.partial":         {},
			}))
			engine := New(Settings{
				Find:    func() (Binary, error) { return Binary{Path: filepath.Join(home, "pulumi")}, nil },
				Project: &Project{Dir: home, Runtime: "yaml"}, Home: home, TempDir: t.TempDir(),
				Environ: []string{"PATH=/usr/bin:/bin", "CALLS=" + filepath.Join(home, "calls")},
			})
			defer engine.Close()

			var provider checkpoint.Entry
			entry := `{"urn": "urn:pulumi:s::p::TYPE::a", "type": "TYPE", "custom": true, "id": "1", "inputs": ` + c.inputs + `}`
			require.NoError(t, json.Unmarshal([]byte(strings.ReplaceAll(entry, "TYPE", checkpoint.ProviderTypes+c.provider)), &provider))

			err := engine.EnsureProviders(t.Context(), &checkpoint.State{Entries: []checkpoint.Entry{provider}}, nil)
			if c.refusal == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, c.refusal)
			}

			calls, err := os.ReadFile(filepath.Join(home, "calls"))
			require.NoError(t, err)
			installed := strings.TrimPrefix(string(calls), "plugin install resource ")
			require.Equal(t, c.installs, strings.TrimSuffix(installed, " --exact --non-interactive\n"))
		})
	}
}
