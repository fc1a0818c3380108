package e2e_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/belay/belay/e2e/cluster"
)

// gadgets defines the one custom kind that all walks share.
const gadgets = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.converge.example}
spec:
  group: converge.example
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
    - {name: v1, served: true, storage: true,
       schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

// modelObjects are the objects of a walk. Each <slot> is filled with one of its choices.
func modelObjects() map[string]string {
	return map[string]string{
		"deployment/web": `apiVersion: apps/v1
kind: Deployment
metadata: {name: web, <meta>}
spec:
  <replicas>
  <strategy>
  selector: {matchLabels: {app: <selector>}}
  template:
    metadata: {labels: {app: <selector>}, <podMeta>}
    spec:
      <account>
      <zero>
      <nodes>
      <tolerations>
      <volumes>
      containers:
        - name: main
          image: <image>
          <env>
          <containerPorts>
          <probe>
          <resources>
          <args>
        <sidecar>`,
		"service/web": "apiVersion: v1\nkind: Service\nmetadata: {name: web, <meta>}\n" +
			"spec:\n  ports: <ports>\n  <exposure>\n  <affinity>",
		"configmap/cm":  "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: cm, <meta>}\n<data>",
		"secret/creds":  "apiVersion: v1\nkind: Secret\nmetadata: {name: creds}\n<secret>",
		"gadget/gadget": "apiVersion: converge.example/v1\nkind: Gadget\nmetadata: {name: gadget, <meta>}\n<gadget>",
	}
}

func modelSlots() map[string][]string {
	return map[string][]string{
		"meta":     {"", "labels: {a: '1'}", "labels: {a: '2', b: ''}, annotations: {c: '3'}", "annotations: {}"},
		"replicas": {"", "replicas: 0", "replicas: 2", "replicas: null"},
		"strategy": {"", "strategy: {type: Recreate}", "strategy: {}", "strategy: {rollingUpdate: {maxSurge: 2}}",
			"strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 1}}"},
		"selector":    {"a", "a", "a", "b"},
		"podMeta":     {"", "annotations: {sum: a}", "annotations: {sum: b, more: c}"},
		"account":     {"", "serviceAccountName: one", "serviceAccountName: two", "serviceAccount: one", "serviceAccountName: ''"},
		"zero":        {"", "hostPID: false", "hostPID: true", "terminationGracePeriodSeconds: 0"},
		"nodes":       {"", "nodeSelector: {}", "nodeSelector: {pool: a}", "nodeSelector: {pool: a, zone: b}"},
		"tolerations": {"", "tolerations: []", "tolerations: [{key: a, operator: Exists}]", "tolerations: [{key: b}, {key: a}]"},
		"volumes": {"", "volumes: [{name: v, emptyDir: {}}]", "volumes: [{name: v, configMap: {name: cm}}]",
			"volumes: [{name: w, emptyDir: {medium: Memory}}, {name: v, secret: {secretName: creds}}]"},
		"image": {"app:1", "app:2", "app", "app:latest"},
		"env": {"", "env: [{name: A, value: '1'}]", "env: [{name: A, value: '1'}, {name: DEBUG, value: '1'}]",
			"env: [{name: B}, {name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]",
			"env: [{name: A, value: '1'}, {name: A, value: '2'}]",
			"env: [{name: A, value: '1'}, {name: B, value: $(A)}, {name: A, value: $(A)2}]"},
		"containerPorts": {"", "ports: [{name: a, containerPort: 80}]", "ports: [{name: a, containerPort: 81}]",
			"ports: [{name: a, containerPort: 80}, {name: b, containerPort: 80}]",
			"ports: [{containerPort: 53, protocol: UDP}, {containerPort: 53}]"},
		"probe": {"", "livenessProbe: {httpGet: {port: 80}}", "livenessProbe: {tcpSocket: {port: 80}, periodSeconds: 3}",
			"livenessProbe: {exec: {command: [a]}, initialDelaySeconds: 0}"},
		"resources": {"", "resources: {}", "resources: {limits: {cpu: 0.5}}", "resources: {requests: {memory: 1024Mi, cpu: 1m}}"},
		"args":      {"", "args: [a]", "args: [b, a]"},
		"sidecar":   {"", "- {name: side, image: 'side:1'}", "- {name: side, image: 'side:2', args: [a]}"},
		"ports": {"[{port: 80}]", "[{name: a, port: 80, targetPort: 81}]", "[{name: a, port: 82}]",
			"[{name: u, port: 53, protocol: UDP}]", "[{name: u, port: 53, protocol: UDP}, {name: t, port: 53}]"},
		"exposure": {"", "type: NodePort", "clusterIP: None", "clusterIP: ''", "selector: {app: a}"},
		"affinity": {"", "sessionAffinity: ClientIP", "publishNotReadyAddresses: false"},
		"data":     {"", "data: {}", "data: {a: '1'}", "data: {a: '2', b: ''}", "binaryData: {a: YQ==}"},
		"secret": {"", "stringData: {a: first-secret}", "stringData: {a: other-secret, b: third-secret}",
			"data: {b: c2VjcmV0LXRvbw==}"},
		"gadget": {"", "spec: {}", "spec: {size: 1}", "spec: {size: 0, selfSigned: {}}", "spec: {list: [{a: 1}, {b: 2}]}",
			"spec: {size: 2, list: [{a: 1, b: 2}], deep: {er: {est: true}}}"},
	}
}

// handEdit changes a declared value of one object, and is possible while a slot has a choice with some text in it.
type handEdit struct{ slot, has, object, patch string }

func handEdits() []handEdit {
	pod := func(fields string) string { return "spec: {template: {spec: {" + fields + "}}}" }
	main := func(fields string) string { return pod("containers: [{name: main, " + fields + "}]") }
	return []handEdit{
		{"image", "app:", "deployment/web", main("image: 'by:hand'")},
		{"replicas", "2", "deployment/web", "spec: {replicas: 3}"},
		{"account", "Name: one", "deployment/web", pod("serviceAccountName: admin")},
		{"zero", "hostPID: false", "deployment/web", pod("hostPID: true")},
		{"nodes", "pool", "deployment/web", pod("nodeSelector: {pool: other}")},
		{"nodes", "pool", "deployment/web", pod("nodeSelector: null")},
		{"tolerations", "key", "deployment/web", pod("tolerations: [{key: other}]")},
		{"env", "DEBUG", "deployment/web", main("env: [{name: DEBUG, value: other}]")},
		{"probe", "Probe", "deployment/web", main("livenessProbe: null")},
		{"probe", "period", "deployment/web", main("livenessProbe: {periodSeconds: 9}")},
		{"args", "args", "deployment/web", main("args: [other]")},
		{"sidecar", "side", "deployment/web", pod("containers: [{name: side, image: 'by:hand'}]")},
		{"ports", "target", "service/web", "spec: {ports: [{port: 80, targetPort: 99}]}"},
		{"meta", "a:", "configmap/cm", "metadata: {labels: {a: other}}"},
		{"data", "data: {a:", "configmap/cm", "data: {a: other}"},
		{"secret", "{a:", "secret/creds", "stringData: {a: changed-secret}"},
		{"gadget", "size", "gadget/gadget", "spec: {size: 9}"},
		{"gadget", "selfSigned", "gadget/gadget", "spec: {selfSigned: null}"},
	}
}

// model is the files of a walk.
type model struct {
	// choices holds the text of each slot, and homes the workload of each object, or "" if it is not declared.
	choices, homes map[string]string
	// failure names where the deploy is to fail: at a hook's events, in a workload that comes last, or nowhere.
	failure string
}

func newModel(random *rand.Rand) *model {
	m := &model{choices: map[string]string{}, homes: map[string]string{}}
	for _, slot := range slices.Sorted(maps.Keys(modelSlots())) {
		m.choices[slot] = pick(random, modelSlots()[slot]...)
	}
	for range 2 * len(modelObjects()) {
		m.move(random)
	}
	return m
}

func (m *model) edit(random *rand.Rand) {
	slot := pick(random, slices.Sorted(maps.Keys(m.choices))...)
	m.choices[slot] = pick(random, modelSlots()[slot]...)
}

func (m *model) move(random *rand.Rand) {
	name := pick(random, slices.Sorted(maps.Keys(modelObjects()))...)
	m.homes[name] = pick(random, "files", "files", "one", "one", "two", "two", "")
}

func (m *model) manifestOf(workload string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(m.homes)) {
		if m.homes[name] == workload {
			text.WriteString("---\n" + modelObjects()[name] + "\n")
		}
	}

	manifest := text.String()
	for slot, choice := range m.choices {
		manifest = strings.ReplaceAll(manifest, "<"+slot+">", choice)
	}
	return manifest
}

// writeTo writes the files. The release one always exists, and the others come and go with their objects.
func (m *model) writeTo(p *project) {
	first := configMap("anchor", "a") + m.manifestOf("one")
	if strings.Contains(m.failure, "-upgrade") {
		first += hookJob("check", cluster.ImageFails, m.failure, "helm.sh/hook-delete-policy: hook-failed")
	}
	p.chart("one", first)
	workloads := []string{"one: {wait: false, helm: {chart: charts/one, release: one}}"}

	if manifest := m.manifestOf("two"); manifest != "" {
		p.chart("two", manifest)
		workloads = append(workloads, "two: {wait: false, helm: {chart: charts/two, release: two}}")
	}
	if manifest := m.manifestOf("files"); manifest != "" {
		p.write("files.yaml", manifest)
		workloads = append(workloads, "files: {wait: false, manifests: [files.yaml]}")
	}
	if m.failure == "last" {
		p.write("last.yaml", job("last", cluster.ImageFails, ""))
		workloads = append(workloads, "last: {manifests: [last.yaml], dependsOn: [one]}")
	}

	p.workloads(workloads...)
	p.set("guards: {maxDeletes: 100, maxShrink: 100}")
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
