package observe

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// Orphans returns the objects and releases that carry the stack's mark, and that neither the state nor the set knows.
// It looks at every kind, in the namespaces that the stack uses and among what has none. What the account may not
// list it passes over, with a warning if the stack uses such a kind there.
func Orphans(
	ctx context.Context, client *cluster.Client, helm Releases, part *plan.Part, log runlog.Log,
) ([]object.Ref, error) {
	set := part.Set
	inv := part.Inventory
	s := &search{client: client, inv: inv, known: maps.Clone(set.Declared), unlisted: map[object.Ref]bool{},
		members: map[object.Ref][]object.Ref{}}
	s.visit = s.check
	for ref := range inv.Entries {
		s.known[ref] = true
	}
	for _, c := range set.Changes {
		s.known[c.Ref] = true
	}

	used := map[object.Ref]bool{}
	for ref := range s.known {
		used[object.Ref{Group: ref.Group, Kind: ref.Kind, Namespace: ref.Namespace}] = true
	}
	if err := s.listAll(ctx, namespacesOf(used)); err != nil {
		return nil, err
	}

	for _, collection := range object.Sorted(s.unlisted) {
		if used[collection] {
			log.Warn("could not look for objects that the state has lost: the account may not list %s objects in %s",
				collection.Kind, where(collection.Namespace))
			break
		}
	}

	s.leaveToHelm(ctx, helm)
	err := s.checkReleases(ctx, helm)
	slices.SortFunc(s.orphans, object.Compare)
	return s.orphans, err
}

// Marked returns all that carries a stack's names, whatever its backend, in the namespaces of what it declares and among what has
// none. If nothing is declared it looks in every namespace. What is declared it finds without the permission to list.
func Marked(
	ctx context.Context, client *cluster.Client, helm Releases, mark object.Mark, declared []object.Ref,
) ([]object.Ref, error) {
	s := &search{client: client, inv: inventory.Inventory{Mark: mark}, everywhere: len(declared) == 0,
		known: map[object.Ref]bool{}, unlisted: map[object.Ref]bool{}, members: map[object.Ref][]object.Ref{}}
	s.visit = s.check
	used := map[object.Ref]bool{}
	targets := cluster.Targets{}
	for _, ref := range declared {
		used[ref] = true
		if kind, isServed := client.API().Kinds[ref.GroupKind()]; isServed && kind.Namespaced {
			targets[ref] = kind.Versions[0]
		}
	}

	if err := s.listAll(ctx, namespacesOf(used)); err != nil {
		return nil, err
	}
	if s.outage != nil {
		return nil, s.outage
	}
	live, err := client.Scan(ctx, targets)
	if err != nil {
		return nil, err
	}
	for ref, o := range live {
		s.check(ref, o)
	}

	err = s.checkReleases(ctx, helm)
	slices.SortFunc(s.orphans, object.Compare)
	return slices.Compact(s.orphans), err
}

func namespacesOf(refs map[object.Ref]bool) map[string]bool {
	namespaces := map[string]bool{"": true}
	for ref := range refs {
		namespaces[ref.Namespace] = true
	}
	return namespaces
}

type search struct {
	client *cluster.Client
	inv    inventory.Inventory
	known  map[object.Ref]bool
	// everywhere has it look in all namespaces at once.
	everywhere bool
	// visit is shown each object, from several goroutines.
	visit func(object.Ref, metav1.Object)

	mu       sync.Mutex
	orphans  []object.Ref
	releases []object.Ref
	// members holds those of the orphans that name a release which the stack does not have, by that.
	members map[object.Ref][]object.Ref
	// unlisted holds kinds in namespaces, as refs with no name.
	unlisted map[object.Ref]bool
	// outage is why any built-in kind among those is unlisted, unless the account may not list it.
	outage error
}

func (s *search) listAll(ctx context.Context, namespaces map[string]bool) error {
	var lists errgroup.Group
	lists.SetLimit(cluster.Workers)
	for namespace := range namespaces {
		for _, kind := range s.client.API().Kinds {
			isThere := kind.Namespaced == (namespace != "") || s.everywhere
			if kind.Browsable() && isThere {
				lists.Go(func() error { s.list(ctx, kind, namespace); return ctx.Err() })
			}
		}
	}
	return lists.Wait()
}

// list does not fail: a kind that is broken must not stop the plan of a stack that does not use it.
func (s *search) list(ctx context.Context, kind cluster.Kind, namespace string) {
	err := s.client.EachMetadata(ctx, kind, namespace, "", s.visit)
	if err == nil {
		return
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	ref := object.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: namespace}
	s.unlisted[ref] = true
	if !ref.IsCustom() && !cluster.Forbidden(err) {
		s.outage = fmt.Errorf("cannot list the kind %s: %w", kind.Kind, err)
	}
}

func (s *search) check(ref object.Ref, o metav1.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()

	if release, _ := object.RecordOf(ref); !release.IsZero() {
		if !s.known[release] && !slices.Contains(s.releases, release) {
			s.releases = append(s.releases, release)
		}
		return
	}
	meantToStay := object.IsHook(o) || object.Kept(o)
	if s.known[ref] || meantToStay {
		return
	}
	// The mark of another backend counts too: that may be the one that the stack has lost.
	if o.GetDeletionTimestamp() != nil || object.MarkOf(o).Manager != s.inv.Mark.Manager {
		return
	}

	s.orphans = append(s.orphans, ref)
	if release := object.ReleaseInAnnotations(o.GetAnnotations()); !release.IsZero() && !s.known[release] {
		s.members[release] = append(s.members[release], ref)
	}
}

// leaveToHelm has a release that exists stand for its objects. Those keep the stack's mark when Helm takes the release back.
func (s *search) leaveToHelm(ctx context.Context, helm Releases) {
	for release, members := range s.members {
		if last, _ := helm.LastRevision(ctx, s.client, release); last == 0 {
			continue
		}
		s.orphans = slices.DeleteFunc(s.orphans, func(ref object.Ref) bool { return slices.Contains(members, ref) })
		if !slices.Contains(s.releases, release) {
			s.releases = append(s.releases, release)
		}
	}
}

func (s *search) checkReleases(ctx context.Context, helm Releases) error {
	for _, ref := range s.releases {
		mark, err := helm.Mark(ctx, s.client, ref)
		if err != nil {
			return err
		}
		if mark.Manager == s.inv.Mark.Manager {
			s.orphans = append(s.orphans, ref)
		}
	}
	return nil
}
