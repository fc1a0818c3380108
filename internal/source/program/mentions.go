package program

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// largestSource bounds the files that are read. A larger one is generated.
const largestSource = 1 << 20

// Mentions returns those of some names that a project's source has as a word.
func Mentions(dir string, names []string) (mentioned []string, _ error) {
	missing := map[string]*regexp.Regexp{}
	for _, name := range names {
		missing[name] = regexp.MustCompile(`(^|\W)` + regexp.QuoteMeta(name) + `(\W|$)`)
	}

	err := filepath.WalkDir(dir+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && filepath.Clean(path) != dir && holdsNoSource(entry.Name()):
			return fs.SkipDir
		case !isSource(entry):
			return nil
		}

		content, err := os.ReadFile(path)
		maps.DeleteFunc(missing, func(_ string, word *regexp.Regexp) bool { return word.Match(content) })
		return err
	})
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return missing[name] != nil }), err
}

func holdsNoSource(folder string) bool {
	return strings.HasPrefix(folder, ".") || slices.Contains([]string{"node_modules", "vendor", "venv", "bin", "obj"}, folder)
}

func isSource(entry fs.DirEntry) bool {
	extensions := []string{".ts", ".js", ".mjs", ".cjs", ".py", ".go", ".cs", ".fs", ".vb", ".java", ".yaml", ".yml"}
	if !entry.Type().IsRegular() || !slices.Contains(extensions, filepath.Ext(entry.Name())) {
		return false
	}
	info, err := entry.Info()
	return err == nil && info.Size() <= largestSource
}
