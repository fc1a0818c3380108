package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/e2e/tools"
)

// stack is what a case deploys: ConfigMaps, or with releases, so many mixed objects in each.
type stack struct {
	objects, releases int
	// program is an inline one in Go, and project is one for Node.
	program, project bool
	// inBucket has the state in S3, some way off, and not in a folder.
	inBucket bool
	// dimension, if set, says what objects is the number of.
	dimension *dimension
}

// manifest returns the nth object. Ten in a row make one small service, with no replicas, so that the time is the
// tools' and not the controllers'.
func manifest(n int, name string, mixed bool, version string) string {
	head := func(apiVersion, kind string) string {
		return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s, labels: {app: bench}}\n", apiVersion, kind, name)
	}
	switch {
	case !mixed || n%10 < 4:
		return head("v1", "ConfigMap") + fmt.Sprintf("data: {version: %s, settings: %s}\n", version, strings.Repeat("x", 200))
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
	backend        string
	version        int
	// path holds more folders for PATH.
	path []string
}

func (b *bench) newSite(ctx context.Context, w stack) (*site, error) {
	b.namespaces++
	s := &site{namespace: fmt.Sprint("bench-", b.namespaces)}
	s.dir = filepath.Join(b.dir, s.namespace)
	s.backend = "file://" + filepath.Join(s.dir, "state")
	if w.inBucket {
		s.backend = "s3://" + bucketName + "/" + s.namespace + "?region=us-east-1&s3ForcePathStyle=true&endpoint=" + b.bucket.URL
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}}
	_, err := b.cluster.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
	err = errors.Join(err,
		os.MkdirAll(filepath.Join(s.dir, "state"), 0o700),
		os.MkdirAll(filepath.Join(s.dir, "chart", "templates"), 0o700),
		s.write(w))
	if err == nil && w.project {
		err = b.initProject(ctx, s)
	}
	return s, err
}

// initProject gives a project its dependencies and its stack.
func (b *bench) initProject(ctx context.Context, s *site) error {
	modules, modulesErr := tools.Install(ctx, tools.NodeModules)
	node, nodeErr := exec.LookPath("node")
	if err := errors.Join(modulesErr, nodeErr); err != nil {
		return err
	}
	s.path = []string{filepath.Dir(node)}
	if err := os.Symlink(modules, filepath.Join(s.dir, tools.NodeModules)); err != nil {
		return err
	}
	_, err := b.measure(ctx, s, []string{b.bin + "/pulumi", "stack", "init", "dev"})
	return err
}

// write writes the sources, with one object different from the last time.
func (s *site) write(w stack) error {
	s.version++
	files := map[string]string{"belay.yaml": "project: " + s.namespace + "\nbackend: " + s.backend + "\nstacks:\n  dev:\n" +
		"    cluster: {context: local}\n    namespace: " + s.namespace + "\n"}
	switch {
	case w.dimension != nil:
		w.dimension.write(files, w.objects, fmt.Sprint("v", s.version))
	case w.releases > 0:
		s.addReleases(files, w)
	case w.project:
		s.addProject(files, w)
	case w.program:
		files["objects.yaml"] = objects(w, "o-", fmt.Sprint("v", s.version))
	default:
		files["objects.yaml"] = objects(w, "o-", fmt.Sprint("v", s.version))
		files["belay.yaml"] += "    workloads: {app: {manifests: [objects.yaml]}}\n"
	}

	var errs []error
	for name, content := range files {
		content = strings.ReplaceAll(content, "$NS", s.namespace)
		errs = append(errs, os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o600))
	}
	return errors.Join(errs...)
}

// objects gives the version to the first of them.
func objects(w stack, prefix, version string) string {
	var all strings.Builder
	for n := range w.objects {
		all.WriteString(manifest(n, fmt.Sprintf("'%s%d'", prefix, n), w.releases > 0, version))
		version = "v0"
	}
	return all.String()
}

// addReleases has belay not wait, since Helm does not.
func (s *site) addReleases(files map[string]string, w stack) {
	files["chart/Chart.yaml"] = "apiVersion: v2\nname: bench\nversion: 1.0.0\n"
	files["chart/templates/all.yaml"] = objects(w, "{{ .Release.Name }}-", "'{{ .Values.version }}'")
	files["belay.yaml"] += "    workloads:\n"
	files["helmfile.yaml"] = "releases:\n"

	for n := range w.releases {
		name := fmt.Sprint("r", n)
		files[name+".yaml"] = "version: v0\n"
		files["belay.yaml"] += fmt.Sprintf("      %s: {wait: false, helm: {chart: chart, valuesFiles: [%[1]s.yaml]}}\n", name)
		files["helmfile.yaml"] += fmt.Sprintf("  - {name: %s, namespace: %s, chart: ./chart, values: [%[1]s.yaml]}\n",
			name, s.namespace)
	}
	files["r0.yaml"] = fmt.Sprintf("version: v%d\n", s.version)
}

// addProject has the ConfigMaps be edited in place, as those of manifests are.
func (s *site) addProject(files map[string]string, w stack) {
	files["belay.yaml"] += "    program: .\n"
	files["Pulumi.yaml"] = "name: " + s.namespace + "\nruntime: nodejs\n" +
		"config: {'kubernetes:enableConfigMapMutable': {value: 'true'}}\n"
	files["package.json"] = `{"main": "index.js"}`
	files["index.js"] = fmt.Sprintf(`const k8s = require("@pulumi/kubernetes");
for (let n = 0; n < %d; n++) {
    const metadata = {name: "o-" + n, namespace: %q, labels: {app: "bench"}};
    new k8s.core.v1.ConfigMap("o-" + n, {metadata, data: {version: n ? "v0" : "v%d", settings: "x".repeat(200)}});
}
`, w.objects, s.namespace, s.version)
}
