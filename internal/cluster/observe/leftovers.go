package observe

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
)

// Traces says where a destroyed stack may have left something.
type Traces struct {
	// Namespaces holds those that it has used.
	Namespaces []string
	// Hooks holds those that it has run, and Uninstalled those of the releases that it has uninstalled, which may have no mark.
	Hooks       Known
	Uninstalled []object.LeftHook
}

// Leftovers is what a destroyed stack has left.
type Leftovers struct {
	// Hooks holds those of its releases, which no uninstall deletes.
	Hooks []*object.Object
	// Namespaces holds those that belay has made for it.
	Namespaces []*object.Object
	// Going holds those of both that are being deleted already.
	Going []*object.Object
}

// LeftoversOf passes over a namespace that the account may not read, and over the hooks of any release that is installed.
func LeftoversOf(
	ctx context.Context, client *cluster.Client, helm Releases, inv inventory.Inventory, traces Traces,
) (Leftovers, error) {
	known := traces.Hooks
	for _, hook := range traces.Uninstalled {
		known.Refs = append(known.Refs, hook.Ref)
	}
	namespaces := slices.Compact(slices.Sorted(slices.Values(slices.Concat(traces.Namespaces, namespacesOf(known.Refs)))))

	found := &leftHooks{inv: inv, uninstalled: traces.Uninstalled, hooks: cluster.Targets{}, releases: map[object.Ref]bool{}}
	s := newSearch(client, found.check)
	if err := s.listIn(ctx, namespaces); err != nil {
		return Leftovers{}, err
	}
	if err := s.complete(ctx, known); err != nil {
		return Leftovers{}, err
	}
	targets, err := found.unused(ctx, client, helm)
	if err != nil {
		return Leftovers{}, err
	}

	optional := map[object.Ref]bool{}
	for _, name := range namespaces {
		targets[object.NamespaceRef(name)] = ""
		optional[object.NamespaceRef(name)] = true
	}
	live, _, err := client.ScanAllowed(ctx, targets, optional)
	return sortLeftovers(live, inv.Mark), err
}

func sortLeftovers(live cluster.Live, mark object.Mark) (left Leftovers) {
	for _, ref := range object.Sorted(live) {
		o := live[ref]
		isMadeForStack := o.GetAnnotations()[object.AnnotationMadeFor] == mark.Manager
		switch {
		case ref.IsNamespace() && !isMadeForStack:
		case object.Terminating(o):
			left.Going = append(left.Going, o)
		case ref.IsNamespace():
			left.Namespaces = append(left.Namespaces, o)
		default:
			left.Hooks = append(left.Hooks, o)
		}
	}
	return left
}

// leftHooks gathers the stack's hooks, and the releases that may still use them.
type leftHooks struct {
	inv         inventory.Inventory
	uninstalled []object.LeftHook

	hooks    cluster.Targets
	releases map[object.Ref]bool
}

func (l *leftHooks) check(ref object.Ref, o metav1.Object) {
	if release, _ := object.RecordOf(ref); !release.IsZero() {
		l.releases[release] = true
	}
	stays := ref.IsCRD() || object.Kept(o)
	if !object.IsHook(o) || stays {
		return
	}

	mark := object.MarkOf(o)
	isIt := func(hook object.LeftHook) bool { return hook.Is(ref, string(o.GetUID())) }
	isHelmsForStack := mark.Manager == "" && slices.ContainsFunc(l.uninstalled, isIt)
	if l.inv.IsOwnMark(mark) || isHelmsForStack {
		l.hooks[ref] = ""
	}
}

// unused leaves out the hooks that an installed release has too: one that the stack has forgotten, or another of the same chart.
func (l *leftHooks) unused(ctx context.Context, client *cluster.Client, helm Releases) (cluster.Targets, error) {
	for _, release := range object.Sorted(l.releases) {
		if len(l.hooks) == 0 {
			break
		}
		used, err := helm.Hooks(ctx, client, release)
		if err != nil {
			return nil, err
		}
		for _, ref := range used {
			delete(l.hooks, ref)
		}
	}
	return l.hooks, nil
}
