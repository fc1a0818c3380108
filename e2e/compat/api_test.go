package compat_test

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/exp/apidiff"
)

const module = "github.com/belay/belay"

func TestGoAPIOfTheReleaseRemains(t *testing.T) {
	released, current := trees(t)
	was := released.publicPackages(t)
	require.Contains(t, was, module+"/orchestrator")

	requireCompatible(t, breaks(was, current.publicPackages(t), comparePackages))
}

// publicPackages loads the packages that users import. Each one's export data is complete, so no dependency is read.
func (tr tree) publicPackages(t *testing.T) map[string]*types.Package {
	t.Helper()
	libraries := tr.run(t, "go", "list", "-find", "-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, "./...")
	paths := slices.DeleteFunc(strings.Fields(string(libraries)), isPrivate)

	exports := map[string]string{}
	listed := tr.run(t, "go", append([]string{"list", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, paths...)...)
	for line := range strings.Lines(string(listed)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
	}

	open := func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) }
	loader := importer.ForCompiler(token.NewFileSet(), "gc", open)
	packages := map[string]*types.Package{}
	for _, path := range paths {
		loaded, err := loader.Import(path)
		require.NoError(t, err)
		packages[path] = loaded
	}
	return packages
}

func isPrivate(path string) bool {
	return strings.Contains(path+"/", "/internal/") || strings.HasPrefix(path+"/", module+"/e2e/")
}

func comparePackages(was, is *types.Package) []string {
	var found []string
	for _, change := range apidiff.Changes(was, is).Changes {
		if !change.Compatible {
			found = append(found, change.Message)
		}
	}
	return found
}

func TestIsPrivate(t *testing.T) {
	for dir, want := range map[string]bool{
		"config": false, "orchestrator/result": false, "internals": false,
		"internal/state": true, "orchestrator/internal": true, "e2e": true, "e2e/proxy": true,
	} {
		require.Equal(t, want, isPrivate(module+"/"+dir), dir)
	}
}

func TestComparePackages(t *testing.T) {
	check := func(source string) *types.Package {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "p.go", "package p; "+source, 0)
		require.NoError(t, err)
		checked, err := new(types.Config).Check("p", files, []*ast.File{file}, nil)
		require.NoError(t, err)
		return checked
	}

	for _, c := range []struct{ was, is, want string }{
		{"type T struct{ A int }", "type T struct{ A, B int }; func F() {}", ""},
		{"func f() {}", "", ""},
		{"type T struct{ A int }", "type T struct{}", "T.A: removed"},
		{"func F() {}", "func F(int) {}", "F: changed from func() to func(int)"},
		{`const C = "a"`, `const C = "b"`, `C: value changed from "a" to "b"`},
	} {
		require.Equal(t, c.want, strings.Join(comparePackages(check(c.was), check(c.is)), "\n"), c.is)
	}
}
