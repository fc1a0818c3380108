package engine

import (
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/seal"
)

func TestRelativePathsWorkInTheEnginesFolder(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	require.NoError(t, os.WriteFile("key", nil, 0o600))
	key := filepath.Join(dir, "key")

	var j job
	j.Key = &seal.Key{}
	j.Backend = "postgres://ann:word@db/state?sslrootcert=system&sslkey=key"
	j.Environ = []string{"GOOGLE_APPLICATION_CREDENTIALS=key", "AWS_CONFIG_FILE=./key", "AWS_PROFILE=key", "GOOGLE_CREDENTIALS={}"}
	require.Subset(t, j.environment(&workDir{}), []string{
		"GOOGLE_APPLICATION_CREDENTIALS=" + key, "AWS_CONFIG_FILE=" + key, "AWS_PROFILE=key", "GOOGLE_CREDENTIALS={}",
		"PGPASSWORD=word",
		"PULUMI_BACKEND_URL=postgres://ann@db/state?sslkey=" + url.QueryEscape(key) + "&sslrootcert=system",
	})
}
