package tools

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

func TestDownloadChecksTheChecksum(t *testing.T) {
	var archive bytes.Buffer
	zip := gzip.NewWriter(&archive)
	files := tar.NewWriter(zip)
	require.NoError(t, files.AddFS(fstest.MapFS{"etcd-v1/etcd": {Data: []byte("the program")}}))
	require.NoError(t, files.Close())
	require.NoError(t, zip.Close())
	server := httptest.NewServer(http.FileServerFS(fstest.MapFS{
		"etcd.tar.gz": {Data: archive.Bytes()},
		"good":        {Data: fmt.Appendf(nil, "00  other.tar.gz\n%x  etcd.tar.gz\n", sha256.Sum256(archive.Bytes()))},
		"bad":         {Data: fmt.Appendf(nil, "%x  other.tar.gz\n", sha256.Sum256(archive.Bytes()))},
	}))
	defer server.Close()
	target := filepath.Join(t.TempDir(), "bin", "etcd")

	require.ErrorContains(t, release{server.URL + "/etcd.tar.gz", server.URL + "/bad"}.download(t.Context(), target), "checksum")
	require.NoFileExists(t, target)
	require.NoError(t, release{server.URL + "/etcd.tar.gz", server.URL + "/good"}.download(t.Context(), target))
	content, err := os.ReadFile(target)
	require.NoError(t, err)
	require.Equal(t, "the program", string(content))
}
