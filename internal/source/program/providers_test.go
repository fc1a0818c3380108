package program

import (
	"context"
	"errors"
	"fmt"
	"testing"

	pulumi "github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/fault"
)

type warnings []string

func (*warnings) Phase(string)    {}
func (*warnings) Progress(string) {}

func (*warnings) Awaiting(string, string, bool) {}

func (w *warnings) Warn(format string, args ...any) { *w = append(*w, fmt.Sprintf(format, args...)) }

func TestAProvidersSettingIsHonouredOrRefused(t *testing.T) {
	t.Setenv("KUBECONFIG", "elsewhere")
	t.Setenv("PULUMI_K8S_SKIP_UPDATE_UNREACHABLE", "true")
	// A context is named after its namespace.
	check := func(_ context.Context, connection map[string]string) (string, error) {
		if connection["kubeconfig"] == "elsewhere" || connection["context"] == "foreign" {
			return "", errors.New("leads elsewhere")
		}
		return connection["context"], nil
	}

	type given = map[string]any
	unknown := pulumi.Computed{Element: pulumi.NewProperty("")}
	for name, c := range map[string]struct {
		given    given
		recorded *string
		want     string
	}{
		"only a connection":           {given: given{"kubeconfig": "text", "clusterIdentifier": "mine"}, want: "map[]"},
		"what the SDK has filled in":  {given: given{"kubeconfig": "elsewhere", "skipUpdateUnreachable": true}, want: "map[]"},
		"another cluster":             {given: given{"context": "foreign"}, want: "refused"},
		"the stack's namespace":       {given: given{"namespace": "own", "context": "other"}, want: "map[]"},
		"another":                     {given: given{"namespace": "other"}, want: "map[namespace:other]"},
		"that of its context":         {given: given{"context": "other"}, want: "map[namespace:other]"},
		"one that it has never had":   {given{"context": "other"}, new(""), "map[] warned"},
		"a context that is not known": {given{"context": unknown}, new("other"), "map[namespace:other]"},
		"a way of working":            {given: given{"enableServerSideApply": false}, want: "map[enableServerSideApply:false]"},
		"one that belay never saw":    {given: given{"fromTheFuture": 1}, want: "map[fromTheFuture:1]"},
		"deleteUnreachable":           {given: given{"deleteUnreachable": true}, want: "refused"},
		"turned off":                  {given: given{"deleteUnreachable": false}, want: "map[]"},
		"records outside the cluster": {given: given{"helmReleaseSettings": given{"driver": "sql"}}, want: "refused"},
	} {
		log := &warnings{}
		w := &work{Source: &Source{Cluster: &Cluster{Namespace: "own", Check: check}, Log: log}}
		kept, err := w.admit(t.Context(), name, settings(pulumi.NewPropertyMapFromMap(c.given)), c.recorded)

		got := fmt.Sprint(plain(pulumi.NewProperty(pulumi.PropertyMap(kept))))
		if fault.Is(err, fault.ForeignProvider) {
			got = "refused"
		} else if len(*log) > 0 {
			got += " warned"
		}
		require.Equal(t, c.want, got, name)
	}
}

func TestAMarkKeepsMetadataAsSecretOrUnknownAsItWas(t *testing.T) {
	named := pulumi.NewPropertyValue(map[string]any{"name": "a"})
	marked := with(pulumi.MakeSecret(named), "b", "annotations", "mark")
	require.True(t, marked.IsSecret())
	require.Equal(t, map[string]any{"name": "a", "annotations": map[string]any{"mark": "b"}}, plain(marked))

	unknown := pulumi.MakeComputed(pulumi.NewProperty(""))
	require.Equal(t, unknown, with(unknown, "b", "annotations", "mark"))
	require.False(t, isUnnamed(pulumi.PropertyMap{"metadata": unknown}))
	require.False(t, isUnnamed(pulumi.PropertyMap{"metadata": marked}))
	require.True(t, isUnnamed(pulumi.PropertyMap{}))
}
