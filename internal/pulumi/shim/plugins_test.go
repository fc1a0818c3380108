package shim

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

func TestPluginsAreMirroredAndDownloadsKept(t *testing.T) {
	p := Plugins{User: t.TempDir(), Private: filepath.Join(t.TempDir(), "plugins"), Shimmed: []string{"kubernetes"}}
	self, err := os.Executable()
	require.NoError(t, err)
	target := func(name string) string {
		path, err := os.Readlink(filepath.Join(p.Private, name))
		require.NoError(t, err)
		return path
	}

	require.NoError(t, os.CopyFS(p.User, fstest.MapFS{"k1/kubernetes": {}, "aws/aws": {}, "half/aws": {}, "half.partial": {}}))
	require.NoError(t, p.Mirror())
	require.Equal(t, self, target("k1/kubernetes"))
	require.Equal(t, filepath.Join(p.User, "k1/kubernetes"), target("k1/kubernetes"+realSuffix))
	require.Equal(t, filepath.Join(p.User, "aws/aws"), target("aws/aws"))
	require.NoDirExists(t, filepath.Join(p.Private, "half"))

	require.NoError(t, os.CopyFS(p.Private, fstest.MapFS{"gcp/gcp": {}, "k2/kubernetes": {}}))
	require.NoError(t, p.Keep())
	require.FileExists(t, filepath.Join(p.User, "gcp/gcp"))
	require.FileExists(t, filepath.Join(p.User, "k2/kubernetes"))
	require.Equal(t, self, target("k2/kubernetes"))
}

func TestEachProviderGetsAShim(t *testing.T) {
	p := Plugins{User: t.TempDir(), Private: t.TempDir()}
	const executable = "resource-aws-v7.0.0/pulumi-resource-aws"
	require.NoError(t, os.CopyFS(p.User, fstest.MapFS{executable: {}, executable + ".js": {}}))

	require.NoError(t, p.Mirror())
	require.FileExists(t, filepath.Join(p.Private, executable+realSuffix))
	require.NoFileExists(t, filepath.Join(p.Private, executable+".js"+realSuffix))
}

func TestAPluginWithNoExecutableGetsAShim(t *testing.T) {
	const name = "pulumi-resource-kubernetes"
	p := Plugins{User: t.TempDir(), Private: t.TempDir(), Shimmed: []string{name}}
	require.NoError(t, os.CopyFS(p.User, fstest.MapFS{
		"resource-kubernetes-v4.0.0/PulumiPlugin.yaml": {}, "resource-kubernetes-ingress-v1.0.0/PulumiPlugin.yaml": {},
	}))

	require.NoError(t, p.Mirror())
	require.FileExists(t, filepath.Join(p.Private, "resource-kubernetes-v4.0.0", name))
	require.NoFileExists(t, filepath.Join(p.Private, "resource-kubernetes-ingress-v1.0.0", name))
}

func TestAShimThatCannotFindBelayStartsNothing(t *testing.T) {
	plugin, folder := filepath.Join(t.TempDir(), "pulumi-resource-kubernetes"), t.TempDir()
	require.NoError(t, os.WriteFile(plugin, []byte("#!/bin/sh\necho started\n"), 0o700))
	require.NoError(t, Place(plugin, folder))

	// The argument keeps an executable that takes itself for no shim from running the tests again.
	shim := exec.CommandContext(t.Context(), filepath.Join(folder, filepath.Base(plugin)), "-test.run=^$")
	shim.Env = []string{serverVariable + "="}
	output, err := shim.CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(output), "BELAY_SHIM does not reach it")
	require.NotContains(t, string(output), "started")
}
