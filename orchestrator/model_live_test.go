package orchestrator_test

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/internal/model/object"
)

// liveObject is an object in the cluster. Its zero value stands for none.
type liveObject struct {
	content
	uid, version string
}

// liveCluster is the stack's namespace at one moment.
type liveCluster struct {
	// objects holds those that a history may declare, by Kind/name. generated holds the auto-named ones, by UID.
	objects, generated map[string]liveObject
	// bystanders holds those that the stack has nothing to do with.
	bystanders map[string]liveObject
	hookUID    string
	// releaseStatus is that of Helm's last record of the chart, or "" if there is none.
	releaseStatus string
}

func (a admin) look() liveCluster {
	live := liveCluster{objects: map[string]liveObject{}, generated: map[string]liveObject{}, bystanders: map[string]liveObject{}}
	live.releaseStatus = a.releaseStatus("chart")
	for _, o := range a.cluster.Objects() {
		name := o.GetKind() + "/" + o.GetName()
		found := liveObject{uid: string(o.GetUID()), version: o.GetResourceVersion()}
		switch {
		case o.GetNamespace() != namespace || o.GetKind() == "Pod":
		case name == anchor || slices.Contains(movableObjects(), name):
			found.content = contentOf(o)
			live.objects[name] = found
		case strings.HasPrefix(name, "ConfigMap/generated-"):
			found.content = contentOf(o)
			live.generated[found.uid] = found
		case name == "Job/hook":
			live.hookUID = found.uid
		case !strings.HasPrefix(name, "Secret/sh.helm.release.v1.chart.v"):
			live.bystanders[name] = found
		}
	}
	return live
}

func contentOf(o *unstructured.Unstructured) content {
	data, _, _ := unstructured.NestedStringMap(o.Object, "data")
	c := content{hasExtra: data["extra"] != "" || o.GetLabels()["extra"] != ""}
	switch o.GetKind() {
	case "ConfigMap":
		c.value = data["key"]
	case "Secret":
		password, _ := base64.StdEncoding.DecodeString(data["password"]) // What does not decode is not as declared.
		c.value = string(password)
	case "PersistentVolumeClaim":
		c.value = o.GetLabels()["value"]
	case "Deployment":
		c.value, _ = containerOf(o)["image"].(string)
		_, c.reselected, _ = unstructured.NestedString(o.Object, "spec", "selector", "matchLabels", "tier")
	}
	return c
}

func containerOf(deployment *unstructured.Unstructured) map[string]any {
	containers, _, _ := unstructured.NestedFieldNoCopy(deployment.Object, "spec", "template", "spec", "containers")
	return containers.([]any)[0].(map[string]any)
}

// isSame reports whether nothing that belay deploys has been written in between.
func (l liveCluster) isSame(other liveCluster) bool {
	return maps.Equal(l.objects, other.objects) && maps.Equal(l.generated, other.generated)
}

// books is what the backend says of the objects at one moment.
type books struct {
	state string
	// isJudged is set unless a run has left its journal.
	isJudged bool
}

func (p *project) books() books {
	return books{state: p.stored(stateFile), isJudged: p.stored(recordsDir+"intent.json") == ""}
}

func (b books) tracks(name string) bool {
	_, short, _ := strings.Cut(name, "/")
	return strings.Contains(b.state, `"id":"`+namespace+"/"+short+`"`)
}

// hands changes the cluster behind belay's back, and tells the model.
type hands struct {
	*story
	files   *files
	project *project
	author  *author
	model   *model
}

// plantBystanders makes objects whose names are much like the stack's, some of them another stack's.
func (h *hands) plantBystanders() {
	h.project.create(configMap("anchor-by-hand", "theirs") + secret("login-by-hand", "theirs"))
	if h.files.isProgram || !h.oneIn(4) {
		return
	}

	h.say("deploy another stack to the same namespace")
	neighbour := h.project.elsewhere("shop-next-door")
	neighbour.backend = h.project.backend
	neighbour.workloads("chart: {helm: {chart: charts/chart, release: chart-next-door}}")
	neighbour.edit("belay.yaml", "project: shop", "project: shop-next-door")
	neighbour.chart("chart", configMap("a-next-door", "theirs"))
	neighbour.belay(0, "deploy")
}

// refOf returns the object of a Kind/name in the stack's namespace.
func refOf(name string) object.Ref {
	kind, short, _ := strings.Cut(name, "/")
	ref := object.Ref{Kind: kind, Namespace: namespace, Name: short}
	if kind == "Deployment" {
		ref.Group = "apps"
	}
	return ref
}

// setByHand is `kubectl edit` of an object's value. It does nothing if the object is gone.
func setByHand(cluster *clustertest.Server, name, value string) {
	_ = cluster.Edit("kubectl-edit", refOf(name), func(o *unstructured.Unstructured) {
		switch o.GetKind() {
		case "ConfigMap":
			_ = unstructured.SetNestedField(o.Object, value, "data", "key")
		case "Secret":
			_ = unstructured.SetNestedField(o.Object, base64.StdEncoding.EncodeToString([]byte(value)), "data", "password")
		case "PersistentVolumeClaim":
			_ = unstructured.SetNestedField(o.Object, value, "metadata", "labels", "value")
		case "Deployment":
			containerOf(o)["image"] = value
		}
	})
}

func (h *hands) editByHand() {
	live := h.project.look()
	if len(live.objects) == 0 {
		return
	}
	name := pickKey(h.random, live.objects)
	value := valueFor(name, "by-hand-"+h.newTag())
	h.say("by hand: set %s to %s", name, value)
	setByHand(h.project.cluster, name, value)
	require.Equal(h.project.t, value, h.project.look().objects[name].value)
}

func (h *hands) deleteByHand() {
	live := h.project.look()
	if len(live.objects) == 0 {
		return
	}
	h.deleteNamed(pickKey(h.random, live.objects))
}

func (h *hands) deleteNamed(name string) {
	h.say("by hand: delete %s", name)
	require.NoError(h.project.t, h.project.cluster.Delete(refOf(name)))
	h.model.noteGone(name)
}

// makeByHand makes an object under a name that the stack may have had.
func (h *hands) makeByHand() (name string) {
	name = pick(h.random, "ConfigMap/a", "ConfigMap/b", "ConfigMap/c", theSecret)
	if _, exists := h.project.look().objects[name]; exists {
		h.deleteNamed(name)
	}
	h.say("by hand: create %s", name)
	h.project.create(manifestOf(name, content{value: valueFor(name, "theirs-"+h.newTag())}))
	h.model.noteMadeByHand(name)
	return name
}

// createByHand often declares the object next.
func (h *hands) createByHand() {
	name := h.makeByHand()
	if _, isDeclared := h.files.objects[name]; !isDeclared && !h.oneIn(3) {
		workload := h.files.objects[pickKey(h.random, h.files.objects)].workload
		h.author.declare(name, declared{workload: workload, content: content{value: valueFor(name, h.newTag())}})
		h.files.writeTo(h.project)
	}
}
