package e2e_test

import (
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/orchestrator/result"
)

func TestAnObjectThatAnotherReleaseHasTakenIsLeftToIt(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p declaring) {
		p.declare(configMap("cm", "a") + configMap("moved", "ours"))
		p.belay(0, "deploy")
		p.chart("theirs", configMap("moved", "ours"))
		p.helm("install", "theirs", "charts/theirs", "--take-ownership")

		p.declare(configMap("cm", "a") + configMap("moved", "again"))
		p.fails(4, result.ReasonNotOwned, "deploy", "the Helm release $NS/theirs")
		p.declare(configMap("cm", "a"))
		p.belay(0, "deploy")
		p.belay(0, "destroy")
		require.Equal(t, "ours", p.get("configmap/moved", ".data.key"))
	})
}

// beforeFirst does something just before the first request that matches reaches the cluster.
func beforeFirst(p *project, match func(*http.Request) bool, act func()) {
	once := sync.OnceFunc(act)
	p.proxy.Inject(func(_ http.ResponseWriter, r *http.Request) bool {
		if match(r) {
			once()
		}
		return false
	})
}

// TestACreateLeavesWhatSomeoneHasMadeSinceThePlan is for the real provider. The orchestrator's tests have every source.
func TestACreateLeavesWhatSomeoneHasMadeSinceThePlan(t *testing.T) {
	forSources(t, []source{asProgram}, func(t *testing.T, p declaring) {
		p.declare(configMap("cm", "ours"))
		beforeFirst(p.project, providerWrites("/configmaps"), func() { p.apply(configMap("cm", "theirs")) })
		p.fails(4, result.ReasonNotOwned, "deploy", "ConfigMap/$NS/cm", "since the plan")

		p.belay(0, "destroy")
		require.Equal(t, "theirs", p.get("configmap/cm", ".data.key"))
	})
}

func TestOthersValuesStayInAProject(t *testing.T) {
	t.Parallel()
	for name, mutable := range map[string]string{"updated": "true", "replaced": "false"} {
		t.Run(name, func(t *testing.T) {
			p := newInfra(t)
			p.env = append(p.env, "PULUMI_K8S_ENABLE_SECRET_MUTABLE="+mutable)
			declare := func(other string) {
				p.declare(resourceOf("creds", "kubernetes:core/v1:Secret", "",
					"metadata: {name: creds, namespace: $NS}, stringData: {password: CANARY-1, other: "+other+"}"))
			}
			declare("a")
			p.belay(0, "deploy")
			p.kubectl("patch", "secret/creds", "--field-manager=rotator", "-p", `{"stringData": {"password": "CANARY-2"}}`)

			declare("b")
			refusal := p.fails(4, result.ReasonConflict, "deploy", "rotator")
			requireNoCanary(t, "the refusal", refusal.stdout+refusal.stderr)

			p.set("ignore: [{kind: Secret, fields: [data.password]}]")
			p.belay(0, "deploy")
			require.Equal(t, "CANARY-2", passwordIn(p.project, "creds"))
			require.Equal(t, "Yg==", p.get("secret/creds", ".data.other"))
		})
	}
}

func TestAnIssuedValueInAChartsSecretStaysInAProjectAndAWorkload(t *testing.T) {
	forCharts(t, func(t *testing.T, p charted) {
		p.chart("app", secret("creds", "placeholder")+configMap("cm", "{{ .Values.size }}")+
			"{{ if eq .Values.size `a` }}\n"+configMap("leaving", "a")+"{{ end }}")
		p.use("{size: a}")
		p.belay(0, "deploy")
		p.kubectl("patch", "secret/creds", "--field-manager=issuer", "-p", `{"stringData": {"password": "issued"}}`)
		p.kubectl("annotate", "configmap/leaving", "helm.sh/resource-policy=keep")

		p.fails(4, result.ReasonConflict, "deploy", "issuer")
		p.use("{size: b}")
		p.fails(4, result.ReasonConflict, "deploy", "issuer")

		p.set("ignore: [{kind: Secret, fields: [data.password]}]")
		p.belay(0, "deploy")
		require.Equal(t, "issued b", passwordIn(p.project, "creds")+" "+p.get("configmap/cm", ".data.key"))
		require.NotEmpty(t, p.liveUID("configmap/leaving"))
	})
}

func TestAnObjectWithNoFieldsIsLeftToTheReleaseThatHasTakenItInAProject(t *testing.T) {
	p := newInfra(t)
	p.declare(resourceOf("robot", "kubernetes:core/v1:ServiceAccount", "", "metadata: {name: robot, namespace: $NS}"))
	p.belay(0, "deploy")
	p.chart("theirs", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}")
	p.helm("install", "theirs", "charts/theirs", "--take-ownership")

	p.belay(0, "destroy")
	require.NotEmpty(t, p.liveUID("serviceaccount/robot"))
}
