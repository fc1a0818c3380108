package compat_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// goBlock matches a Go snippet in Markdown.
var goBlock = regexp.MustCompile("(?s)```go\n(.*?)```")

// The packages are compiled as if they were part of today's tree. That links nothing, and changes no source.
func TestWhatTheReleaseShowsOfTheGoAPICompiles(t *testing.T) {
	released, current := trees(t)
	files := map[string]string{
		"examples/example.go": strings.Replace(released.read(t, "orchestrator/example_test.go"), "orchestrator_test", "examples", 1),
		"named/named.go":      current.read(t, "e2e/compat/testdata/named/named.go"),
	}

	program, err := filepath.Glob(released.path("examples/program/*.go"))
	require.NoError(t, err)
	require.NotEmpty(t, program)
	for _, file := range program {
		name := "program/" + filepath.Base(file)
		files[name] = released.read(t, "examples/"+name)
	}

	snippets := goBlock.FindAllStringSubmatch(released.read(t, "docs/library.md"), -1)
	require.NotEmpty(t, snippets)
	for i, snippet := range snippets {
		// A frame puts a snippet into a function, with what that takes for granted.
		frame := current.read(t, fmt.Sprintf("e2e/compat/testdata/snippets/%d.frame", i))
		files[fmt.Sprintf("snippets/%d.go", i)] = strings.Replace(frame, "SNIPPET", snippet[1], 1)
	}

	const dir = "e2e/compat/released/"
	replace := map[string]string{}
	for name, source := range files {
		copied := filepath.Join(t.TempDir(), "source.go")
		require.NoError(t, os.WriteFile(copied, []byte(source), 0o600))
		replace[current.path(dir+name)] = copied
	}
	built := current.run(t, "go", "list", "-export", "-overlay", writeOverlay(t, replace), "./"+dir+"...")
	require.Len(t, strings.Fields(string(built)), 4)
}
