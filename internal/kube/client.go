// Package kube is belay's own view of a cluster, apart from the provider's.
package kube

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // For kubeconfigs with an oidc auth-provider.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/internal/version"
)

// Workers is the number of requests that belay has in flight on one cluster.
const Workers = 32

// Options tunes a client.
type Options struct {
	QPS int
	// Logger gets each request, at the level Debug.
	Logger *slog.Logger
}

// Client talks to one cluster. It only reads, unless it comes from With.
type Client struct {
	// Config has no time limit on requests, so it suits watches. Whatever is made from it passes the same transport.
	Config *rest.Config
	Typed  kubernetes.Interface
	// Traffic is the writes that have come to that transport.
	Traffic *Traffic

	dynamic   dynamic.Interface
	metadata  metadata.Interface
	discovery *discovery.DiscoveryClient

	*connection
}

// connection is what the clients of one cluster share.
type connection struct {
	// bare is the configuration without belay's transport.
	bare       *rest.Config
	options    Options
	pathPrefix string
	api        atomic.Pointer[API]
}

// New returns a client. It sends nothing yet.
func New(config *rest.Config, options Options) (*Client, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}

	shared := &connection{bare: rest.CopyConfig(config), options: options, pathPrefix: strings.TrimSuffix(server.Path, "/")}
	shared.api.Store(&API{})
	shared.bare.UserAgent = object.OwnManager + "/" + version.Belay()
	shared.bare.QPS, shared.bare.Burst = float32(options.QPS), 2*options.QPS
	shared.bare.WarningHandler = rest.NoWarnings{}
	return shared.client(Licence{})
}

// With returns a client of the same cluster that may do what the licence says.
func (c *Client) With(licence Licence) (*Client, error) { return c.client(licence) }

func (shared *connection) client(licence Licence) (*Client, error) {
	c := &Client{Config: rest.CopyConfig(shared.bare), Traffic: newTraffic(), connection: shared}
	c.Config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return &transport{next: next, licence: licence, reader: c, traffic: c.Traffic}
	})

	bounded := rest.CopyConfig(c.Config)
	bounded.Timeout = time.Minute
	httpClient, err := rest.HTTPClientFor(bounded)
	if err != nil {
		return nil, err
	}

	var typedErr, dynamicErr, metadataErr error
	c.Typed, typedErr = kubernetes.NewForConfigAndClient(bounded, httpClient)
	c.dynamic, dynamicErr = dynamic.NewForConfigAndClient(bounded, httpClient)
	c.metadata, metadataErr = metadata.NewForConfigAndClient(bounded, httpClient)
	c.discovery, err = discovery.NewDiscoveryClientForConfigAndClient(bounded, httpClient)
	return c, errors.Join(typedErr, dynamicErr, metadataErr, err)
}

// LoadKubeconfig merges kubeconfig files as kubectl does, and resolves the paths in each against its own folder.
func LoadKubeconfig(files []string) (*clientcmdapi.Config, error) {
	rules := clientcmd.ClientConfigLoadingRules{Precedence: files}
	if len(files) == 1 {
		rules.ExplicitPath = files[0] // One file that is missing is an error; one of several is not.
	}
	return rules.Load()
}

// ContextConfig returns the settings of one named context.
func ContextConfig(kubeconfig *clientcmdapi.Config, context string) (*rest.Config, error) {
	if kubeconfig.Contexts[context] == nil {
		if len(kubeconfig.Contexts) == 0 {
			return nil, fmt.Errorf("there is no context %q, nor any other", context)
		}
		nearest := text.Nearest(context, slices.Sorted(maps.Keys(kubeconfig.Contexts)))
		return nil, fmt.Errorf("there is no context %q; did you mean %q?", context, nearest)
	}
	return clientcmd.NewNonInteractiveClientConfig(*kubeconfig, context, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
}
