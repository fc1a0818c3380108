package cluster_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/internal/model/object"
)

// world is a cluster, the network to it, and a client that has discovered it.
func inDefault(group, kind, name string) object.Ref {
	return object.Ref{Group: group, Kind: kind, Namespace: "default", Name: name}
}

func TestScanListsIfItMayAndElseGets(t *testing.T) {
	clustertest.InBubble(t, func(t *testing.T, w clustertest.World) {
		targets := cluster.Targets{inDefault("", "ConfigMap", "absent"): "v1"}
		for i := range 5 {
			ref := inDefault("", "ConfigMap", fmt.Sprint("c", i))
			require.NoError(t, w.Create("someone", object.Stub(ref, "v1")))
			targets[ref] = "v1"
		}
		requestsOfScan := func() int {
			before := w.Network.Requests()
			live, err := w.Client.Scan(t.Context(), targets)
			require.NoError(t, err)
			require.Len(t, live, 5)
			return w.Network.Requests() - before
		}

		require.Equal(t, 1, requestsOfScan())
		w.Deny("list", "configmaps")
		require.Equal(t, 1+len(targets), requestsOfScan())
	})
}

func TestAForeign404IsNotAbsence(t *testing.T) {
	clustertest.InBubble(t, func(t *testing.T, w clustertest.World) {
		w.Network.Inject(clustertest.Fault{Times: clustertest.Forever, Answer: clustertest.ForeignNotFound})
		_, err := w.Client.Scan(t.Context(), cluster.Targets{inDefault("", "ConfigMap", "a"): "v1"})
		require.True(t, fault.Is(err, fault.NotKubernetes), "%v", err)
	})
}

func TestWhatIsNoListIsNotAnEmptyOne(t *testing.T) {
	answers := []string{"", "null", "{}", "[]", "<html></html>", `{"items": []}`, `{"metadata": {"resourceVersion": "1"}}`,
		`{"kind": "Status", "status": "Success"}`, `{"kind": "SecretList", "items": []}`, `{"kind": "ConfigMapList", "items": [1]}`,
		`{"kind": "ConfigMapList", "items": [`, `{"kind": "ConfigMapList", "metadata": {"continue": "always"}}`}
	clustertest.InBubble(t, func(t *testing.T, w clustertest.World) {
		for _, body := range answers {
			w.Network.Heal()
			w.Network.Inject(clustertest.Fault{Times: clustertest.Forever, Answer: func(request *http.Request) (*http.Response, error) {
				return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}},
					Body: io.NopCloser(strings.NewReader(body)), Request: request}, nil
			}})
			_, err := w.Client.List(t.Context(), w.Client.API().Kinds[schema.GroupKind{Kind: "ConfigMap"}], "v1", "default", "")
			require.True(t, fault.Is(err, fault.NotKubernetes), "%s: %v", body, err)
		}
	})
}

func TestAListHasEachObjectAsAGetDoes(t *testing.T) {
	clustertest.InBubble(t, func(t *testing.T, w clustertest.World) {
		const count = 501 // More than a page.
		for i := range count {
			o := object.Stub(inDefault("", "Service", fmt.Sprint("s", i)), "v1")
			o.Object["spec"] = map[string]any{"clusterIP": "None", "ports": []any{map[string]any{"port": int64(80)}}}
			require.NoError(t, w.Create("someone", o))
		}

		kind := w.Client.API().Kinds[schema.GroupKind{Kind: "Service"}]
		listed, err := w.Client.List(t.Context(), kind, "", "", "")
		require.NoError(t, err)
		require.Len(t, listed, count)
		got, err := w.Client.Get(t.Context(), object.RefOf(&listed[count-1]), "")
		require.NoError(t, err)
		require.Equal(t, got, &listed[count-1])
	})
}

func TestOnlyAStandardGroupMustBeServed(t *testing.T) {
	clustertest.InBubble(t, func(t *testing.T, w clustertest.World) {
		for _, group := range []string{"gateway.networking.k8s.io", "resource.k8s.io", "apps"} {
			live, err := w.Client.Get(t.Context(), inDefault(group, "Unserved", "a"), "v1")
			require.NoError(t, err, group)
			require.Nil(t, live)
		}

		// The fake lacks this one, as only a broken cluster would.
		_, err := w.Client.Get(t.Context(), inDefault("discovery.k8s.io", "EndpointSlice", "a"), "v1")
		require.True(t, fault.Is(err, fault.APIGroup), "%v", err)
	})
}
