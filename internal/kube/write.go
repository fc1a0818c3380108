package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"github.com/belay/belay/internal/object"
)

func (c *Client) resourceOf(o *object.Object) dynamic.ResourceInterface {
	gvk := o.GroupVersionKind()
	return c.resource(c.API().Kinds[gvk.GroupKind()], gvk.Version, o.GetNamespace())
}

// DryRun returns what a server-side apply of o would make of it.
func (c *Client) DryRun(ctx context.Context, o *object.Object, manager string, force bool) (*object.Object, error) {
	return c.resourceOf(o).Apply(ctx, o.GetName(), o, metav1.ApplyOptions{FieldManager: manager, Force: force, DryRun: []string{metav1.DryRunAll}})
}

// Overwrite lays o over the live object as a merge patch, which unlike an apply replaces each list as a whole.
// It leaves no field manager behind, so that the apply which follows is the only owner of what it sets.
func (c *Client) Overwrite(ctx context.Context, o *object.Object, dryRun bool) (*object.Object, error) {
	const manager = "kubectl-by-belay" // If the run dies before it is removed, it counts as a person's.
	options := metav1.PatchOptions{FieldManager: manager, FieldValidation: metav1.FieldValidationStrict}
	if dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	patch, err := o.MarshalJSON()
	if err != nil {
		return nil, err
	}
	live, err := c.resourceOf(o).Patch(ctx, o.GetName(), types.MergePatchType, patch, options)
	if err != nil || dryRun {
		return live, err
	}
	return live, retry.OnError(retry.DefaultBackoff, apierrors.IsInvalid, func() error {
		current, err := c.resourceOf(o).Get(ctx, o.GetName(), metav1.GetOptions{})
		if err != nil {
			return err
		}
		i := slices.IndexFunc(current.GetManagedFields(), func(f metav1.ManagedFieldsEntry) bool { return f.Manager == manager })
		if i >= 0 {
			_, err = c.resourceOf(o).Patch(ctx, o.GetName(), types.JSONPatchType, fmt.Appendf(nil,
				`[{"op":"test","path":"/metadata/managedFields/%d/manager","value":%q},{"op":"remove","path":"/metadata/managedFields/%d"}]`, i, manager, i), options)
		}
		return err
	})
}

// Label adds labels and annotations to a live object.
func (c *Client) Label(ctx context.Context, live *object.Object, labels, annotations map[string]string) error {
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{UID: live.GetUID(), Labels: labels, Annotations: annotations}})
	if err == nil {
		_, err = c.resourceOf(live).Patch(ctx, live.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
	}
	if err != nil {
		return fmt.Errorf("cannot label %s: %w", object.RefOf(live), err)
	}
	return nil
}

// Delete removes this very object, if it is still there, and no other of its name.
func (c *Client) Delete(ctx context.Context, live *object.Object) error {
	if _, served, err := c.served(live.GroupVersionKind().GroupKind()); !served {
		return err
	}
	err := c.resourceOf(live).Delete(ctx, live.GetName(), metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: ptr.To(live.GetUID())}, PropagationPolicy: ptr.To(metav1.DeletePropagationBackground),
	})
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("cannot delete %s: %w", object.RefOf(live), err)
	}
	return nil
}

// CreateNamespace makes a namespace, unless it exists.
func (c *Client) CreateNamespace(ctx context.Context, name string) error {
	namespace := object.Stub(object.NamespaceRef(name), "v1")
	if _, err := c.resourceOf(namespace).Create(ctx, namespace, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("cannot create the namespace %s: %w", name, err)
	}
	return nil
}
