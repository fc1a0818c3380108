package scaffold

import (
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/helm"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/redact"
)

const (
	valuesDir    = "values"
	secretSuffix = ".secret.yaml"
)

// valuesFiles holds the values that are to be written, by their paths from the config's folder.
type valuesFiles map[string]helm.Values

// add sorts a release's values into files, and returns the lines of its workload that name them.
func (f valuesFiles) add(release helm.Installed, objects []*object.Object) (lines []string) {
	secrets := redact.Telltale(release.Values, objects)
	for _, value := range redact.Scalars(release.Values) {
		if len(redact.Assigned(value)) > 0 {
			secrets = append(secrets, value)
		}
	}

	plain, secret := splitValues(release.Values, secrets)
	if file := valuesDir + "/" + release.Name + ".values.yaml"; len(plain) > 0 {
		f[file], lines = plain, []string{"    valuesFiles: [" + file + "]"}
	}

	if len(secret) == 0 {
		return append(lines, "    secretValuesFiles: []")
	}
	file := valuesDir + "/" + release.Name + secretSuffix
	f[file] = secret
	return append(lines, "    secretValuesFiles: ["+file+"]")
}

// splitValues returns two sets of values that merge into the given one. A list goes whole, since Helm merges none.
func splitValues(values helm.Values, secrets []string) (plain, secret helm.Values) {
	plain, secret = helm.Values{}, helm.Values{}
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

// largeNumbers returns the paths of the values that a template prints as 1e+06 if they come from a file, and not if from --set.
func largeNumbers(path string, value any) (paths []string) {
	switch value := value.(type) {
	case float64:
		if value == math.Trunc(value) && math.Abs(value) >= 1e6 {
			paths = []string{path}
		}
	case []any:
		for i, element := range value {
			paths = append(paths, largeNumbers(fmt.Sprintf("%s[%d]", path, i), element)...)
		}
	case helm.Values:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			paths = append(paths, largeNumbers(path+"."+name, value[name])...)
		}
	}
	return paths
}

func (f valuesFiles) secret() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f)), func(file string) bool { return !strings.HasSuffix(file, secretSuffix) })
}

// write overwrites nothing, and has git ignore the secrets before they are there.
func (f valuesFiles) write(root string) error {
	for file := range f {
		if _, err := os.Lstat(filepath.Join(root, file)); err == nil {
			return fault.New(fault.Input, "%s exists already, so nothing was written", filepath.Join(root, file)).
				WithHint("Move it away, or write the config to another folder with -f.")
		}
	}
	if len(f) == 0 {
		return nil
	}

	err := os.MkdirAll(filepath.Join(root, valuesDir), 0o755)
	if err == nil && len(f.secret()) > 0 {
		err = writeFile(filepath.Join(root, valuesDir, ".gitignore"), "\n*"+secretSuffix+"\n", os.O_APPEND, 0o644)
	}
	for file, values := range f {
		content, _ := yaml.Marshal(values) // They were parsed from JSON.
		mode := os.FileMode(0o644)
		if strings.HasSuffix(file, secretSuffix) {
			mode = 0o600
		}
		if err == nil {
			err = writeFile(filepath.Join(root, file), string(content), os.O_EXCL, mode)
		}
	}
	return err
}

func (f valuesFiles) notes() (notes []string) {
	if secret := f.secret(); len(secret) > 0 {
		notes = append(notes, "put the values that look like secrets in "+strings.Join(secret, ", ")+", which git ignores")
	}
	if len(f) > len(f.secret()) {
		notes = append(notes, "look through "+valuesDir+"/*.values.yaml for any other secret before you commit them")
	}
	for _, file := range slices.Sorted(maps.Keys(f)) {
		if paths := largeNumbers("", f[file]); len(paths) > 0 {
			notes = append(notes, "a chart may print a large number from a file as 1e+06. If the plan shows that as a change, put "+
				strings.Join(paths, ", ")+" in quotes in "+file)
		}
	}
	return notes
}
