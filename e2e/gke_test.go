package e2e_test

import (
	"encoding/base64"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	container "google.golang.org/api/container/v1"

	"github.com/belay/belay/e2e/cluster"
	"github.com/belay/belay/e2e/proxy"
	"github.com/belay/belay/orchestrator/result"
)

const (
	gkeID    = "projects/p/locations/europe-west4/clusters/shop"
	gkeStack = `project: $NS
stacks:
  dev:
    gke:
      project: p
      location: europe-west4
      name: shop
      network: one
      releaseChannel: STABLE
      authorizedNetworks: [203.0.113.0/24]
      nodePools:
        general: {machineType: e2-standard-4, diskSizeGB: 50, autoscaling: {min: 0, max: 5}}
        batch: {spot: true, nodes: 2, serviceAccount: nodes@p.example}
`
)

func TestGKEStack(t *testing.T) {
	p := newProject(t)
	cloud := serveGoogle(p)
	p.write("belay.yaml", gkeStack)
	require.Equal(t, []string{"create Cluster/shop", "create NodePool/batch", "create NodePool/general"},
		p.belay(2, "plan").changes())
	p.belay(0, "deploy")
	cloud.update(func() {
		made := cloud.clusters[gkeID]
		require.Equal(t, "STABLE p.svc.id.goog 203.0.113.0/24",
			made.ReleaseChannel.Channel+" "+made.WorkloadIdentityConfig.WorkloadPool+" "+
				made.MasterAuthorizedNetworksConfig.CidrBlocks[0].CidrBlock)
		require.Len(t, made.NodePools, 2)
		require.Equal(t, "nodes@p.example", made.NodeConfig.ServiceAccount, "for the pool that the cluster starts with")
	})
	p.belay(0, "plan")
	p.edit("belay.yaml", "max: 5", "max: 9")
	require.Equal(t, "9", string(p.belay(0, "deploy").fields("NodePool", "general")["autoscaling.maxNodeCount"].New))
	require.Equal(t, "5", string(p.belay(0, "undo").fields("NodePool", "general")["autoscaling.maxNodeCount"].New))
	p.edit("belay.yaml", "max: 9", "max: 5")

	p.edit("belay.yaml", "      authorizedNetworks: [203.0.113.0/24]\n", "")
	require.Equal(t, []string{"update Cluster/shop"}, p.belay(0, "deploy").changes())
	cloud.update(func() {
		require.Equal(t, "0.0.0.0/0", cloud.clusters[gkeID].MasterAuthorizedNetworksConfig.CidrBlocks[0].CidrBlock)
	})
	p.belay(0, "plan")

	before := p.entries()
	cloud.front.Inject(proxy.ToProvider("/nodePools/batch", proxy.Page(404)))
	p.fails(5, result.ReasonUnconfirmed, "refresh", "NodePool/batch exists")
	require.Equal(t, before, p.entries())
	cloud.front.Inject(proxy.Page(404))
	p.fails(3, result.ReasonUnavailable, "refresh --preflight-timeout 0s")
	cloud.front.Inject(nil)

	p.edit("belay.yaml", "network: one", "network: two")
	refusal := p.fails(4, result.ReasonProtected, "deploy --max-deletes 9", "--allow-delete Cluster/shop")
	require.True(t, refusal.fields("Cluster", "shop")["network"].ForcesReplace)
	p.edit("belay.yaml", "network: two", "network: one")
	p.edit("belay.yaml", "        batch: {spot: true, nodes: 2, serviceAccount: nodes@p.example}\n", "")
	p.follow(p.fails(4, result.ReasonProtected, "deploy", "NodePool/batch"))

	cloud.update(func() { cloud.clusters[gkeID].NodePools = nil })
	require.Equal(t, []string{"missing NodePool/general"}, p.belay(2, "drift").changes())
	require.Equal(t, []string{"drop NodePool/general"}, p.belay(0, "refresh").changes())
	p.follow(p.fails(4, result.ReasonProtected, "destroy", "Cluster/shop"))
	cloud.update(func() { require.Empty(t, cloud.clusters) })
}

func TestWorkloadsOnGKE(t *testing.T) {
	p := newProject(t)
	cloud := serveGoogle(p)
	p.write("belay.yaml", gkeStack)
	p.belay(0, "deploy")
	p.write("belay.yaml", "project: $NS-app\nstacks:\n  dev:\n"+
		"    cluster: {gke: {project: p, location: europe-west4, name: shop}}\n"+
		"    namespace: $NS\n    workloads: {app: {manifests: [k8s/]}}\n")
	p.write("k8s/all.yaml", configMap("a", "a")+deployment("web", "shop"))
	// The cluster takes Google's tokens, and the apply outlasts one.
	var mu sync.Mutex
	used := map[string]bool{}
	p.proxy.Inject(func(w http.ResponseWriter, r *http.Request) bool {
		token := r.Header.Get("Authorization")
		if !strings.HasPrefix(token, "Bearer CANARY-") {
			return proxy.Page(401)(w, r)
		}
		r.Header.Set("Authorization", "Bearer "+world.first.Token)
		if !providerWrites("")(r) {
			return false
		}
		mu.Lock()
		defer mu.Unlock()
		used[token] = true
		return proxy.Delay(1500*time.Millisecond)(w, r)
	})
	p.belay(0, "deploy")
	require.Len(t, used, 2, "the engine's token was renewed")
	for file, content := range p.files(".belay") {
		requireNoCanary(t, file, content)
	}

	// The DNS endpoint's certificate is signed by an authority that the machine trusts, and not by the cluster's.
	p.write("public.pem", string(world.first.CA))
	p.env = append(p.env, "SSL_CERT_FILE="+p.path("public.pem"))
	cloud.update(func() {
		made := cloud.clusters[gkeID]
		made.Endpoint = strings.Replace(made.Endpoint, "127.0.0.1", "localhost", 1)
		made.MasterAuth.ClusterCaCertificate = base64.StdEncoding.EncodeToString(cluster.NewAuthority().CA)
		made.ControlPlaneEndpointsConfig = &container.ControlPlaneEndpointsConfig{
			DnsEndpointConfig: &container.DNSEndpointConfig{Endpoint: made.Endpoint}}
	})
	p.belay(0, "drift")

	cloud.update(func() { cloud.clusters[gkeID].Status = "RECONCILING" })
	require.Contains(t, p.belay(0, "preflight").Warnings[0], "being upgraded")
	p.proxy.Inject(proxy.Delay(time.Hour))
	p.fails(3, result.ReasonTimeout, "deploy --preflight-timeout 0s", "being upgraded", "authorized networks")
	p.edit("belay.yaml", "name: shop", "name: other")
	p.fails(3, result.ReasonWrongCluster, "deploy", "GKE has no cluster")
}
