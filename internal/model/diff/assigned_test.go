package diff_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
)

func TestWhatTheClusterHasAssignedToAClaimStays(t *testing.T) {
	claim, rules := ot.Claim("data"), diff.Rules{Manager: "us"}
	bound := func(writer string) *object.Object {
		return ot.Live(claim, "uid").With("spec.volumeName", "pv-1").With("spec.storageClassName", "fast").
			Written(writer, "spec.volumeName", 1).Build()
	}
	open := ot.New(claim).With("spec.volumeMode", "Filesystem")
	empty := ot.New(claim).With("spec.volumeName", "")

	for name, c := range map[string]struct {
		declared     ot.Builder
		writer, sent string
	}{
		"left open":            {open, "controller", ""},
		"declared once":        {open, "us", "pv-1"},
		"empty":                {empty, "controller", ""},
		"empty, and once ours": {empty, "us", "pv-1"},
		"another, by choice":   {ot.New(claim).With("spec.volumeName", "pv-2"), "controller", "pv-2"},
	} {
		require.Equal(t, c.sent, object.String(rules.Yield(c.declared.Build(), bound(c.writer)), "spec", "volumeName"), name)
	}

	noClass := ot.New(claim).With("spec.storageClassName", "").Build()
	require.Equal(t, []string{"spec.volumeName"}, paths(diff.Assigned(noClass, bound("controller"))))
}

func TestAReplacementCarriesIgnoredFields(t *testing.T) {
	a := ot.ConfigMap("a")
	pattern, err := object.ParsePattern("data.ignored")
	require.NoError(t, err)
	rules := diff.Rules{Ignore: []diff.Ignore{{Fields: []object.Pattern{pattern}}}}
	with := func(ignored, other string) *object.Object {
		return ot.New(a).With("data.ignored", ignored).With("data.other", other).Build()
	}

	require.Equal(t, with("live", "declared"), rules.Carried(with("declared", "declared"), with("live", "live")))
}
