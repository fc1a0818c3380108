package releases_test

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/source/releases"
)

func web() object.Ref { return object.ReleaseRef("default", "web") }

// installed returns a cluster on which Helm has stored revisions with the given statuses.
func installed(t *testing.T, statuses ...release.Status) *cluster.Client {
	server := clustertest.New()
	records := storage.Init(driver.NewSecrets(kubernetes.NewForConfigOrDie(server.Config()).CoreV1().Secrets("default")))
	for i, status := range statuses {
		require.NoError(t, records.Create(&release.Release{
			Name: "web", Namespace: "default", Version: i + 1, Info: &release.Info{Status: status},
			Chart:    &chart.Chart{Metadata: &chart.Metadata{Name: "web", Version: "1.0.0"}},
			Manifest: "---\n# Source: web/templates/a.yaml\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n",
		}))
	}

	options := cluster.Options{QPS: 1000, Logger: slog.New(slog.DiscardHandler), Network: server}
	client, err := cluster.New(&rest.Config{Host: clustertest.Host}, options)
	require.NoError(t, err)
	require.NoError(t, client.Discover(t.Context()))
	return client
}

func TestAReleaseIsReadWithItsObjectsInTheirNamespace(t *testing.T) {
	other := object.ReleaseRef("default", "other")
	client := installed(t, release.StatusDeployed, release.StatusFailed)

	found, err := (&releases.Helm{}).Read(t.Context(), client, []object.Ref{web(), other})

	require.NoError(t, err)
	require.False(t, found[other].Exists)
	require.Equal(t, []any{true, 2, "failed"}, []any{found[web()].Exists, found[web()].Revision, found[web()].Trouble})
	require.Equal(t, []object.Ref{{Kind: "ConfigMap", Namespace: "default", Name: "a"}}, object.Sorted(found[web()].Objects))
}

func TestRecordsThatHaveChangedSinceThePlanAreNotWritten(t *testing.T) {
	write := func(client *cluster.Client) error {
		step := plan.Record{Action: plan.CheckUnchanged, Release: web(), Revision: 1}
		return (&releases.Helm{}).Write(t.Context(), client, step, object.Mark{})
	}

	require.NoError(t, write(installed(t, release.StatusDeployed)))
	require.True(t, fault.Is(write(installed(t, release.StatusSuperseded, release.StatusDeployed)), fault.StalePlan))
	require.True(t, fault.Is(write(installed(t, release.StatusUninstalling)), fault.StalePlan))
}
