package proof_test

import (
	"log/slog"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/internal/cluster/proof"
	"github.com/belay/belay/internal/model/object"
)

// world is a cluster, the network to it, and a client.
type world struct {
	*clustertest.Server
	network *clustertest.Faults
	client  *cluster.Client
}

func newWorld(t *testing.T) world {
	server := clustertest.New()
	network := clustertest.NewFaults(server)
	options := cluster.Options{QPS: 1000, Logger: slog.New(slog.DiscardHandler), Network: network}
	client, err := cluster.New(&rest.Config{Host: clustertest.Host}, options)
	require.NoError(t, err)
	return world{server, network, client}
}

func (w world) uid() string { return object.UID(w.Get(object.NamespaceRef("kube-system"))) }

func (w world) prove(t *testing.T, expect cluster.Expectation) (proof.Cluster, error) {
	return proof.Run(t.Context(), w.client, expect, time.Minute, func(string) {})
}

func requireReason(t *testing.T, want fault.Reason, err error) {
	t.Helper()
	require.Error(t, err)
	require.Equal(t, want, fault.Of(err).Reason, "%v", err)
}

func settings() object.Ref {
	return object.Ref{Kind: "ConfigMap", Namespace: "default", Name: "settings"}
}

func TestTheUIDDecides(t *testing.T) {
	w := newWorld(t)
	for _, expect := range []cluster.Expectation{{}, {Pinned: w.uid()}, {Recorded: w.uid()}} {
		proved, err := w.prove(t, expect)
		require.NoError(t, err)
		require.Equal(t, proof.Cluster{Server: clustertest.Host, Version: "v1.33.0", UID: w.uid()}, proved)
	}
	for _, expect := range []cluster.Expectation{{Pinned: "other"}, {Recorded: "other"}, {Pinned: w.uid(), Recorded: "other"}} {
		_, err := w.prove(t, expect)
		requireReason(t, fault.WrongCluster, err)
	}
}

func TestAnchorsStandInForTheUID(t *testing.T) {
	w, other := newWorld(t), newWorld(t)
	w.Deny("get", "namespaces")
	other.Deny("get", "namespaces")

	first, err := w.prove(t, cluster.Expectation{Namespaces: []string{"default"}})
	require.NoError(t, err)
	require.Empty(t, first.UID)
	require.Len(t, first.Anchors, 2)

	expect := cluster.Expectation{Namespaces: []string{"default"}, Anchors: first.Anchors}
	_, err = w.prove(t, expect)
	require.NoError(t, err)
	_, err = other.prove(t, expect)
	requireReason(t, fault.WrongCluster, err)

	_, err = w.prove(t, cluster.Expectation{Recorded: w.uid()})
	requireReason(t, fault.Permissions, err)
}

func TestOneOfTheStacksObjectsIsProof(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.Create("someone", object.Stub(settings(), "v1")))
	expect := cluster.Expectation{Objects: map[object.Ref]string{settings(): object.UID(w.Get(settings()))}}
	_, err := w.prove(t, expect)
	require.NoError(t, err)

	require.NoError(t, w.Delete(settings()))
	require.NoError(t, w.Create("someone", object.Stub(settings(), "v1")))
	_, err = w.prove(t, expect)
	requireReason(t, fault.WrongCluster, err)

	expect.Emptied = true
	proved, err := w.prove(t, expect)
	require.NoError(t, err)
	require.True(t, proved.Unproved)
}

func TestItWaitsOnlyForWhatWaitingCanCure(t *testing.T) {
	for name, c := range map[string]struct {
		fault  clustertest.Fault
		reason fault.Reason
		waits  bool
	}{
		"dead":          {clustertest.Fault{}, fault.Connection, true},
		"unavailable":   {clustertest.Fault{Answer: clustertest.Status(503)}, fault.Unavailable, true},
		"logged out":    {clustertest.Fault{Answer: clustertest.Status(401)}, fault.Credentials, false},
		"a proxy's 404": {clustertest.Fault{Answer: clustertest.ForeignNotFound}, fault.NotKubernetes, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			w, started := newWorld(t), time.Now()
			c.fault.Times = clustertest.Forever
			w.network.Inject(c.fault)

			_, err := w.prove(t, cluster.Expectation{})
			requireReason(t, c.reason, err)
			require.Equal(t, c.waits, time.Since(started) >= time.Minute, name)
		})
	}
}

func TestAClusterThatComesBackPasses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.network.Inject(clustertest.Fault{Times: 3})

		var said []string
		_, err := proof.Run(t.Context(), w.client, cluster.Expectation{}, time.Minute, func(line string) { said = append(said, line) })
		require.NoError(t, err)
		require.Len(t, said, 3)
		require.Contains(t, said[0], "waiting: the connection")
	})
}

func TestOnlyAGroupInUseMustWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		ofApps := func(request *http.Request) bool { return request.URL.Path == "/apis/apps/v1" }
		w.network.Inject(clustertest.Fault{Match: ofApps, Times: clustertest.Forever, Answer: clustertest.Status(503)})

		_, err := w.prove(t, cluster.Expectation{Kinds: map[schema.GroupKind]bool{{Group: "batch", Kind: "Job"}: true}})
		require.NoError(t, err)
		_, err = w.prove(t, cluster.Expectation{Kinds: map[schema.GroupKind]bool{{Group: "apps", Kind: "Deployment"}: true}})
		requireReason(t, fault.APIGroup, err)
	})
}

func TestPermissionsListsAllThatAreMissing(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.client.Discover(t.Context()))
	needs := slices.Concat(cluster.Needs(settings(), "get", "patch", "delete"),
		cluster.Needs(object.ReleaseRef("default", "shop"), "list"),
		cluster.Needs(object.Ref{Group: "example.com", Kind: "NotServedYet", Name: "a"}, "patch"))
	require.NoError(t, proof.Permissions(t.Context(), w.client, needs))

	w.Deny("patch", "*")
	w.Deny("delete", "configmaps")
	w.Deny("list", "secrets")
	err := proof.Permissions(t.Context(), w.client, needs)
	requireReason(t, fault.Permissions, err)
	require.Equal(t, `the account lacks permissions that this run needs:
  - delete, patch on configmaps in the namespace default
  - list on secrets in the namespace default`, err.Error())
}

func TestLostChecks(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.client.Discover(t.Context()))
	w.Deny("watch", "jobs")
	w.Deny("list", "pods")

	job := object.Ref{Group: "batch", Kind: "Job", Namespace: "default", Name: "a"}
	lost, err := proof.LostChecks(t.Context(), w.client, []object.Ref{settings(), job})
	require.NoError(t, err)
	require.Equal(t, []string{
		"without watch on jobs.batch in the namespace default, belay cannot deploy a Job that deletes itself",
	}, lost)
}
