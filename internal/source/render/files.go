package render

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// IsManifest reports whether a file has the extension of a manifest.
func IsManifest(file string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(file)))
}

// expand returns the files that a file, folder or glob stands for.
func (r renderer) expand(pattern string) ([]string, error) {
	// A path that exists is taken as it is, whatever characters it holds.
	if info, err := os.Stat(r.Config.Path(pattern)); err == nil {
		if !info.IsDir() {
			return []string{r.Config.Path(pattern)}, nil
		}
		files, err := r.walk(r.Config.Path(pattern), nil)
		if err == nil && len(files) == 0 {
			err = fmt.Errorf("the folder %s holds no .yaml, .yml or .json file", pattern)
		}
		return files, err
	} else if !strings.ContainsAny(pattern, "*?[{") {
		return nil, fmt.Errorf("%s: %w", pattern, errors.Unwrap(err))
	}
	base, rest := doublestar.SplitPattern(filepath.ToSlash(pattern))
	matches, err := doublestar.Glob(os.DirFS(r.Config.Path(base)), rest, doublestar.WithFailOnIOErrors())
	var files []string
	for _, match := range matches {
		if err == nil && !strings.Contains("/"+match, "/.") {
			var found []string
			found, err = r.walk(filepath.Join(r.Config.Path(base), match), nil)
			files = append(files, found...)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the glob %s: %w", pattern, err)
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("the glob %s matches nothing", pattern)
	}
	return files, nil
}

// walk follows links: a manifest that was passed over would look like one to delete.
func (r renderer) walk(path string, above []fs.FileInfo) ([]string, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.IsDir() && IsManifest(path) && filepath.Clean(path) != filepath.Clean(r.Config.File):
		return []string{path}, nil
	case !info.IsDir() || slices.ContainsFunc(above, func(dir fs.FileInfo) bool { return os.SameFile(dir, info) }):
		return nil, nil
	}
	entries, err := os.ReadDir(path)
	var files []string
	for _, entry := range entries {
		if err == nil && !strings.HasPrefix(entry.Name(), ".") {
			var found []string
			found, err = r.walk(filepath.Join(path, entry.Name()), append(above, info))
			files = append(files, found...)
		}
	}
	return files, err
}
