package clustertest

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	apirequest "k8s.io/apiserver/pkg/endpoints/request"

	"github.com/belay/belay/internal/model/object"
)

func (s *Server) route(request *http.Request, body []byte) (*http.Response, error) {
	parser := apirequest.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
	info, err := parser.NewRequestInfo(request)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	if !info.IsResourceRequest {
		return describe(s.state, request), nil
	}

	switch info.Resource {
	case "selfsubjectaccessreviews":
		return reviewAccess(s.denials, request, body)
	case "selfsubjectreviews":
		return reviewSelf(request), nil
	}
	if err := authorize(s.denials, info); err != nil {
		return nil, err
	}
	if strings.HasSuffix(info.Resource, "subjectaccessreviews") {
		return reviewAccount(s.state, request, body)
	}

	kind, served := kindAt(s.state, info)
	if !served {
		return noSuchPath(request), nil
	}
	ref := object.Ref{Group: kind.Group, Kind: kind.Kind, Name: info.Name}
	if kind.namespaced {
		ref.Namespace = info.Namespace
	}

	switch info.Verb {
	case "get", "list", "watch":
		return read{server: s, request: request, kind: kind, version: info.APIVersion, ref: ref}.serve(info.Verb)
	default:
		query := request.URL.Query()
		agent, _, _ := strings.Cut(request.UserAgent(), "/")
		return serveWrite(request, body, info.Verb, write{
			state: s.state, kind: kind, version: info.APIVersion, ref: ref, subresource: info.Subresource,
			manager: cmp.Or(query.Get("fieldManager"), agent), dryRun: query.Has("dryRun"), force: query.Get("force") == "true",
		})
	}
}

// kindAt returns the kind that a path is about, if the server has such a path.
func kindAt(s *state, info *apirequest.RequestInfo) (kind, bool) {
	for _, k := range s.kinds {
		if k.Group != info.APIGroup || k.resource != info.Resource {
			continue
		}
		if !slices.Contains(k.versions, info.APIVersion) {
			return kind{}, false
		}
		if info.Subresource != "" {
			return k, info.Subresource == "status" && k.hasStatus
		}
		return k, true
	}
	return kind{}, false
}

func serveWrite(request *http.Request, body []byte, verb string, w write) (*http.Response, error) {
	if verb == "delete" {
		return serveDelete(request, body, w)
	}

	code := http.StatusOK
	if w.state.objects[w.ref] == nil {
		code = http.StatusCreated
	}
	written, err := writeObject(request, body, verb, w)
	if err != nil {
		return nil, err
	}
	return respond(request, code, written.Object), nil
}

func writeObject(request *http.Request, body []byte, verb string, w write) (*object.Object, error) {
	patchType := types.PatchType(request.Header.Get("Content-Type"))
	if verb == "patch" && patchType != types.ApplyPatchType {
		return w.patch(patchType, body)
	}

	sent, err := decodeObject(request, body)
	if err != nil {
		return nil, err
	}
	switch verb {
	case "create":
		return w.create(sent)
	case "update":
		return w.update(sent)
	case "patch":
		return w.apply(sent)
	default:
		return nil, apierrors.NewMethodNotSupported(w.kind.groupResource(), verb)
	}
}

func serveDelete(request *http.Request, body []byte, w write) (*http.Response, error) {
	var options metav1.DeleteOptions
	if err := decodeInto(request, body, &options); err != nil {
		return nil, err
	}
	// With options in the body, the API server does not look at the query.
	if len(body) > 0 {
		w.dryRun = len(options.DryRun) > 0
	}

	last, err := w.delete(&options)
	if err != nil {
		return nil, err
	}
	if object.Terminating(last) {
		return respond(request, http.StatusOK, last.Object), nil
	}
	return respond(request, http.StatusOK, metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusSuccess,
		Details: &metav1.StatusDetails{Name: w.ref.Name, Group: w.kind.Group, Kind: w.kind.resource, UID: last.GetUID()},
	}), nil
}
