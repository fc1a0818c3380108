package e2e_test

import (
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/require"
)

func TestDebugLogsStepsAndRequestsAndNoSecret(t *testing.T) {
	p := newProject(t)
	identity, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	p.env = append(p.env, "SOPS_AGE_KEY="+identity.String())
	p.write("k8s/plain.yaml", secret("login", "CANARY-plain"))
	writeEncrypted(p, "k8s/sealed.yaml", configMap("sealed", "CANARY-sops"), identity)
	p.chart("app", secret("from-chart", "{{ .Values.password }}"))
	p.workloads("app: {manifests: [k8s/]}", "chart: {helm: {chart: charts/app, values: {password: CANARY-value}}}")

	logOf := func(o outcome) string {
		requireNoCanary(t, "the output", o.stdout+o.stderr)
		require.NotContains(t, o.stderr, identity.String())
		return o.stderr
	}

	deploy := p.belay(0, "deploy", "--debug")
	log := logOf(deploy)
	for _, phase := range deploy.Phases {
		require.Regexp(t, "level=DEBUG.*"+phase.Name, log)
	}
	require.Regexp(t, "GET.*/namespaces/kube-system.*200", log, "belay's own request")
	require.Regexp(t, p.expand("PATCH.*/namespaces/$NS/secrets/login.*201"), log, "the engine's request")

	require.NotContains(t, p.belay(0, "plan").stderr, "level=DEBUG")

	p.write("k8s/plain.yaml", secret("login", "CANARY-changed"))
	for _, verb := range []string{"deploy", "refresh", "drift", "destroy"} {
		require.Contains(t, logOf(p.belay(0, verb, "--debug")), "/secrets", verb)
	}
}

// The API server quotes a value that it rejects.
func TestARejectedValueOfAnEncryptedFileIsNotShown(t *testing.T) {
	p := newProject(t)
	identity, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	p.env = append(p.env, "SOPS_AGE_KEY="+identity.String())
	const invalid = "apiVersion: v1\nkind: Service\nmetadata: {name: db}\nspec: {type: ExternalName, externalName: CANARY_host}\n"
	writeEncrypted(p, "k8s/sealed.yaml", invalid, identity)

	rejected := p.belay(7, "deploy", "--debug")
	requireNoCanary(t, "the log", rejected.stderr)
	requireNoCanary(t, "the report", rejected.stdout)
}
