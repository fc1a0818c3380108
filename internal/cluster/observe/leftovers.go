package observe

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
)

// Traces says where a destroyed stack may have left something.
type Traces struct {
	// Namespaces holds those that it has used, and Releases those that it has had.
	Namespaces []string
	Releases   []object.Ref
	// Hooks holds those that it has run.
	Hooks Known
}

// Leftovers is what a destroyed stack has left.
type Leftovers struct {
	// Hooks holds those of its releases, which no uninstall deletes.
	Hooks []*object.Object
	// Namespaces holds those that belay has made for it.
	Namespaces []*object.Object
	// Going holds those of both that are being deleted already.
	Going []*object.Object
	// Unmarked holds the hooks beside its releases that Helm has made. Nothing tells for which release.
	Unmarked []object.Ref
}

// LeftoversOf passes over a namespace that the account may not read, and over the hooks of the releases that are installed there.
func LeftoversOf(
	ctx context.Context, client *cluster.Client, helm Releases, inv inventory.Inventory, traces Traces,
) (Leftovers, error) {
	namespaces := slices.Compact(slices.Sorted(slices.Values(traces.Namespaces)))
	found := &leftHooks{inv: inv, beside: namespacesOf(traces.Releases), releases: map[object.Ref]bool{},
		marked: cluster.Targets{}, unmarked: map[object.Ref]bool{}}
	s := newSearch(client, found.check)
	if err := s.listIn(ctx, namespaces); err != nil {
		return Leftovers{}, err
	}
	if err := s.complete(ctx, traces.Hooks); err != nil {
		return Leftovers{}, err
	}
	if err := found.leaveToReleases(ctx, client, helm); err != nil {
		return Leftovers{}, err
	}

	targets := maps.Clone(found.marked)
	optional := map[object.Ref]bool{}
	for _, name := range namespaces {
		targets[object.NamespaceRef(name)] = ""
		optional[object.NamespaceRef(name)] = true
	}
	live, _, err := client.ScanWith(ctx, targets, cluster.ScanOptions{Optional: optional})

	left := Leftovers{Unmarked: object.Sorted(found.unmarked)}
	for _, ref := range object.Sorted(live) {
		o := live[ref]
		isMadeForStack := o.GetAnnotations()[object.AnnotationMadeFor] == inv.Mark.Manager
		switch {
		case ref.IsNamespace() && !isMadeForStack, !inv.IsLeftover(o):
		case object.Terminating(o):
			left.Going = append(left.Going, o)
		case ref.IsNamespace():
			left.Namespaces = append(left.Namespaces, o)
		default:
			left.Hooks = append(left.Hooks, o)
		}
	}
	return left, err
}

// leftHooks gathers the hooks that are or may be a stack's, and the releases that may still use them.
type leftHooks struct {
	inv inventory.Inventory
	// beside holds the namespaces of the stack's releases.
	beside []string

	marked   cluster.Targets
	unmarked map[object.Ref]bool
	releases map[object.Ref]bool
}

func (l *leftHooks) check(ref object.Ref, o metav1.Object) {
	mark := object.MarkOf(o)
	switch release, _ := object.RecordOf(ref); {
	case !release.IsZero():
		l.releases[release] = true
	case !object.IsHook(o), object.Kept(o):
	case l.inv.IsOwnMark(mark):
		l.marked[ref] = ""
	case mark.Manager == "" && slices.Contains(l.beside, ref.Namespace):
		l.unmarked[ref] = true
	}
}

// leaveToReleases takes out the hooks that an installed release has: one that the stack has forgotten, or another of its chart.
func (l *leftHooks) leaveToReleases(ctx context.Context, client *cluster.Client, helm Releases) error {
	for _, release := range object.Sorted(l.releases) {
		if len(l.marked)+len(l.unmarked) == 0 {
			break
		}
		used, err := helm.Hooks(ctx, client, release)
		if err != nil {
			return err
		}
		for _, ref := range used {
			delete(l.marked, ref)
			delete(l.unmarked, ref)
		}
	}
	return nil
}
