package observe

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
)

// Leftovers is what a destroyed stack has left in its namespaces.
type Leftovers struct {
	// Hooks holds those of its releases, which no uninstall deletes.
	Hooks []*object.Object
	// Namespaces holds those that belay has made for it.
	Namespaces []*object.Object
}

// LeftoversIn takes the hooks that the stack is known to have run. It passes over a namespace that the account may not read.
func LeftoversIn(
	ctx context.Context, client *cluster.Client, inv inventory.Inventory, namespaces []string, hooks Known,
) (Leftovers, error) {
	targets := cluster.Targets{}
	optional := map[object.Ref]bool{}
	for _, name := range namespaces {
		targets[object.NamespaceRef(name)] = ""
		optional[object.NamespaceRef(name)] = true
	}

	s := newSearch(client, func(ref object.Ref, o metav1.Object) {
		isOwnHook := object.IsHook(o) && inv.IsOwnMark(object.MarkOf(o))
		stays := ref.IsCRD() || object.Kept(o)
		if isOwnHook && !stays {
			targets[ref] = ""
		}
	})
	if err := s.listIn(ctx, namespaces); err != nil {
		return Leftovers{}, err
	}
	if err := s.complete(ctx, hooks); err != nil {
		return Leftovers{}, err
	}

	var left Leftovers
	live, _, err := client.ScanAllowed(ctx, targets, optional)
	for _, ref := range object.Sorted(live) {
		switch o := live[ref]; {
		case object.Terminating(o):
		case !ref.IsNamespace():
			left.Hooks = append(left.Hooks, o)
		case o.GetAnnotations()[object.AnnotationMadeFor] == inv.Mark.Manager:
			left.Namespaces = append(left.Namespaces, o)
		}
	}
	return left, err
}
