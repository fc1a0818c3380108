package helm

import (
	"context"
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
)

// Cluster is what a chart is rendered against. The zero value is none: lookups find nothing, and the capabilities are
// those of the Kubernetes version that belay is built with.
type Cluster struct {
	Client *cluster.Client
	// Version, if set, stands in for that of a cluster where there is none.
	Version *chartutil.KubeVersion
	// CRDs holds the definitions in the chart's crds folder, which are there by the time that Helm renders.
	CRDs []*object.Object
	// Found is told of each object that a lookup finds.
	Found func(*object.Object)
}

// At returns no cluster, of a Kubernetes version such as 1.31. With "", that is the default.
func At(version string) (cluster Cluster, err error) {
	if version != "" {
		cluster.Version, err = chartutil.ParseKubeVersion(version)
	}
	return cluster, err
}

func (c Cluster) hasVersion() bool { return c.Client != nil || c.Version != nil }

func (c Cluster) version() chartutil.KubeVersion {
	if c.Version != nil {
		return *c.Version
	}
	if c.Client == nil {
		return chartutil.KubeVersion{Version: "v1.33.0", Major: "1", Minor: "33"}
	}
	version := c.Client.API().Version
	return chartutil.KubeVersion{Version: version.GitVersion, Major: version.Major, Minor: version.Minor}
}

// isClusterScoped is false of a kind that the cluster does not know.
func (c Cluster) isClusterScoped(ref object.Ref) bool {
	if c.Client == nil {
		return false
	}
	kind, known := c.Client.API().Kinds[ref.GroupKind()]
	return known && !kind.Namespaced
}

func (c Cluster) apis() chartutil.VersionSet {
	var apis chartutil.VersionSet
	add := func(kind schema.GroupKind, version string) {
		apis = append(apis, path.Join(kind.Group, version), path.Join(kind.Group, version, kind.Kind))
	}

	if c.Client == nil {
		apis = slices.Clone(chartutil.DefaultVersionSet)
	} else {
		for _, kind := range c.Client.API().Kinds {
			for _, version := range kind.Versions {
				add(kind.GroupKind, version)
			}
		}
	}
	for _, crd := range c.CRDs {
		for version, served := range object.VersionsOf(crd) {
			if served {
				add(object.Defines(crd), version)
			}
		}
	}

	slices.Sort(apis)
	return slices.Compact(apis)
}

// Asked is all that a rendering owes to the cluster.
type Asked struct {
	// KubeVersion is empty if the chart does not mention it.
	KubeVersion string `json:"kubeVersion,omitempty"`
	// APIs has the answer to each question for one API. AllAPIs is the digest of their list, if the chart reads that.
	APIs    map[string]bool `json:"apis,omitempty"`
	AllAPIs string          `json:"allAPIs,omitempty"`
	Lookups []Lookup        `json:"lookups,omitempty"`
}

// Lookup is one call of the function lookup. Its Ref has no name if it was for a list.
type Lookup struct {
	Ref     object.Ref `json:"ref"`
	Version string     `json:"version"`
	// Answer is a digest, or empty if nothing was found.
	Answer string `json:"answer,omitempty"`
}

// Finds reports whether the lookup would find an object.
func (l Lookup) Finds(ref object.Ref) bool {
	inNamespace := l.Ref.Namespace == "" || ref.Namespace == "" || l.Ref.Namespace == ref.Namespace
	hasName := l.Ref.Name == "" || l.Ref.Name == ref.Name
	return l.Ref.GroupKind() == ref.GroupKind() && inNamespace && hasName
}

// Outside returns what was asked about anything but a release's own objects and the kinds that they define. Those come
// with the first install, and must not make the next rendering differ.
func (a Asked) Outside(inside []object.Ref) Asked {
	a.Lookups = slices.DeleteFunc(slices.Clone(a.Lookups), func(l Lookup) bool {
		return l.Ref.Name != "" && slices.ContainsFunc(inside, l.Finds)
	})
	a.APIs = maps.Clone(a.APIs)
	maps.DeleteFunc(a.APIs, func(api string, _ bool) bool {
		return slices.ContainsFunc(inside, func(ref object.Ref) bool { return definesGroupOf(ref, api) })
	})
	return a
}

func definesGroupOf(crd object.Ref, api string) bool {
	_, defined, _ := strings.Cut(crd.Name, ".")
	group, _, _ := strings.Cut(api, "/")
	return crd.IsCRD() && defined == group
}

// Concerns reports whether writing an object may change an answer.
func (a Asked) Concerns(ref object.Ref) bool {
	for api, served := range a.APIs {
		if !served && definesGroupOf(ref, api) {
			return true
		}
	}
	if a.AllAPIs != "" && ref.IsCRD() {
		return true
	}
	return slices.ContainsFunc(a.Lookups, func(l Lookup) bool { return l.Finds(ref) })
}

// Open reports whether anything that an operator does may change an answer.
func (a Asked) Open() bool {
	return len(a.Lookups) > 0 || a.AllAPIs != "" || slices.Contains(slices.Collect(maps.Values(a.APIs)), false)
}

// asking answers the questions of one rendering, and takes note of them.
type asking struct {
	// ctx is here because Helm passes none of its own on to a lookup.
	ctx    context.Context
	reader *reader
	trial  trial
	meter  *meter
	// failure is that of the first lookup which got no answer. Helm would take any 404, even a proxy's, for "not found".
	failure error
	release object.Ref
	apis    chartutil.VersionSet
	asked   Asked
}

var (
	mentionsVersion = regexp.MustCompile(`KubeVersion`)
	readsAllAPIs    = regexp.MustCompile(`\.APIVersions(?:[^.\w]|$)|"APIVersions"`)
)

func (c *Chart) asking(ctx context.Context, reader *reader, t trial, m *meter) *asking {
	cluster := reader.cluster
	a := &asking{ctx: ctx, reader: reader, trial: t, meter: m, release: c.Ref, apis: cluster.apis(),
		asked: Asked{APIs: map[string]bool{}}}
	if c.mentions(mentionsVersion) {
		a.asked.KubeVersion = cluster.version().Version
	}
	if c.mentions(readsAllAPIs) {
		a.asked.AllAPIs = object.Digest(a.apis)
	}
	return a
}

// capabilities is Helm's type of that name, with room for a list of APIs that notes what it is asked.
type capabilities struct {
	KubeVersion *chartutil.KubeVersion
	APIVersions any
	HelmVersion any
}

func (a *asking) capabilities() *capabilities {
	version := a.reader.cluster.version()
	given := &capabilities{KubeVersion: &version, APIVersions: a.apis, HelmVersion: chartutil.DefaultCapabilities.HelmVersion}
	if a.asked.AllAPIs == "" {
		given.APIVersions = notingAPIs(func() *asking { return a })
	}
	return given
}

// notingAPIs is a function so that it survives a chart's deepCopy, which loses a struct's unexported fields.
type notingAPIs func() *asking

// Has is called by templates.
func (n notingAPIs) Has(api string) bool {
	a := n()
	a.asked.APIs[api] = a.apis.Has(api)
	return a.asked.APIs[api]
}

// MarshalJSON is for a template that prints all of its context.
func (n notingAPIs) MarshalJSON() ([]byte, error) { return json.Marshal(n().apis) }

// digest leaves out the release's own objects and records, and what changes with each write.
func (a *asking) digest(found []object.Object) string {
	var parts []any
	for i := range found {
		if a.reader.cluster.Found != nil {
			a.reader.cluster.Found(&found[i])
		}
		if record, _ := object.RecordOf(object.RefOf(&found[i])); record == a.release || object.ReleaseNamedIn(&found[i]) == a.release {
			continue
		}
		o := found[i].DeepCopy()
		o.SetResourceVersion("")
		o.SetManagedFields(nil)
		parts = append(parts, o.Object)
	}

	if parts == nil {
		return ""
	}
	return object.Digest(parts)
}
