package orchestrator_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/orchestrator/result"
)

func TestAnImageStaysUntilTheFilesChangeIt(t *testing.T) {
	forSources(t, []source{asManifests, asRelease}, func(t *testing.T, p *project) {
		declare := func(web, value string) {
			p.declare(deployment("web", web) + deployment("worker", "shop:1") + configMap("a", value))
		}
		images := func() string { return p.get("deployments", imagePath) }
		declare("shop:1", "1")
		p.belay(0, "deploy", "--image", "shop=shop:42")

		declare("shop:1", "2")
		listed := []result.Override{{Flag: "image", Name: "shop", Value: "shop:42"}}
		require.Equal(t, listed, p.belay(2, "plan").Overrides)
		require.Equal(t, listed, p.belay(0, "status").Overrides)
		p.deploysAndSettles()
		require.Equal(t, "shop:42 shop:42", images())

		declare("shop:43", "2")
		p.deploysAndSettles()
		require.Equal(t, "shop:43 shop:42", images())

		p.belay(2, "plan", "--reset", "--out", "saved")
		p.belay(0, "deploy", "--plan", "saved")
		p.deploysAndSettles()
		require.Equal(t, "shop:43 shop:1", images())

		p.belay(0, "undo")
		p.deploysAndSettles()
		require.Equal(t, "shop:43 shop:42", images(), "an undo brings the flags back too")

		p.belay(0, "destroy")
		require.Empty(t, p.belay(0, "status").Overrides)
	})
}

// useVariable has two charts put the variable v in a ConfigMap each.
func (p *project) useVariable(declared string) {
	p.chart("app", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }}}\ndata: {key: {{ .Values.v | quote }}}")
	p.workloads(`a: {helm: {chart: charts/app, values: {v: "${var.v}"}}}`, `b: {helm: {chart: charts/app, values: {v: "${var.v}"}}}`)
	p.setTop("vars: {v: " + declared + "}")
}

func TestAVariableStaysUntilItHasAnotherValueOfItsOwn(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		deploys := func(want string, flags ...string) {
			t.Helper()
			p.belay(0, "deploy", flags...)
			p.deploysAndSettles()
			require.Equal(t, want, p.get("configmaps", ".data.key"))
		}
		p.useVariable("{}")
		deploys("one one", "--var", "v=one")
		deploys("two one", "--var", "v=two", "--only", "a")
		require.Equal(t, []result.Override{
			{Flag: "var", Name: "v", Value: "one", Except: []string{"a"}},
			{Flag: "var", Name: "v", Value: "two", Workloads: []string{"a"}},
		}, p.belay(0, "status").Overrides)
		p.fails(7, result.ReasonInput, "deploy --reset", "has no value")

		p.useVariable("{default: files, env: V}")
		require.Contains(t, p.belay(2, "plan").warnings(), "`--var v` has set ends")
		deploys("files files")
		p.belay(2, "plan", "--var", "v=planned", "--out", "saved")
		deploys("planned planned", "--plan", "saved")
		deploys("planned files", "--reset", "--only", "b")

		p.options.Env = append(p.options.Env, "V=env")
		deploys("env env")
		deploys("flag flag", "--var", "v=flag")
		p.options.Env = append(p.options.Env, "V=")
		deploys("flag flag")
	})
}

func TestASecretVariableStaysSecret(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.useVariable("{default: placeholder, secret: true}")
		p.belay(0, "deploy", "--var", "v=CANARY-given")
		p.patch("configmap/a", "data: {key: edited}")
		p.belay(2, "plan")
		p.deploysAndSettles()
		require.Equal(t, "CANARY-given", p.get("configmap/a", ".data.key"))
		require.Equal(t, "[secret]", p.belay(0, "status").Overrides[0].Value)
		p.belay(0, "history", "--revision", "2")
	})
}

func TestAVariableOfAGuardHoldsForOneRun(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.setTop("vars: {most: '0'}")
		p.set(`guards: {maxDeletes: "${var.most}"}`)
		p.declare(configMaps(0, 3, "a"))
		p.belay(0, "deploy", "--var", "most=9")
		p.declare(configMaps(0, 1, "a"))
		p.fails(4, result.ReasonMaxDeletes, "deploy")
	})
}

func TestADeployThatHasWaitedForTheLeaseKeepsTheImageOfTheOneBefore(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.declare(deployment("web", "shop:1"))
		p.belay(0, "deploy")

		reached, release := p.holdAt(on("/deployments"))
		first := p.launch("deploy", "--image", "shop=shop:42")
		p.reach(reached)
		p.fault = nil
		second := p.launch("deploy", "--lock-timeout", "1m")
		time.Sleep(5 * time.Second)
		release()

		first.expect(0)
		second.expect(0)
		require.Equal(t, "shop:42", p.get("deployment/web", imagePath))
	})
}

func TestFlagsWhoseRecordIsLostMustBeGivenAgain(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.declare(deployment("web", "shop:1"))
		p.belay(0, "deploy", "--image", "shop=shop:42")
		sealed := p.stored(recordsDir + "overrides")
		p.store(recordsDir+"overrides", sealed[:len(sealed)-9])

		p.fails(4, result.ReasonDamagedState, "deploy", "--reset")
		require.Contains(t, p.belay(0, "status").warnings(), "flags have set")
		p.belay(0, "deploy", "--reset", "--image", "shop=shop:42")
		p.belay(0, "plan")
	})
}

func TestAVariableThatGoesIntoASecretIsShownNowhere(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.useVariable("{}")
		p.chart("app", "apiVersion: v1\nkind: Secret\nmetadata: {name: {{ .Release.Name }}}\nstringData: {key: {{ .Values.v }} }")
		p.belay(0, "deploy", "--var", "v=CANARY-of-a-flag")

		require.Equal(t, []result.Override{{Flag: "var", Name: "v", Value: "[secret]"}}, p.belay(0, "status").Overrides)
		require.Equal(t, map[string]string{"v": "[secret]"}, p.belay(0, "history").Revisions[0].Vars)
		p.deploysAndSettles()
	})
}

func TestASuggestedCommandHasNoPassword(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.declare(claim)
		p.setTop("vars: {dbPassword: {}}")
		p.belay(0, "deploy")
		p.fails(4, result.ReasonProtected, "destroy --var dbPassword=CANARY-given", "dbPassword=[secret]")
	})
}

func TestAVariableThatBecomesSecretIsMaskedInWhatIsOnRecord(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.useVariable("{}")
		p.belay(0, "deploy", "--var", "v=plain-at-first")

		p.useVariable("{secret: true}")
		require.Equal(t, "[secret]", p.belay(0, "status").Overrides[0].Value)
		require.Equal(t, "[secret]", p.belay(0, "history").Revisions[0].Vars["v"])
	})
}
