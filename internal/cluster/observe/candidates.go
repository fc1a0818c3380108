package observe

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// findCandidates lists what must not be lost wherever a cause can own anything: in its namespace, or if it has none, everywhere.
func (c *cascade) findCandidates(ctx context.Context) error {
	for ref, live := range c.inv.Live {
		entry := c.inv.Entries[ref]
		keptByPulumi := entry.Protect || entry.RetainOnDelete
		wanted := c.set.Declared[ref] || c.inv.Protects(ref)
		if keptByPulumi || wanted {
			c.candidates[ref] = live
		}
	}

	// A hook that only replaces itself does so with each upgrade, and is not worth a list of every kind.
	thorough := map[string]bool{}
	for _, cause := range c.causes {
		thorough[cause.Ref.Namespace] = thorough[cause.Ref.Namespace] || !cause.Is(plan.OwnHook)
	}
	for _, namespace := range slices.Sorted(maps.Keys(thorough)) {
		if err := c.listCandidates(ctx, namespace, thorough[namespace]); err != nil {
			return err
		}
	}

	for _, dependent := range c.dependents {
		c.candidates[dependent.Ref] = withNewOwners(dependent)
	}
	return nil
}

// listCandidates looks at the kinds that hold data or are protected, and if it is to be thorough at all others too, since
// another stack may declare any.
func (c *cascade) listCandidates(ctx context.Context, namespace string, thorough bool) error {
	var mu sync.Mutex
	var unlisted []string
	consider := func(ref object.Ref, o metav1.Object) {
		mu.Lock()
		defer mu.Unlock()
		c.consider(ref, o)
	}

	lists, ctx := errgroup.WithContext(ctx)
	lists.SetLimit(cluster.Workers)
	for _, kind := range c.kindsIn(namespace, thorough) {
		lists.Go(func() error {
			err := c.client.EachMetadata(ctx, kind, namespace, "", consider)
			if err == nil {
				return nil
			}
			if !mayDoWithout(kind, err) {
				return c.client.ReadFailure("the "+kind.Resource, err)
			}

			mu.Lock()
			defer mu.Unlock()
			if c.isProtected(kind) {
				unlisted = append(unlisted, kind.Resource)
			}
			return nil
		})
	}
	if err := lists.Wait(); err != nil || len(unlisted) == 0 {
		return err
	}

	slices.Sort(unlisted)
	c.unlisted[namespace] = slices.Contains(unlisted, "persistentvolumeclaims")
	c.doubt(namespace, fmt.Sprintf("belay cannot list the %s in %s", strings.Join(unlisted, " or "), where(namespace)))
	return nil
}

// mayDoWithout reports whether a list has failed for a cause that another try would meet too: a missing permission, or an
// add-on that is broken. Neither must stop every delete in the cluster.
func mayDoWithout(kind cluster.Kind, err error) bool {
	return cluster.Forbidden(err) || exampleOf(kind).IsCustom()
}

func exampleOf(kind cluster.Kind) object.Ref { return object.Ref{Group: kind.Group, Kind: kind.Kind} }

func (c *cascade) isProtected(kind cluster.Kind) bool {
	return exampleOf(kind).HoldsData() || c.inv.ProtectsKind(exampleOf(kind))
}

func (c *cascade) kindsIn(namespace string, thorough bool) []cluster.Kind {
	var kinds []cluster.Kind
	for _, kind := range c.client.API().Kinds {
		inReach := kind.Namespaced || namespace == ""
		wanted := thorough || c.isProtected(kind)
		if inReach && wanted {
			kinds = append(kinds, kind)
		}
	}
	return slices.DeleteFunc(kinds, func(kind cluster.Kind) bool { return !kind.Browsable() })
}

func (c *cascade) consider(ref object.Ref, o metav1.Object) {
	if inventory.IsScratch(o) || o.GetDeletionTimestamp() != nil {
		return
	}
	if c.inv.IsProtected(ref) {
		c.candidates[ref] = o
	}
	if len(o.GetOwnerReferences()) == 0 {
		return
	}
	if stack := c.inv.OtherDeclarer(ref, o); stack != "" {
		c.candidates[ref] = o
		c.declaredBy[ref] = stack
	}
}

// doubt notes that some dependents in a namespace are not known. Of Kubernetes' own kinds it is known what they own as a rule,
// so only a custom resource has to be named for that.
func (c *cascade) doubt(namespace, why string) {
	c.log.Warn("could not check all that a delete takes with it: %s", why)
	for _, cause := range c.causes {
		mayOwn := cause.Ref.Namespace == namespace || cause.Ref.Namespace == ""
		if mayOwn && cause.Ref.IsCustom() {
			cause.Cascade.DependentsUnknown = why
		}
	}
}

func where(namespace string) string {
	if namespace == "" {
		return "the whole cluster"
	}
	return "the namespace " + namespace
}
