package observe

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// Cascade finds what the cluster itself would delete because of a change set, and notes it on the changes: what a
// Namespace or CRD holds, the claims that a retention policy takes, and what the garbage collector would.
// If part of that cannot be read, each custom resource that goes is noted as having unknown dependents.
func Cascade(ctx context.Context, client *cluster.Client, set plan.Set, inv inventory.Inventory, log runlog.Log) error {
	c := cascade{client: client, set: set, inv: inv, log: log, lineage: inventory.Lineage{},
		candidates: map[object.Ref]metav1.Object{}, unlisted: map[string]bool{}, declaredBy: map[object.Ref]string{}}
	for _, cause := range set.Changes {
		deletes := cause.Removes() || cause.Retention().Deletes()
		if cause.Live != nil && deletes {
			c.causes = append(c.causes, cause)
		}
		if withNewOwners(cause) != nil {
			c.dependents = append(c.dependents, cause)
		}
	}
	if len(c.causes)+len(c.dependents) == 0 {
		return nil
	}

	for _, cause := range c.causes {
		c.noteContents(ctx, cause)
	}
	if err := c.findCandidates(ctx); err != nil {
		return err
	}
	if err := c.traceOwners(ctx); err != nil {
		return err
	}
	c.noteOwnerless()
	return c.noteDeletes(ctx)
}

type cascade struct {
	client *cluster.Client
	set    plan.Set
	inv    inventory.Inventory
	log    runlog.Log

	// causes holds the changes that may take other objects with them.
	causes []*plan.Change
	// dependents holds the changes that give an object an owner.
	dependents []*plan.Change
	// candidates holds the objects whose loss would matter, and lineage has them with all their owners.
	candidates map[object.Ref]metav1.Object
	lineage    inventory.Lineage
	// unlisted holds the namespaces whose claims the account may not list.
	unlisted map[string]bool
	// declaredBy names the other stack that declares a candidate, if any does.
	declaredBy map[object.Ref]string
}

func (c *cascade) noteContents(ctx context.Context, cause *plan.Change) {
	if !isContainer(cause.Ref) {
		return
	}

	cause.Cascade.DeclaredBy = c.declaredBy
	noteDeclarer := func(ref object.Ref, o metav1.Object) {
		if stack := c.inv.OtherDeclarer(ref, o); stack != "" {
			c.declaredBy[ref] = stack
		}
	}

	var err error
	if cause.Cascade.Contents, err = contentsOf(ctx, c.client, cause.Live, noteDeclarer); err != nil {
		cause.Cascade.ContentsUnknown = c.client.Explain(err).Error()
	}
	c.noteHeld(cause, cause.Live)
}

// noteHeld adds to a change's contents what is declared or protected in a Namespace, or of a CRD, that goes with it.
func (c *cascade) noteHeld(cause *plan.Change, container *object.Object) {
	for _, ref := range slices.Concat(object.Sorted(c.set.Declared), object.Sorted(c.inv.Live)) {
		matters := c.set.Declared[ref] || c.inv.Entries[ref].Protect || c.inv.Protects(ref)
		if matters && holds(container, ref) {
			cause.Cascade.Contents = append(cause.Cascade.Contents, ref)
		}
	}

	slices.SortFunc(cause.Cascade.Contents, object.Compare)
	cause.Cascade.Contents = slices.Compact(cause.Cascade.Contents)
}

func isContainer(ref object.Ref) bool { return ref.IsNamespace() || ref.IsCRD() }

// holds reports whether an object is in a Namespace, or of a CRD's kind.
func holds(container *object.Object, ref object.Ref) bool {
	holder := object.RefOf(container)
	if holder.IsCRD() {
		return ref.GroupKind() == object.Defines(container)
	}
	return holder.IsNamespace() && ref.Namespace == holder.Name
}

// doomed gives the change because of which an object goes, by UID.
type doomed map[string]*plan.Change

func (c *cascade) noteDeletes(ctx context.Context) error {
	deleted := doomed{}
	for _, cause := range c.causes {
		c.noteRetention(cause)
		c.addContents(deleted, cause, cause.Live)
	}
	for _, cause := range c.causes {
		if cause.Removes() {
			deleted[object.UID(cause.Live)] = cause
		}
	}
	if err := c.noteCollected(ctx, deleted); err != nil {
		return err
	}

	for _, cause := range c.causes {
		cause.Cascade.Deletes = slices.DeleteFunc(cause.Cascade.Deletes, c.goesAnyway)
		slices.SortFunc(cause.Cascade.Deletes, object.Compare)
		cause.Cascade.Deletes = slices.Compact(cause.Cascade.Deletes)
	}
	return nil
}

// noteCollected goes round by round, since the garbage collector may take a Namespace or CRD, whose contents own more.
func (c *cascade) noteCollected(ctx context.Context, deleted doomed) error {
	collected := c.lineage.Collected(slices.Collect(maps.Keys(deleted)))
	if len(collected) == 0 {
		return nil
	}

	for _, uid := range slices.Sorted(maps.Keys(collected)) {
		ref, cause := c.lineage[uid].Ref, deleted[collected[uid]]
		deleted[uid] = cause
		if c.candidates[ref] != nil {
			cause.Cascade.Deletes = append(cause.Cascade.Deletes, ref)
			cause.Cascade.DeclaredBy = c.declaredBy
		}
		if !isContainer(ref) {
			continue
		}

		container, err := c.client.Get(ctx, ref, "")
		if err != nil {
			return err
		}
		if container != nil {
			c.noteHeld(cause, container)
			c.addContents(deleted, cause, container)
		}
	}
	return c.noteCollected(ctx, deleted)
}

// addContents counts what a Namespace or CRD holds as deleted with it, since that may own more.
func (c *cascade) addContents(deleted doomed, cause *plan.Change, container *object.Object) {
	if !isContainer(object.RefOf(container)) {
		return
	}
	for uid, node := range c.lineage {
		if deleted[uid] == nil && holds(container, node.Ref) {
			deleted[uid] = cause
		}
	}
}

func (c *cascade) noteRetention(cause *plan.Change) {
	retention := cause.Retention()
	if !retention.Deletes() {
		return
	}

	claims := object.Sorted(c.candidates)
	if c.unlisted[cause.Ref.Namespace] {
		claims = retention.Claims()
	}
	for _, claim := range claims {
		if retention.DeletesClaim(claim) {
			cause.Cascade.Deletes = append(cause.Cascade.Deletes, claim)
		}
	}
}

// goesAnyway reports whether the gate judges an object's loss already: as a change of its own, or with its Namespace.
// That is not so for a replacement which names an owner, since there it is the new object that would go.
func (c *cascade) goesAnyway(ref object.Ref) bool {
	if slices.ContainsFunc(c.dependents, func(dependent *plan.Change) bool { return dependent.Ref == ref }) {
		return false
	}
	return slices.ContainsFunc(c.causes, func(cause *plan.Change) bool {
		if !cause.Removes() {
			return false
		}
		return cause.Ref == ref || holds(cause.Live, ref)
	})
}
