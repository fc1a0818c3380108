package e2e_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/proxy"
	"github.com/belay/belay/orchestrator/result"
)

// tunnel is an HTTP proxy that connects only to the first cluster.
func tunnel(t *testing.T, used *atomic.Bool) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		used.Store(true)
		upstream, err := net.Dial("tcp", strings.TrimPrefix(world.first.URL, "https://"))
		client, _, hijackErr := http.NewResponseController(w).Hijack()
		if err != nil || hijackErr != nil {
			return
		}
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(upstream, client); _ = upstream.Close() }()
		_, _ = io.Copy(client, upstream)
		_ = client.Close()
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestBookkeepingKeepsEveryUID(t *testing.T) {
	p := newProject(t)
	p.write("k8s/crd.yaml", crd("v1beta1"))
	p.write("k8s/widgets.yaml", widget("w1", "v1beta1")+widget("w2", "v1beta1"))
	p.write("k8s/config.yaml", configMap("settings", "v0")+secret("login", "secret-v0"))
	p.write("k8s/web.yaml", deployment("web", "shop")+"          envFrom: [{configMapRef: {name: settings}}]\n")
	p.chart("cache", configMap("cached", "v0")+role)
	p.workloads("app: {manifests: [k8s/]}", "cache: {helm: {chart: charts/cache}}")
	p.set("guards: {maxDeletes: 0}")
	p.belay(0, "deploy")
	uids := func() map[string]string {
		all := p.uids("configmaps,secrets,deployments,widgets.$NS.example")
		all["crd"], all["role"] = p.get("crd/widgets.$NS.example", ".metadata.uid"), p.get("role/reader", ".metadata.uid")
		return all
	}
	before := uids()
	var tunnelled atomic.Bool
	for round, change := range []func(){
		func() { // A new token, address and proxy, and a renamed context.
			p.kubectl("create", "serviceaccount", "deployer")
			p.kubectl("create", "clusterrolebinding", "$NS", "--clusterrole=cluster-admin", "--serviceaccount=$NS:deployer")
			p.useServer(world.first.URL, strings.TrimSpace(p.kubectl("create", "token", "deployer")))
			p.edit("kubeconfig", "    server:", "    proxy-url: "+tunnel(t, &tunnelled)+"\n    server:")
			p.edit("kubeconfig", " local\n", " renamed\n")
			p.edit("belay.yaml", "context: local", "context: renamed")
		},
		func() { // Renamed workloads, and an object in another.
			p.write("web.yaml", p.read("k8s/web.yaml"))
			p.remove("k8s/web.yaml")
			p.edit("belay.yaml", "app: {", "web: {manifests: [web.yaml]}\n      base: {")
			p.edit("belay.yaml", "cache: {helm: {", "store: {helm: {")
			p.fails(4, result.ReasonReleaseRenamed, "deploy --max-deletes 9 --output json")
		},
		func() { // Into a release, and out of one.
			p.chart("cache", configMap("cached", "v0")+p.read("web.yaml"))
			p.write("web.yaml", role)
		},
		func() { // Into a release of another name.
			p.edit("belay.yaml", "release: cache", "release: other")
		},
		func() { p.write("k8s/crd.yaml", crd("v1beta1", "v1")) },
		func() { // The version in the state is no longer served.
			p.write("k8s/crd.yaml", strings.Replace(crd("v1beta1", "v1"), "served: true", "served: false", 1))
			p.kubectl("patch", "crd/widgets.$NS.example", "--type=json",
				"-p", `[{"op":"replace","path":"/spec/versions/0/served","value":false}]`)
			eventually(t, "v1beta1 goes", func() bool { return !strings.Contains(p.kubectl("api-versions"), p.ns+".example/v1beta1") })
			require.Empty(t, p.belay(0, "refresh").Changes)
			p.belay(0, "plan")
			p.edit("k8s/widgets.yaml", "size: 1", "size: 2")
			require.Contains(t, p.belay(2, "plan").Warnings[0], "v1 in the place of v1beta1")
			p.edit("k8s/widgets.yaml", "v1beta1", "v1")
		},
	} {
		change()
		if round == 1 {
			p.edit("belay.yaml", "store: {helm: {", "store: {helm: {release: cache, ")
		}
		p.edit("k8s/config.yaml", `v0"`, `+v0"`)
		p.belay(0, "deploy")
		require.Equal(t, before, uids(), "round %d", round)
		p.belay(0, "plan")
	}
	p.belay(0, "drift")
	require.True(t, tunnelled.Load())
	require.Equal(t, "++++++v0", p.get("configmap/settings", ".data.key"))
	require.Equal(t, "1", p.get("deployment/web", ".status.readyReplicas"))
	require.Equal(t, "other\n", p.helm("list", "--short"))
}

const autoscaler = "---\n{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: NAME}, " +
	"spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: NAME}}}\n"

func autoscale(p *project, name string) {
	p.apply(strings.ReplaceAll(autoscaler, "NAME", name))
	p.kubectl("patch", "deployment/"+name, "--subresource=scale", "--field-manager=kube-controller-manager",
		"--type=merge", "-p", `{"spec":{"replicas":4}}`)
}

func TestFieldConflicts(t *testing.T) {
	p := newProject(t)
	p.write("k8s/all.yaml", deployment("web", "shop:1")+configMap("a", "ours"))
	p.belay(0, "deploy")

	p.kubectl("set", "image", "deployment/web", "main=hotfix")
	autoscale(p, "web")
	require.Equal(t, []string{"update Deployment/web"}, p.belay(0, "deploy").changes())
	require.Equal(t, "shop:1 4", p.get("deployment/web", ".spec.template.spec.containers[0].image} {.spec.replicas"))

	p.apply(configMap("a", "theirs"), "--server-side", "--force-conflicts", "--field-manager=argocd")
	refusal := p.fails(4, result.ReasonConflict, "deploy", `data.key is owned by "argocd"`)
	require.Equal(t, "theirs", p.get("configmap/a", ".data.key"))
	p.follow(refusal)
	require.Equal(t, "ours", p.get("configmap/a", ".data.key"))
}

func TestAmbientKubeconfigGetsNoRequest(t *testing.T) {
	p := newProject(t)
	ambient := proxy.Start(world.second.URL, world.second.TLS())
	defer ambient.Close()
	require.NoError(t, world.second.WriteKubeconfig(p.path("home/.kube/config"), ambient.URL, world.second.Token))
	p.env = append(p.env, "HOME="+p.path("home"), "KUBECONFIG="+p.path("home/.kube/config"),
		"HELM_KUBEAPISERVER="+ambient.URL, "KUBERNETES_MASTER="+ambient.URL)
	p.write("k8s/all.yaml", configMap("a", "a"))
	p.chart("cache", configMap("cached", "{{ len (lookup `v1` `ConfigMap` `default` ``) }}"))
	p.workloads("app: {manifests: [k8s/]}", "cache: {helm: {chart: charts/cache}}")
	for _, verb := range []string{"validate", "deploy", "refresh", "drift", "destroy"} {
		p.belay(0, verb)
	}
	require.Empty(t, ambient.Take())
}

func TestDeployTakesBackEditsThatNoApplyCanMerge(t *testing.T) {
	p := newProject(t)
	const variable = "          env: [{name: MODE, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]\n"
	service := "---\n{apiVersion: v1, kind: Service, metadata: {name: NAME}, spec: {ports: [{name: http, port: 80}]}}\n"
	p.write("k8s/all.yaml", deployment("web", "shop")+variable+strings.ReplaceAll(service, "NAME", "plain"))
	p.chart("app", strings.ReplaceAll(service, "NAME", "charted"))
	p.workloads("app: {manifests: [k8s/]}", "chart: {helm: {chart: charts/app}}")
	p.belay(0, "deploy")
	uids := p.uids("services,deployments")

	p.kubectl("set", "env", "deployment/web", "MODE=debug")
	for _, name := range []string{"plain", "charted"} {
		p.kubectl("patch", "service/"+name, "--type=json", "-p", `[{"op":"replace","path":"/spec/ports/0/port","value":81}]`)
	}
	p.belay(0, "deploy")
	require.Equal(t, "80 80", p.get("services", ".items[*].spec.ports[*].port"))
	require.Equal(t, uids, p.uids("services,deployments"))
	p.belay(0, "drift")

	p.edit("k8s/all.yaml", variable, "")
	p.belay(0, "deploy")
	require.Empty(t, p.get("deployment/web", ".spec.template.spec.containers[0].env"), "the stack alone owns what it took back")
}
