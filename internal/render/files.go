package render

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/getsops/sops/v3/decrypt"

	"github.com/belay/belay/internal/redact"
	"github.com/belay/belay/internal/text"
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

var sopsMAC = regexp.MustCompile(`\bmac"?:\s*"?ENC\[AES256_GCM`)

// read returns a file's text, decrypted in memory if SOPS has encrypted it.
func (r renderer) read(file string) (data []byte, encrypted bool, err error) {
	if data, err = text.ReadFile(file); err != nil || !isEncrypted(data) {
		return data, false, err
	}
	format := "yaml"
	if strings.EqualFold(filepath.Ext(file), ".json") {
		format = "json"
	}
	plain, err := decrypt.Data(data, format)
	if err != nil {
		return nil, true, fmt.Errorf("SOPS cannot decrypt it; is its age key in SOPS_AGE_KEY or SOPS_AGE_KEY_FILE? (%w)", err)
	}
	sealed, opened := split(data), split(plain)
	for i := range min(len(sealed), len(opened)) {
		before, _ := sealed[i].decode() // Errors show when the caller parses the text.
		after, _ := opened[i].decode()
		r.learn(before, after, "")
	}
	return plain, true, nil
}

func isEncrypted(data []byte) bool {
	if !strings.Contains(string(data), "ENC[AES256_GCM") || !sopsMAC.Match(data) {
		return false
	}
	// A ConfigMap may carry an encrypted file as data, which is not for belay to open.
	return slices.ContainsFunc(split(data), func(d document) bool {
		value, _ := d.decode()
		fields, _ := value.(map[string]any)
		return fields["sops"] != nil
	})
}

// learn tells the redactor of each value that was encrypted, other than those that name the object.
func (r renderer) learn(sealed, opened any, key string) {
	switch sealed := sealed.(type) {
	case string:
		if strings.HasPrefix(sealed, "ENC[") {
			r.Redactor.Add(redact.Candidates(map[string]any{key: opened}, false)...)
		}
	case []any:
		if list, ok := opened.([]any); ok {
			for _, element := range list {
				r.learn("ENC[", element, key)
			}
		}
	case map[string]any:
		fields, _ := opened.(map[string]any)
		for name, value := range sealed {
			if key != "" || !slices.Contains([]string{"apiVersion", "kind", "metadata", "type"}, name) {
				r.learn(value, fields[name], name)
			}
		}
	}
}
