package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/cluster"
	"github.com/belay/belay/e2e/proxy"
	"github.com/belay/belay/orchestrator/result"
)

func statefulSet(image string) string {
	return strings.Replace(deployment("db", image), "kind: Deployment", "kind: StatefulSet", 1)
}

// serveLog stands in for the kubelet, which here has no logs.
func serveLog(p *project, log string) {
	p.proxy.Inject(proxy.On("/log", func(w http.ResponseWriter, r *http.Request) bool {
		_, _ = fmt.Fprintf(w, "previous=%s\n%s", r.URL.Query().Get("previous"), log)
		return true
	}))
}

func TestTheCauseIsToldWhileWaiting(t *testing.T) {
	p := newProject(t)
	unbound := strings.Replace(claim, "spec: {", "spec: {storageClassName: nowhere, ", 1)
	p.apply("apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: few}\n" +
		"spec: {hard: {pods: 0}, scopes: [Terminating]}")
	p.write("k8s/all.yaml", deployment("fine", "shop")+deployment("pull", cluster.ImageNeverPulled)+unbound+
		strings.Replace(deployment("large", "shop"), "cpu: 0.5", "cpu: 20000", 1)+
		strings.Replace(job("quota", "shop", ""), "restartPolicy:", "activeDeadlineSeconds: 600, restartPolicy:", 1))

	failed := p.fails(1, result.ReasonNotReady, "deploy --timeout 12s", "kubectl describe pod pull-",
		"kubectl describe persistentvolumeclaim data -n $NS")
	for _, cause := range []string{"container main: ImagePullBackOff", "Insufficient cpu", "exceeded quota: few",
		`"nowhere" not found`} {
		require.Contains(t, failed.Error.Message, cause)
		require.Contains(t, failed.stderr, cause, "it is shown during the wait")
	}
	require.Equal(t, 1, strings.Count(failed.stderr, "ImagePullBackOff"), "a line for each change, not for each look")
	require.NotContains(t, failed.Error.Message, "fine")
}

func TestFailFastShowsTheLogWithoutSecrets(t *testing.T) {
	p := newProject(t)
	p.apply(secret("theirs", "CANARY1"))
	p.write("k8s/all.yaml", secret("ours", "CANARY-ours")+
		deployment("web", cluster.ImageCrashes)+"          envFrom: [{secretRef: {name: theirs}}]\n")
	serveLog(p, "using CANARY1 and CANARY-ours\nconnecting to db://app:CANARY-url@db\n::error::boom \x1b[2J\n")

	failed := p.start(p.binary, "deploy", "dev", "--yes", "--fail-fast").expect(1)
	for _, want := range []string{"stuck for 20s", "CrashLoopBackOff after exit code 137, OOMKilled", "| previous=true",
		"| using [secret] and [secret]", "boom", "-c main --previous -n " + p.ns} {
		require.Contains(t, failed.stdout, want)
	}
	requireNoCanary(t, "the output", failed.stdout+failed.stderr)
	require.NotContains(t, failed.stdout, "\x1b")
}

func TestMissingRightsCostOnlyTheDetail(t *testing.T) {
	p := newProject(t)
	p.useServer(p.proxy.URL, p.account("[{apiGroups: [apps], resources: [deployments], verbs: ['*']}, "+
		"{apiGroups: [''], resources: [pods], verbs: [list]}]"))
	p.write("k8s/all.yaml", deployment("web", cluster.ImageCrashes))
	p.fails(1, result.ReasonNotReady, "deploy --timeout 5s", "exit code 137", "may not read its log")
}

func TestAStatefulSetStuckOnItsOldPodSaysWhatToDo(t *testing.T) {
	p := newProject(t)
	p.write("k8s/all.yaml", statefulSet(cluster.ImageNeverPulled))
	first := p.fails(1, result.ReasonNotReady, "deploy --timeout 4s", "ImagePullBackOff")
	require.NotContains(t, first.Error.Message, "kubectl delete", "that pod is of the current template")

	p.write("k8s/all.yaml", statefulSet("db:2"))
	p.fails(1, result.ReasonNotReady, "deploy --timeout 4s", "`kubectl delete pod db-0 -n $NS`")
	p.kubectl("delete", "pod", "db-0", "--wait=false") // kubectl may take the next pod of that name for this one.
	p.belay(0, "deploy")
}

func TestAJobThatCannotBeWatchedIsRefused(t *testing.T) {
	p := newProject(t)
	p.useServer(p.proxy.URL, p.account("[{apiGroups: [batch], resources: [jobs], verbs: [get, create, patch]}]"))
	p.write("k8s/all.yaml", job("once", "tool", "ttlSecondsAfterFinished: 0"))

	require.Contains(t, doesNotPass(p, "deploy").Error.Message, "watch")
	require.Empty(t, takeWrites(p))
}
