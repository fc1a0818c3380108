// Package compat_test fails on a change that is incompatible with the last release: in the documented Go API, the commands
// and flags, the config's keys, or the JSON report. It needs no cluster. `make compat` builds what it needs.
package compat_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// tree is the root of one version's source, with its binary in bin/belay.
type tree string

func trees(t *testing.T) (released, current tree) {
	t.Helper()
	root, err := filepath.Abs("../..")
	require.NoError(t, err)

	released, current = tree(filepath.Join(root, "bin", "released")), tree(root)
	for _, each := range []tree{released, current} {
		require.FileExists(t, each.path("bin/belay"), "run these tests with `make compat`")
	}
	return released, current
}

func (tr tree) path(name string) string { return filepath.Join(string(tr), name) }

func (tr tree) read(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(tr.path(name))
	require.NoError(t, err)
	return string(content)
}

// run returns the output of a program that is run at the root of the tree.
func (tr tree) run(t *testing.T, program string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir, command.Stderr = string(tr), &stderr

	output, err := command.Output()
	require.NoError(t, err, "%v in %s:\n%s", command.Args, tr, &stderr)
	return output
}

// probe builds the package in dir as if it also held the file of testdata/name, runs it, and decodes what it prints.
// That reaches what is unexported or internal, in the release too, and changes no source.
func (tr tree) probe(t *testing.T, name, dir string, into any) {
	t.Helper()
	source, err := filepath.Abs(filepath.Join("testdata", name, "probe.go"))
	require.NoError(t, err)
	overlayFile := writeOverlay(t, map[string]string{tr.path(dir + "/compat_probe.go"): source})

	// The binary is kept, so that it is linked again only after a change.
	binary := tr.path("bin/probe-" + name)
	tr.run(t, "go", "build", "-ldflags=-s -w", "-overlay", overlayFile, "-o", binary, "./"+dir)

	require.NoError(t, json.Unmarshal(tr.run(t, binary), into))
}

// writeOverlay returns the file for go's -overlay, which has it read each of some paths from another.
func writeOverlay(t *testing.T, replace map[string]string) string {
	t.Helper()
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "overlay.json")
	require.NoError(t, os.WriteFile(file, overlay, 0o600))
	return file
}

// breaks lists how the current version breaks what the release had, by name. compare says how one thing has changed.
func breaks[T any](released, current map[string]T, compare func(was, is T) []string) []string {
	var found []string
	for _, name := range slices.Sorted(maps.Keys(released)) {
		is, exists := current[name]
		if !exists {
			found = append(found, name+": removed")
			continue
		}
		for _, change := range compare(released[name], is) {
			found = append(found, name+": "+change)
		}
	}
	return found
}

func changed(what, was, is string) string {
	return fmt.Sprintf("%s changed from %q to %q", what, was, is)
}

func requireCompatible(t *testing.T, found []string) {
	t.Helper()
	if len(found) > 0 {
		t.Fatalf("incompatible with the release:\n%s", strings.Join(found, "\n"))
	}
}
