package helm

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"helm.sh/helm/v3/pkg/cli"
	"helm.sh/helm/v3/pkg/helmpath"
	"helm.sh/helm/v3/pkg/repo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
)

// Installed is a release as it is in effect.
type Installed struct {
	Name, Namespace, Chart, Version string
	Values                          Values
	Manifest                        File
	// Stack is the project/stack of belay's that deploys it, if any does.
	Stack string
}

// InstalledIn returns the releases of a namespace, or with "" of all.
// Of one whose last upgrade has failed, that is the revision before.
func InstalledIn(ctx context.Context, client *cluster.Client, namespace string) ([]Installed, error) {
	releases := map[object.Ref]bool{}
	note := func(_ object.Ref, record metav1.Object) {
		releases[object.ReleaseRef(record.GetNamespace(), record.GetLabels()["name"])] = true
	}
	for _, kind := range []string{"Secret", "ConfigMap"} {
		err := client.EachMetadata(ctx, client.API().Kinds[schema.GroupKind{Kind: kind}], namespace, "owner=helm", note)
		isOptional := kind != "Secret" && cluster.Forbidden(err)
		if err != nil && !isOptional {
			return nil, client.ReadFailure("the releases in "+cmp.Or(namespace, "all namespaces"), err)
		}
	}

	var installed []Installed
	for _, ref := range object.Sorted(releases) {
		records, err := ReadRecords(ctx, client, ref)
		if err != nil {
			return nil, err
		}
		if !records.Exists() || records.Chart().Version == "" {
			continue
		}

		revision := records.inEffect()[0]
		installed = append(installed, Installed{Name: ref.Name, Namespace: ref.Namespace, Chart: revision.Chart.Name(),
			Version: records.Chart().Version, Values: revision.Config, Manifest: records.Files()[0],
			Stack: object.StackOf(records.LastMark().Manager)})
	}
	return installed, nil
}

// KnownRepositories returns the URLs of those from `helm repo add` that had a chart at the last `helm repo update`.
func KnownRepositories(chart, version string) (urls []string) {
	settings := cli.New()
	file, _ := repo.LoadFile(settings.RepositoryConfig) // It is empty if there is none.
	for _, entry := range file.Repositories {
		index, err := repo.LoadIndexFile(filepath.Join(settings.RepositoryCache, helmpath.CacheIndexFile(entry.Name)))
		hasChart := err == nil && index.Has(chart, version)
		if hasChart && !slices.Contains(urls, entry.URL) {
			urls = append(urls, entry.URL)
		}
	}
	return urls
}
