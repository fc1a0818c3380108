package observe

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
)

// Known is what a stack is known to have, or to have had. A search reads by name what its lists lack of that.
type Known struct {
	Refs []object.Ref
	// IsAll is set if the stack can have nothing of any other kind.
	IsAll bool
}

// search goes through the objects of every kind.
type search struct {
	client *cluster.Client
	// visit is shown each object, one at a time.
	visit func(object.Ref, metav1.Object)

	mu sync.Mutex
	// listed holds kinds in namespaces, as refs with no name. unlisted holds those that could not be listed, with the cause.
	listed   map[object.Ref]bool
	unlisted map[object.Ref]error
	// seen holds the objects that the lists had.
	seen map[object.Ref]bool
}

func newSearch(client *cluster.Client, visit func(object.Ref, metav1.Object)) *search {
	return &search{client: client, visit: visit, listed: map[object.Ref]bool{}, unlisted: map[object.Ref]error{},
		seen: map[object.Ref]bool{}}
}

func collectionOf(ref object.Ref) object.Ref {
	ref.Name = ""
	return ref
}

// listIn lists some namespaces, and the kinds that have none. The namespace "" stands for all.
func (s *search) listIn(ctx context.Context, namespaces []string) error {
	var lists errgroup.Group
	lists.SetLimit(cluster.Workers)
	for _, kind := range s.client.API().Kinds {
		if !kind.Browsable() {
			continue
		}
		places := []string{""}
		if kind.Namespaced {
			places = namespaces
		}
		for _, namespace := range places {
			lists.Go(func() error { return s.list(ctx, kind, namespace) })
		}
	}
	return lists.Wait()
}

// list fails only if it is stopped: a kind that is broken must not hold up a stack that does not use it.
func (s *search) list(ctx context.Context, kind cluster.Kind, namespace string) error {
	err := s.client.EachMetadata(ctx, kind, namespace, "", func(ref object.Ref, o metav1.Object) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.seen[ref] = true
		s.visit(ref, o)
	})

	s.mu.Lock()
	defer s.mu.Unlock()
	collection := object.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: namespace}
	if err != nil {
		s.unlisted[collection] = err
	} else {
		s.listed[collection] = true
	}
	return ctx.Err()
}

// complete is for a search whose result is taken for all that there is. It reads what the lists have not covered, and fails if
// anything of the stack's may be behind a failure.
func (s *search) complete(ctx context.Context, known Known) error {
	if err := s.refuseOutage(known.IsAll); err != nil {
		return err
	}

	targets := cluster.Targets{}
	options := cluster.ScanOptions{OnRecord: map[object.Ref]bool{}}
	kinds := map[object.Ref]bool{}
	for _, ref := range known.Refs {
		ref = s.client.API().Place(ref)
		if ref.IsObject() && !s.seen[ref] {
			targets[ref] = ""
			options.OnRecord[ref] = true
			kinds[object.Ref{Group: ref.Group, Kind: ref.Kind}] = true
		}
	}
	live, _, err := s.client.ScanWith(ctx, targets, options)
	if err != nil {
		return err
	}
	for ref, o := range live {
		s.visit(ref, o)
	}

	for _, kind := range object.Sorted(kinds) {
		if doubt := s.client.ConfirmAbsence(ctx, kind.GroupKind()); doubt != nil {
			return fault.New(fault.APIGroup, "belay cannot tell whether the stack has objects left: %w", doubt).
				WithHint("Have the kind served again, then run %s.", fault.Retry())
		}
	}
	return nil
}

// refuseBlindness is for a search for what no record names. It fails if the kind of any of some objects could not be listed
// where that is, or if nothing in a namespace could.
func (s *search) refuseBlindness(like []object.Ref) error {
	for _, ref := range like {
		collection := collectionOf(s.client.API().Place(ref))
		if err := s.unlisted[collection]; err != nil {
			return s.cannotList(collection, err)
		}
	}

	isNamespaced := func(collection object.Ref) bool { return s.client.API().Kinds[collection.GroupKind()].Namespaced }
	if slices.ContainsFunc(object.Sorted(s.listed), isNamespaced) {
		return nil
	}
	for _, collection := range object.Sorted(s.unlisted) {
		if isNamespaced(collection) {
			return s.cannotList(collection, s.unlisted[collection])
		}
	}
	return nil
}

func (s *search) cannotList(collection object.Ref, err error) error {
	return s.client.ReadFailure("the "+collection.Kind+" objects, among which the stack may have some", err)
}

// passedOver returns the kinds that are broken, and that the stack is not known to have.
func (s *search) passedOver() []string {
	kinds := map[string]bool{}
	for collection, err := range s.unlisted {
		if !cluster.Forbidden(err) {
			kinds[collection.GroupKind().String()] = true
		}
	}
	return slices.Sorted(maps.Keys(kinds))
}

// refuseOutage passes over what the account may not list. If the stack's kinds are all known it also passes over the custom
// ones, since one of those may be broken for good.
func (s *search) refuseOutage(areKindsKnown bool) error {
	for _, collection := range object.Sorted(s.unlisted) {
		isExcused := collection.IsCustom() && areKindsKnown
		if err := s.unlisted[collection]; !cluster.Forbidden(err) && !isExcused {
			return s.cannotList(collection, err)
		}
	}

	failing := s.client.API().Failing
	for _, group := range slices.Sorted(maps.Keys(failing)) {
		storesNothing := strings.HasSuffix(group, "metrics.k8s.io")
		if !areKindsKnown && !storesNothing {
			return fault.New(fault.APIGroup, "the API group %s, in which the stack may have objects, is failing: %w",
				group, failing[group])
		}
	}
	return nil
}

// namespacesOf returns each that some objects are in, once.
func namespacesOf(refs []object.Ref) []string {
	namespaces := map[string]bool{}
	for _, ref := range refs {
		namespaces[ref.Namespace] = true
	}
	delete(namespaces, "")
	return slices.Sorted(maps.Keys(namespaces))
}
