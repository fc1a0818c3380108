package engine

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

func TestAProjectCannotStartKubernetesFromAPath(t *testing.T) {
	const head = "name: p\nruntime: yaml\n"
	for declared, want := range map[string]string{
		"plugins: {providers: [{name: kubernetes, path: ./bin}]}": "plugins gives a path for kubernetes",
		"plugins: {providers: [{name: k8s, path: ./bin}]}":        "plugins gives a path for k8s",
		"packages: {kubernetes: ./bin}":                           "packages gives a path for kubernetes",
		"packages: {kubernetes: {source: ./absent}}":              "packages gives a path for kubernetes",
		"packages: {kubernetes: my builds}":                       "packages gives a path for kubernetes",
		"packages: {widgets: ./bin/pulumi-resource-kubernetes}":   "packages gives a path for widgets",
		"packages: {linked: ./bin}":                               "packages gives a path for linked",
		"packages: {outer: ./outer}":                              "PulumiPlugin.yaml: packages gives a path for kubernetes",
		"packages: {broken: ./broken}":                            "cannot tell which plugins the package broken starts",
		"packages: {kubernetes: github.com/me/kubernetes@v1.0.0}": "comes from a git repository",

		"packages: {kubernetes: kubernetes@4.25.0}":          "",
		"packages: {widgets: kubernetes}":                    "",
		"packages: {cloud: ./bin}":                           "",
		"packages: {cycle: ./cycle}":                         "",
		"plugins: {providers: [{name: cloud, path: ./bin}]}": "",
	} {
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, fstest.MapFS{
			"Pulumi.yaml":                    {Data: []byte(head + declared)},
			"Pulumi.yml":                     {Data: []byte(head)}, // The engine passes over this one.
			"bin/pulumi-resource-kubernetes": {},
			"bin/pulumi-resource-cloud":      {},
			"bin/pulumi-resource-linked":     {Data: []byte(ProviderRole), Mode: fs.ModeSymlink},
			"my builds/notes":                {},
			"kubernetes/app.yaml":            {},
			"outer/PulumiPlugin.yaml":        {Data: []byte("runtime: yaml\npackages: {kubernetes: ./bin}")},
			"cycle/PulumiPlugin.yaml":        {Data: []byte("runtime: yaml\npackages: {cycle: ./cycle}")},
			"broken/PulumiPlugin.yaml":       {Data: []byte("[")},
		}))
		project, err := LoadProject(dir)
		require.NoError(t, err, declared)

		if want == "" {
			require.NoError(t, project.Check(), declared)
		} else {
			require.ErrorContains(t, project.Check(), want, declared)
		}
	}
}

func TestAProjectMayBeNewerThanBelay(t *testing.T) {
	dir := t.TempDir()
	const file = "\ufeffname: shop\nruntime: {name: nodejs}\nconfig: stacks\n" +
		"packages: {widgets: {source: kubernetes, extensions: [a]}}"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "Pulumi.yaml"), []byte(file), 0o600))

	project, err := LoadProject(dir)
	require.NoError(t, err)
	require.NoError(t, project.Check())
	require.Equal(t, []string{"shop", "nodejs", filepath.Join(dir, "stacks")},
		[]string{project.Name, project.Runtime, project.StackDir})
}
