package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/grace"
	"github.com/belay/belay/internal/model/object"
)

// Kind is one kind that the cluster serves.
type Kind struct {
	schema.GroupKind
	Resource   string
	ShortNames []string
	Namespaced bool
	Listable   bool
	// Versions has the preferred one first.
	Versions []string
}

// IsCalled reports whether kubectl takes a word for the kind: its plural, a short name, or either or the kind with a version.
func (k Kind) IsCalled(word string) bool {
	name, rest, _ := strings.Cut(strings.ToLower(word), ".")
	if version, group, _ := strings.Cut(rest, "."); k.Serves(version) {
		rest = group
	}
	named := name == k.Resource || name == strings.ToLower(k.Kind) || slices.Contains(k.ShortNames, name)
	inGroup := rest == "" || rest == k.Group
	return named && inGroup
}

// Serves reports whether the kind is served at a version.
func (k Kind) Serves(version string) bool { return slices.Contains(k.Versions, version) }

// Version returns wanted if it is served, or else the preferred version.
func (k Kind) Version(wanted string) string {
	if k.Serves(wanted) || len(k.Versions) == 0 {
		return wanted
	}
	return k.Versions[0]
}

// namespaceFor returns the one that an object has on the server, which ignores any that is given for a cluster-scoped kind.
// The provider gives an object one for as long as its kind is not known.
func (k Kind) namespaceFor(given string) string {
	if !k.Namespaced {
		return ""
	}
	return given
}

func (k Kind) resource(version string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: k.Group, Version: k.Version(version), Resource: k.Resource}
}

// API is what a cluster served when it was last asked. It is never changed.
type API struct {
	Version version.Info
	Kinds   map[schema.GroupKind]Kind
	// Failing holds the groups whose discovery failed.
	Failing map[string]error

	byResource map[schema.GroupResource]Kind
}

// Place returns ref without a namespace if its kind is known to be cluster-scoped. The API may be nil.
func (a *API) Place(ref object.Ref) object.Ref {
	if a == nil {
		return ref
	}
	if kind, isKnown := a.Kinds[ref.GroupKind()]; isKnown {
		ref.Namespace = kind.namespaceFor(ref.Namespace)
	}
	return ref
}

// served looks a kind up. That it is absent is believed only if nothing suggests that discovery was incomplete.
func (a *API) served(key schema.GroupKind) (Kind, bool, error) {
	if kind, ok := a.Kinds[key]; ok {
		return kind, true, nil
	}
	if err := a.Failing[key.Group]; err != nil {
		return Kind{}, false, fault.New(fault.APIGroup, "the API group %s is failing: %w", key.Group, err)
	}
	if !object.EveryClusterServes(key.Group) {
		return Kind{}, false, nil
	}
	for other := range a.Kinds {
		if other.Group == key.Group {
			return Kind{}, false, nil
		}
	}
	return Kind{}, false, fault.New(fault.APIGroup, "the API group %s, which is part of Kubernetes, is not served", key.Group)
}

// API returns the result of the last Discover.
func (c *Client) API() *API { return c.api.Load() }

// GetPath reads one path. It does not wait for a server that asks for that, since the caller has its own clock.
func (c *Client) GetPath(ctx context.Context, path string, into any) error {
	response := c.discovery.RESTClient().Get().AbsPath(path).MaxRetries(0).Do(ctx)
	if err := response.Error(); err != nil {
		return err
	}
	if body, _ := response.Raw(); json.Unmarshal(body, into) != nil {
		return notKubernetes(c.Config.Host, path)
	}
	return nil
}

func notKubernetes(host, path string) error {
	return fault.New(fault.NotKubernetes, "%s is not a Kubernetes API: its answer to GET %s is not the API server's", host, path)
}

// Discover asks the cluster what it serves.
func (c *Client) Discover(ctx context.Context) error {
	api := &API{Kinds: map[schema.GroupKind]Kind{}, Failing: map[string]error{},
		byResource: map[schema.GroupResource]Kind{}}
	if err := c.GetPath(ctx, "/version", &api.Version); err != nil {
		return err
	}
	if api.Version.GitVersion == "" {
		return notKubernetes(c.Config.Host, "/version")
	}
	if _, err := grace.Await(ctx, func() (*API, error) { return api, api.fill(c.discovery) }); err != nil {
		return err
	}

	// Discovery takes a 404 at /api for a cluster with no core kinds.
	if _, ok := api.Kinds[schema.GroupKind{Kind: "Namespace"}]; !ok {
		if err := api.Failing[""]; err != nil {
			return err
		}
		return notKubernetes(c.Config.Host, "/api")
	}
	c.api.Store(api)
	return nil
}

func (a *API) fill(client *discovery.DiscoveryClient) error {
	groups, lists, err := client.ServerGroupsAndResources()
	if failed, ok := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); ok {
		for groupVersion, cause := range failed.Groups {
			a.Failing[groupVersion.Group] = cause
		}
	} else if err != nil {
		return err
	}
	resources := map[string][]metav1.APIResource{}
	for _, list := range lists {
		resources[list.GroupVersion] = list.APIResources
	}
	for _, group := range groups {
		for _, served := range group.Versions {
			a.add(schema.GroupVersion{Group: group.Name, Version: served.Version}, resources[served.GroupVersion])
		}
	}
	return nil
}

func (a *API) add(served schema.GroupVersion, resources []metav1.APIResource) {
	for _, resource := range resources {
		if strings.Contains(resource.Name, "/") {
			continue
		}

		key := schema.GroupKind{Group: served.Group, Kind: resource.Kind}
		kind := Kind{GroupKind: key, Resource: resource.Name, ShortNames: resource.ShortNames, Namespaced: resource.Namespaced,
			Listable: slices.Contains(resource.Verbs, "list"), Versions: append(a.Kinds[key].Versions, served.Version)}
		a.Kinds[key] = kind
		a.byResource[schema.GroupResource{Group: served.Group, Resource: resource.Name}] = kind
	}
}
