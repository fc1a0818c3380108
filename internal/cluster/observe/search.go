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

// Known is what a stack is known to have, or to have had. A search reads that by name where it cannot list.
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
}

func newSearch(client *cluster.Client, visit func(object.Ref, metav1.Object)) *search {
	return &search{client: client, visit: visit, listed: map[object.Ref]bool{}, unlisted: map[object.Ref]error{}}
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
	for _, ref := range known.Refs {
		ref = s.client.API().Place(ref)
		if ref.IsObject() && !s.listed[collectionOf(ref)] {
			targets[ref] = ""
		}
	}
	live, err := s.client.Scan(ctx, targets)
	for ref, o := range live {
		s.visit(ref, o)
	}
	return err
}

// refuseOutage passes over what the account may not list. If the stack's kinds are all known it also passes over the custom
// ones, since one of those may be broken for good.
func (s *search) refuseOutage(areKindsKnown bool) error {
	for _, collection := range object.Sorted(s.unlisted) {
		isExcused := collection.IsCustom() && areKindsKnown
		if err := s.unlisted[collection]; !cluster.Forbidden(err) && !isExcused {
			return s.client.ReadFailure("the "+collection.Kind+" objects, among which the stack may have some", err)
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
