package helm

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"strings"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/releaseutil"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/belay/belay/internal/kube"
)

// File is YAML from one template.
type File struct{ Name, Text string }

// Rendering is a chart as it would be installed.
type Rendering struct {
	// Files leaves out the hooks, as a release's manifest does.
	Files []File
	// CRDs holds the crds folder, which Helm installs once and never touches again.
	CRDs  []File
	Hooks int
}

// Render runs the templates for the given revision. Without a client, lookups find nothing and the capabilities
// are those of the Kubernetes version that belay is built with.
func (c *Chart) Render(client *kube.Client, revision int) (Rendering, error) {
	var out Rendering
	loaded, err := loader.LoadArchive(bytes.NewReader(c.archive))
	if err != nil {
		return out, err
	}
	values := runtime.DeepCopyJSON(c.Values)
	if err := chartutil.ProcessDependenciesWithMerge(loaded, values); err != nil {
		return out, err
	}
	renderer, capabilities := engine.Engine{}, chartutil.DefaultCapabilities.Copy()
	capabilities.KubeVersion = chartutil.KubeVersion{Version: "v1.33.0", Major: "1", Minor: "33"}
	if client != nil {
		renderer = engine.New(client.Config)
		served(capabilities, client.API())

		wanted := loaded.Metadata.KubeVersion
		if wanted != "" && !chartutil.IsCompatibleRange(wanted, capabilities.KubeVersion.Version) {
			return out, fmt.Errorf("the chart needs Kubernetes %s, and the cluster is %s", wanted, capabilities.KubeVersion.Version)
		}
	}
	top, err := chartutil.ToRenderValues(loaded, values, chartutil.ReleaseOptions{
		Name: c.Ref.Name, Namespace: c.Ref.Namespace, Revision: revision, IsInstall: revision == 1, IsUpgrade: revision > 1,
	}, capabilities)
	if err != nil {
		return out, err
	}
	files, err := renderer.Render(loaded, top)
	if err != nil {
		return out, err
	}
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })
	hooks, manifests, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	for _, manifest := range manifests {
		out.Files = append(out.Files, File{manifest.Name, manifest.Content + "\n"})
	}
	for _, crd := range loaded.CRDObjects() {
		out.CRDs = append(out.CRDs, File{crd.Filename, string(crd.File.Data)})
	}
	out.Hooks = len(hooks)
	return out, err
}

func served(capabilities *chartutil.Capabilities, api *kube.API) {
	capabilities.KubeVersion = chartutil.KubeVersion{
		Version: api.Version.GitVersion, Major: api.Version.Major, Minor: api.Version.Minor,
	}

	capabilities.APIVersions = nil
	for _, kind := range api.Kinds {
		for _, version := range kind.Versions {
			capabilities.APIVersions = append(capabilities.APIVersions,
				path.Join(kind.Group, version), path.Join(kind.Group, version, kind.Kind))
		}
	}
}

func chartVersionMatches(wanted, version string) bool {
	return wanted == "" || chartutil.IsCompatibleRange(wanted, version)
}
