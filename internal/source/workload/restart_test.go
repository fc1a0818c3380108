package workload

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
)

func TestAChecksumFollowsTheDataAndCannotBeGuessed(t *testing.T) {
	ref := ot.ConfigMap("a")
	sum := func(salt string, config ot.Builder) string {
		return checksum(salt, []object.Ref{ref}, map[object.Ref]*object.Object{ref: config.Build()})
	}
	holding := func(value string) ot.Builder { return ot.New(ref).With("data.pin", value) }

	first := sum("salt", holding("1234"))
	require.Equal(t, first, sum("salt", holding("1234").With("metadata.labels.a", "b")))
	require.NotEqual(t, first, sum("salt", holding("5678")))
	require.NotEqual(t, first, sum("another", holding("1234")))
}
