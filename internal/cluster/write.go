package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

func (c *Client) resourceOf(o *object.Object) dynamic.ResourceInterface {
	gvk := o.GroupVersionKind()
	return c.resource(c.API().Kinds[gvk.GroupKind()], gvk.Version, o.GetNamespace())
}

// DryRun returns what a server-side apply of o would make of it.
func (c *Client) DryRun(ctx context.Context, o *object.Object, manager string, force bool) (*object.Object, error) {
	options := metav1.ApplyOptions{FieldManager: manager, Force: force, DryRun: []string{metav1.DryRunAll}}
	return c.resourceOf(o).Apply(ctx, o.GetName(), o, options)
}

// DryRunReplacement returns nil if the server would create next once old has gone, and else the server's answer.
func (c *Client) DryRunReplacement(ctx context.Context, old, next *object.Object) error {
	options := metav1.CreateOptions{FieldManager: object.OwnManager, DryRun: []string{metav1.DryRunAll}}
	_, err := c.resourceOf(next).Create(ctx, next, options)
	if !plan.CreateWouldPass(err, old) {
		return err
	}
	return c.checkAddress(ctx, next)
}

// checkAddress looks for another Service that has the address which next asks for, since a dry run may not.
func (c *Client) checkAddress(ctx context.Context, next *object.Object) error {
	address := object.String(next, "spec", "clusterIP")
	asksForOne := address != "" && address != "None"
	if !object.RefOf(next).IsService() || !asksForOne {
		return nil
	}

	services, err := c.Typed.CoreV1().Services("").List(ctx, metav1.ListOptions{})
	if Forbidden(err) {
		services, err = c.Typed.CoreV1().Services(next.GetNamespace()).List(ctx, metav1.ListOptions{})
	}
	if err != nil {
		return err
	}

	for _, s := range services.Items {
		isItself := s.Namespace == next.GetNamespace() && s.Name == next.GetName()
		if !isItself && slices.Contains(s.Spec.ClusterIPs, address) {
			taken := field.Invalid(field.NewPath("spec", "clusterIP"), address, "the Service "+s.Namespace+"/"+s.Name+" has it")
			return apierrors.NewInvalid(next.GroupVersionKind().GroupKind(), next.GetName(), field.ErrorList{taken})
		}
	}
	return nil
}

// Writer says who writes, and whether for real.
type Writer struct {
	Manager string
	DryRun  bool
}

func (w Writer) dryRun() []string {
	if w.DryRun {
		return []string{metav1.DryRunAll}
	}
	return nil
}

// Create makes an object, as Helm 3 does: the server drops the fields that it does not know.
func (c *Client) Create(ctx context.Context, o *object.Object, w Writer) (*object.Object, error) {
	return c.resourceOf(o).Create(ctx, o, metav1.CreateOptions{FieldManager: w.Manager, DryRun: w.dryRun()})
}

// Rewrite patches this very object into what target makes of it. It starts from seen, and reads the object again
// if that has changed.
func (c *Client) Rewrite(
	ctx context.Context, seen *object.Object, target func(live *object.Object) *object.Object, w Writer,
) (written *object.Object, err error) {
	live := seen
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if live == nil {
			if live, err = c.Get(ctx, object.RefOf(seen), seen.GroupVersionKind().Version); err != nil {
				return err
			}
			if object.UID(live) != object.UID(seen) {
				return fmt.Errorf("someone has deleted %s since the plan", object.RefOf(seen))
			}
		}
		patch, err := mergePatch(live, target(live))
		if err == nil {
			options := metav1.PatchOptions{FieldManager: w.Manager, DryRun: w.dryRun()}
			written, err = c.resourceOf(seen).Patch(ctx, seen.GetName(), types.MergePatchType, patch, options)
		}
		live = nil
		return err
	})
	return written, err
}

// mergePatch has the resource version in it, since it replaces whole lists and must not undo a change to one.
func mergePatch(live, target *object.Object) ([]byte, error) {
	unversioned := live.DeepCopy()
	unversioned.SetResourceVersion("")
	unversioned.SetAPIVersion(target.GetAPIVersion())
	from, fromErr := unversioned.MarshalJSON()
	to, toErr := target.MarshalJSON()
	if err := errors.Join(fromErr, toErr); err != nil {
		return nil, err
	}
	return jsonpatch.CreateMergePatch(from, to)
}

// Delete removes this very object, if it is still there, and no other of its name.
func (c *Client) Delete(ctx context.Context, live *object.Object) error {
	if _, served, err := c.API().served(live.GroupVersionKind().GroupKind()); !served {
		return err
	}
	err := c.resourceOf(live).Delete(ctx, live.GetName(), metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: ptr.To(live.GetUID())}, PropagationPolicy: ptr.To(metav1.DeletePropagationBackground),
	})
	isGone := apierrors.IsNotFound(err) || apierrors.IsConflict(err)
	if err != nil && !isGone {
		return fmt.Errorf("cannot delete %s: %w", object.RefOf(live), err)
	}
	return nil
}

// CreateNamespace makes a namespace for the stack of the given field manager, unless it exists.
func (c *Client) CreateNamespace(ctx context.Context, name, manager string) error {
	namespace := object.Stub(object.NamespaceRef(name), "v1")
	object.Annotate(namespace, map[string]string{object.AnnotationMadeFor: manager})

	_, err := c.resourceOf(namespace).Create(ctx, namespace, metav1.CreateOptions{FieldManager: object.OwnManager})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("cannot create the namespace %s: %w", name, err)
	}
	return nil
}
