package durable_test

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/durable"
)

func TestWriteFileMakesItsFolderAndReplacesWhole(t *testing.T) {
	name := filepath.Join(t.TempDir(), "a", "b", "state")
	require.NoError(t, durable.WriteFile(name, []byte("the first, which is longer"), 0o644))
	reader, err := os.Open(name)
	require.NoError(t, err)
	defer func() { require.NoError(t, reader.Close()) }()

	require.NoError(t, durable.WriteFile(name, []byte("second"), 0o600))
	content, err := os.ReadFile(name)
	require.NoError(t, err)
	require.Equal(t, "second", string(content))
	info, err := os.Stat(name)
	require.NoError(t, err)
	require.Equal(t, fs.FileMode(0o600), info.Mode().Perm())

	earlier, err := io.ReadAll(reader)
	require.NoError(t, err)
	require.Equal(t, "the first, which is longer", string(earlier), "a reader never sees a mix")
	require.Equal(t, []string{"state"}, namesIn(t, filepath.Dir(name)))
}

func TestAWriteThatFailsLeavesNoTemporaryFile(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, durable.MkdirAll(filepath.Join(dir, "taken", "by a folder")))

	require.Error(t, durable.WriteFile(filepath.Join(dir, "taken"), []byte("data"), 0o600))
	require.Equal(t, []string{"taken"}, namesIn(t, dir))
}

func TestErrorsArePassedOn(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.ErrorIs(t, durable.Sync(file), fs.ErrNotExist)

	require.NoError(t, durable.WriteFile(file, nil, 0o600))
	require.ErrorIs(t, durable.MkdirAll(filepath.Join(file, "below")), syscall.ENOTDIR)
}

func namesIn(t *testing.T, dir string) []string {
	names, err := fs.Glob(os.DirFS(dir), "*")
	require.NoError(t, err)
	return names
}
