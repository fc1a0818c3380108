package helm

import (
	"cmp"
	"context"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
)

// reader asks the cluster each question once, so that several renderings of a chart get the same answers.
type reader struct {
	cluster Cluster
	mu      sync.Mutex
	answers map[Lookup][]object.Object
}

func newReader(cluster Cluster) *reader {
	return &reader{cluster: cluster, answers: map[Lookup][]object.Object{}}
}

func (r *reader) kindOf(l Lookup) (cluster.Kind, bool) {
	if r.cluster.Client == nil {
		return cluster.Kind{}, false
	}
	kind := r.cluster.Client.API().Kinds[l.Ref.GroupKind()]
	return kind, kind.Serves(l.Version)
}

// read returns objects that are not to be changed.
func (r *reader) read(ctx context.Context, l Lookup) ([]object.Object, error) {
	r.mu.Lock()
	defer r.mu.Unlock()

	l.Answer = ""
	if found, asked := r.answers[l]; asked {
		return found, nil
	}
	found, err := r.ask(ctx, l)
	if err == nil {
		r.answers[l] = found
	}
	return found, err
}

func (r *reader) ask(ctx context.Context, l Lookup) ([]object.Object, error) {
	client := r.cluster.Client
	if client == nil {
		return nil, nil
	}

	kind, served := r.kindOf(l)
	if failure := client.API().Failing[l.Ref.Group]; failure != nil && !served {
		return nil, fault.New(fault.APIGroup, "the API group %s is failing: %w", l.Ref.Group, failure)
	}
	if !served {
		return nil, nil
	}

	if l.Ref.Name == "" {
		found, err := client.List(ctx, kind, l.Version, l.Ref.Namespace, "")
		if err != nil {
			return nil, client.ReadFailure("the "+kind.Resource, err)
		}
		return found, nil
	}
	if kind.Namespaced && l.Ref.Namespace == "" {
		return nil, nil
	}
	live, err := client.Get(ctx, l.Ref, l.Version)
	if live == nil {
		return nil, err
	}
	return []object.Object{*live}, nil
}

// get returns nil for an object that does not exist.
func (r *reader) get(ctx context.Context, ref object.Ref, version string) (*object.Object, error) {
	if ref.Name == "" {
		return nil, nil
	}
	found, err := r.read(ctx, Lookup{Ref: ref, Version: version})
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], nil
}

// GetClientFor gives Helm's lookup its client.
func (a *asking) GetClientFor(apiVersion, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	gvk := schema.FromAPIVersionAndKind(apiVersion, kind)
	lookup := Lookup{Ref: object.Ref{Group: gvk.Group, Kind: kind}, Version: gvk.Version}
	return finder{asking: a, lookup: lookup}, !a.reader.cluster.isClusterScoped(lookup.Ref), nil
}

// finder has the three methods that a lookup calls.
type finder struct {
	dynamic.NamespaceableResourceInterface
	*asking
	lookup Lookup
}

func (f finder) Namespace(namespace string) dynamic.ResourceInterface {
	f.lookup.Ref.Namespace = namespace
	return f
}

func (f finder) Get(_ context.Context, name string, _ metav1.GetOptions, _ ...string) (*object.Object, error) {
	if err := f.ctx.Err(); err != nil {
		return nil, err
	}
	switch f.lookup.Ref.Kind {
	case generatorKind:
		return &object.Object{Object: map[string]any{"draw": f.trial.drawing.function(name)}}, nil
	case meterKind:
		return f.meter.report(meterEvent(f.lookup.Ref.Namespace), name)
	}

	f.lookup.Ref.Name = name
	found, err := f.find(f.lookup)
	if err == nil && len(found) == 0 {
		err = apierrors.NewNotFound(schema.GroupResource{}, name)
	}
	if err != nil {
		return nil, err
	}
	return &found[0], nil
}

func (f finder) List(context.Context, metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	found, err := f.find(f.lookup)
	if _, served := f.reader.kindOf(f.lookup); err == nil && !served {
		err = apierrors.NewNotFound(schema.GroupResource{}, "")
	}
	list := &unstructured.UnstructuredList{Items: found}
	list.SetGroupVersionKind(schema.GroupVersionKind{Group: f.lookup.Ref.Group, Version: f.lookup.Version,
		Kind: f.lookup.Ref.Kind + "List"})
	return list, err
}

// find does a lookup, and takes note of it. A template may change what it gets.
func (a *asking) find(l Lookup) ([]object.Object, error) {
	live, err := a.reader.read(a.ctx, l)
	if err != nil {
		a.failure = cmp.Or(a.failure, err)
		return nil, err
	}

	l.Answer = a.digest(live)
	if !slices.Contains(a.asked.Lookups, l) {
		a.asked.Lookups = append(a.asked.Lookups, l)
	}

	var found []object.Object
	for i := range live {
		ref, o := object.RefOf(&live[i]), live[i].DeepCopy()
		if a.trial.scrambles && ref.IsSecret() {
			scrambleSecret(o)
		}
		if a.trial.hides == nil || !a.trial.hides(ref) {
			found = append(found, *o)
		}
	}
	return found, nil
}
