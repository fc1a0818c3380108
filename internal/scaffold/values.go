package scaffold

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/internal/source/render"
)

const (
	valuesDir    = "values"
	plainSuffix  = ".values.yaml"
	secretSuffix = ".secret.yaml"
)

// valuesFiles holds the values that are to be written, by their paths from the config's folder.
type valuesFiles map[string]helm.Values

// add sorts a release's values into files of a name, and returns the lines of its workload that name them.
func (f valuesFiles) add(name string, release helm.Installed, objects []*object.Object) (lines []string) {
	secrets := redact.Telltale(release.Values, objects)
	for _, value := range redact.Scalars(release.Values) {
		if len(redact.Assigned(value)) > 0 {
			secrets = append(secrets, value)
		}
	}

	plain, secret := splitValues(release.Values, secrets)
	if file := valuesDir + "/" + name + plainSuffix; len(plain) > 0 {
		f[file] = plain
		lines = []string{"    valuesFiles: [" + file + "]"}
	}

	if len(secret) == 0 {
		return append(lines, "    secretValuesFiles: []")
	}
	file := valuesDir + "/" + name + secretSuffix
	f[file] = secret
	return append(lines, "    secretValuesFiles: ["+file+"]")
}

// splitValues returns two sets of values that merge into the given one. A list goes whole, since Helm merges none.
func splitValues(values helm.Values, secrets []string) (plain, secret helm.Values) {
	plain = helm.Values{}
	secret = helm.Values{}
	for name, value := range values {
		inner, isMap := value.(helm.Values)
		switch {
		case !holdsAny(value, secrets):
			plain[name] = value
		case !isMap:
			secret[name] = value
		default:
			plain[name], secret[name] = splitValues(inner, secrets)
			if len(plain[name].(helm.Values)) == 0 {
				delete(plain, name)
			}
		}
	}
	return plain, secret
}

func holdsAny(value any, secrets []string) bool {
	return slices.ContainsFunc(redact.Scalars(value), func(text string) bool {
		return slices.ContainsFunc(secrets, func(secret string) bool { return secret != "" && strings.Contains(text, secret) })
	})
}

func (f valuesFiles) secret() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f)), func(file string) bool { return !strings.HasSuffix(file, secretSuffix) })
}

// write overwrites nothing, and has git ignore the secrets before they are there.
func (f valuesFiles) write(root string) error {
	contents := map[string][]byte{}
	for file, values := range f {
		if _, err := os.Lstat(filepath.Join(root, file)); err == nil {
			return fault.New(fault.Input, "%s exists already, so nothing was written", filepath.Join(root, file)).
				WithHint("Move it away, or write the config to another folder with -f.")
		}
		content, err := render.EncodeValues(values)
		if err != nil {
			return fault.New(fault.Input, "nothing was written, since %s cannot hold the release's values: %w", file, err).
				WithHint("Instead, %s", byHand)
		}
		contents[file] = content
	}
	if len(f) == 0 {
		return nil
	}

	if err := os.MkdirAll(filepath.Join(root, valuesDir), 0o755); err != nil {
		return err
	}
	gitignore := filepath.Join(root, valuesDir, ".gitignore")
	ignored, _ := os.ReadFile(gitignore) // There may be none yet.
	if len(f.secret()) > 0 && !slices.Contains(strings.Fields(string(ignored)), "*"+secretSuffix) {
		if err := writeFile(gitignore, "\n*"+secretSuffix+"\n", os.O_APPEND, 0o644); err != nil {
			return err
		}
	}
	for file, content := range contents {
		mode := os.FileMode(0o644)
		if strings.HasSuffix(file, secretSuffix) {
			mode = 0o600
		}
		if err := writeFile(filepath.Join(root, file), string(content), os.O_EXCL, mode); err != nil {
			return err
		}
	}
	return nil
}

func (f valuesFiles) notes() (notes []string) {
	if secret := f.secret(); len(secret) > 0 {
		notes = append(notes, "put the values that look like secrets in "+strings.Join(secret, ", ")+", which git ignores")
	}
	if len(f) > len(f.secret()) {
		notes = append(notes, "look through "+valuesDir+"/*.values.yaml for any other secret before you commit them")
	}
	return notes
}
