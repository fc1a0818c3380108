package e2e_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/tools"
	"github.com/belay/belay/orchestrator/result"
)

// newTypeScriptInfra has a program from testdata/typescript, with the real SDK.
func newTypeScriptInfra(t *testing.T, program string) infra {
	p := newInfra(t)
	modules, modulesErr := tools.Install(t.Context(), tools.NodeModules)
	require.NoError(t, modulesErr)
	node, nodeErr := exec.LookPath("node")
	require.NoError(t, nodeErr)
	const host = "pulumi-language-nodejs"
	links := map[string]string{"infra/node_modules": modules, "bin/node": node, "bin/" + host: built("hosts/" + host)}
	for name, target := range links {
		require.NoError(t, os.Symlink(target, p.path(name)))
	}

	p.write("bin/pulumi-resource-pulumi-nodejs", "#!/bin/sh\nexec node node_modules/@pulumi/pulumi/cmd/dynamic-provider \"$@\"\n")
	p.write("infra/Pulumi.yaml", "name: $NS\nruntime: nodejs\n")
	p.write("infra/package.json", `{"main": "index.ts"}`)
	p.write("infra/index.ts", example(t, "e2e/testdata/typescript/"+program))
	p.env = append(p.env, "PULUMI_NODEJS_TRANSPILE_ONLY=true", "PULUMI_K8S_ENABLE_CONFIGMAP_MUTABLE=false")
	return p
}

func TestTypeScriptInAProject(t *testing.T) {
	p := newTypeScriptInfra(t, "shop.ts")
	p.edit("belay.yaml", "program: infra", "program: infra\n    guards: {maxDeletes: 1}")
	require.JSONEq(t, `"kubernetes"`, string(p.belay(0, "deploy").Outputs["api"]))
	uids := p.uids("configmaps,serviceaccounts")

	p.env = append(p.env, "SIZE=2", "OWNER=b")
	runAction(p.project, 0, "dev", "deploy", "", "0")
	runAction(p.project, 0, "dev", "drift", "", "0")
	require.Equal(t, uids, p.uids("configmaps,serviceaccounts"), "the host has turned out the same")
	require.Equal(t, "b", p.get("gadgets.$NS.example/gadget", ".metadata.labels.owner"))
	p.belay(0, "deploy") // The provider's kubeconfig has another path here.
	p.settled()

	p.belay(0, "undo", "--to", "1")
	p.env = append(p.env, "SIZE=", "OWNER=")
	require.Equal(t, uids, p.uids("configmaps,serviceaccounts"))
	require.Empty(t, p.belay(0, "deploy").changes(), "the dynamic provider's resource is back too")

	p.belay(0, "destroy", "--allow-delete", "CustomResourceDefinition/*.$NS.example")
	require.Empty(t, p.uids("configmaps"))
	require.Equal(t, "connection", p.read("farewell"))
}

func TestMappedVariablesInAProject(t *testing.T) {
	p := newTypeScriptInfra(t, "edge.ts")
	p.createNamespace(world.second)
	p.edit("belay.yaml", "{context: local}", "{kubeconfig: kubeconfig, context: local}")
	p.env = append(p.env, "KUBECONFIG=", "EDGE_KUBECONFIG="+world.second.Kubeconfig)

	p.belay(0, "deploy")
	require.Empty(t, p.uids("configmaps"))
	require.Len(t, p.uids("configmaps", "--kubeconfig", world.second.Kubeconfig), 1)
	p.belay(0, "refresh")
	p.belay(0, "drift")

	p.env = append(p.env, "HOOK=1")
	p.belay(0, "deploy")
	require.Contains(t, p.pulumi("stack", "export").stdout, "BeforeDelete", "no preview shows what a stack's transform sets")

	p.env = append(p.env, "EDGE_KUBECONFIG="+p.path("kubeconfig"))
	p.fails(3, result.ReasonWrongCluster, "deploy", "provider edge")
	p.env = append(p.env, "EDGE_KUBECONFIG=")
	p.fails(3, result.ReasonWrongCluster, "drift", "Set EDGE_KUBECONFIG")
}
