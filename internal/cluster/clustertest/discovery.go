package clustertest

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
)

// describe answers the paths that are about the server, not about objects.
func describe(s *state, request *http.Request) *http.Response {
	path := strings.TrimSuffix(request.URL.Path, "/")
	switch path {
	case "/version":
		return respond(request, http.StatusOK, version.Info{Major: "1", Minor: "33", GitVersion: "v1.33.0"})
	case "/readyz", "/livez", "/healthz":
		return page(request, http.StatusOK, "text/plain", []byte("ok"))
	case "/api", "/apis":
		response := respond(request, http.StatusOK, groupList(s, path == "/api"))
		response.Header.Set("Content-Type", discovery.AcceptV2)
		return response
	}

	served, err := schema.ParseGroupVersion(strings.TrimPrefix(strings.TrimPrefix(path, "/apis/"), "/api/"))
	kinds := kindsIn(s, served)
	if err != nil || len(kinds) == 0 {
		return noSuchPath(request)
	}

	list := metav1.APIResourceList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}}
	list.GroupVersion = served.String()
	for _, k := range kinds {
		list.APIResources = append(list.APIResources,
			metav1.APIResource{Name: k.resource, Kind: k.Kind, Namespaced: k.namespaced, ShortNames: k.shortNames, Verbs: verbs()})
	}
	return respond(request, http.StatusOK, list)
}

func verbs() []string { return []string{"create", "delete", "get", "list", "patch", "update", "watch"} }

func kindsIn(s *state, served schema.GroupVersion) []kind {
	var kinds []kind
	for _, k := range s.kinds {
		if k.Group == served.Group && slices.Contains(k.versions, served.Version) {
			kinds = append(kinds, k)
		}
	}
	slices.SortFunc(kinds, func(a, b kind) int { return cmp.Compare(a.resource, b.resource) })
	return kinds
}

// groupList is the aggregated discovery of the core group, or of all the others.
func groupList(s *state, core bool) apidiscoveryv2.APIGroupDiscoveryList {
	versions := map[string][]string{}
	for _, k := range s.kinds {
		if core == (k.Group == "") {
			versions[k.Group] = append(versions[k.Group], k.versions...)
		}
	}

	list := apidiscoveryv2.APIGroupDiscoveryList{
		TypeMeta: metav1.TypeMeta{APIVersion: apidiscoveryv2.SchemeGroupVersion.String(), Kind: "APIGroupDiscoveryList"},
	}
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		group := apidiscoveryv2.APIGroupDiscovery{ObjectMeta: metav1.ObjectMeta{Name: name}}
		slices.SortFunc(versions[name], newestFirst)
		for _, served := range slices.Compact(versions[name]) {
			group.Versions = append(group.Versions, versionDiscovery(s, schema.GroupVersion{Group: name, Version: served}))
		}
		list.Items = append(list.Items, group)
	}
	return list
}

func versionDiscovery(s *state, served schema.GroupVersion) apidiscoveryv2.APIVersionDiscovery {
	found := apidiscoveryv2.APIVersionDiscovery{Version: served.Version, Freshness: apidiscoveryv2.DiscoveryFreshnessCurrent}
	for _, k := range kindsIn(s, served) {
		scope := apidiscoveryv2.ScopeCluster
		if k.namespaced {
			scope = apidiscoveryv2.ScopeNamespace
		}
		found.Resources = append(found.Resources, apidiscoveryv2.APIResourceDiscovery{
			Resource: k.resource, Scope: scope, SingularResource: strings.ToLower(k.Kind), ShortNames: k.shortNames, Verbs: verbs(),
			ResponseKind: &metav1.GroupVersionKind{Group: k.Group, Version: served.Version, Kind: k.Kind},
		})
	}
	return found
}
