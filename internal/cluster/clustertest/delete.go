package clustertest

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/belay/belay/internal/model/object"
)

// delete returns the object as the request leaves it. It is terminating, unless it has gone at once. options may be nil.
func (w write) delete(options *metav1.DeleteOptions) (*object.Object, error) {
	if options == nil {
		options = &metav1.DeleteOptions{}
	}
	live, err := w.live()
	if err != nil {
		return nil, err
	}
	if err := w.checkPreconditions(live, ptr.Deref(options.Preconditions, metav1.Preconditions{})); err != nil {
		return nil, err
	}
	if w.ref == object.NamespaceRef("default") || w.ref == object.NamespaceRef("kube-system") {
		return nil, apierrors.NewForbidden(w.kind.groupResource(), w.ref.Name, errors.New("this namespace may not be deleted"))
	}
	if w.dryRun || object.Terminating(live) {
		return live, nil
	}

	switch ptr.Deref(options.PropagationPolicy, metav1.DeletePropagationBackground) {
	case metav1.DeletePropagationForeground:
		live.SetFinalizers(append(live.GetFinalizers(), metav1.FinalizerDeleteDependents))
	case metav1.DeletePropagationOrphan:
		live.SetFinalizers(append(live.GetFinalizers(), metav1.FinalizerOrphanDependents))
	}
	terminate(w.state, live)
	return live, nil
}

func (w write) checkPreconditions(live *object.Object, required metav1.Preconditions) error {
	if uid := ptr.Deref(required.UID, live.GetUID()); uid != live.GetUID() {
		return w.conflict("Precondition failed: UID in precondition: %s, UID in object meta: %s", uid, live.GetUID())
	}
	if version := ptr.Deref(required.ResourceVersion, live.GetResourceVersion()); version != live.GetResourceVersion() {
		return w.conflict("Precondition failed: ResourceVersion in precondition: %s, ResourceVersion in object meta: %s",
			version, live.GetResourceVersion())
	}
	return nil
}

// terminate removes an object, or marks it if something has to happen first. It takes a copy of the stored one.
func terminate(s *state, o *object.Object) {
	ref := object.RefOf(o)
	isHolder := ref.IsNamespace() || ref.IsCRD()
	if !isHolder && len(o.GetFinalizers()) == 0 {
		s.remove(ref)
		return
	}

	o.SetDeletionTimestamp(ptr.To(metav1.Now()))
	if ref.IsNamespace() {
		o.Object["status"] = map[string]any{"phase": string(corev1.NamespaceTerminating)}
	} else {
		o.SetDeletionGracePeriodSeconds(ptr.To[int64](0))
	}
	if o.GetGeneration() > 0 {
		o.SetGeneration(o.GetGeneration() + 1)
	}
	s.put(o)
}

func terminateAll(s *state, refs []object.Ref) {
	for _, ref := range refs {
		if o := s.objects[ref]; !object.Terminating(o) {
			terminate(s, o.DeepCopy())
		}
	}
}

// collectGarbage takes one step with each object that is on its way out, and deletes those that have lost their owners.
func collectGarbage(s *state) {
	for _, ref := range s.find(func(_ object.Ref, o *object.Object) bool { return object.Terminating(o) }) {
		finalize(s, ref)
	}

	// One that waits for its dependents to go no longer counts as their owner.
	owners := map[types.UID]bool{}
	for _, o := range s.objects {
		owners[o.GetUID()] = !slices.Contains(o.GetFinalizers(), metav1.FinalizerDeleteDependents)
	}
	terminateAll(s, s.find(func(_ object.Ref, o *object.Object) bool {
		references := o.GetOwnerReferences()
		owned := slices.ContainsFunc(references, func(owner metav1.OwnerReference) bool { return owners[owner.UID] })
		return len(references) > 0 && !owned
	}))
}

func finalize(s *state, ref object.Ref) {
	o := s.objects[ref]
	if contents := contentsOf(s, o); len(contents) > 0 {
		terminateAll(s, contents)
		return
	}

	finalizers := o.GetFinalizers()
	switch {
	case len(finalizers) == 0:
		s.remove(ref)
	case slices.Contains(finalizers, metav1.FinalizerOrphanDependents):
		orphanDependents(s, o.GetUID())
		dropFinalizer(s, o, metav1.FinalizerOrphanDependents)
	case slices.Contains(finalizers, metav1.FinalizerDeleteDependents) && !isBlocked(s, o.GetUID()):
		dropFinalizer(s, o, metav1.FinalizerDeleteDependents)
	}
}

// contentsOf returns what goes with a Namespace or a CustomResourceDefinition.
func contentsOf(s *state, holder *object.Object) []object.Ref {
	switch ref := object.RefOf(holder); {
	case ref.IsNamespace():
		return s.find(func(other object.Ref, _ *object.Object) bool { return other.Namespace == ref.Name })
	case ref.IsCRD():
		return s.find(func(other object.Ref, _ *object.Object) bool { return other.GroupKind() == object.Defines(holder) })
	default:
		return nil
	}
}

// isBlocked reports whether a delete in the foreground has a dependent to wait for.
func isBlocked(s *state, uid types.UID) bool {
	blocks := func(owner metav1.OwnerReference) bool {
		return owner.UID == uid && ptr.Deref(owner.BlockOwnerDeletion, false)
	}
	return len(s.find(func(_ object.Ref, o *object.Object) bool { return slices.ContainsFunc(o.GetOwnerReferences(), blocks) })) > 0
}

func orphanDependents(s *state, uid types.UID) {
	isOwner := func(owner metav1.OwnerReference) bool { return owner.UID == uid }
	isDependent := func(_ object.Ref, o *object.Object) bool { return slices.ContainsFunc(o.GetOwnerReferences(), isOwner) }
	for _, ref := range s.find(isDependent) {
		orphan := s.objects[ref].DeepCopy()
		others := slices.DeleteFunc(orphan.GetOwnerReferences(), isOwner)
		orphan.SetOwnerReferences(nil)
		if len(others) > 0 {
			orphan.SetOwnerReferences(others)
		}
		s.put(orphan)
	}
}

func dropFinalizer(s *state, stored *object.Object, finalizer string) {
	next := stored.DeepCopy()
	next.SetFinalizers(slices.DeleteFunc(next.GetFinalizers(), func(name string) bool { return name == finalizer }))
	s.put(next)
}
