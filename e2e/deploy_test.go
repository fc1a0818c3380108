package e2e_test

import (
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/cluster"
	"github.com/belay/belay/e2e/proxy"
	"github.com/belay/belay/orchestrator/result"
)

func TestCorpusDeploysAndStaysQuiet(t *testing.T) {
	p := newProject(t)
	ingress, boutique := p.corpus()
	p.write("k8s/ingress.yaml", ingress)
	p.write("k8s/boutique.yaml", boutique)
	p.belay(0, "deploy", "--adopt") // The namespace is there already.
	eventually(t, "the Jobs delete themselves", func() bool { return len(p.uids("jobs")) == 0 })

	p.belay(0, "plan")
	require.Len(t, p.belay(0, "refresh", "--max-shrink", "0").Changes, 2, "the Jobs leave the state, and do not count")
	p.belay(0, "plan")
	p.proxy.Take()
	require.Empty(t, p.belay(0, "deploy").Changes)
	require.Empty(t, writes(p.proxy.Take()))

	p.edit("k8s/ingress.yaml", "restartPolicy: ", "priority: 0\n      restartPolicy: ")
	require.Contains(t, p.belay(2, "plan").changes(), p.expand("create Job/$NS-admission-create"),
		"a Job that has changed runs again")
}

func TestDeployOrdersNamespacesCRDsAndWorkloads(t *testing.T) {
	p := newProject(t)
	inOther := strings.Replace(widget("far", "v1"), "{name: far}", "{name: far, namespace: $NS-other}", 1)
	p.write("k8s/all.yaml", inOther+widget("near", "v1")+crd("v1")+
		"---\n{apiVersion: v1, kind: Namespace, metadata: {name: $NS-other}}\n"+job("migrate", "db", ""))
	p.write("web/web.yaml", deployment("web", "shop"))
	p.write("web/kustomization.yaml", "namePrefix: my-\nresources: [web.yaml]\n")
	p.workloads("web: {kustomize: web, dependsOn: [app], namespace: $NS-made}", "app: {manifests: [k8s/]}")
	reached, release := p.holdAt(providerWrites("/deployments/"))
	deploy := p.launch("deploy")
	p.reach(reached)
	require.Equal(t, "1", p.get("job/migrate", ".status.succeeded"), "what web depends on is ready before web is sent")
	release()
	require.Len(t, deploy.expect(0).Changes, 6)
	require.Len(t, p.uids("widgets.$NS.example", "-A"), 2)
	require.Equal(t, "1", p.kubectl("get", "deployment/my-web", "-n", "$NS-made", "-o", "jsonpath={.status.readyReplicas}"))

	refusal := p.fails(4, result.ReasonProtected, "destroy", "Widget/$NS-other/far", "Widget/$NS/near")
	p.follow(refusal)
	require.Empty(t, p.get("namespace/$NS-other", ".metadata.name"))
	require.Empty(t, p.uids("deployments", "-n", "$NS-made"))
	require.Len(t, p.entries(), 2, "only the stack and its provider")
}

func TestFailedJobFailsTheDeployEvenIfItDeletesItself(t *testing.T) {
	p := newProject(t)
	p.write("k8s/all.yaml", job("migrate", cluster.ImageFails, "ttlSecondsAfterFinished: 0"))
	p.fails(1, result.ReasonNotReady, "deploy", "Job/$NS/migrate", "BackoffLimitExceeded")
	eventually(t, "the Job goes", func() bool { return len(p.uids("jobs")) == 0 })
	require.Equal(t, []string{"create Job/migrate"}, p.belay(2, "plan").changes())
}

func TestWhatIsAppliedIsWhatWasDeclared(t *testing.T) {
	p := newProject(t)
	p.write("k8s/all.yaml", crd("v1")+strings.Replace(widget("w", "v1"), "size: 1", "size: 9007199254740993", 1))
	p.belay(0, "deploy")
	require.Equal(t, "9007199254740993", p.get("widgets.$NS.example/w", ".spec.size"))
	p.belay(0, "drift")
}

func TestPlanWritesNothing(t *testing.T) {
	p := newProject(t)
	p.env = p.env[1:] // No passphrase.
	p.write("k8s/all.yaml", configMap("a", "a"))
	p.belay(2, "plan")
	require.NoDirExists(t, p.path(".belay"))
	require.Empty(t, writes(p.proxy.Take()))

	require.Contains(t, p.belay(0, "deploy").Warnings[0], "made the key")
	require.Equal(t, "*\n", p.read(".belay/.gitignore"))
	info, err := os.Stat(p.path(".belay/key"))
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode())
	before := p.files(".belay")
	p.edit("k8s/all.yaml", `"a"`, `"b"`)
	field := p.belay(2, "plan").fields("ConfigMap", "a")["data.key"]
	require.Equal(t, `"a" "b"`, string(field.Old)+" "+string(field.New))
	require.Equal(t, before, p.files(".belay"))
	require.Empty(t, p.files("tmp"))
}

func TestRetryAfterIsHonoured(t *testing.T) {
	p := newProject(t)
	p.write("k8s/all.yaml", configMap("a", "a"))
	var refused sync.Map
	p.proxy.Inject(proxy.On("/configmaps/", func(w http.ResponseWriter, r *http.Request) bool {
		at, again := refused.LoadOrStore(proxy.FromBelay(r), time.Now())
		if again {
			assert.GreaterOrEqual(t, time.Since(at.(time.Time)), time.Second)
			return false
		}
		w.Header().Set("Retry-After", "1")
		return proxy.Page(http.StatusTooManyRequests)(w, r)
	}))
	p.belay(0, "deploy")
	_, providerToo := refused.Load(false)
	require.True(t, providerToo)
}
