package kube

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/orchestrator/result"
)

// Targets maps objects to the API version to read them at. One that is not served gives way to the preferred one.
type Targets map[object.Ref]string

// Live holds the objects that exist.
type Live map[object.Ref]*object.Object

const (
	pageSize = 500
	// Up to this many GETs are cheaper than a LIST, which also brings everyone else's objects.
	listAbove = 3
)

func (c *Client) resource(kind Kind, version, namespace string) dynamic.ResourceInterface {
	return c.dynamic.Resource(schema.GroupVersionResource{Group: kind.Group, Version: kind.Version(version), Resource: kind.Resource}).Namespace(namespace)
}

// served looks a kind up. That it is absent is believed only if nothing suggests that discovery was incomplete.
func (c *Client) served(key schema.GroupKind) (Kind, bool, error) {
	api := c.API()
	if kind, ok := api.Kinds[key]; ok {
		return kind, true, nil
	}
	if err := api.Failing[key.Group]; err != nil {
		return Kind{}, false, result.Errorf(result.ReasonAPIGroup, "the API group %s is failing: %v", key.Group, err)
	}
	if !scheme.Scheme.IsVersionRegistered(schema.GroupVersion{Group: key.Group, Version: "v1"}) || key.Group == "resource.k8s.io" {
		return Kind{}, false, nil
	}
	for other := range api.Kinds {
		if other.Group == key.Group {
			return Kind{}, false, nil
		}
	}
	return Kind{}, false, result.Errorf(result.ReasonAPIGroup, "the API group %s, which is part of Kubernetes, is not served", key.Group)
}

// Get returns nil only if the API server says that the object does not exist, or does not serve its kind.
func (c *Client) Get(ctx context.Context, ref object.Ref, version string) (*object.Object, error) {
	kind, ok, err := c.served(ref.GroupKind())
	if !ok {
		return nil, err
	}
	live, err := c.resource(kind, version, ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	switch {
	case NotFound(err, kind.Resource, ref.Name):
		return nil, nil
	case err != nil:
		return nil, c.readFailure(ref.String(), err)
	case live.GetName() != ref.Name:
		return nil, c.notKubernetes(ref.String())
	default:
		return live, nil
	}
}

func (c *Client) readFailure(what string, err error) error {
	cause := c.Explain(err)
	return result.Errorf(cause.Reason, "cannot read %s: %s", what, cause.Message)
}

// List returns every object of a kind, in one namespace or in all.
func (c *Client) List(ctx context.Context, kind Kind, version, namespace, labels string) ([]object.Object, error) {
	var all []object.Object
	options := metav1.ListOptions{Limit: pageSize, LabelSelector: labels}
	for {
		page, err := c.resource(kind, version, namespace).List(ctx, options)
		if err != nil {
			return nil, err
		}
		if page.GetKind() == "Status" || page.GetResourceVersion() == "" && len(page.Items) == 0 && page.GetKind() != kind.Kind+"List" {
			return nil, c.notKubernetes(kind.Resource)
		}
		all = append(all, page.Items...)
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return all, nil
		}
	}
}

// Scan reads the targets. Any read that fails is an error: an object is absent from the result only if it is gone.
func (c *Client) Scan(ctx context.Context, targets Targets) (Live, error) {
	live, err := c.scan(ctx, targets)
	// For a kind whose CRD has gone since discovery, the API server itself gives a bare 404.
	if err != nil && c.Explain(err).Reason == result.ReasonNotKubernetes && c.Discover(ctx) == nil {
		return c.scan(ctx, targets)
	}
	return live, err
}

func (c *Client) scan(ctx context.Context, targets Targets) (Live, error) {
	type collection struct {
		kind               schema.GroupKind
		version, namespace string
	}
	wanted := map[collection]map[string]object.Ref{}
	for ref, version := range targets {
		key := collection{ref.GroupKind(), version, ref.Namespace}
		if wanted[key] == nil {
			wanted[key] = map[string]object.Ref{}
		}
		wanted[key][ref.Name] = ref
	}
	var mu sync.Mutex
	live, single := make(Live, len(targets)), Targets{}
	lists, listCtx := errgroup.WithContext(ctx)
	lists.SetLimit(Workers)
	for key, refs := range wanted {
		lists.Go(func() error {
			kind, ok, err := c.served(key.kind)
			if !ok {
				return err
			}
			var items []object.Object
			listed := len(refs) > listAbove && kind.Listable
			if listed {
				if items, err = c.List(listCtx, kind, key.version, key.namespace, withoutHelmRecords(key.kind)); err != nil && !Forbidden(err) {
					return c.readFailure(fmt.Sprintf("the %s in %q", kind.Resource, key.namespace), err)
				}
				listed = err == nil && withoutHelmRecords(key.kind) == ""
			}
			mu.Lock()
			defer mu.Unlock()
			for i := range items {
				if ref, ok := refs[items[i].GetName()]; ok {
					live[ref] = &items[i]
				}
			}
			for _, ref := range refs {
				if !listed && live[ref] == nil {
					single[ref] = key.version
				}
			}
			return nil
		})
	}
	if err := lists.Wait(); err != nil {
		return nil, err
	}
	gets, getCtx := errgroup.WithContext(ctx)
	gets.SetLimit(Workers)
	for ref, version := range single {
		gets.Go(func() error {
			o, err := c.Get(getCtx, ref, version)
			if o != nil {
				mu.Lock()
				defer mu.Unlock()
				live[ref] = o
			}
			return err
		})
	}
	return live, gets.Wait()
}

// withoutHelmRecords keeps Helm's release records, which are large, out of a list of Secrets.
func withoutHelmRecords(kind schema.GroupKind) string {
	if kind == (schema.GroupKind{Kind: "Secret"}) {
		return "owner!=helm"
	}
	return ""
}

// ConfirmKindGone returns nil if the cluster has no definition of a kind that it does not serve.
func (c *Client) ConfirmKindGone(ctx context.Context, key schema.GroupKind) error {
	definitions, ok := c.API().Kinds[schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}]
	if !ok {
		return fmt.Errorf("%s is not served, and neither are CustomResourceDefinitions", key)
	}
	crds, err := c.List(ctx, definitions, "v1", "", "")
	if err != nil {
		return fmt.Errorf("%s is not served, and %w", key, c.readFailure("the CustomResourceDefinitions", err))
	}
	for i := range crds {
		if object.Defines(&crds[i]) == key {
			return fmt.Errorf("%s is not served, but its CustomResourceDefinition exists", key)
		}
	}
	return nil
}
