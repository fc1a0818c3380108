package program

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/archive"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/asset"

	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/replay"
)

// maxAsset is the size of the largest that a revision keeps.
const maxAsset = 32 << 20

// has reports whether the asset's path leads to what was deployed.
func (f folder) has(wanted replay.Asset) bool {
	if wanted.IsArchive {
		found, err := archive.FromPathWithWD(wanted.Path, string(f))
		return err == nil && found.Hash == wanted.Hash
	}
	found, err := asset.FromPathWithWD(wanted.Path, string(f))
	return err == nil && found.Hash == wanted.Hash
}

// readAsset returns nil for one that is too large, or no longer what was deployed.
func (f folder) readAsset(wanted replay.Asset) (files []replay.File) {
	root, err := filepath.EvalSymlinks(f.path(wanted.Path))
	if err != nil {
		return nil
	}

	var size int64
	err = filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			return err
		}
		if size += info.Size(); size > maxAsset {
			return errors.New("it is too large")
		}

		name, nameErr := filepath.Rel(root, path)
		data, err := os.ReadFile(path)
		files = append(files, replay.File{Name: filepath.ToSlash(name), Executable: info.Mode()&0o100 != 0, Data: data})
		return errors.Join(nameErr, err)
	})
	if err != nil || !f.has(wanted) {
		return nil
	}
	return files
}

// stage writes a revision's files where the providers can read them, and returns their path. Its last part is the name, from
// which the engine tells the format of an archive.
func (s *Source) stage(key, name string, files []replay.File) (string, error) {
	parent, err := s.Engine.Runner.Folder()
	if err != nil {
		return "", err
	}

	root := filepath.Join(parent, object.Digest(key), name)
	for _, file := range files {
		if !filepath.IsLocal(file.Name) {
			return "", fmt.Errorf("the file %q is outside its chart", file.Name)
		}
		path, mode := filepath.Join(root, file.Name), fs.FileMode(0o644)
		if file.Executable {
			mode = 0o755
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, file.Data, mode)); err != nil {
			return "", fmt.Errorf("cannot write the files of a revision: %w", err)
		}
	}
	return root, nil
}
