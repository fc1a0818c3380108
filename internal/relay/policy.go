package relay

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
)

// Policy makes up for the provider's ways. It admits nothing: that is for the permit of the relay's client.
// The zero value passes each request on as it is.
type Policy struct {
	// Exact returns what is sent for a server-side apply, in place of the provider's version of the object. The
	// provider drops fields that are newer than its own types, and rounds large integers.
	Exact func(object.Ref) (Apply, bool)
	// BeforeApply can hold a server-side apply back with an error.
	BeforeApply func(context.Context, object.Ref) error
	// Bare holds the objects of which the provider is told nothing but the identity, to keep the rest out of the state.
	Bare map[object.Ref]bool
	// NoSchema gives the provider an empty OpenAPI document in place of the cluster's, which takes long to fetch and to
	// parse. It only validates with that, so this is for objects that the server has seen already.
	NoSchema bool
	// Rehearsed is told of each object that the provider sends as a dry run.
	Rehearsed func(*object.Object)
	// Patch is asked about each apply under another field manager than Manager. It says whether that may take fields by force.
	Patch   func(ctx context.Context, ref object.Ref, sent *object.Object) (force bool)
	Manager string
	// BeforeDelete can hold a delete back with an error.
	BeforeDelete func(context.Context, object.Ref) error
	// AfterDelete can wait for an object to go in the provider's place, and then returns true.
	AfterDelete func(context.Context, object.Ref) (waited bool, err error)
}

// Apply is one server-side apply.
type Apply struct {
	Object *object.Object
	Force  bool
}

// steering applies a policy to the engine's requests, on their way to the client's transport.
type steering struct {
	Policy
	client *kube.Client
	next   http.RoundTripper
}

func (s steering) RoundTrip(request *http.Request) (*http.Response, error) {
	if s.NoSchema && asksForSchema(request) {
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody, Request: request}, nil
	}

	steered := request.Method == http.MethodPatch || request.Method == http.MethodDelete
	if !steered && len(s.Bare) == 0 {
		return s.next.RoundTrip(request)
	}
	target, err := s.client.TargetOf(request)
	if err != nil {
		return nil, err
	}
	if request.Method == http.MethodDelete {
		return s.delete(request, target.Ref)
	}

	if s.BeforeApply != nil && isApply(request) && kube.Writes(request) {
		if err := s.BeforeApply(request.Context(), target.Ref); err != nil {
			return refusal(request, err), nil
		}
	}

	request = request.Clone(request.Context())
	if err := s.patch(request, target.Ref); err != nil {
		return nil, err
	}
	if s.Bare[target.Ref] {
		return s.reduced(request, target)
	}
	return s.next.RoundTrip(request)
}

// asksForSchema is true only of a request for protocol buffers, in which no bytes are an empty document.
func asksForSchema(request *http.Request) bool {
	return strings.HasSuffix(request.URL.Path, "/openapi/v2") && strings.Contains(request.Header.Get("Accept"), "protobuf")
}

// reduced answers with the identity of the object that the server has answered with.
func (s steering) reduced(request *http.Request, target kube.Target) (*http.Response, error) {
	request.Header.Del("Accept-Encoding") // So that the answer can be read.
	response, err := s.next.RoundTrip(request)
	if err != nil || response.StatusCode >= 300 {
		return response, err
	}
	body, err := kube.ReadAnswer(response)
	if err != nil {
		return nil, err
	}

	var answered metav1.PartialObjectMetadata
	if json.Unmarshal(body, &answered) != nil || answered.Name != target.Ref.Name {
		return response, nil // It is not the object, and the provider is to make of that what it would.
	}
	return response, answerWith(response, object.Bare(target.Ref, target.Version, string(answered.UID)))
}

func answerWith(response *http.Response, o *object.Object) error {
	body, err := o.MarshalJSON()
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	response.Header.Del("Content-Length")
	return err
}

func (s steering) delete(request *http.Request, ref object.Ref) (*http.Response, error) {
	if s.BeforeDelete != nil {
		if err := s.BeforeDelete(request.Context(), ref); err != nil {
			return refusal(request, err), nil
		}
	}

	response, err := s.next.RoundTrip(request)
	if err != nil || response.StatusCode >= 300 || s.AfterDelete == nil {
		return response, err
	}
	if _, err := kube.ReadAnswer(response); err != nil {
		return nil, err
	}

	switch waited, err := s.AfterDelete(request.Context(), ref); {
	case err != nil:
		return refusal(request, err), nil
	case waited:
		return kube.Answer(request, kube.NotFoundStatus(ref)), nil // So the provider has nothing to wait for.
	default:
		return response, nil
	}
}

// refusal is an answer that no client sends its request again for.
func refusal(request *http.Request, err error) *http.Response {
	return kube.Answer(request, kube.FailureStatus(http.StatusMethodNotAllowed, metav1.StatusReasonMethodNotAllowed, err.Error()))
}

func isApply(request *http.Request) bool {
	return types.PatchType(request.Header.Get("Content-Type")) == types.ApplyYAMLPatchType
}

func (s steering) patch(request *http.Request, ref object.Ref) error {
	switch {
	case !isApply(request):
		return nil
	case !kube.Writes(request):
		return s.noteRehearsal(request)
	case s.Patch != nil && request.URL.Query().Get("fieldManager") != s.Manager:
		return s.steerPatch(request, ref)
	default:
		return s.makeExact(request, ref)
	}
}

func (s steering) steerPatch(request *http.Request, ref object.Ref) error {
	body, err := kube.ReadBody(request)
	if err != nil {
		return err
	}
	sent := &object.Object{}
	if err := yaml.Unmarshal(body, sent); err != nil {
		return err
	}
	setForce(request, s.Patch(request.Context(), ref, sent))
	return nil
}

func setForce(request *http.Request, force bool) {
	query := request.URL.Query()
	query.Set("force", strconv.FormatBool(force))
	request.URL.RawQuery = query.Encode()
}

func (s steering) noteRehearsal(request *http.Request) error {
	if s.Rehearsed == nil {
		return nil
	}
	body, err := kube.ReadBody(request)
	if err != nil {
		return err
	}

	sent := &object.Object{}
	if yaml.Unmarshal(body, sent) == nil {
		s.Rehearsed(sent)
	}
	return nil
}

func (s steering) makeExact(request *http.Request, ref object.Ref) error {
	if s.Exact == nil {
		return nil
	}
	apply, ok := s.Exact(ref)
	if !ok {
		return nil
	}

	setForce(request, apply.Force)
	return kube.SetBody(request, apply.Object.Object)
}

func isSecret(u *url.URL) bool {
	return strings.Contains(u.Path, "/secrets/") && strings.Contains(u.Path, "/api/v1/namespaces/")
}

// scrub removes the copies of a Secret's data that other tools keep in annotations. The provider would put them in the
// state in clear.
func scrub(response *http.Response) error {
	if !isSecret(response.Request.URL) {
		return nil
	}
	body, err := kube.ReadAnswer(response)
	if err != nil {
		return err
	}

	secret := &object.Object{}
	if !bytes.Contains(body, []byte(`"annotations"`)) || secret.UnmarshalJSON(body) != nil {
		return nil
	}
	if !object.DropCopies(secret, func(annotation string) bool { return appliedByProvider(secret, annotation) }) {
		return nil
	}
	return answerWith(response, secret)
}

// appliedByProvider reports whether an annotation is among the inputs, where the provider would miss it.
func appliedByProvider(secret *object.Object, annotation string) bool {
	return slices.ContainsFunc(secret.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		ours := strings.HasPrefix(entry.Manager, object.OwnManager) || strings.HasPrefix(entry.Manager, "pulumi-kubernetes")
		return ours && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.Raw, []byte(strconv.Quote("f:"+annotation)))
	})
}
