package e2e_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/belay/belay/e2e/proxy"
	"github.com/belay/belay/e2e/pulumicloud"
	"github.com/belay/belay/orchestrator/result"
)

// newCloudInfra has two ConfigMaps, one with a secret, deployed by plain Pulumi.
func newCloudInfra(t *testing.T) (infra, *pulumicloud.Server) {
	cloud := pulumicloud.Start()
	t.Cleanup(cloud.Close)
	p := newInfraOn(newProject(t), cloud.URL)
	p.env = append(p.env, "PULUMI_ACCESS_TOKEN="+pulumicloud.Token, "PULUMI_CONFIG_PASSPHRASE=")

	p.pulumi("stack", "init")
	p.declare(mapOn("", "a", "1"), mapOn("", "b", "${password}"), "config: {password: {type: string, secret: true}}")
	p.pulumi("config", "set", "--secret", "password", "CANARY-one")
	p.up()
	p.remove("belay.yaml")
	p.start(p.binary, "init").expect(0)
	return p, cloud
}

func TestProjectOnPulumiCloud(t *testing.T) {
	p, _ := newCloudInfra(t)
	p.settled()
	p.pulumi("config", "set", "--secret", "password", "CANARY-two")
	deploy := p.belay(0, "deploy")
	require.Equal(t, []string{"update ConfigMap/b"}, deploy.changes())
	require.Equal(t, "CANARY-two", p.get("configmap/b", ".data.key"))
	requireNoCanary(t, "the output", deploy.stdout+deploy.stderr)
	p.settled()

	p.proxy.Inject(proxy.ToProvider("/configmaps/", proxy.NotFound))
	p.fails(5, result.ReasonUnconfirmed, "refresh", "a exists")
	p.proxy.Inject(nil)
	p.settled()
	require.Contains(t, p.pulumi("stack", "export", "--show-secrets").stdout, "CANARY-two")

	p.edit("infra/Pulumi.yaml", `key: "1"`, `key: "2"`)
	reached, release := p.holdAt(providerWrites("/configmaps"))
	theirs := p.startPulumi("up", "--yes", "--skip-preview")
	p.reach(reached)
	p.fails(6, result.ReasonEngineLock, "deploy", pulumicloud.User)
	release()
	theirs.expect(0)

	p.belay(0, "destroy")
	require.Empty(t, p.uids("configmaps"))
	for file, content := range p.files(".belay") {
		requireNoCanary(t, file, content)
	}

	p.env = append(p.env, "PULUMI_ACCESS_TOKEN=wrong")
	p.fails(1, result.ReasonBackend, "plan", "Pulumi Cloud")
}

func TestExternalStackOnPulumiCloud(t *testing.T) {
	p, _ := newCloudInfra(t)
	p.edit("belay.yaml", "program: infra", "external: true")
	p.belay(0, "drift")
	p.belay(0, "refresh")

	p.proxy.Inject(proxy.ToProvider("/configmaps/", proxy.NotFound))
	p.pulumi("refresh", "--yes", "--skip-preview")
	p.proxy.Inject(nil)
	lost := p.belay(2, "drift")
	require.Equal(t, []string{"lost ConfigMap/a", "lost ConfigMap/b"}, lost.changes())

	require.Contains(t, lost.Warnings[0], "`belay rollback dev --to ")
	backups := p.belay(0, "snapshots").Backups
	require.Equal(t, -2, backups[0].Change)
	p.belay(0, "rollback", "--to", backups[len(backups)-1].ID)
	p.belay(0, "drift")
	p.pulumi("preview", "--expect-no-changes")
}

func TestCredentialsFromESCOnPulumiCloud(t *testing.T) {
	p, cloud := newCloudInfra(t)
	p.write("login", "#!/bin/sh\n"+
		`echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "'$CLUSTER_TOKEN'"}}'`)
	logInWith(p.project, clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{Command: p.path("login"),
		APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.NeverExecInteractiveMode}})
	cloud.SetEnvironment(map[string]string{"CLUSTER_TOKEN": world.first.Token},
		map[string]string{"KUBECONFIG": p.read("kubeconfig")})
	p.remove("kubeconfig")
	p.env = append(p.env, "KUBECONFIG=")
	p.write("infra/Pulumi.dev.yaml", p.read("infra/Pulumi.dev.yaml")+"environment: [clusters/dev]\n")

	p.edit("infra/Pulumi.yaml", `key: "1"`, `key: "2"`)
	require.Equal(t, []string{"update ConfigMap/a"}, p.belay(0, "deploy").changes())
	p.settled()
	for file, content := range p.files("tmp") {
		if strings.Contains(file, "belay-") {
			require.NotContains(t, content, p.proxy.URL, file)
		}
	}
}
