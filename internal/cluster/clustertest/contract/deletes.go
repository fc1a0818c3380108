package contract

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/model/object"
)

const dropFinalizers = `{"metadata": {"finalizers": null}}`

func held(o *object.Object) *object.Object {
	return with(o, "metadata.finalizers", []any{"example.com/hold"})
}

func ownedBy(o *object.Object, owners ...*object.Object) *object.Object {
	var references []any
	for _, owner := range owners {
		references = append(references, map[string]any{"apiVersion": owner.GetAPIVersion(), "kind": owner.GetKind(),
			"name": owner.GetName(), "uid": object.UID(owner), "blockOwnerDeletion": true})
	}
	return with(o, "metadata.ownerReferences", references)
}

func deletesWithPreconditions(s *session) {
	o := s.create(s.configMap("a", "{}"))
	remove := func(options *metav1.DeleteOptions) error { return s.resource(o).Delete(s.ctx, "a", *options) }

	err := remove(metav1.NewPreconditionDeleteOptions("another"))
	s.refusal(err, metav1.StatusReasonConflict)
	s.ErrorContains(err, "UID in")
	s.refusal(remove(metav1.NewRVDeletionPrecondition("1")), metav1.StatusReasonConflict)
	s.NotNil(s.get(o))

	s.NoError(remove(metav1.NewPreconditionDeleteOptions(object.UID(o))))
	s.Nil(s.get(o))
	s.Equal("a", s.refusal(remove(&metav1.DeleteOptions{}), metav1.StatusReasonNotFound).Name)
}

func waitsForFinalizers(s *session) {
	o := s.create(held(s.configMap("a", "{}")))
	s.delete(o, metav1.DeletePropagationBackground)
	s.delete(o, metav1.DeletePropagationBackground)
	s.True(object.Terminating(s.get(o)))

	s.True(object.Terminating(s.apply(us, s.configMap("a", "{k: v}"))), "an apply does not bring it back")
	s.refusal(errorOf(s.tryCreate(s.configMap("a", "{}"))), metav1.StatusReasonAlreadyExists)
	another := `{"metadata": {"finalizers": ["example.com/another"]}}`
	s.refusal(errorOf(s.tryPatch(o, types.MergePatchType, another)), metav1.StatusReasonInvalid)

	s.merge(o, dropFinalizers)
	s.Nil(s.get(o))
}

func collectsDependents(s *session) {
	owner := s.create(s.configMap("owner", "{}"))
	other := s.create(s.configMap("other", "{}"))
	child := s.create(ownedBy(s.configMap("child", "{}"), owner))
	grandchild := s.create(ownedBy(s.configMap("grandchild", "{}"), child))
	shared := s.create(ownedBy(s.configMap("shared", "{}"), owner, other))

	s.delete(owner, metav1.DeletePropagationBackground)
	s.awaitGone(child)
	s.awaitGone(grandchild)
	s.NotNil(s.get(shared))

	s.awaitGone(s.create(ownedBy(s.configMap("late", "{}"), owner)))
}

func propagatesAsAsked(s *session) {
	parent := s.create(s.configMap("parent", "{}"))
	orphan := s.create(ownedBy(s.configMap("orphan", "{}"), parent))
	s.delete(parent, metav1.DeletePropagationOrphan)
	s.awaitGone(parent)
	s.Empty(s.get(orphan).GetOwnerReferences())

	owner := s.create(s.configMap("owner", "{}"))
	dependent := s.create(held(ownedBy(s.configMap("dependent", "{}"), owner)))
	s.delete(owner, metav1.DeletePropagationForeground)
	s.await("the dependent is being deleted", func() bool { return object.Terminating(s.get(dependent)) })
	s.True(object.Terminating(s.get(owner)))
	s.merge(dependent, dropFinalizers)
	s.awaitGone(owner)
}

func emptiesNamespaces(s *session) {
	astray := with(s.configMap("a", "{}"), "metadata.namespace", s.namespace+"-absent")
	s.Equal("namespaces", s.refusal(errorOf(s.tryCreate(astray)), metav1.StatusReasonNotFound).Kind)
	dryRun := metav1.ApplyOptions{FieldManager: us, DryRun: []string{metav1.DryRunAll}}
	s.Equal("namespaces", s.refusal(errorOf(s.tryApply(astray, dryRun)), metav1.StatusReasonNotFound).Kind)

	namespace := s.get(object.Stub(object.NamespaceRef(s.namespace), "v1"))
	s.Equal("Active", at(namespace, "status.phase"))
	s.Equal(s.namespace, namespace.GetLabels()["kubernetes.io/metadata.name"])
	s.await("there is a service account", func() bool { return s.get(s.object("v1", "ServiceAccount", "default", "{}")) != nil })
	s.await("there is a root certificate", func() bool { return s.get(s.configMap("kube-root-ca.crt", "{}")) != nil })

	plain := s.create(s.configMap("plain", "{}"))
	slow := s.create(held(s.configMap("slow", "{}")))
	s.delete(namespace, metav1.DeletePropagationBackground)
	s.awaitGone(plain)
	s.Equal("Terminating", at(s.get(namespace), "status.phase"))
	s.refusal(errorOf(s.tryCreate(s.configMap("late", "{}"))), metav1.StatusReasonForbidden)

	s.merge(slow, dropFinalizers)
	s.awaitGone(namespace)
}
