package relay

import (
	"errors"
	"log/slog"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/internal/model/object"
)

func settings() object.Ref {
	return object.Ref{Kind: "ConfigMap", Namespace: "default", Name: "settings"}
}

// connect returns a client that may only read.
func connect(t *testing.T, network http.RoundTripper) *cluster.Client {
	options := cluster.Options{QPS: 1000, Logger: slog.New(slog.DiscardHandler), Network: network}
	client, err := cluster.New(&rest.Config{Host: clustertest.Host, BearerToken: "real"}, options)
	require.NoError(t, err)
	require.NoError(t, client.Discover(t.Context()))
	return client
}

func configMaps(config *rest.Config) dynamic.ResourceInterface {
	return dynamic.NewForConfigOrDie(config).Resource(corev1.SchemeGroupVersion.WithResource("configmaps")).Namespace("default")
}

// start returns a relay, and the settings that an engine would read from its kubeconfig.
func start(t *testing.T, network http.RoundTripper) (*Relay, *rest.Config) {
	relay, err := Start(connect(t, network), Policy{})
	require.NoError(t, err)
	t.Cleanup(relay.Close)

	kubeconfig := clientcmdapi.NewConfig()
	relay.AddContext(kubeconfig, "engine", "default")
	config, err := cluster.ContextConfig(kubeconfig, "engine", t.Errorf)
	require.NoError(t, err)
	return relay, config
}

func TestTheRelayAddsTheRealCredentials(t *testing.T) {
	server := clustertest.New()
	require.NoError(t, server.Create("someone", object.Stub(settings(), "v1")))
	network := clustertest.NewFaults(server)
	lacksThem := func(request *http.Request) bool { return request.Header.Get("Authorization") != "Bearer real" }
	network.Inject(clustertest.Fault{Match: lacksThem, Times: clustertest.Forever, Answer: clustertest.Status(401)})

	_, config := start(t, network)
	require.NotEqual(t, "real", config.BearerToken)
	live, err := configMaps(config).Get(t.Context(), settings().Name, metav1.GetOptions{})
	require.NoError(t, err)
	require.Equal(t, server.Get(settings()), live)
}

func TestTheRelayIsOnlyForItsTokenAndUntilItIsClosed(t *testing.T) {
	network := clustertest.NewFaults(clustertest.New())
	relay, config := start(t, network)
	before := network.Requests()

	stranger := rest.CopyConfig(config)
	stranger.BearerToken = "other"
	_, err := configMaps(stranger).List(t.Context(), metav1.ListOptions{})
	require.True(t, apierrors.IsUnauthorized(err), "%v", err)

	relay.Close()
	require.Error(t, configMaps(config).Delete(t.Context(), settings().Name, metav1.DeleteOptions{}))
	require.Equal(t, before, network.Requests())
}

func TestTheEngineMayDoNoMoreThanTheClient(t *testing.T) {
	server := clustertest.New()
	_, config := start(t, server)

	_, err := configMaps(config).Create(t.Context(), object.Stub(settings(), "v1"), metav1.CreateOptions{})
	require.ErrorContains(t, err, "belay blocked the create")
	require.Nil(t, server.Get(settings()))
}

func TestALostClusterIsUnavailable(t *testing.T) {
	server := clustertest.New()
	network := clustertest.NewFaults(server)
	_, config := start(t, network)
	unreadable := func(*http.Request) (*http.Response, error) { return nil, errors.New("tls: bad record") }
	network.Inject(clustertest.Fault{Times: clustertest.Forever, Answer: unreadable})

	_, err := configMaps(config).Get(t.Context(), settings().Name, metav1.GetOptions{})
	require.True(t, apierrors.IsServiceUnavailable(err), "%v", err)
}
