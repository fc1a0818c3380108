package observe

import (
	"context"
	"sync"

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

// LeftoversIn passes over what the account may not read, and over a custom kind that is broken, which may be so for good.
func LeftoversIn(ctx context.Context, client *cluster.Client, inv inventory.Inventory, namespaces []string) (Leftovers, error) {
	var mu sync.Mutex
	targets := cluster.Targets{}
	optional := map[object.Ref]bool{}
	want := func(ref object.Ref) {
		mu.Lock()
		defer mu.Unlock()
		targets[ref] = ""
		optional[ref] = true
	}

	searched := map[string]bool{"": true}
	for _, name := range namespaces {
		searched[name] = true
		want(object.NamespaceRef(name))
	}
	s := &search{client: client, unlisted: map[object.Ref]bool{}, visit: func(ref object.Ref, o metav1.Object) {
		stays := ref.IsCRD() || object.Kept(o)
		if object.IsHook(o) && inv.IsOwnMark(object.MarkOf(o)) && !stays {
			want(ref)
		}
	}}
	if err := s.listAll(ctx, searched); err != nil {
		return Leftovers{}, err
	}
	if s.outage != nil {
		return Leftovers{}, s.outage
	}

	var left Leftovers
	live, _, err := cluster.ScanAllowed(ctx, client, targets, optional)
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
