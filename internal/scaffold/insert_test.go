package scaffold

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEntriesAreAddedAndTheRestStays(t *testing.T) {
	const more = "stacks:\n  dev:\n    workloads:\n      new:\n        helm: {chart: x}\n"
	for written, want := range map[string]string{
		"# Ours.\nstacks:\n    dev:\n        workloads:\n            old: {} # Stays.\n\n    prod: {}": "# Ours.\nstacks:\n    dev:\n" +
			"        workloads:\n            old: {} # Stays.\n            new:\n              helm: {chart: x}\n\n    prod: {}\n",
		"stacks:\r\n  prod: {}\r\n": "stacks:\r\n  prod: {}\r\n" +
			strings.ReplaceAll(more[len("stacks:\n"):], "\n", "\r\n"),
		"stacks:\n  dev:\n    workloads:\n":     more,
		"stacks: {dev: {workloads: {old: {}}}}": "stacks: {dev: {workloads: {old: {}, new: {helm: {chart: x}}}}}\n",
	} {
		got, err := withEntries(written, more)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}

	_, err := withEntries("stacks:\n  prod: &shared {}\n  dev: *shared\n", more)
	require.ErrorContains(t, err, "alias")
}
