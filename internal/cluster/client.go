// Package cluster is belay's own view of a cluster, apart from the provider's.
package cluster

import (
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/belay/belay/internal/base/version"
	"github.com/belay/belay/internal/model/object"
)

// Workers is the number of requests that belay has in flight on one cluster.
const Workers = 32

// Options tunes a client.
type Options struct {
	QPS int
	// Logger gets each request, at the level Debug.
	Logger *slog.Logger
	// Warn, if set, gets each warning that the server gives with a write or a dry run.
	Warn func(about object.Ref, warning string)
	// Unseen, if set, takes the Secrets that the account may not read, which are then no error of a scan.
	Unseen *Unseen
	// Network, if set, takes the requests in the place of the network.
	Network http.RoundTripper
}

// Client talks to one cluster. It only reads, unless it comes from With.
type Client struct {
	// Config holds the transport, and the credentials only inside that. So whatever is made from it passes the transport.
	Config *rest.Config
	Typed  kubernetes.Interface
	// Traffic is the writes that have come to that transport.
	Traffic *Traffic

	rest      *rest.RESTClient
	dynamic   dynamic.Interface
	metadata  metadata.Interface
	discovery *discovery.DiscoveryClient

	access Access
	*connection
}

// connection is what the clients of one cluster share.
type connection struct {
	// bare is the configuration without belay's transport.
	bare       *rest.Config
	server     *url.URL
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

	shared := &connection{bare: rest.CopyConfig(config), server: server, options: options,
		pathPrefix: strings.TrimSuffix(server.Path, "/")}
	shared.api.Store(&API{})
	if options.Network != nil {
		shared.bare.Transport = options.Network
	}
	shared.bare.UserAgent = object.OwnManager + "/" + version.Belay()
	return shared.client(Access{}, newTraffic())
}

// With returns a client of the same cluster that may do what an Access says.
func (c *Client) With(access Access) (*Client, error) { return c.client(access, newTraffic()) }

// Beside returns a client with c's credentials, and with the access and the traffic of another of the same cluster.
func (c *Client) Beside(other *Client) (*Client, error) {
	return c.client(other.access, other.Traffic)
}

func (shared *connection) client(access Access, traffic *Traffic) (*Client, error) {
	c := &Client{Traffic: traffic, access: access, connection: shared}
	credentials := rest.CopyConfig(shared.bare)
	credentials.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return wire{next: next, lease: access.Lease, logger: shared.options.Logger}
	})
	authenticated, err := rest.TransportFor(credentials)
	if err != nil {
		return nil, err
	}

	c.Config = &rest.Config{
		Host: shared.server.String(), UserAgent: shared.bare.UserAgent, WarningHandler: rest.NoWarnings{},
		QPS: float32(shared.options.QPS), Burst: 2 * shared.options.QPS,
		Transport: &transport{next: authenticated, permit: access.Permit, reader: c, traffic: c.Traffic},
	}
	httpClient, err := rest.HTTPClientFor(c.Config)
	if err != nil {
		return nil, err
	}

	var typedErr, restErr, metadataErr error
	c.Typed, typedErr = kubernetes.NewForConfigAndClient(c.Config, httpClient)
	c.rest, restErr = rest.UnversionedRESTClientForConfigAndClient(dynamic.ConfigFor(c.Config), httpClient)
	c.dynamic = dynamic.New(c.rest)
	c.metadata, metadataErr = metadata.NewForConfigAndClient(c.Config, httpClient)
	c.discovery, err = discovery.NewDiscoveryClientForConfigAndClient(c.Config, httpClient)
	return c, errors.Join(typedErr, restErr, metadataErr, err)
}
