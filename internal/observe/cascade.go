package observe

import (
	"context"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/inventory"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/runlog"
)

// Cascade finds what the cluster itself would delete because of a change set, and notes it on the changes: what a
// Namespace or CRD holds, the claims that a retention policy takes, and what the garbage collector would.
// A permission that the account lacks costs only its part of the check, with a warning.
func Cascade(ctx context.Context, client *kube.Client, set change.Set, inv inventory.Inventory, log runlog.Log) error {
	c := cascade{client: client, set: set, inv: inv, log: log, lineage: inventory.Lineage{},
		candidates: map[object.Ref]metav1.Object{}, unlisted: map[string]bool{}}
	for _, cause := range set.Changes {
		if cause.Live != nil && (cause.Removes() || cause.Retention().Deletes()) {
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
	return c.noteTaken(ctx)
}

type cascade struct {
	client *kube.Client
	set    change.Set
	inv    inventory.Inventory
	log    runlog.Log

	// causes holds the changes that may take other objects with them.
	causes []*change.Change
	// dependents holds the changes that give an object an owner.
	dependents []*change.Change
	// candidates holds the objects whose loss would matter, and lineage has them with all their owners.
	candidates map[object.Ref]metav1.Object
	lineage    inventory.Lineage
	// unlisted holds the namespaces whose claims the account may not list.
	unlisted map[string]bool
}

func (c *cascade) noteContents(ctx context.Context, cause *change.Change) {
	if !isContainer(cause.Ref) {
		return
	}

	var err error
	if cause.Contents, err = c.client.Contents(ctx, cause.Live); err != nil {
		cause.ContentsUnknown = c.client.Explain(err).Error()
	}
	c.noteHeld(cause, cause.Live)
}

// noteHeld adds to a change's contents what is declared or protected in a Namespace, or of a CRD, that goes with it.
func (c *cascade) noteHeld(cause *change.Change, container *object.Object) {
	for _, ref := range slices.Concat(object.Sorted(c.set.Declared), object.Sorted(c.inv.Live)) {
		matters := c.set.Declared[ref] || c.inv.Entries[ref].Protect || c.inv.Protects(ref)
		if matters && holds(container, ref) {
			cause.Contents = append(cause.Contents, ref)
		}
	}

	slices.SortFunc(cause.Contents, object.Compare)
	cause.Contents = slices.Compact(cause.Contents)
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

// findCandidates lists what holds data wherever a cause can own anything: in its namespace, or if it has none, everywhere.
func (c *cascade) findCandidates(ctx context.Context) error {
	for ref, live := range c.inv.Live {
		if entry := c.inv.Entries[ref]; c.set.Declared[ref] || entry.Protect || entry.RetainOnDelete || c.inv.Protects(ref) {
			c.candidates[ref] = live
		}
	}

	namespaces := map[string]bool{}
	for _, cause := range c.causes {
		namespaces[cause.Ref.Namespace] = true
	}
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		if err := c.listData(ctx, namespace); err != nil {
			return err
		}
	}

	for _, dependent := range c.dependents {
		c.candidates[dependent.Ref] = withNewOwners(dependent)
	}
	return nil
}

func (c *cascade) listData(ctx context.Context, namespace string) error {
	var forbidden []string
	for key, kind := range c.client.API().Kinds {
		ofKind := object.Ref{Group: key.Group, Kind: key.Kind}
		matters := ofKind.HoldsData() || c.inv.ProtectsKind(ofKind) && kind.Browsable()
		if !matters || namespace != "" && !kind.Namespaced {
			continue
		}

		err := c.client.EachMetadata(ctx, kind, namespace, "", func(ref object.Ref, o metav1.Object) {
			if !inventory.IsScratch(o) && o.GetDeletionTimestamp() == nil && c.inv.IsPrecious(ref) {
				c.candidates[ref] = o
			}
		})
		if kube.Forbidden(err) {
			forbidden = append(forbidden, kind.Resource)
			c.unlisted[namespace] = c.unlisted[namespace] || key.Kind == "PersistentVolumeClaim"
		} else if err != nil {
			return c.client.ReadFailure("the "+kind.Resource, err)
		}
	}

	if len(forbidden) > 0 {
		slices.Sort(forbidden)
		c.log.Warn("could not check whether a delete takes any %s with it: the account may not list them in %s",
			strings.Join(forbidden, " or "), where(namespace))
	}
	return nil
}

func where(namespace string) string {
	if namespace == "" {
		return "the whole cluster"
	}
	return "the namespace " + namespace
}

// doomed gives the change because of which an object goes, by UID.
type doomed map[string]*change.Change

func (c *cascade) noteTaken(ctx context.Context) error {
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
		cause.Takes = slices.DeleteFunc(cause.Takes, c.goesAnyway)
		slices.SortFunc(cause.Takes, object.Compare)
		cause.Takes = slices.Compact(cause.Takes)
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
			cause.Takes = append(cause.Takes, ref)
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
func (c *cascade) addContents(deleted doomed, cause *change.Change, container *object.Object) {
	if !isContainer(object.RefOf(container)) {
		return
	}
	for uid, node := range c.lineage {
		if deleted[uid] == nil && holds(container, node.Ref) {
			deleted[uid] = cause
		}
	}
}

func (c *cascade) noteRetention(cause *change.Change) {
	retention := cause.Retention()
	if !retention.Deletes() {
		return
	}

	claims := object.Sorted(c.candidates)
	if c.unlisted[cause.Ref.Namespace] {
		claims = retention.Claims()
	}
	for _, claim := range claims {
		if retention.Takes(claim) {
			cause.Takes = append(cause.Takes, claim)
		}
	}
}

// goesAnyway reports whether the gate judges an object's loss already: as a change of its own, or with its Namespace.
func (c *cascade) goesAnyway(ref object.Ref) bool {
	return slices.ContainsFunc(c.causes, func(cause *change.Change) bool {
		return cause.Removes() && (cause.Ref == ref || holds(cause.Live, ref))
	})
}
