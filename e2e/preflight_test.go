package e2e_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/cluster"
	"github.com/belay/belay/e2e/proxy"
	"github.com/belay/belay/e2e/tools"
	"github.com/belay/belay/orchestrator/result"
)

func TestOutagesAreRefusedWithNothingChanged(t *testing.T) {
	p := newProject(t)
	p.env = append(p.env, "PULUMI_K8S_DELETE_UNREACHABLE=true")
	p.write("k8s/all.yaml", configMaps(3, "a")+deployment("web", "shop"))
	p.belay(0, "deploy")
	p.edit("k8s/all.yaml", `"a"`, `"b"`)
	state := p.read(stateFile)
	p.proxy.Take()
	for _, outage := range []struct {
		reason result.Reason
		cause  func()
	}{
		{result.ReasonConnection, func() { p.proxy.Inject(proxy.Drop) }},
		{result.ReasonNotKubernetes, func() { p.proxy.Inject(proxy.Page(404)) }},
		{result.ReasonNotKubernetes, func() { p.proxy.Inject(proxy.Page(200)) }},
		{result.ReasonUnavailable, func() { p.proxy.Inject(proxy.Page(503)) }},
		{result.ReasonCredentials, func() { p.proxy.Inject(proxy.Page(401)) }},
		{result.ReasonTimeout, func() { p.proxy.Inject(proxy.Delay(time.Hour)) }},
		{result.ReasonAPIGroup, func() { p.proxy.Inject(proxy.On("/apis/apps/", proxy.Page(503))) }},
		{result.ReasonWrongCluster, func() { p.proxy.Inject(nil); p.proxy.Switch(world.second.URL) }},
		{result.ReasonCredentials, func() { p.useServer(world.first.URL, "expired-token") }},
		{result.ReasonConnection, func() { p.useServer(fmt.Sprint("https://127.0.0.1:", tools.FreePort()), "token") }},
		// A name with an empty label fails in the resolver, before any query is sent.
		{result.ReasonDNS, func() { p.useServer("https://no..such.invalid", "token") }},
		{result.ReasonTLS, func() {
			require.NoError(t, cluster.NewAuthority().WriteKubeconfig(p.path("kubeconfig"), world.first.URL, "token"))
		}},
	} {
		outage.cause()
		for _, verb := range []string{"refresh", "deploy"} {
			p.fails(3, outage.reason, verb+" --preflight-timeout 0s", "Nothing was changed")
		}
		require.Equal(t, state, p.read(stateFile))
		require.Empty(t, writes(p.proxy.Take()))
	}
}

func TestEveryKindOfKubeconfig(t *testing.T) {
	p := newProject(t)
	certificate, key := world.first.Issue(time.Now().Add(time.Hour))
	p.write("kube/ca.crt", string(world.first.CA))
	p.write("kube/me.crt", string(certificate))
	p.write("kube/me.key", string(key))
	p.write("kube/token", world.first.Token)
	p.write("kube/login", "#!/bin/sh\n"+
		`echo "{\"apiVersion\":\"client.authentication.k8s.io/v1\",\"kind\":\"ExecCredential\",\"status\":{\"token\":\"$MY_TOKEN\"}}"`)
	p.write("clusters.yaml",
		"clusters: [{name: c, cluster: {server: '"+world.first.URL+"', certificate-authority: kube/ca.crt}}]\n"+
			"contexts: [{name: local, context: {cluster: c, user: u}}]\n")
	p.edit("belay.yaml", "kubeconfig: kubeconfig, ", "")
	p.env = append(p.env, "KUBECONFIG=clusters.yaml:missing.yaml:kube/users.yaml", "MY_TOKEN="+world.first.Token)
	for i, user := range []string{
		"{client-certificate: me.crt, client-key: me.key}",
		"{tokenFile: token}",
		"{exec: {apiVersion: client.authentication.k8s.io/v1, command: ./login, interactiveMode: Never}}",
	} {
		p.write("kube/users.yaml", "\uFEFFusers: [{name: u, user: "+user+"}]\r\n")
		p.write("k8s/all.yaml", configMap("a", fmt.Sprint(i)))
		require.Len(t, p.belay(0, "deploy").Changes, 1)
	}
	p.write("kube/login", "#!/bin/sh\nexit 1\n")
	p.fails(3, result.ReasonCredentials, "refresh", "cannot get credentials")

	certificate, key = world.first.Issue(time.Now().Add(-time.Hour))
	p.write("kube/users.yaml", fmt.Sprintf("users: [{name: u, user: {client-certificate-data: %s, client-key-data: %s}}]\n",
		base64.StdEncoding.EncodeToString(certificate), base64.StdEncoding.EncodeToString(key)))
	p.fails(3, result.ReasonCredentials, "refresh", "certificate expired")
	p.edit("belay.yaml", "context: local", "context: locl")
	p.fails(7, result.ReasonInput, "refresh", "belay.yaml:4", `did you mean "local"`)
}

// inPod runs belay as a pod would: with a service account's files mounted, and a read-only root but for TMPDIR and the state.
func inPod(p *project, token string) {
	p.write("account/token", token)
	p.write("account/ca.crt", string(world.first.CA))
	p.write("pod", `#!/bin/sh
exec unshare --map-root-user --mount sh -ec '
	mount -t tmpfs tmpfs /var/run
	mkdir -p /var/run/secrets/kubernetes.io/serviceaccount .belay
	cp account/* /var/run/secrets/kubernetes.io/serviceaccount
	mount --bind .belay .belay
	mount --bind tmp tmp
	mount -o remount,bind,ro /
	! touch probe 2>/dev/null
	PATH= exec "$0" "$@"' `+built("belay")+` "$@"`)
	p.binary = p.path("pod")
	p.env = append(p.env, "PATH=/usr/bin:/bin:/usr/sbin", "KUBERNETES_SERVICE_HOST=127.0.0.1",
		"KUBERNETES_SERVICE_PORT="+p.proxy.URL[strings.LastIndex(p.proxy.URL, ":")+1:])
	p.edit("belay.yaml", "kubeconfig: kubeconfig, context: local", "inCluster: true")
}

func TestInClusterWithOneNamespaceAndAReadOnlyRoot(t *testing.T) {
	p := newProject(t)
	p.write("k8s/all.yaml", configMaps(5, "a")+secret("s", "hunter22"))
	p.chart("cache", configMap("cached", "a"))
	p.workloads("app: {manifests: [k8s/]}", "cache: {helm: {chart: charts/cache}}")
	inPod(p, p.account("[{apiGroups: [''], resources: [configmaps], verbs: [get]}]"))
	p.fails(3, result.ReasonPermissions, "deploy",
		"create, patch on configmaps in the namespace $NS", "create, get, list, patch on secrets")

	p.account("[{apiGroups: [''], resources: [configmaps, secrets], verbs: [get, list, watch, create, patch, update, delete]}]")
	require.Empty(t, p.belay(0, "deploy").Cluster.UID)
	p.belay(0, "refresh")

	p.createNamespace(world.second)
	p.write("account/token", world.second.Token)
	p.proxy.Switch(world.second.URL)
	p.fails(3, result.ReasonWrongCluster, "refresh", "none of the stack's 7 objects")
	p.proxy.Switch(world.first.URL)
	p.write("account/token", strings.TrimSpace(p.kubectl("create", "token", "limited")))
	p.belay(0, "destroy")
	require.Empty(t, p.uids("configmaps,secrets"))
}

func TestAnAccountThatMayNotReadKubeSystemStillKnowsItsCluster(t *testing.T) {
	p := newProject(t)
	p.useServer(p.proxy.URL, p.account("[{apiGroups: [''], resources: [configmaps], verbs: ['*']}]"))
	p.write("k8s/all.yaml", configMaps(3, "a"))
	eventually(t, "the namespace has its certificate", func() bool { return p.liveUID("configmap/kube-root-ca.crt") != "" })
	p.belay(0, "deploy")

	p.kubectl("delete", "configmaps", "cm-0", "cm-1", "cm-2")
	p.fails(5, result.ReasonMaxShrink, "deploy")
}
