package clustertest

import (
	"errors"
	"fmt"
	"maps"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/belay/belay/internal/model/object"
)

// insert stores a new object. As in the API server, admission and validation come before the name is found taken.
func (w write) insert(next *object.Object) (*object.Object, error) {
	if err := w.checkNamespace(); err != nil {
		return nil, err
	}
	if err := w.admit(next); err != nil {
		return nil, err
	}

	next.SetUID(uuid.NewUUID())
	next.SetResourceVersion("")
	next.SetCreationTimestamp(metav1.Now())
	next.SetDeletionTimestamp(nil)
	if w.kind.hasGeneration {
		next.SetGeneration(1)
	}
	if w.kind.hasStatus {
		copyField(next, w.empty(), "status")
	}
	assign(w.state, nil, next)

	if causes := validate(w.kind, next); len(causes) > 0 {
		return nil, apierrors.NewInvalid(w.kind.GroupKind, w.ref.Name, causes)
	}
	if w.state.objects[w.ref] != nil {
		return nil, apierrors.NewAlreadyExists(w.kind.groupResource(), w.ref.Name)
	}
	if !w.dryRun {
		w.state.put(next)
	}
	return next, nil
}

func (w write) checkNamespace() error {
	if !w.kind.namespaced {
		return nil
	}
	namespace := w.state.objects[object.NamespaceRef(w.ref.Namespace)]
	if namespace == nil {
		return apierrors.NewNotFound(corev1.Resource("namespaces"), w.ref.Namespace)
	}
	if !object.Terminating(namespace) {
		return nil
	}

	refusal := apierrors.NewForbidden(w.kind.groupResource(), w.ref.Name,
		fmt.Errorf("unable to create new content in namespace %s because it is being terminated", w.ref.Namespace))
	refusal.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: corev1.NamespaceTerminatingCause, Field: "metadata.namespace"}}
	return refusal
}

func (w write) admit(next *object.Object) error {
	if w.state.admit == nil {
		return nil
	}
	err := w.state.admit(next)
	if _, isStatus := errors.AsType[*apierrors.StatusError](err); isStatus || err == nil {
		return err
	}
	return apierrors.NewBadRequest(`admission webhook "clustertest" denied the request: ` + err.Error())
}

// replace stores a new version of an object, unless nothing has changed.
func (w write) replace(live, next *object.Object) (*object.Object, error) {
	if err := w.admit(next); err != nil {
		return nil, err
	}
	if version := next.GetResourceVersion(); version != "" && version != live.GetResourceVersion() {
		return nil, w.conflict("the object has been modified; please apply your changes to the latest version and try again")
	}

	next = w.keepServerFields(live, next)
	assign(w.state, live, next)
	if w.kind.hasGeneration && !reflect.DeepEqual(intentOf(w.kind, live), intentOf(w.kind, next)) {
		next.SetGeneration(live.GetGeneration() + 1)
	}

	if causes := append(validate(w.kind, next), validateUpdate(live, next)...); len(causes) > 0 {
		return nil, apierrors.NewInvalid(w.kind.GroupKind, w.ref.Name, causes)
	}
	if reflect.DeepEqual(withoutWriteTimes(live), withoutWriteTimes(next)) {
		return live, nil
	}
	if !w.dryRun {
		w.state.put(next)
	}
	return next, nil
}

// keepServerFields undoes what a write has done to fields that are not its to change.
func (w write) keepServerFields(live, next *object.Object) *object.Object {
	if w.subresource != "" {
		kept := live.DeepCopy()
		kept.SetManagedFields(next.GetManagedFields())
		copyField(kept, next, "status")
		return kept
	}

	if next.GetUID() == "" {
		next.SetUID(live.GetUID())
	}
	next.SetResourceVersion(live.GetResourceVersion())
	next.SetGeneration(live.GetGeneration())
	next.SetCreationTimestamp(live.GetCreationTimestamp())
	next.SetDeletionTimestamp(live.GetDeletionTimestamp())
	next.SetDeletionGracePeriodSeconds(live.GetDeletionGracePeriodSeconds())
	if w.kind.hasStatus {
		copyField(next, live, "status")
	}
	return next
}

func copyField(to, from *object.Object, name string) {
	delete(to.Object, name)
	if value, has := from.Object[name]; has {
		to.Object[name] = value
	}
}

// intentOf returns the part of an object whose change makes a new generation.
func intentOf(k kind, o *object.Object) map[string]any {
	journal := maps.Clone(o.Object)
	delete(journal, "metadata")
	if k.hasStatus {
		delete(journal, "status")
	}
	if object.RefOf(o).Is("apps", "Deployment") {
		journal["annotations"] = o.GetAnnotations()
	}
	return journal
}

// withoutWriteTimes is for comparing: the API server does not store a write that changes only the times in managedFields.
func withoutWriteTimes(o *object.Object) map[string]any {
	copied := o.DeepCopy()
	metadata, _ := copied.Object["metadata"].(map[string]any)
	entries, _ := metadata["managedFields"].([]any)

	// The entries are in the order of their times, so that must not count either.
	byWriter := map[string]any{}
	for _, entry := range entries {
		fields, _ := entry.(map[string]any)
		byWriter[fmt.Sprint(fields["manager"], fields["operation"], fields["apiVersion"], fields["subresource"])] = fields["fieldsV1"]
	}
	metadata["managedFields"] = byWriter
	return copied.Object
}
