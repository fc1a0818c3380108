package shim

import (
	"os"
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

	for _, download := range []struct {
		file     string
		bypassed bool
	}{{"gcp/gcp", false}, {"k2/kubernetes", true}} {
		require.NoError(t, os.CopyFS(p.Private, fstest.MapFS{download.file: {}}))
		bypassed, err := p.Keep()
		require.NoError(t, err)
		require.Equal(t, download.bypassed, bypassed)
		require.FileExists(t, filepath.Join(p.User, download.file))
	}
	require.Equal(t, self, target("k2/kubernetes"))
}
