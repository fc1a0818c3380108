package tools

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// BuildKubernetesPlugin builds the plugin of the checkout at root into a folder. It needs KUBERNETES_SCHEMA to name the
// file beside it, which has its name and .json.
func BuildKubernetesPlugin(ctx context.Context, root, folder string) (string, error) {
	plugin := filepath.Join(folder, "pulumi-resource-kubernetes")
	run := func(args ...string) ([]byte, error) {
		command := exec.CommandContext(ctx, "go", args...)
		command.Dir = root
		command.Stderr = os.Stderr
		return command.Output()
	}

	_, buildErr := run("build", "-ldflags=-s -w", "-o", plugin, "./e2e/testdata/provider")
	dir, listErr := run("list", "-m", "-f", "{{.Dir}}", "github.com/pulumi/pulumi-kubernetes/provider/v4")
	schema, readErr := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "cmd/pulumi-resource-kubernetes/schema.json"))
	if err := errors.Join(buildErr, listErr, readErr); err != nil {
		return "", err
	}

	schema, err := trimSchema(schema)
	return plugin, errors.Join(err, os.WriteFile(plugin+".json", schema, 0o600))
}

// trimSchema keeps the resources that the tests and the demo declare, since the language host reads the whole schema at each
// start.
func trimSchema(whole []byte) ([]byte, error) {
	var schema struct {
		Name                        string
		Provider, Config            json.RawMessage
		Resources, Types, Functions map[string]json.RawMessage
	}
	if err := json.Unmarshal(whole, &schema); err != nil {
		return nil, err
	}

	declared := regexp.MustCompile(
		`:(ConfigMap|ConfigMapPatch|Secret|ServiceAccount|Deployment|StatefulSet|Namespace|Service|ClusterRole|` +
			`Release|ConfigGroup)$|/v4:Chart$`)
	maps.DeleteFunc(schema.Resources, func(token string, _ json.RawMessage) bool { return !declared.MatchString(token) })

	types, reference := map[string]json.RawMessage{}, regexp.MustCompile(`"#/types/([^"]+)"`)
	for pending := append(slices.Collect(maps.Values(schema.Resources)), schema.Provider); len(pending) > 0; pending = pending[1:] {
		for _, match := range reference.FindAllStringSubmatch(string(pending[0]), -1) {
			if token := match[1]; types[token] == nil {
				types[token] = schema.Types[token]
				pending = append(pending, types[token])
			}
		}
	}
	return json.Marshal(map[string]any{"name": schema.Name, "provider": schema.Provider, "config": schema.Config,
		"resources": schema.Resources, "types": types})
}
