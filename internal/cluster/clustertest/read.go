package clustertest

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/model/object"
)

// read is a get, a list or a watch.
type read struct {
	server  *Server
	request *http.Request
	kind    kind
	version string
	// ref has no name for a collection, and no namespace for one that spans them all.
	ref    object.Ref
	labels labels.Selector
	fields fields.Selector
}

func (r read) serve(verb string) (*http.Response, error) {
	var err error
	query := r.request.URL.Query()
	if r.labels, err = labels.Parse(query.Get("labelSelector")); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	if r.fields, err = fields.ParseSelector(query.Get("fieldSelector")); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}

	switch verb {
	case "list":
		return r.list(), nil
	case "watch":
		return r.watch(), nil
	}
	stored := r.server.state.objects[r.ref]
	if stored == nil {
		return nil, apierrors.NewNotFound(r.kind.groupResource(), r.ref.Name)
	}
	return respond(r.request, http.StatusOK, r.present(stored)), nil
}

func (r read) list() *http.Response {
	state := r.server.state
	query := r.request.URL.Query()

	// The token for the next page is the ID of this page's last object.
	refs := state.find(func(ref object.Ref, o *object.Object) bool {
		return r.selects(ref, o) && ref.ID() > query.Get("continue")
	})
	slices.SortFunc(refs, func(a, b object.Ref) int { return strings.Compare(a.ID(), b.ID()) })

	metadata := map[string]any{"resourceVersion": strconv.Itoa(state.revision())}
	limit, _ := strconv.Atoi(query.Get("limit")) // Without one, it is 0.
	if 0 < limit && limit < len(refs) {
		refs = refs[:limit]
		metadata["continue"] = refs[limit-1].ID()
	}

	items := make([]any, len(refs))
	for i, ref := range refs {
		items[i] = r.present(state.objects[ref])
	}
	shown := r.shownKind()
	return respond(r.request, http.StatusOK,
		map[string]any{"apiVersion": shown.GroupVersion().String(), "kind": shown.Kind + "List", "metadata": metadata, "items": items})
}

func (r read) selects(ref object.Ref, o *object.Object) bool {
	if o == nil || ref.GroupKind() != r.kind.GroupKind {
		return false
	}
	if r.ref.Namespace != "" && ref.Namespace != r.ref.Namespace {
		return false
	}

	values := fields.Set{}
	for _, required := range r.fields.Requirements() {
		values[required.Field] = object.String(o, strings.Split(required.Field, ".")...)
	}
	return r.fields.Matches(values) && r.labels.Matches(labels.Set(o.GetLabels()))
}

func (r read) metadataOnly() bool {
	return strings.Contains(r.request.Header.Get("Accept"), "as=PartialObjectMetadata")
}

func (r read) shownKind() schema.GroupVersionKind {
	if r.metadataOnly() {
		return schema.GroupVersionKind{Group: "meta.k8s.io", Version: "v1", Kind: "PartialObjectMetadata"}
	}
	return r.kind.WithVersion(r.version)
}

// present returns a stored object in the form that the client has asked for.
func (r read) present(stored *object.Object) map[string]any {
	if r.metadataOnly() {
		stored = &object.Object{Object: map[string]any{"metadata": stored.Object["metadata"]}}
	}
	return relabel(stored, r.shownKind()).Object
}

// relabel converts an object, as a CRD without a webhook does. The result shares all else with o.
func relabel(o *object.Object, to schema.GroupVersionKind) *object.Object {
	converted := &object.Object{Object: maps.Clone(o.Object)}
	converted.SetGroupVersionKind(to)
	return converted
}
