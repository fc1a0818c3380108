package plan

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
)

// Helm 3 sends what a server-side apply refuses. The server's refusal says where, for every kind and with no schema
// to fetch.

var misfit = regexp.MustCompile(
	`(?m)(?:\): |^\s+)(\.\S.*?): (field not declared in schema|duplicate entries for key|element \d+: assoc)`)

// Tolerate reads the server's refusal of an apply, and changes how the object is sent so that it may pass. A list with a
// key twice, or with none, goes by patch, and a null that it does not take is left out. So is a field that it does not know, in a
// chart's object and unless the chart's own definition has it. Those are returned.
func (a *Apply) Tolerate(refusal error) (unknown []object.Path, changed bool) {
	for _, match := range misfit.FindAllStringSubmatch(statusOf(refusal).Message, -1) {
		byPatch := !strings.HasPrefix(match[2], "field")
		for _, path := range pathsTo(diff.Without(a.Desired, a.Released...).Object, match[1], nil) {
			switch {
			case byPatch:
				a.Released = append(a.Released, path)
				a.Ahead = Merge
			case diff.IsNull(a.Desired, path):
				a.Desired = diff.Without(a.Desired, path)
			case a.InRelease() && !defines(a.Definition, a.Version, path):
				a.Desired = diff.Without(a.Desired, path)
				unknown = append(unknown, path)
			default:
				continue
			}
			changed = true
		}
	}
	return unknown, a.dropRefusedNulls(refusal) || changed
}

// dropRefusedNulls leaves out what a create would have taken for absent, and an apply does not.
func (a *Apply) dropRefusedNulls(refusal error) (changed bool) {
	if refusal == nil {
		return false
	}
	for _, path := range diff.Nulls(a.Desired) {
		isBlamed := func(cause metav1.StatusCause) bool {
			return slices.ContainsFunc(pathsTo(a.Desired.Object, "."+cause.Field, nil), func(blamed object.Path) bool {
				return blamed.String() == path.String()
			})
		}
		if slices.ContainsFunc(statusOf(refusal).Details.Causes, isBlamed) {
			a.Desired = diff.Without(a.Desired, path)
			changed = true
		}
	}
	return changed
}

// Outgrown returns the fields in the server's refusal of an apply that the live definition lacks, and the stack's own has.
func (a *Apply) Outgrown(refusal error) []object.Path {
	var fields []object.Path
	for _, match := range misfit.FindAllStringSubmatch(statusOf(refusal).Message, -1) {
		for _, path := range pathsTo(a.Desired.Object, match[1], nil) {
			if strings.HasPrefix(match[2], "field") && defines(a.Definition, a.Version, path) {
				fields = append(fields, path)
			}
		}
	}
	return fields
}

var (
	elementStep = regexp.MustCompile(`^\[((?:"(?:[^"\\]|\\.)*"|[^\]"])*)\]`)
	keyField    = regexp.MustCompile(`(\w+)=("(?:[^"\\]|\\.)*"|[^,]*)`)
)

// pathsTo finds the fields of v that the server's form of a path stands for. That does not quote names with dots in them.
func pathsTo(v any, rest string, path object.Path) []object.Path {
	if rest == "" {
		return []object.Path{slices.Clone(path)}
	}

	var found []object.Path
	switch v := v.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			if below, ok := strings.CutPrefix(rest, "."+name); ok {
				found = append(found, pathsTo(v[name], below, append(path, object.Step{Field: name}))...)
			}
		}
	case []any:
		step := elementStep.FindStringSubmatch(rest)
		for i, element := range v {
			if step != nil && isElement(step[1], i, element) {
				found = append(found, pathsTo(element, rest[len(step[0]):], append(path, object.Step{Element: true, Index: i}))...)
			}
		}
	}
	return found
}

// isElement takes an index, or keys such as port=53,protocol="UDP". A key that the element lacks is a default.
func isElement(selector string, index int, element any) bool {
	keys := keyField.FindAllStringSubmatch(selector, -1)
	fields, _ := element.(map[string]any)
	for _, key := range keys {
		value := fields[key[1]]
		if value != nil && fmt.Sprint(value) != key[2] && strconv.Quote(fmt.Sprint(value)) != key[2] {
			return false
		}
	}
	return keys != nil || selector == strconv.Itoa(index)
}
