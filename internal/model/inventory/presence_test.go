package inventory_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
)

func TestWhetherAnObjectIsGone(t *testing.T) {
	there, going, doubted := ot.ConfigMap("there"), ot.ConfigMap("going"), ot.ConfigMap("doubted")
	inv := inventory.Inventory{
		Live: map[object.Ref]*object.Object{
			there: ot.Live(there, "uid").Build(),
			going: ot.Live(going, "uid").Terminating("hold").Build(),
		},
		Doubts:   map[object.Ref]string{doubted: "its group does not answer"},
		Releases: map[object.Ref]inventory.Release{ot.Release("web"): {Exists: true}},
	}

	for name, c := range map[string]struct {
		ref  object.Ref
		uid  string
		want inventory.Presence
		gone bool
	}{
		"the very one":          {there, "uid", inventory.Present, false},
		"any of the name":       {there, "", inventory.Present, false},
		"a namesake":            {there, "earlier", inventory.Replaced, true},
		"held by a finalizer":   {going, "uid", inventory.Terminating, false},
		"a namesake that goes":  {going, "earlier", inventory.Replaced, true},
		"nothing":               {ot.ConfigMap("other"), "uid", inventory.Absent, true},
		"no word of the server": {doubted, "uid", inventory.Unknown, false},
		"a release":             {ot.Release("web"), "", inventory.Present, false},
		"one with no record":    {ot.Release("db"), "", inventory.Absent, true},
	} {
		presence := inv.Presence(c.ref, c.uid)
		require.Equal(t, c.want, presence, name)
		require.Equal(t, c.gone, presence.IsGone(), name)
	}
}
