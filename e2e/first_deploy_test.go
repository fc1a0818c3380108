package e2e_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// deploysAndSettles requires that one deploy is enough.
func deploysAndSettles(p *project) {
	p.t.Helper()
	p.belay(0, "deploy", "--timeout", "60s")
	p.belay(0, "plan")
	p.belay(0, "drift")
}

func TestAClaimThatWaitsForItsFirstConsumer(t *testing.T) {
	p := newProject(t)
	p.apply("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS}, provisioner: none.example/disk, " +
		"volumeBindingMode: WaitForFirstConsumer}")
	p.write("k8s/all.yaml", strings.Replace(claim, "spec: {", "spec: {storageClassName: $NS, ", 1))
	p.write("later.yaml", configMap("later", "a"))
	p.workloads("disk: {manifests: [k8s/]}", "app: {manifests: [later.yaml], dependsOn: [disk]}")
	deploysAndSettles(p)
	require.Equal(t, "Pending", p.get("pvc/data", ".status.phase"))
}

// convertingCRD defines Widget in v1 and v2, with a webhook between them that fails until the Deployment converter has
// a ready pod, and for a few calls more, as a Service does.
func convertingCRD(p *project) string {
	var calls atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		converter, err := world.first.Client.AppsV1().Deployments(p.ns).Get(r.Context(), "converter", metav1.GetOptions{})
		if err != nil || converter.Status.ReadyReplicas == 0 || calls.Add(1) < 4 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}

		var review struct {
			Request struct {
				UID, DesiredAPIVersion string
				Objects                []map[string]any
			}
		}
		_ = json.NewDecoder(r.Body).Decode(&review)
		for _, o := range review.Request.Objects {
			o["apiVersion"] = review.Request.DesiredAPIVersion
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]any{"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview",
			"response": map[string]any{"uid": review.Request.UID, "convertedObjects": review.Request.Objects,
				"result": map[string]any{"status": "Success"}}})
	}))
	server.TLS = world.first.TLS()
	server.StartTLS()
	p.t.Cleanup(func() {
		// The garbage collector of the whole cluster stops for a kind that it cannot list.
		p.kubectl("patch", "crd/widgets.$NS.example", "--type=merge", "--patch", "spec: {conversion: {strategy: None, webhook: null}}")
		server.Close()
	})

	ca, err := json.Marshal(world.first.CA)
	require.NoError(p.t, err)
	return crd("v1", "v2") + "  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], " +
		"clientConfig: {url: '" + server.URL + "', caBundle: " + string(ca) + "}}}\n"
}

func TestAConversionWebhookThatTheFirstDeployBringsUp(t *testing.T) {
	asManifestAndChart(t, func(p *project, declare func(string)) {
		declare(convertingCRD(p) + deployment("converter", "operator") + widget("w", "v1"))
		deploysAndSettles(p)
		require.Len(p.t, p.uids("widgets.$NS.example"), 1)
	})
}

func TestAConversionWebhookThatAnUpgradeBringsUp(t *testing.T) {
	asManifestAndChart(t, func(p *project, declare func(string)) {
		declare(crd("v1") + widget("w", "v1"))
		p.belay(0, "deploy")
		uids := p.uids("widgets.$NS.example")

		declare(convertingCRD(p) + deployment("converter", "operator") + widget("w", "v2"))
		deploysAndSettles(p)
		require.Equal(p.t, uids, p.uids("widgets.v2.$NS.example"))
	})
}

func TestAnObjectInARetiredVersion(t *testing.T) {
	asManifestAndChart(t, func(p *project, declare func(string)) {
		declare(crd("v1") + widget("stays", "v1") + widget("moves", "v1") + widget("goes", "v1"))
		p.belay(0, "deploy")
		uids := p.uids("widgets.$NS.example")
		delete(uids, "Widget/goes")

		retiring := strings.Replace(crd("v1", "v2"), "served: true", "served: false", 1)
		declare(retiring + widget("stays", "v1") + widget("moves", "v2"))
		deploysAndSettles(p)
		require.Equal(p.t, uids, p.uids("widgets.v2.$NS.example"))

		p.belay(0, "destroy", "--allow-delete", "CustomResourceDefinition/widgets.$NS.example")
		deploysAndSettles(p)
		require.Len(p.t, p.uids("widgets.v2.$NS.example"), 2)
	})
}
