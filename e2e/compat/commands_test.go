package compat_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// flag is what a script relies on.
type flag struct{ Shorthand, Type, Default string }

// command holds the flags that a command takes, inherited and hidden ones too, by name.
type command map[string]flag

func TestCommandsAndFlagsOfTheReleaseRemain(t *testing.T) {
	released, current := trees(t)
	var was, is map[string]command
	released.probe(t, "commands", "cmd/belay", &was)
	current.probe(t, "commands", "cmd/belay", &is)
	require.Equal(t, flag{Shorthand: "y", Type: "bool", Default: "false"}, was["belay plan"]["--yes"], "a hidden flag is seen")

	requireCompatible(t, breaks(was, is, compareCommands))
}

func compareCommands(was, is command) []string { return breaks(was, is, compareFlags) }

func compareFlags(was, is flag) []string {
	var found []string
	if was.Shorthand != "" && was.Shorthand != is.Shorthand {
		found = append(found, changed("shorthand", was.Shorthand, is.Shorthand))
	}
	// A flag that becomes repeatable still takes one value, or none.
	if was.Type == "string" && is.Type == "stringSlice" {
		is.Type = was.Type
		is.Default = strings.Trim(is.Default, "[]")
	}
	if was.Type != is.Type {
		found = append(found, changed("type", was.Type, is.Type))
	}
	if was.Default != is.Default {
		found = append(found, changed("default", was.Default, is.Default))
	}
	return found
}

func TestCompareCommands(t *testing.T) {
	yes, parallel := flag{"y", "bool", "false"}, flag{"", "int", "1"}
	was := map[string]command{"deploy": {"--yes": yes, "--parallel": parallel}}
	require.Equal(t, []string{"deploy: removed"}, breaks(was, nil, compareCommands))

	for _, c := range []struct {
		is   command
		want []string
	}{
		{command{"--yes": yes, "--parallel": parallel, "--debug": {}}, nil},
		{command{"--yes": yes, "--parallel": {"p", "int", "1"}}, nil},
		{command{"--parallel": parallel}, []string{"--yes: removed"}},
		{command{"--yes": {"", "bool", "false"}, "--parallel": parallel}, []string{`--yes: shorthand changed from "y" to ""`}},
		{command{"--yes": yes, "--parallel": {"", "uint", "1"}}, []string{`--parallel: type changed from "int" to "uint"`}},
		{command{"--yes": yes, "--parallel": {"", "int", "4"}}, []string{`--parallel: default changed from "1" to "4"`}},
	} {
		require.Equal(t, c.want, compareCommands(was["deploy"], c.is))
	}
}
