package orchestrator_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAStackFromPlanToDestroy(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.declare(configMap("cm", "a") + secret("login", "CANARY-1") + deployment("web", "shop:1"))
		require.Contains(t, p.belay(2, "plan").changes(), "create Deployment/web")
		require.Empty(t, p.uids("configmaps,secrets,deployments"))
		p.belay(0, "deploy")
		uids := p.uids("configmaps,secrets,deployments")
		require.Len(t, uids, 3)

		p.declare(configMap("cm", "b") + secret("login", "CANARY-2") + deployment("web", "shop:2"))
		p.belay(0, "deploy")
		require.Equal(t, "b shop:2", p.get("configmap/cm", ".data.key")+" "+p.get("deployment/web", imagePath))
		require.Equal(t, uids, p.uids("configmaps,secrets,deployments"))
		require.Empty(t, p.belay(0, "deploy").sent(request.writesCluster))

		p.patch("configmap/cm", "data: {key: edited}")
		require.Equal(t, []string{"changed ConfigMap/cm"}, p.belay(2, "drift").changes())
		p.belay(0, "deploy")
		p.belay(0, "plan")

		p.belay(0, "destroy")
		require.Empty(t, p.uids("configmaps,secrets,deployments"))
	})
}
