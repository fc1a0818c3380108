package enginetest

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/csaupgrade"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/pulumi/relay"
)

// UserAgent is that of the provider's requests.
const UserAgent = "pulumi-kubernetes/enginetest"

// api sends the provider's requests through the relay's policy. Its methods take objects in clear.
type api struct {
	client  *cluster.Client
	dynamic dynamic.Interface
}

func newAPI(op engine.Operation) (*api, error) {
	if len(op.Routes) != 1 {
		return nil, unsupported("an operation on no cluster, or on several")
	}

	client := op.Routes[0].Client
	intercepted, err := relay.Transport(client, op.Policy)
	if err != nil {
		return nil, err
	}
	a := &api{client: client}
	a.dynamic, err = dynamic.NewForConfig(&rest.Config{Host: client.Config.Host, UserAgent: UserAgent, QPS: -1,
		WarningHandler: rest.NoWarnings{}, Transport: relayed{next: intercepted, client: client}})
	return a, err
}

// relayed answers a request that gets no answer, as the relay's server does.
type relayed struct {
	next   http.RoundTripper
	client *cluster.Client
}

func (r relayed) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.next.RoundTrip(request)
	if err == nil {
		return response, nil
	}
	message := r.client.Explain(err).Error()
	status := cluster.FailureStatus(http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable, message)
	return cluster.Answer(request, status), nil
}

func typeOf(object resource.PropertyMap) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(textAt(object, "apiVersion"), textAt(object, "kind"))
}

// kindOf asks the cluster again about a kind that may have come during the run.
func (a *api) kindOf(ctx context.Context, object resource.PropertyMap) (cluster.Kind, error) {
	wanted := typeOf(object)
	if kind := a.client.API().Kinds[wanted.GroupKind()]; kind.Serves(wanted.Version) {
		return kind, nil
	}
	if err := a.client.Discover(ctx); err != nil {
		return cluster.Kind{}, err
	}
	if kind := a.client.API().Kinds[wanted.GroupKind()]; kind.Serves(wanted.Version) {
		return kind, nil
	}
	return cluster.Kind{}, &meta.NoKindMatchError{GroupKind: wanted.GroupKind(), SearchedVersions: []string{wanted.Version}}
}

// isNamespaced guesses, as the provider does, that a kind which is not served yet will be.
func (a *api) isNamespaced(ctx context.Context, object resource.PropertyMap) bool {
	kind, err := a.kindOf(ctx, object)
	return err != nil || kind.Namespaced
}

func (a *api) collectionOf(ctx context.Context, object resource.PropertyMap) (dynamic.ResourceInterface, error) {
	kind, err := a.kindOf(ctx, object)
	if err != nil {
		return nil, err
	}
	all := a.dynamic.Resource(typeOf(object).GroupVersion().WithResource(kind.Resource))
	if !kind.Namespaced {
		return all, nil
	}
	return all.Namespace(textAt(object, "metadata", "namespace")), nil
}

func (a *api) get(ctx context.Context, object resource.PropertyMap) (*unstructured.Unstructured, error) {
	collection, err := a.collectionOf(ctx, object)
	if err != nil {
		return nil, err
	}
	return collection.Get(ctx, textAt(object, "metadata", "name"), metav1.GetOptions{})
}

func (a *api) delete(ctx context.Context, object resource.PropertyMap, propagation metav1.DeletionPropagation) error {
	collection, err := a.collectionOf(ctx, object)
	if err != nil {
		return err
	}
	return collection.Delete(ctx, textAt(object, "metadata", "name"), metav1.DeleteOptions{PropagationPolicy: &propagation})
}

func (a *api) apply(
	ctx context.Context, object resource.PropertyMap, options metav1.PatchOptions,
) (*unstructured.Unstructured, error) {
	body, err := json.Marshal(object.Mappable())
	if err != nil {
		return nil, err
	}
	return a.patch(ctx, object, types.ApplyPatchType, body, options)
}

func (a *api) patch(
	ctx context.Context, object resource.PropertyMap, format types.PatchType, body []byte, options metav1.PatchOptions,
) (*unstructured.Unstructured, error) {
	collection, err := a.collectionOf(ctx, object)
	if err != nil {
		return nil, err
	}
	return collection.Patch(ctx, textAt(object, "metadata", "name"), format, body, options)
}

// takeFromKubectl is the provider's first write of an update: it moves all that kubectl has set to its own manager.
func (a *api) takeFromKubectl(
	ctx context.Context, object resource.PropertyMap, live *unstructured.Unstructured, manager string,
) (*unstructured.Unstructured, error) {
	managers := sets.New[string]()
	for _, entry := range live.GetManagedFields() {
		if strings.HasPrefix(entry.Manager, "kubectl") {
			managers.Insert(entry.Manager)
		}
	}

	body, err := csaupgrade.UpgradeManagedFieldsPatch(live, managers, manager)
	if body == nil {
		return live, err
	}
	return a.patch(ctx, object, types.JSONPatchType, body, metav1.PatchOptions{})
}

// leaveAsLive takes a field out of an object if only others own it, and else gives it its live value.
func leaveAsLive(object resource.PropertyMap, live *unstructured.Unstructured, field []string, manager string) {
	value, isLive, _ := unstructured.NestedFieldNoCopy(live.Object, field...)
	if !isLive {
		return
	}

	var path resource.PropertyPath
	var managed []string
	for _, name := range field {
		path = append(path, name)
		managed = append(managed, "f:"+name)
	}
	ownsIt := func(entry metav1.ManagedFieldsEntry) bool {
		var fields map[string]any
		_ = json.Unmarshal(entry.FieldsV1.Raw, &fields) // The server has written it.
		_, owned, _ := unstructured.NestedFieldNoCopy(fields, managed...)
		return owned && entry.Manager == manager
	}

	if slices.ContainsFunc(live.GetManagedFields(), ownsIt) {
		path.Add(resource.NewProperty(object), resource.NewPropertyValue(value))
	} else {
		path.Delete(resource.NewProperty(object))
	}
}
