package environ_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/environ"
)

func TestTheLastOfANameCounts(t *testing.T) {
	variables := []string{"A=1", "AB=2", "A=3=4", "EMPTY=", "=odd"}
	require.Equal(t, "3=4", environ.Get(variables, "A"))

	for name, want := range map[string]bool{"EMPTY": true, "B": false, "": false} {
		_, isSet := environ.Lookup(variables, name)
		require.Equal(t, want, isSet, name)
	}
}
