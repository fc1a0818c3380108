package clustertest

import (
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay/belay/internal/model/object"
)

// assign fills in what the server chooses for an object. Unlike a default, no manager owns it. live is nil in a create.
func assign(s *state, live, next *object.Object) {
	switch ref := object.RefOf(next); {
	case ref.IsNamespace():
		prepareNamespace(next)
	case ref.IsService():
		assignAddress(s, live, next)
	case ref.IsJob() && live == nil:
		assignSelector(next)
	}
}

func prepareNamespace(namespace *object.Object) {
	set(namespace, namespace.GetName(), "metadata", "labels", corev1.LabelMetadataName)
	set(namespace, []any{string(corev1.FinalizerKubernetes)}, "spec", "finalizers")
	if !object.Terminating(namespace) {
		set(namespace, string(corev1.NamespaceActive), "status", "phase")
	}
}

func assignAddress(s *state, live, service *object.Object) {
	if object.String(service, "spec", "type") == string(corev1.ServiceTypeExternalName) {
		return
	}

	address := object.String(service, "spec", "clusterIP")
	if address == "" && live != nil {
		address = object.String(live, "spec", "clusterIP")
	}
	if address == "" {
		s.addresses++
		address = fmt.Sprintf("10.96.%d.%d", s.addresses/256, s.addresses%256)
	}
	set(service, address, "spec", "clusterIP")
	set(service, []any{address}, "spec", "clusterIPs")
}

func assignSelector(job *object.Object) {
	if manual, _, _ := unstructured.NestedBool(job.Object, "spec", "manualSelector"); manual {
		return
	}
	set(job, object.UID(job), "spec", "selector", "matchLabels", batchv1.ControllerUidLabel)
	set(job, object.UID(job), "spec", "template", "metadata", "labels", batchv1.ControllerUidLabel)
	set(job, job.GetName(), "spec", "template", "metadata", "labels", batchv1.JobNameLabel)
}

// set is for an object of a built-in kind, whose shape is known.
func set(o *object.Object, value any, path ...string) {
	must(o, unstructured.SetNestedField(o.Object, value, path...))
}
