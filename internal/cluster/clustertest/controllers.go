package clustertest

import (
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/belay/belay/internal/model/object"
)

// runControllers reacts to the writes since its last call, and to its own, until nothing is left to do.
func runControllers(s *state) {
	for s.handled < len(s.events) {
		for ; s.handled < len(s.events); s.handled++ {
			react(s, s.events[s.handled])
		}
		collectGarbage(s)
	}
}

func react(s *state, e event) {
	if e.action == watch.Deleted {
		reactToDelete(s, e)
		return
	}
	isCurrent := s.objects[e.ref] == e.after
	if !isCurrent || object.Terminating(e.after) {
		return
	}

	// The kind is unknown for a custom object of which no version is served.
	kind, served := s.kinds[e.ref.GroupKind()]
	if !served || !kind.hasStatus {
		return
	}
	switch o := kind.typedOf(e.after).(type) {
	case *corev1.Namespace:
		plantFixtures(s, o.Name)
	case *apiextensionsv1.CustomResourceDefinition:
		establish(s, e.ref, o)
	case *corev1.PersistentVolumeClaim:
		setStatus(s, e.ref, &corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound})
	case *policyv1.PodDisruptionBudget:
		setStatus(s, e.ref, &policyv1.PodDisruptionBudgetStatus{ObservedGeneration: o.Generation})
	case *corev1.Pod:
		if !object.WrittenBy(o, operator) {
			setStatus(s, e.ref, podStatus(o))
		}
	case *appsv1.Deployment:
		runDeployment(s, e.ref, o)
	case *appsv1.StatefulSet:
		runStatefulSet(s, e.ref, o)
	case *appsv1.DaemonSet:
		runDaemonSet(s, e.ref, o)
	case *appsv1.ReplicaSet:
		runReplicaSet(s, e.ref, o)
	case *batchv1.Job:
		runJob(s, e.ref, o)
	}
}

func reactToDelete(s *state, e event) {
	switch {
	case e.ref.IsCRD():
		delete(s.kinds, object.Defines(e.before))
	case e.ref.IsFixture():
		plantFixtures(s, e.ref.Namespace)
	}
}

// setStatus takes a pointer to a status of the object's Go type.
func setStatus(s *state, ref object.Ref, status any) {
	fields := untyped(status).Object
	if reflect.DeepEqual(s.objects[ref].Object["status"], fields) {
		return
	}
	next := s.objects[ref].DeepCopy()
	next.Object["status"] = fields
	s.put(next)
}

// plantFixtures makes what Kubernetes keeps in each namespace.
func plantFixtures(s *state, name string) {
	if namespace := s.objects[object.NamespaceRef(name)]; namespace == nil || object.Terminating(namespace) {
		return
	}
	for _, ref := range []object.Ref{
		{Kind: "ServiceAccount", Namespace: name, Name: "default"},
		{Kind: "ConfigMap", Namespace: name, Name: "kube-root-ca.crt"},
	} {
		if s.objects[ref] == nil {
			s.plant(object.Stub(ref, "v1"))
		}
	}
}

// establish serves the kind of a CustomResourceDefinition.
func establish(s *state, ref object.Ref, crd *apiextensionsv1.CustomResourceDefinition) {
	defined := definedBy(crd)
	delete(s.kinds, defined.GroupKind)
	if len(defined.versions) > 0 {
		s.kinds[defined.GroupKind] = defined
	}

	status := &apiextensionsv1.CustomResourceDefinitionStatus{
		AcceptedNames: crd.Spec.Names,
		Conditions: []apiextensionsv1.CustomResourceDefinitionCondition{
			{Type: apiextensionsv1.NamesAccepted, Status: apiextensionsv1.ConditionTrue},
			{Type: apiextensionsv1.Established, Status: apiextensionsv1.ConditionTrue},
		},
	}
	for _, version := range crd.Spec.Versions {
		if version.Storage {
			status.StoredVersions = []string{version.Name}
		}
	}
	setStatus(s, ref, status)
}
