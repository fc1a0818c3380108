package e2e_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/e2e/cluster"
	"github.com/belay/belay/e2e/proxy"
	"github.com/belay/belay/e2e/tools"
)

func configMap(name, value string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {key: %q}\n", name, value)
}

// configMaps returns cm-from up to, but not including, cm-to.
func configMaps(count int, value string) string {
	var b strings.Builder
	for i := range count {
		b.WriteString(configMap(fmt.Sprint("cm-", i), value))
	}
	return b.String()
}

func secret(name, value string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: Secret\nmetadata: {name: %s}\nstringData: {password: %q}\n", name, value)
}

func deployment(name, image string) string {
	return strings.NewReplacer("NAME", name, "IMAGE", image).Replace(`---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: NAME
spec:
  replicas: 1
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: {app: NAME, tier: a}}
    spec:
      hostNetwork: false
      containers:
        - name: main
          image: IMAGE
          resources: {requests: {cpu: 0.5, memory: 1024Mi}}
`)
}

func job(name, image, extra string) string {
	return fmt.Sprintf("---\napiVersion: batch/v1\nkind: Job\nmetadata: {name: %s}\nspec:\n  backoffLimit: 0\n  %s\n"+
		"  template: {spec: {restartPolicy: Never, containers: [{name: main, image: %s}]}}\n", name, extra, image)
}

// hookJob is a Job that runs at some events, with more annotations if need be.
func hookJob(name, image, events, annotations string) string {
	return job(fmt.Sprintf("%s, annotations: {helm.sh/hook: '%s', %s}", name, events, annotations), image, "")
}

// crd defines Widget in a group of the project's own. The last version is the stored one.
func crd(versions ...string) string {
	text := "---\napiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: widgets.$NS.example}\n" +
		"spec:\n  group: $NS.example\n  scope: Namespaced\n  names: {kind: Widget, plural: widgets}\n  versions:\n"
	for i, version := range versions {
		text += fmt.Sprintf("    - {name: %s, served: true, storage: %t, "+
			"schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}\n",
			version, i == len(versions)-1)
	}
	return text
}

func widget(name, version string) string {
	return fmt.Sprintf("---\napiVersion: $NS.example/%s\nkind: Widget\nmetadata: {name: %s}\nspec: {size: 1}\n", version, name)
}

const (
	claim = "---\napiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data}\n" +
		"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}\n"
	role = "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {name: reader}\n" +
		"rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]\n"
)

func (p *project) chart(name, templates string) {
	p.write("charts/"+name+"/Chart.yaml", "apiVersion: v2\nname: "+name+"\nversion: 1.0.0\n")
	p.write("charts/"+name+"/templates/all.yaml", templates)
}

func (p *project) createNamespace(c *cluster.Cluster) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: p.ns}}
	_, err := c.Client.CoreV1().Namespaces().Create(p.t.Context(), namespace, metav1.CreateOptions{})
	require.NoError(p.t, err)
}

func (p *project) toolPath(program string) string {
	path, err := tools.Find(p.t.Context(), program)
	require.NoError(p.t, err)
	return path
}

func (p *project) tool(program string, args ...string) string {
	p.t.Helper()
	return p.startTool(program, args...).expect(0).stdout
}

func (p *project) startTool(program string, args ...string) *running {
	other := *p
	other.env = []string{"HOME=" + world.scratch, "KUBECONFIG=" + world.first.Kubeconfig}
	return other.start(p.toolPath(program), append([]string{"--namespace", p.ns}, args...)...)
}

// kubectl and helm go straight to the first cluster, as an administrator.
func (p *project) kubectl(args ...string) string {
	p.t.Helper()
	return p.tool("kubectl", args...)
}

func (p *project) helm(args ...string) string {
	p.t.Helper()
	return p.tool("helm", args...)
}

func (p *project) apply(manifest string, flags ...string) {
	p.t.Helper()
	p.write("by-hand.yaml", "# Not JSON.\n"+manifest)
	p.kubectl(append([]string{"apply", "-f", "by-hand.yaml"}, flags...)...)
}

func (p *project) get(object, path string) string {
	p.t.Helper()
	return p.kubectl("get", object, "--ignore-not-found", "-o", "jsonpath={"+path+"}")
}

// uids returns the UIDs of the objects of some kinds, by Kind/name, without what the cluster and Helm keep for themselves.
func (p *project) uids(kinds string, flags ...string) map[string]string {
	p.t.Helper()
	uids := map[string]string{}
	const format = `jsonpath={range .items[*]}{.kind}/{.metadata.name} {.metadata.uid}{"\n"}{end}`
	listed := p.kubectl(append([]string{"get", kinds, "-o", format}, flags...)...)
	for line := range strings.Lines(listed) {
		name, uid, _ := strings.Cut(strings.TrimSpace(line), " ")
		if !strings.Contains(name, "kube-root-ca") && !strings.Contains(name, "sh.helm.release") {
			uids[name] = uid
		}
	}
	return uids
}

// account returns the token of a service account with the given rules in the project's namespace, and none outside it.
func (p *project) account(rules string) string {
	p.apply("apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: limited}\n" +
		"---\napiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {name: limited}\nrules: " + rules + "\n" +
		"---\napiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding\nmetadata: {name: limited}\n" +
		"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: limited}\n" +
		"subjects: [{kind: ServiceAccount, name: limited, namespace: $NS}]\n")
	return strings.TrimSpace(p.kubectl("create", "token", "limited"))
}

// holdAt holds the requests that match until release is called. reached is closed by the first.
func (p *project) holdAt(match func(*http.Request) bool) (reached <-chan struct{}, release func()) {
	arrived, open := make(chan struct{}), make(chan struct{})
	announce := sync.OnceFunc(func() { close(arrived) })
	p.proxy.Inject(func(_ http.ResponseWriter, r *http.Request) bool {
		if !match(r) {
			return false
		}
		announce()
		select {
		case <-open:
			return false
		case <-r.Context().Done():
			return true
		}
	})
	return arrived, sync.OnceFunc(func() { p.proxy.Inject(nil); close(open) })
}

// reach waits for a channel of holdAt.
func (p *project) reach(reached <-chan struct{}) {
	p.t.Helper()
	eventually(p.t, "the held request", func() bool {
		select {
		case <-reached:
			return true
		default:
			return false
		}
	})
}

func providerWrites(part string) func(*http.Request) bool {
	return func(r *http.Request) bool {
		return !proxy.FromBelay(r) && r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") && strings.Contains(r.URL.Path, part)
	}
}

// writes leaves out the reviews that ask who one is and what one may do: they are POSTs, but store nothing.
func writes(requests []proxy.Request) []proxy.Request {
	var found []proxy.Request
	for _, r := range requests {
		if r.Method != http.MethodGet && !r.DryRun && !strings.Contains(r.Path, "/selfsubject") {
			found = append(found, r)
		}
	}
	return found
}

// corpus returns real manifests if they are beside the checkout, and else stand-ins with the same awkward parts.
func (p *project) corpus() (ingress, boutique string) {
	dir := filepath.Join(world.root, "..", "shared", "corpus")
	first, firstErr := os.ReadFile(filepath.Join(dir, "ingress-nginx.yaml"))
	second, secondErr := os.ReadFile(filepath.Join(dir, "online-boutique.yaml"))
	if firstErr == nil && secondErr == nil {
		// Tests run side by side, so each gets its own cluster-wide names.
		return strings.NewReplacer("ingress-nginx", p.ns, "name: nginx\n", "name: "+p.ns+"\n").Replace(string(first)), string(second)
	}
	p.t.Log("there is no corpus beside the checkout; using stand-ins")
	const selfDeleting = "ttlSecondsAfterFinished: 0"
	jobs := job("$NS-admission-create", "certs", selfDeleting) + job("$NS-admission-patch", "certs", selfDeleting)
	// Tests edit the pods line by line, as they do the real ones.
	inBlockStyle := strings.NewReplacer("{spec: {restartPolicy: Never, ", "\n    spec:\n      restartPolicy: Never\n      ",
		"]}}", "]")
	return inBlockStyle.Replace(jobs),
		strings.ReplaceAll(deployment("frontend", "shop"), "name: main", "name: server") +
			"---\napiVersion: v1\nkind: Service\nmetadata: {name: frontend-external}\n" +
			"spec: {type: LoadBalancer, selector: {app: frontend}, ports: [{port: 80}]}\n"
}
