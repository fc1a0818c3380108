package observe

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// withNewOwners returns an object as the garbage collector will see it after a change, or nil if that adds no owner.
func withNewOwners(c *plan.Change) metav1.Object {
	if !c.Writes() || c.Desired == nil {
		return nil
	}
	if c.IsPatch() || c.IsHook() {
		return nil
	}

	next := &metav1.ObjectMeta{UID: types.UID("new " + c.Ref.String())}
	if c.Live != nil && !c.Removes() {
		next.UID = c.Live.GetUID()
		next.OwnerReferences = c.Live.GetOwnerReferences()
	}
	had := len(next.OwnerReferences)
	for _, owner := range c.Desired.GetOwnerReferences() {
		if owner.UID == "" {
			return nil // A preview does not know the UID of an owner that is yet to be made.
		}
		if !slices.ContainsFunc(next.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == owner.UID }) {
			next.OwnerReferences = append(next.OwnerReferences, owner)
		}
	}

	if len(next.OwnerReferences) == had {
		return nil
	}
	return next
}

func (c *cascade) noteOwnerless() {
	for _, dependent := range c.dependents {
		owners := c.candidates[dependent.Ref].GetOwnerReferences()
		dependent.Cascade.Ownerless = !slices.ContainsFunc(owners, func(o metav1.OwnerReference) bool {
			_, exists := c.lineage[string(o.UID)]
			return exists
		})
	}
}

func (c *cascade) traceOwners(ctx context.Context) error {
	for ref, live := range c.inv.Live {
		if len(live.GetOwnerReferences()) == 0 {
			c.lineage.Add(ref, live) // Only so that it need not be read again.
		}
	}
	for _, ref := range object.Sorted(c.candidates) {
		if err := c.trace(ctx, ref, c.candidates[ref]); err != nil {
			return err
		}
	}
	return nil
}

// trace adds an object to the lineage, and then each of its owners that exists.
func (c *cascade) trace(ctx context.Context, ref object.Ref, o metav1.Object) error {
	c.lineage.Add(ref, o)
	for _, owner := range o.GetOwnerReferences() {
		if _, traced := c.lineage[string(owner.UID)]; traced {
			continue
		}

		ownerRef := c.refOf(owner, ref.Namespace)
		live, err := c.client.Get(ctx, ownerRef, "")
		switch {
		case fault.Is(err, fault.Permissions):
			c.doubt(ref.Namespace, fmt.Sprintf("the account may not get %s, which owns %s", ownerRef, ref))
			c.lineage[string(owner.UID)] = inventory.Node{Ref: ownerRef}
			err = nil
		case object.UID(live) == string(owner.UID):
			err = c.trace(ctx, ownerRef, live)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *cascade) refOf(owner metav1.OwnerReference, namespace string) object.Ref {
	kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
	if !c.client.API().Kinds[kind].Namespaced {
		namespace = ""
	}
	return object.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: owner.Name}
}
