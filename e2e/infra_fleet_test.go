package e2e_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/pulumicloud"
	"github.com/belay/belay/orchestrator/result"
)

// monorepo has the projects of infra, in projects/.
type monorepo struct{ infra }

func (p monorepo) project(name string, lines ...string) {
	p.write("projects/"+name+"/Pulumi.yaml", "name: "+name+"\nruntime: yaml\nresources:\n"+strings.Join(lines, "\n")+"\n")
}

// run takes a command line with its stack in it.
func (p monorepo) run(code int, command string) outcome {
	p.t.Helper()
	return p.start(p.binary, append(strings.Fields(command), "--yes", "--output", "json")...).expect(code)
}

func (o outcome) outcomes() (all []string) {
	for _, stack := range o.document.Stacks {
		all = append(all, stack.Name+" "+string(stack.Outcome))
	}
	return all
}

func TestProjectsThatReadEachOther(t *testing.T) {
	p := monorepo{newInfraOn(newProject(t), "")}
	p.remove("infra")
	p.remove("belay.yaml")
	network := func(outputs string) { p.project("network", mapOn("", "zone", "1"), "outputs: {"+outputs+"}") }
	network("address: 10.0.0.1, spare: unread")
	p.project("app", resourceOf("network", "pulumi:pulumi:StackReference", "", "name: organization/network/dev"),
		mapOn("", "app", "${network.outputs.address}"))
	for _, name := range []string{"network", "app"} {
		for _, command := range []string{"stack init", "up --yes --skip-preview"} {
			args := append(strings.Fields(command), "--cwd", "projects/"+name, "--non-interactive", "--stack", "dev")
			p.start(p.path("bin/pulumi"), args...).expect(0)
		}
	}
	p.start(p.binary, "init").expect(0)
	require.Equal(t, []string{"network-dev ok", "app-dev ok"}, p.run(0, "drift --all").outcomes())

	network("address: 10.0.0.2")
	require.Equal(t, []result.Reader{{Stack: "app-dev", Outputs: []string{"address"}}}, p.run(2, "plan network-dev").Readers)
	p.run(0, "deploy --all")
	require.Equal(t, "10.0.0.2", p.get("configmap/app", ".data.key"), "the reader has come second")

	network("other: 1")
	for _, command := range []string{"deploy network-dev", "destroy network-dev"} {
		refusal := p.run(4, command).Error
		require.Equal(t, result.ReasonOutputInUse, refusal.Reason)
		require.Contains(t, refusal.Message, "app-dev")
	}
	require.Equal(t, []string{"app-dev ok", "network-dev ok"}, p.run(0, "destroy --all").outcomes())
	require.Empty(t, p.uids("configmaps"))
}

func TestProjectsStacksComeAndGo(t *testing.T) {
	for _, backend := range []string{"folder", "Pulumi Cloud"} {
		t.Run(backend, func(t *testing.T) {
			var p monorepo
			if backend == "folder" {
				p.infra = newInfraOn(newProject(t), "")
			} else {
				cloud := pulumicloud.Start()
				t.Cleanup(cloud.Close)
				p.infra = newInfraOn(newProject(t), cloud.URL)
				p.env = append(p.env, "PULUMI_ACCESS_TOKEN="+pulumicloud.Token)
				p.setTop("backend: " + cloud.URL + "\nrecords: file://" + p.path(".belay/state"))
			}
			p.edit("belay.yaml", "  dev:", "  pr-*:")
			p.declare(resourceOf("own", "kubernetes:core/v1:Secret", "",
				`metadata: {name: "${pulumi.stack}", namespace: $NS}, stringData: {key: CANARY}`))

			p.run(0, "deploy pr-1")
			p.run(0, "deploy pr-2")
			require.NoError(t, os.RemoveAll(p.path("infra/Pulumi.pr-2.yaml"))) // The next job has a fresh checkout.
			p.run(0, "plan pr-2")
			require.Equal(t, []string{"pr-1 ok", "pr-2 ok"}, p.run(0, "drift --all").outcomes())

			p.run(0, "destroy pr-1 --remove")
			require.Contains(t, p.run(7, "destroy pr-1 --remove").Error.Message, "has no stack pr-1", "so may a wrong backend say")
			require.Equal(t, []string{"pr-2 ok"}, p.run(0, "status --all").outcomes())
			p.run(0, "destroy pr-2 --remove")
			require.Empty(t, p.uids("secrets"))
			require.Len(t, p.files("infra"), 1)
			for file := range p.files(".belay") {
				require.NotContains(t, file, "pr-")
			}
			stacks := p.start(p.path("bin/pulumi"), "stack", "ls", "--json", "--cwd", "infra").expect(0).stdout
			require.NotContains(t, stacks, "pr-")
		})
	}
}

func TestProjectsPlanWithoutSecretsAndItsChartsTests(t *testing.T) {
	p := newInfra(t)
	p.chart("app", configMap("in-chart", "1")+hookJob("probe", "tool", "test", ""))
	declare := func(value string) {
		p.declare(mapOn("", "a", value),
			resourceOf("login", "kubernetes:core/v1:Secret", "", "metadata: {name: login, namespace: $NS}, stringData: {key: CANARY}"),
			resourceOf("app", "kubernetes:helm.sh/v3:Release", "", "name: app, namespace: $NS, chart: ../charts/app"))
	}
	declare("1")
	p.set("verify: {helmTests: true}")
	require.Equal(t, []result.Check{{Kind: "helmTests", Subject: p.ns + "/app", Result: "passed"}}, p.belay(0, "deploy").Checks)
	require.NotEmpty(t, p.liveUID("job/probe"))

	p.useServer(p.proxy.URL, p.account(`[{apiGroups: [""], resources: [configmaps, namespaces], verbs: ["*"]}]`))
	declare("2")
	planned := p.belay(3, "plan")
	require.Equal(t, []string{"update ConfigMap/a"}, planned.changes())
	require.ElementsMatch(t, []string{"Secret/" + p.ns + "/login", "Release/" + p.ns + "/app"}, planned.Unseen)

	p.belay(3, "drift")
	p.kubectl("patch", "configmap/a", "-p", `{"data": {"key": "edited"}}`)
	require.Equal(t, []string{"changed ConfigMap/a"}, p.belay(2, "drift").changes())
}

func TestProjectsImageIsSetAndStays(t *testing.T) {
	p := newInfra(t)
	p.declare(drawnSettings("1"), serverOf("shop:1"))
	p.belay(0, "deploy")
	p.fails(7, result.ReasonInput, "deploy --image shpo=shop:2", "shop")

	p.belay(0, "deploy", "--image", "shop=shop:2")
	p.belay(0, "plan")
	require.Equal(t, []string{"shop:2"}, p.belay(0, "status").LiveImages)
	p.belay(0, "deploy", "--reset")
	require.Equal(t, "shop:1", p.get("deployments", ".items[0]"+imagePath))
	p.settled()
}
