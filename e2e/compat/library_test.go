package compat_test

import (
	"reflect"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/orchestrator"
)

// What docs/library.md names is what the next release keeps, so it must name every verb and option.
func TestLibraryPageNamesEveryVerbAndOption(t *testing.T) {
	page := tree("../..").read(t, "docs/library.md")
	requireRow := func(name string, options reflect.Type) {
		row := regexp.MustCompile("(?m)^\\| `" + name + "` \\|.*").FindString(page)
		require.NotEmpty(t, row, "docs/library.md needs a row for %s", name)
		if options == nil {
			return
		}
		for field := range options.Fields() {
			if field.IsExported() {
				require.Contains(t, row, "`"+field.Name+"`", "the row of %s lacks an option", name)
			}
		}
	}

	for verb := range reflect.TypeFor[*orchestrator.Orchestrator]().Methods() {
		// The arguments are the receiver, the context and the options, if there are any.
		var options reflect.Type
		if verb.Type.NumIn() > 2 {
			options = verb.Type.In(2)
		}
		requireRow(verb.Name, options)
	}
	for _, shared := range []any{orchestrator.Options{}, orchestrator.Allow{}, orchestrator.Scope{}, orchestrator.Fleet{}} {
		requireRow(reflect.TypeOf(shared).Name(), reflect.TypeOf(shared))
	}
}
