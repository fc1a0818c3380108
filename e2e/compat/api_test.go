package compat_test

// goBlock matches a Go snippet in Markdown.
var goBlock = regexp.MustCompile("(?s)```go\n(.*?)```")

// snippetFrames puts each Go snippet of the release's docs/library.md into a function, with what it takes for granted.
func snippetFrames() []string {
	return []string{`
import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

func _(ctx context.Context, program pulumi.RunFunc) error {
%s
	return nil
}`, `
import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"k8s.io/client-go/rest"

	"github.com/belay/belay/preflight"
	"github.com/belay/belay/programs"
)

func _(ctx *pulumi.Context, restConfig *rest.Config, prodUID string) error {
%s
	_ = provider
	return err
}`}
}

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
	require.Len(t, snippets, len(snippetFrames()), "each snippet needs a frame")
	for i, frame := range snippetFrames() {
		files[fmt.Sprintf("snippets/%d.go", i)] = "package snippets\n" + fmt.Sprintf(frame, snippets[i][1])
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
