package e2e_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// infra is a user's folder with a Pulumi project in infra/, in YAML, and with the stock CLI and plugins on PATH.
type infra struct{ *project }

func newInfra(t *testing.T) infra {
	p := newInfraOn(newProject(t), "")
	p.pulumi("stack", "init")
	return p
}

// newInfraOn makes no stack. The backend is a folder, unless one is given.
func newInfraOn(folder *project, backend string) infra {
	p := infra{folder}
	plugin, err := world.kubernetesPlugin()
	require.NoError(p.t, err)
	self, err := os.Executable()
	require.NoError(p.t, err)

	for _, dir := range []string{"bin", "ocean", ".belay/state"} {
		require.NoError(p.t, os.MkdirAll(p.path(dir), 0o700))
	}
	for name, target := range map[string]string{"pulumi": built("pulumi"), "pulumi-resource-kubernetes": plugin, oceanPlugin: self,
		"pulumi-language-yaml": p.toolPath("pulumi-language-yaml")} {
		require.NoError(p.t, os.Symlink(target, p.path("bin/"+name)))
	}

	if backend == "" {
		backend = "file://" + p.path(".belay/state")
	}
	p.env = append(p.env, "PATH="+p.path("bin"), "HOME="+p.path("home"), "USER=owner", "KUBECONFIG="+p.path("kubeconfig"),
		"PULUMI_K8S_ENABLE_CONFIGMAP_MUTABLE=true", "PULUMI_K8S_ENABLE_SECRET_MUTABLE=true",
		"OCEAN="+p.path("ocean"), "KUBERNETES_SCHEMA="+plugin+".json", "PULUMI_BACKEND_URL="+backend,
		"PULUMI_SKIP_UPDATE_CHECK=true", "PULUMI_DISABLE_REGISTRY_RESOLVE=true")
	p.write("belay.yaml", "project: $NS\nstacks:\n  dev:\n    program: infra\n    cluster: {context: local}\n")
	p.declare()
	return p
}

// declare writes the program. Each line is a resource, or with no indent, a key of the file.
func (p infra) declare(lines ...string) {
	p.write("infra/Pulumi.yaml", "name: $NS\nruntime: yaml\nresources:\n"+strings.Join(lines, "\n")+"\n")
}

// pulumi runs the stock CLI on the stack dev.
func (p infra) pulumi(args ...string) outcome {
	p.t.Helper()
	return p.startPulumi(args...).expect(0)
}

func (p infra) startPulumi(args ...string) *running {
	return p.start(p.path("bin/pulumi"), append(args, "--cwd", "infra", "--non-interactive", "--stack", "dev")...)
}

func (p infra) up() { p.t.Helper(); p.pulumi("up", "--yes", "--skip-preview") }

// settled checks that neither tool has anything to do.
func (p infra) settled() {
	p.t.Helper()
	p.pulumi("preview", "--expect-no-changes")
	p.belay(0, "plan")
	p.belay(0, "drift")
}

// resourceOf declares a resource, on a provider unless that is "".
func resourceOf(name, token, provider, properties string) string {
	if provider != "" {
		provider = `provider: "${` + provider + `}"`
	}
	return fmt.Sprintf("  %s: {type: %q, options: {%s}, properties: {%s}}", name, token, provider, properties)
}

// mapOn declares a ConfigMap, under a name that has its provider's in it.
func mapOn(provider, name, value string) string {
	return resourceOf(provider+name, "kubernetes:core/v1:ConfigMap", provider,
		fmt.Sprintf("metadata: {name: %s, namespace: $NS}, data: {key: %q}", name, value))
}

// providerAt declares a provider with the text of a kubeconfig.
func (p infra) providerAt(name, server string) string {
	require.NoError(p.t, world.first.WriteKubeconfig(p.path("embedded"), server, world.first.Token))
	return resourceOf(name, "pulumi:providers:kubernetes", "", fmt.Sprintf("kubeconfig: %q", p.read("embedded")))
}

func inOcean(kind, name, region string) string {
	return resourceOf(name, "digitalocean:"+kind, "", fmt.Sprintf("name: %s, region: %s", name, region))
}
