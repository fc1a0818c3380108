package clustertest_test

import (
	"context"
	"errors"
	"net/http"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/object/objecttest"
)

func settings() object.Ref {
	return object.Ref{Kind: "ConfigMap", Namespace: "default", Name: "settings"}
}

func TestEachServerIsAnotherCluster(t *testing.T) {
	system := object.NamespaceRef("kube-system")
	require.NotEqual(t, clustertest.New().Get(system).GetUID(), clustertest.New().Get(system).GetUID())
}

func TestWritesAsSomeoneElse(t *testing.T) {
	server := clustertest.New()
	require.NoError(t, server.Apply("first", objecttest.New(settings()).With("data.a", "1").Build()))
	before := server.Objects()

	require.NoError(t, server.Edit("second", settings(), func(o *object.Object) { o.Object["data"] = map[string]string{"a": "2"} }))
	edited := server.Get(settings())
	require.Equal(t, "2", object.String(edited, "data", "a"))
	require.Equal(t, "second", edited.GetManagedFields()[0].Manager)
	require.Equal(t, "1", object.String(before[settings()], "data", "a"))

	require.True(t, apierrors.IsAlreadyExists(server.Create("third", objecttest.New(settings()).Build())))
	require.NoError(t, server.Delete(settings()))
	require.Nil(t, server.Get(settings()))
}

func TestSetStatus(t *testing.T) {
	server := clustertest.New()
	ingress := object.Ref{Group: "networking.k8s.io", Kind: "Ingress", Namespace: "default", Name: "web"}
	require.NoError(t, server.Create("someone", objecttest.New(ingress).Build()))

	status := map[string]any{"loadBalancer": map[string]any{"ingress": []any{map[string]any{"hostname": "lb"}}}}
	require.NoError(t, server.SetStatus(ingress, status))
	require.Equal(t, status, server.Get(ingress).Object["status"])
}

func TestAdmit(t *testing.T) {
	server := clustertest.New()
	server.Admit(func(o *object.Object) error {
		object.Annotate(o, map[string]string{"admitted": "yes"})
		if object.Has(o, "data") {
			return errors.New("no data")
		}
		return nil
	})

	require.NoError(t, server.Apply("someone", objecttest.New(settings()).Build()))
	require.Equal(t, "yes", server.Get(settings()).GetAnnotations()["admitted"])
	require.ErrorContains(t, server.Apply("someone", objecttest.New(settings()).With("data.a", "1").Build()), "no data")
}

func TestDeny(t *testing.T) {
	server := clustertest.New()
	server.Deny("list", "pods")
	core := kubernetes.NewForConfigOrDie(server.Config()).CoreV1()

	_, err := core.Pods("default").List(t.Context(), metav1.ListOptions{})
	require.True(t, apierrors.IsForbidden(err))
	_, err = core.Secrets("default").List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
}

// The bubble fails the test if a goroutine is left, or blocks on anything outside it.
func TestWatchesEndInABubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := clustertest.New()
		secrets := kubernetes.NewForConfigOrDie(server.Config()).CoreV1().Secrets("default")

		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		timed, err := secrets.Watch(ctx, metav1.ListOptions{})
		require.NoError(t, err)
		endless, err := secrets.Watch(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)

		_, open := <-timed.ResultChan()
		require.False(t, open)
		server.Close()
		_, open = <-endless.ResultChan()
		require.False(t, open)

		_, err = secrets.Watch(t.Context(), metav1.ListOptions{})
		require.ErrorContains(t, err, "closed")
	})
}

func TestFaults(t *testing.T) {
	isDropped := func(err error) bool { return errors.Is(err, syscall.ECONNRESET) }
	isDelete := func(request *http.Request) bool { return request.Method == http.MethodDelete }
	for name, c := range map[string]struct {
		fault   clustertest.Fault
		is      func(error) bool
		deleted bool
	}{
		"dropped before": {clustertest.Fault{Skip: 1}, isDropped, false},
		"dropped after":  {clustertest.Fault{Skip: 1, After: true}, isDropped, true},
		"status":         {clustertest.Fault{Match: isDelete, Answer: clustertest.Status(503)}, is503, false},
		"foreign page":   {clustertest.Fault{Skip: 1, Answer: clustertest.ForeignNotFound}, apierrors.IsUnexpectedServerError, false},
	} {
		t.Run(name, func(t *testing.T) {
			server, network, client := behindFaults(t)
			network.Inject(c.fault)

			require.NoError(t, client.Get().Resource("namespaces").Do(t.Context()).Error())
			err := deleteSettings(t, client)
			require.True(t, c.is(err), "%v", err)
			require.Equal(t, c.deleted, server.Get(settings()) == nil)
			require.NoError(t, client.Get().Resource("namespaces").Do(t.Context()).Error())
			require.Equal(t, 1, network.Struck())
			require.Equal(t, 3, network.Requests())
		})
	}
}

func TestDeadUntilHealed(t *testing.T) {
	_, network, client := behindFaults(t)
	network.Inject(clustertest.Fault{Times: clustertest.Forever})
	for range 3 {
		require.ErrorIs(t, deleteSettings(t, client), syscall.ECONNRESET)
	}

	network.Heal()
	require.NoError(t, deleteSettings(t, client))
}

func is503(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && status.ErrStatus.Code == http.StatusServiceUnavailable
}

func behindFaults(t *testing.T) (*clustertest.Server, *clustertest.Faults, rest.Interface) {
	server := clustertest.New()
	require.NoError(t, server.Create("someone", objecttest.New(settings()).Build()))

	network := clustertest.NewFaults(server)
	config := server.Config()
	config.Transport = network
	return server, network, kubernetes.NewForConfigOrDie(config).CoreV1().RESTClient()
}

func deleteSettings(t *testing.T, client rest.Interface) error {
	return client.Delete().Namespace("default").Resource("configmaps").Name(settings().Name).Do(t.Context()).Error()
}

func BenchmarkNewWithOneApply(b *testing.B) {
	for b.Loop() {
		require.NoError(b, clustertest.New().Apply("someone", objecttest.New(settings()).With("data.a", "1").Build()))
	}
}
