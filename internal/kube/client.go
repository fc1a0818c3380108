// Package kube is belay's own view of a cluster, apart from the provider's.
package kube

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // For kubeconfigs with an oidc auth-provider.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/internal/version"
)

// Workers is the number of requests that belay has in flight on one cluster.
const Workers = 32

// Client talks to one cluster.
type Client struct {
	// Config has no time limit on requests, so it suits watches.
	Config *rest.Config
	Typed  kubernetes.Interface

	dynamic   dynamic.Interface
	discovery *discovery.DiscoveryClient

	mu  sync.Mutex
	api *API
}

// New returns a client. It sends nothing yet.
func New(config *rest.Config, qps int) (*Client, error) {
	c := &Client{Config: rest.CopyConfig(config), api: &API{}}
	c.Config.UserAgent = "belay/" + version.Belay()
	c.Config.QPS, c.Config.Burst = float32(qps), 2*qps
	c.Config.WarningHandler = rest.NoWarnings{}
	bounded := rest.CopyConfig(c.Config)
	bounded.Timeout = time.Minute
	httpClient, err := rest.HTTPClientFor(bounded)
	if err != nil {
		return nil, err
	}
	var typedErr, dynamicErr error
	c.Typed, typedErr = kubernetes.NewForConfigAndClient(bounded, httpClient)
	c.dynamic, dynamicErr = dynamic.NewForConfigAndClient(bounded, httpClient)
	c.discovery, err = discovery.NewDiscoveryClientForConfigAndClient(bounded, httpClient)
	return c, errors.Join(typedErr, dynamicErr, err)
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
		return nil, fmt.Errorf("there is no context %q; did you mean %q?", context, text.Nearest(context, slices.Sorted(maps.Keys(kubeconfig.Contexts))))
	}
	return clientcmd.NewNonInteractiveClientConfig(*kubeconfig, context, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
}
