package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type workload struct {
	name              string
	objects, releases int
	mixed             bool
	latency           time.Duration
	// smaller names the case of a tenth of the size.
	smaller string
}

const headline = "1,000 ConfigMaps"

func workloads() []workload {
	return []workload{
		{name: "100 ConfigMaps", objects: 100},
		{name: headline, objects: 1000, smaller: "100 ConfigMaps"},
		{name: "10,000 ConfigMaps", objects: 10000, smaller: headline},
		{name: "20 Helm releases", releases: 20},
		{name: "100 mixed", objects: 100, mixed: true},
		{name: "1,000 mixed", objects: 1000, mixed: true, smaller: "100 mixed"},
		{name: "1,000 ConfigMaps, 30 ms away", objects: 1000, latency: 30 * time.Millisecond},
		{name: "10,000 mixed", objects: 10000, mixed: true, smaller: "1,000 mixed"},
	}
}

// manifest returns the nth object. Ten in a row make one small service, with no replicas, so that the time is the
// tools' and not the controllers'.
func manifest(n int, name string, mixed bool, version int) string {
	head := func(apiVersion, kind string) string {
		return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s, labels: {app: bench}}\n", apiVersion, kind, name)
	}
	switch {
	case !mixed || n%10 < 4:
		return head("v1", "ConfigMap") + fmt.Sprintf("data: {version: v%d, settings: %s}\n", version, strings.Repeat("x", 200))
	case n%10 == 4:
		return head("v1", "Secret") + "data: {password: aHVudGVyMjI=}\n"
	case n%10 == 5:
		return head("v1", "ServiceAccount")
	case n%10 == 6:
		return head("rbac.authorization.k8s.io/v1", "Role") + "rules: [{apiGroups: [''], resources: [pods], verbs: [get, list]}]\n"
	case n%10 == 7:
		return head("rbac.authorization.k8s.io/v1", "RoleBinding") +
			"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: x}\n" +
			"subjects: [{kind: ServiceAccount, name: x}]\n"
	case n%10 == 8:
		return head("v1", "Service") + "spec: {selector: {app: " + name + "}, ports: [{port: 80}]}\n"
	default:
		return head("apps/v1", "Deployment") + "spec: {replicas: 0, selector: {matchLabels: {app: " + name + "}}, " +
			"template: {metadata: {labels: {app: " + name +
			"}}, spec: {containers: [{name: main, image: shop, ports: [{containerPort: 80}], env: [{name: A, value: b}], " +
			"resources: {requests: {cpu: 100m}}}]}}}\n"
	}
}

// site is one stack: a folder and a namespace.
type site struct {
	dir, namespace string
	version        int
}

func (b *bench) newSite(ctx context.Context, w workload) (*site, error) {
	b.namespaces++
	s := &site{namespace: fmt.Sprint("bench-", b.namespaces)}
	s.dir = filepath.Join(b.dir, s.namespace)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}}
	_, err := b.cluster.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
	return s, errors.Join(err,
		os.MkdirAll(filepath.Join(s.dir, "state"), 0o700),
		os.MkdirAll(filepath.Join(s.dir, "chart", "templates"), 0o700),
		s.write(w))
}

// write writes the sources, with one object different from the last time.
func (s *site) write(w workload) error {
	s.version++
	var objects, templates strings.Builder
	for n := range w.objects {
		objects.WriteString(manifest(n, fmt.Sprint("o-", n), w.mixed, map[bool]int{true: s.version}[n == 0]))
	}
	config := "project: " + s.namespace + "\nbackend: file://state\nstacks:\n  dev:\n" +
		"    cluster: {context: local}\n    namespace: " + s.namespace + "\n    workloads:\n"
	if w.releases == 0 {
		config += "      app: {manifests: [objects.yaml]}\n"
	}
	for n := range 10 {
		templates.WriteString(manifest(n, fmt.Sprint("'{{ .Release.Name }}-", n, "'"), true, 0))
	}
	for n := range w.releases {
		config += fmt.Sprintf("      r%d: {wait: false, helm: {chart: chart}}\n", n)
	}
	var errs []error
	for name, content := range map[string]string{"objects.yaml": objects.String(), "belay.yaml": config,
		"chart/Chart.yaml": "apiVersion: v2\nname: bench\nversion: 1.0.0\n", "chart/templates/all.yaml": templates.String()} {
		errs = append(errs, os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o600))
	}
	return errors.Join(errs...)
}
