// Package gke talks to the GKE API with Application Default Credentials.
package gke

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	container "google.golang.org/api/container/v1"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
	"k8s.io/client-go/rest"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/fault"
)

// EndpointVariable overrides the API's address, for belay and for Pulumi's Google provider alike.
const EndpointVariable = "GOOGLE_CONTAINER_CUSTOM_ENDPOINT"

// Client is a client of the GKE API.
type Client struct {
	clusters *container.ProjectsLocationsClustersService
	tokens   oauth2.TokenSource
}

// New finds the credentials. endpoint may be empty.
func New(ctx context.Context, endpoint string) (*Client, error) {
	// The token source keeps its context, and must still renew tokens while an interrupted run winds up.
	ctx = context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, &http.Client{Timeout: 30 * time.Second})

	// With the email scope, Kubernetes knows the account by its name rather than its number.
	const emailScope = "https://www.googleapis.com/auth/userinfo.email"
	credentials, err := google.FindDefaultCredentials(ctx, container.CloudPlatformScope, emailScope)
	if err != nil {
		return nil, fault.New(fault.Credentials, "there are no Application Default Credentials for GKE: %w", err)
	}
	options := []option.ClientOption{option.WithHTTPClient(oauth2.NewClient(ctx, credentials.TokenSource))}
	if endpoint != "" {
		options = append(options, option.WithEndpoint(strings.TrimSuffix(strings.TrimSuffix(endpoint, "/"), "/v1")+"/"))
	}
	service, err := container.NewService(ctx, options...)
	if err != nil {
		return nil, err
	}
	return &Client{service.Projects.Locations.Clusters, credentials.TokenSource}, nil
}

// Path is a cluster's name in the API, which is also its ID in Pulumi's state.
func Path(c config.GKECluster) string {
	return fmt.Sprintf("projects/%s/locations/%s/clusters/%s", c.Project, c.Location, c.Name)
}

// Cluster is what belay needs to know of a cluster.
type Cluster struct {
	// ID is unique to the cluster, and differs once it has been rebuilt.
	ID      string
	Version string
	// Busy says what GKE is doing to the cluster, such as an upgrade. It is empty for one that just runs.
	Busy  string
	Pools []string

	endpoint, ca string
}

// Get returns nil only if the API itself says that the cluster does not exist.
func (c *Client) Get(ctx context.Context, path string) (*Cluster, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	found, err := c.clusters.Get(path).Context(ctx).Do()
	apiErr, answered := errors.AsType[*googleapi.Error](err)
	_, noToken := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case err == nil && found.Name != "":
	case answered && saysNotFound(apiErr):
		return nil, nil
	case noToken, answered && apiErr.Code == http.StatusUnauthorized:
		return nil, fault.New(fault.Credentials, "Google rejected the Application Default Credentials: %w", err)
	case answered && apiErr.Code == http.StatusForbidden:
		return nil, fault.New(fault.Permissions, "the GKE API refused to show %s: %s", path, apiErr.Message)
	case answered:
		return nil, fault.New(fault.Unavailable, "the GKE API, or something in its place, answered %d for %s", apiErr.Code, path)
	default:
		return nil, fault.New(fault.Connection, "no usable answer from the GKE API for %s: %w", path, err)
	}
	cluster := &Cluster{ID: found.Id, Version: found.CurrentMasterVersion, endpoint: found.Endpoint}
	if found.MasterAuth != nil {
		cluster.ca = found.MasterAuth.ClusterCaCertificate
	}
	// A cluster with no IP endpoints gives its DNS endpoint, whose certificate is a public one.
	name := dnsEndpoint(found)
	hasNoIP := found.Endpoint == "" || found.Endpoint == name
	if name != "" && hasNoIP {
		cluster.endpoint = name
		cluster.ca = ""
	}
	if found.Status == "RECONCILING" {
		cluster.Busy = fmt.Sprintf("the GKE cluster %s is being upgraded or reconfigured (RECONCILING)", found.Name)
	} else if found.Status != "RUNNING" {
		cluster.Busy = fmt.Sprintf("the GKE cluster %s is %s", found.Name, found.Status)
	}
	for _, pool := range found.NodePools {
		cluster.Pools = append(cluster.Pools, pool.Name)
	}
	return cluster, nil
}

// saysNotFound tells the API's own 404 from a proxy's.
func saysNotFound(answer *googleapi.Error) bool {
	return answer.Code == http.StatusNotFound && strings.Contains(answer.Body, `"NOT_FOUND"`)
}

func dnsEndpoint(cluster *container.Cluster) string {
	if endpoints := cluster.ControlPlaneEndpointsConfig; endpoints != nil && endpoints.DnsEndpointConfig != nil {
		return endpoints.DnsEndpointConfig.Endpoint
	}
	return ""
}

// RESTConfig reaches the cluster's API server, with tokens that are renewed as they expire.
func (c *Client) RESTConfig(cluster *Cluster) (*rest.Config, error) {
	ca, err := base64.StdEncoding.DecodeString(cluster.ca)
	if err != nil || cluster.endpoint == "" {
		return nil, fault.New(fault.Unavailable, "GKE gives no address for the cluster yet. %s", cluster.Busy)
	}
	return &rest.Config{
		Host: "https://" + cluster.endpoint, TLSClientConfig: rest.TLSClientConfig{CAData: ca},
		WrapTransport: func(base http.RoundTripper) http.RoundTripper { return &oauth2.Transport{Source: c.tokens, Base: base} },
	}, nil
}

var resourceID = regexp.MustCompile(`^(projects/[^/]+/locations/[^/]+/clusters/[^/]+)(?:/nodePools/([^/]+))?$`)

// Exists reports whether the cluster or node pool with the given ID exists.
func (c *Client) Exists(ctx context.Context, id string) (bool, error) {
	match := resourceID.FindStringSubmatch(id)
	if match == nil {
		return false, fmt.Errorf("%q is not the ID of a GKE cluster or node pool", id)
	}
	cluster, err := c.Get(ctx, match[1])
	if cluster == nil {
		return false, err
	}
	pool := match[2]
	return pool == "" || slices.Contains(cluster.Pools, pool), nil
}
