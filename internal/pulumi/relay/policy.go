package relay

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
)

// Policy makes up for the provider's ways. It admits nothing: that is for the permit of the relay's client.
// With the zero value, only limitTakeover changes a request.
type Policy struct {
	// Exact returns what is sent for a server-side apply, in place of the provider's version of the object. The
	// provider drops fields that are newer than its own types, and rounds large integers.
	Exact func(object.Ref) (Apply, bool)
	// BeforeApply can hold a server-side apply back with an error.
	BeforeApply func(context.Context, object.Ref) error
	// Inspect sees what the provider sends in one, under which field manager. It can change that, and says whether it has, or hold
	// it back with an error.
	Inspect func(ctx context.Context, ref object.Ref, manager string, sent *object.Object) (edited bool, err error)
	// BeforeRead can answer the read of an object with an error.
	BeforeRead func(object.Ref) error
	// Secrecy holds the objects of which the provider is not told all, to keep the rest out of the state.
	Secrecy map[object.Ref]Secrecy
	// Conceal can take out of an object that is read what the provider is not to see: secrets for which the state has no input
	// that says they are any, or values that crash it.
	Conceal map[object.Ref]func(*object.Object)
	// Finished holds the Jobs that delete themselves, as they were when they had run. Until one is written, the provider is
	// given that in the place of "not found", which would have it run again.
	Finished map[object.Ref]*object.Object
	// ConfirmAbsence turns a 404 that is not the API server's into an error. A refresh is judged in its place.
	ConfirmAbsence bool
	// Edit can change what Helm creates, updates or patches, and says whether it has. It can hold that back with an error.
	Edit func(ctx context.Context, ref object.Ref, sent *object.Object) (edited bool, err error)
	// NoSchema gives the provider an empty OpenAPI document in place of the cluster's, which takes long to fetch and to
	// parse. It only validates with that, so this is for objects that the server has seen already.
	NoSchema bool
	// SentAsDryRun is told of each object that the provider sends as a dry run.
	SentAsDryRun func(*object.Object)
	// Patch is asked about each apply under another field manager than Manager. It says whether that may take fields by force.
	Patch   func(ctx context.Context, ref object.Ref, sent *object.Object) (force bool)
	Manager string
	// BeforeDelete can hold a delete back with an error. With ErrRetained, the provider takes it for done.
	BeforeDelete func(context.Context, object.Ref) error
	// AfterDelete can wait for an object to go in the provider's place, and then returns true.
	AfterDelete func(context.Context, object.Ref) (waited bool, err error)
}

// ErrRetained says that an object is to stay, and its entry to go.
var ErrRetained = errors.New("the object is spared")

// Apply is one server-side apply.
type Apply struct {
	Object *object.Object
	Force  bool
}

// interceptor applies a policy to the engine's requests, on their way to the client's transport.
type interceptor struct {
	Policy
	client *cluster.Client
	next   http.RoundTripper
	// written holds the Ref of each object that the engine has sent a write of.
	written sync.Map
}

func (s *interceptor) RoundTrip(request *http.Request) (*http.Response, error) {
	if s.NoSchema && asksForSchema(request) {
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody, Request: request}, nil
	}

	target, err := s.client.TargetOf(request)
	if err != nil {
		return nil, err
	}
	if cluster.Writes(request) {
		s.written.Store(target.Ref, true)
	}
	if request.Method == http.MethodDelete {
		return s.delete(request, target.Ref)
	}

	request = request.Clone(request.Context())
	if err := s.before(request, target.Ref); err != nil {
		return refusal(request, err), nil
	}
	if err := s.limitTakeover(request, target); err != nil {
		return nil, err
	}
	if err := s.patch(request, target.Ref); err != nil {
		return nil, err
	}
	return s.answer(request, target)
}

func (s *interceptor) before(request *http.Request, ref object.Ref) error {
	switch {
	case request.Method == http.MethodGet && s.BeforeRead != nil:
		return s.BeforeRead(ref)
	case !cluster.Writes(request):
		return nil
	case isApply(request) && s.BeforeApply != nil:
		return s.BeforeApply(request.Context(), ref)
	case isApply(request) && s.Inspect != nil:
		return s.inspect(request, ref)
	case !isApply(request) && s.Edit != nil:
		return s.edit(request, ref)
	default:
		return nil
	}
}

func (s *interceptor) inspect(request *http.Request, ref object.Ref) error {
	sent, err := cluster.ReadApply(request)
	if err != nil {
		return err
	}
	edited, err := s.Inspect(request.Context(), ref, request.URL.Query().Get("fieldManager"), sent)
	if !edited || err != nil {
		return err
	}
	return cluster.SetBody(request, sent.Object)
}

func (s *interceptor) edit(request *http.Request, ref object.Ref) error {
	sent, err := cluster.ReadObject(request)
	if sent == nil {
		return err
	}
	ref.Name = cmp.Or(ref.Name, sent.GetName())
	if edited, err := s.Edit(request.Context(), ref, sent); !edited || err != nil {
		return err
	}

	if request.Method != http.MethodPatch {
		request.Header.Set("Content-Type", "application/json")
	}
	return cluster.SetBody(request, sent.Object)
}

// asksForSchema is true only of a request for protocol buffers, in which no bytes are an empty document.
func asksForSchema(request *http.Request) bool {
	return strings.HasSuffix(request.URL.Path, "/openapi/v2") && strings.Contains(request.Header.Get("Accept"), "protobuf")
}

func (s *interceptor) delete(request *http.Request, ref object.Ref) (*http.Response, error) {
	if s.BeforeDelete != nil {
		switch err := s.BeforeDelete(request.Context(), ref); {
		case errors.Is(err, ErrRetained):
			return cluster.Answer(request, cluster.NotFoundStatus(ref)), nil
		case err != nil:
			return refusal(request, err), nil
		}
	}

	response, err := s.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= 300 || s.AfterDelete == nil {
		return response, nil
	}
	if _, err := cluster.ReadAnswer(response); err != nil {
		return nil, err
	}

	switch waited, err := s.AfterDelete(request.Context(), ref); {
	case err != nil:
		return refusal(request, err), nil
	case waited:
		return cluster.Answer(request, cluster.NotFoundStatus(ref)), nil // So the provider has nothing to wait for.
	default:
		return response, nil
	}
}

// refusal is an answer that no client sends its request again for.
func refusal(request *http.Request, err error) *http.Response {
	status := cluster.FailureStatus(http.StatusMethodNotAllowed, metav1.StatusReasonMethodNotAllowed, err.Error())
	return cluster.Answer(request, status)
}

func isApply(request *http.Request) bool {
	return types.PatchType(request.Header.Get("Content-Type")) == types.ApplyYAMLPatchType
}

func (s *interceptor) patch(request *http.Request, ref object.Ref) error {
	switch {
	case !isApply(request):
		return nil
	case !cluster.Writes(request):
		return s.noteDryRun(request)
	case s.Patch != nil && request.URL.Query().Get("fieldManager") != s.Manager:
		return s.interceptPatch(request, ref)
	default:
		return s.makeExact(request, ref)
	}
}

func (s *interceptor) interceptPatch(request *http.Request, ref object.Ref) error {
	sent, err := cluster.ReadApply(request)
	if err != nil {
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

func (s *interceptor) noteDryRun(request *http.Request) error {
	if s.SentAsDryRun == nil {
		return nil
	}
	body, err := cluster.ReadBody(request)
	if err != nil {
		return err
	}

	sent := &object.Object{}
	if yaml.Unmarshal(text.EscapeForYAML(body), sent) == nil {
		s.SentAsDryRun(sent)
	}
	return nil
}

func (s *interceptor) makeExact(request *http.Request, ref object.Ref) error {
	if s.Exact == nil {
		return nil
	}
	apply, ok := s.Exact(ref)
	if !ok {
		return nil
	}

	setForce(request, apply.Force)
	return cluster.SetBody(request, apply.Object.Object)
}
