package e2e_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/orchestrator/result"
)

func planAs(p *project, code int, format string, flags ...string) string {
	p.t.Helper()
	return p.start(p.binary, append([]string{"plan", "dev", "--output", format}, flags...)...).expect(code).stdout
}

func TestPlanOfAChartUpgrade(t *testing.T) {
	p := newProject(t)
	p.chart("app", deployment("web", "shop:{{ .Values.tag }}")+hookJob("migrate", "shop", "pre-upgrade", "")+
		configMap("plain", "{{ .Values.region }} {{ .Values.apiToken }} {{ .Values.url }} {{ .Values.licence }} {{ .Values.pepper }}")+
		secret("s", "{{ .Values.pepper }}"))
	p.write("k8s/old.yaml", configMap("old", "a"))
	use := func(version, settings string, others ...string) {
		p.write("charts/app/Chart.yaml", "apiVersion: v2\nname: app\nversion: "+version+"\n")
		p.write("secrets.yaml", "licence: CANARY-licence-"+version)
		p.write("values.yaml", strings.ReplaceAll("tag: build-V\nregion: europe-V\napiToken: CANARY-token-V\npepper: CANARY-pepper-V\n"+
			"url: postgres://app:CANARY-password-V@db/shop", "V\n", version+"\n"))
		p.workloads(append(others, "app: {helm: {chart: charts/app, "+settings+"}}")...)
	}
	const broad, narrow = "valuesFiles: [values.yaml, secrets.yaml]", "valuesFiles: [values.yaml], secretValuesFiles: [secrets.yaml]"
	everyFormat := func() (all string) {
		for _, format := range []string{"text", "markdown", "html", "json"} {
			all += planAs(p, 2, format, "--full")
		}
		requireNoCanary(t, "the plan", all)
		return all
	}

	use("1.0.0", broad, "legacy: {manifests: [k8s/]}")
	require.NotContains(t, everyFormat(), "europe")
	p.belay(0, "deploy")

	use("2.0.0", broad)
	require.NotContains(t, everyFormat(), "europe")
	require.Equal(t, []string{
		"dev: the guards allow this plan",
		"  WORKLOAD  DELETE  RESTART  UPDATE  HOOK  RELEASE",
		"  legacy    1       -        -       -     -        the whole workload goes",
		"  app       -       1        2       1     1        chart app 1.0.0 -> 2.0.0; shop:build-1.0.0 -> shop:build-2.0.0; " +
			"runs migrate (pre-upgrade shop)",
		"  total     1       1        2       1     1",
	}, strings.Split(planAs(p, 2, "text"), "\n")[:5])

	use("2.0.0", narrow)
	require.Contains(t, everyFormat(), "europe-2.0.0")
	p.belay(0, "deploy")
	use("3.0.0", narrow)
	require.Regexp(t, `"europe-2.0.0 .* -> "europe-3.0.0 \[secret\] postgres://app:\[secret\]@db/shop \[secret\] \[secret\]"`,
		everyFormat())
}

// TestReadOnlyPlanAgreesWithTheServer changes, of each kind, a field that is fixed and one that is not.
func TestReadOnlyPlanAgreesWithTheServer(t *testing.T) {
	p := newProject(t)
	const pod = "{metadata: {labels: {app: FIXED}}, spec: {containers: [{name: c, image: shop}]}}"
	const selected = "selector: {matchLabels: {app: FIXED}}, template: " + pod
	kinds := []string{
		"apiVersion: apps/v1, kind: Deployment, spec: {replicas: 0, minReadySeconds: FREE, " + selected + "}",
		"apiVersion: apps/v1, kind: DaemonSet, spec: {minReadySeconds: FREE, " + selected + "}",
		"apiVersion: apps/v1, kind: StatefulSet, spec: {replicas: 0, serviceName: FIXED, minReadySeconds: FREE, " +
			strings.ReplaceAll(selected, "FIXED", "a") + "}",
		"apiVersion: batch/v1, kind: Job, spec: {suspend: true, backoffLimit: FREE, " +
			"template: {spec: {restartPolicy: Never, containers: [{name: c, image: FIXED}]}}}",
		"apiVersion: v1, kind: Pod, spec: {hostname: FIXED, containers: [{name: c, image: 'shop:FREE'}]}",
		"apiVersion: v1, kind: ConfigMap, immutable: true, data: {a: FIXED}",
		"apiVersion: v1, kind: Secret, type: example.com/FIXED, stringData: {a: 'FREE'}",
		"apiVersion: v1, kind: PersistentVolumeClaim, spec: {storageClassName: FIXED, accessModes: [ReadWriteOnce], " +
			"resources: {requests: {storage: 1Gi}}}",
		"apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, subjects: [{kind: Group, name: gFREE}], " +
			"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: FIXED}",
		"apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: example.com/FIXED, mountOptions: [oFREE]",
		"apiVersion: networking.k8s.io/v1, kind: IngressClass, spec: {controller: example.com/FIXED}",
		"apiVersion: node.k8s.io/v1, kind: RuntimeClass, handler: FIXED",
	}
	declare := func(fixed, free string) {
		all := "{metadata: {name: $NS}, " + strings.Join(kinds, "}\n---\n{metadata: {name: $NS}, ") + "}\n"
		p.write("k8s/all.yaml", "# Not JSON.\n"+strings.NewReplacer("FIXED", fixed, "FREE", free).Replace(all))
	}
	p.workloads("app: {manifests: [k8s/], wait: false}")
	declare("a", "1")
	p.belay(0, "deploy")

	reader := p.account("[]")
	p.kubectl("create", "clusterrole", p.ns, "--verb=get,list", "--resource=*.*")
	p.kubectl("create", "clusterrolebinding", p.ns, "--clusterrole=$NS", "--serviceaccount=$NS:limited")
	for _, edit := range []struct {
		fixed, free, op string
	}{{"a", "2", "update"}, {"b", "1", "replace"}} {
		declare(edit.fixed, edit.free)
		flags := []string{"--max-deletes", "99", "--allow-delete", "StatefulSet/$NS/$NS,PersistentVolumeClaim/$NS/$NS"}
		p.useServer(p.proxy.URL, world.first.Token)
		checked := p.belay(2, "plan", flags...)
		require.False(t, slices.ContainsFunc(checked.changes(), func(c string) bool { return !strings.HasPrefix(c, edit.op) }),
			checked.changes())

		p.useServer(p.proxy.URL, reader)
		unchecked := p.belay(2, "plan", flags...)
		require.Equal(t, checked.changes(), unchecked.changes())
		require.Contains(t, strings.Join(unchecked.Warnings, ""), "the API server has not checked this plan")
	}
}

func TestServersWarningsAreShown(t *testing.T) {
	p := newProject(t)
	p.kubectl("label", "namespace", p.ns, "pod-security.kubernetes.io/warn=restricted")
	p.write("k8s/all.yaml", deployment("a", "shop")+deployment("b", "shop"))
	warning := p.expand("warns of Deployment/$NS/a, Deployment/$NS/b: would violate PodSecurity")
	require.Contains(t, strings.Join(p.belay(2, "plan").Warnings, "\n"), warning)
	require.Contains(t, strings.Join(p.belay(0, "deploy").Warnings, "\n"), warning)
}

const backup = `---
apiVersion: batch/v1
kind: CronJob
metadata: {name: backup}
spec:
  schedule: "0 3 1 1 *"
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: shop}]}}}}
`

func (o outcome) handEdits() (edits []string) {
	for _, c := range o.HandEdits {
		for _, f := range c.Fields {
			edits = append(edits, c.Name+" "+f.Path)
		}
	}
	return edits
}

func TestHandEdits(t *testing.T) {
	p := newProject(t)
	p.write("k8s/all.yaml", strings.Replace(deployment("web", "shop"), "replicas: 1", "minReadySeconds: 0",
		1)+backup+configMap("a", "a"))
	p.kubectl("apply", "-f", "k8s/all.yaml")
	p.kubectl("set", "env", "deployment/web", "KEPT=1")
	p.kubectl("scale", "deployment/web", "--replicas=2")
	p.belay(0, "deploy", "--adopt")
	p.kubectl("rollout", "restart", "deployment/web")
	require.Empty(t, p.belay(0, "drift").handEdits(), "what was there at adoption is none, nor is a restart")

	p.kubectl("set", "env", "deployment/web", "KEPT=2", "API_TOKEN=CANARY-by-hand")
	p.kubectl("scale", "deployment/web", "--replicas=0")
	p.kubectl("patch", "cronjob/backup", "-p", `{"spec":{"suspend":true}}`)
	p.kubectl("label", "configmap/a", "ignored=1", "added=1")
	p.kubectl("label", "configmap/a", "--field-manager=operator", "controllers=1")
	p.set("ignore: [{fields: [metadata.labels.ignored]}]")
	container := "web spec.template.spec.containers[name=" + p.get("deployment/web", ".spec.template.spec.containers[0].name") + "]"
	edits := []string{"a metadata.labels.added", "backup spec.suspend", "web spec.replicas",
		container + ".env[name=KEPT].value", container + ".env[name=API_TOKEN]"}

	require.Equal(t, []string{"changed CronJob/backup", "changed Deployment/web"}, p.belay(2, "drift").changes())
	p.set("handEdits: report")
	reported := p.belay(0, "drift")
	require.ElementsMatch(t, edits, reported.handEdits())
	requireNoCanary(t, "the report", reported.stdout)
	require.Contains(t, p.start(p.binary, "drift", "dev").expect(0).stdout, "spec.suspend: false -> true (by kubectl-patch at 20")
	p.edit("k8s/all.yaml", "minReadySeconds: 0", "revisionHistoryLimit: 3")
	p.fails(1, result.ReasonNotReady, "deploy", "scaled it to no pods")
	require.ElementsMatch(t, edits, p.belay(0, "drift").handEdits(), "a deploy neither reverts nor hides them")

	p.edit("belay.yaml", "handEdits: report", "handEdits: ignore")
	require.Empty(t, p.belay(0, "drift").Warnings)
	p.edit("belay.yaml", "handEdits: ignore", "handEdits: revert")
	require.Equal(t, []string{"changed ConfigMap/a", "changed CronJob/backup", "changed Deployment/web"},
		p.belay(2, "drift").changes())
	p.belay(0, "deploy")
	require.Equal(t, "2 KEPT 1", p.get("deployment/web", ".spec.replicas} {..env[*].name} {..env[*].value"))
	require.Equal(t, "false", p.get("cronjob/backup", ".spec.suspend"))
	require.JSONEq(t, `{"ignored": "1", "controllers": "1"}`, p.get("configmap/a", ".metadata.labels"))
	p.belay(0, "drift")
	p.belay(0, "plan")
}

func TestNextLineCharacterIsStoredAsDeclared(t *testing.T) {
	p := newProject(t)
	p.write("k8s/all.yaml", configMap("a", "a\u0085b"))
	p.belay(0, "deploy")
	require.Equal(t, "a\u0085b", p.get("configmap/a", ".data.key"))
}
