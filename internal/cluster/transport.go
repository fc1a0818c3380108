package cluster

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/policy"
)

// Access is what lets a client do more than read.
type Access struct {
	// Permit is nil if nothing may be written.
	Permit *policy.Permit
	// Lease returns nil if the stack's lease is surely still held. It is asked before every request.
	Lease func(context.Context) error
}

// transport is the one way to the cluster for every request, the engine's and belay's own. It lets through what
// changes nothing, and of the rest only what the permit admits.
type transport struct {
	// next adds the credentials.
	next   http.RoundTripper
	permit *policy.Permit
	// reader looks at objects for the permit.
	reader  *Client
	traffic *Traffic
}

// RoundTrip answers a refusal as the API server would, so that no client sends it again.
func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.pass(request.Clone(request.Context()))
	isAnsweredWrite := err == nil && request.Method != http.MethodGet
	if isAnsweredWrite && t.reader.options.Warn != nil {
		t.passOnWarnings(request, response)
	}
	return response, err
}

func (t *transport) passOnWarnings(request *http.Request, response *http.Response) {
	warnings, _ := utilnet.ParseWarningHeaders(response.Header.Values("Warning")) // Those that do parse are still of use.
	if len(warnings) == 0 {
		return
	}

	target, _ := t.reader.TargetOf(request) // Without it, the warning is about no object.
	for _, warning := range warnings {
		t.reader.options.Warn(target.Ref, warning.Text)
	}
}

func (t *transport) pass(request *http.Request) (*http.Response, error) {
	if err := escapeForYAML(request); err != nil {
		return nil, err
	}
	if !Writes(request) {
		return t.send(request)
	}

	write, target, err := t.parse(request)
	if err != nil {
		return nil, err
	}
	ruling, err := t.rule(request.Context(), write, target)
	if err != nil {
		return nil, err
	}
	if ruling.IfAbsent {
		return t.applyIfAbsent(request, write, target)
	}
	return t.follow(request, write, ruling)
}

func (t *transport) follow(request *http.Request, write policy.Write, ruling policy.Ruling) (*http.Response, error) {
	switch ruling.Decision {
	case policy.Admit:
		return t.write(request, write, ruling.UID)
	case policy.Absent:
		return Answer(request, NotFoundStatus(write.Ref)), nil
	default:
		t.traffic.block(write)
		message := fmt.Sprintf("belay blocked the %s of %s, which is not in the plan", write.Verb, write.Ref)
		return Answer(request, FailureStatus(http.StatusMethodNotAllowed, metav1.StatusReasonMethodNotAllowed, message)), nil
	}
}

// escapeForYAML is for an apply in JSON, which the server reads as YAML.
func escapeForYAML(request *http.Request) error {
	if request.Header.Get("Content-Type") != string(types.ApplyPatchType) {
		return nil
	}

	body, err := ReadBody(request)
	if bytes.HasPrefix(body, []byte("{")) {
		setBytes(request, text.EscapeForYAML(body))
	}
	return err
}

// parse leaves the request's body to be read again. A request that is not about one object gets a Ref that no permit names.
func (t *transport) parse(request *http.Request) (write policy.Write, target Target, err error) {
	target, err = t.reader.TargetOf(request)
	if err != nil {
		return write, target, err
	}

	body, err := ReadBody(request)
	if err != nil {
		return write, target, err
	}

	write = policy.Write{Verb: policy.Update, Ref: target.Ref}
	if sent := metadataIn(body); sent != nil {
		write.Body = &object.Object{}
		write.Body.SetName(sent.GetName())
		write.Body.SetAnnotations(sent.GetAnnotations())
	}

	switch request.Method {
	case http.MethodPost:
		write.Verb = policy.Create
		if write.Body != nil && write.Ref.Name == "" {
			write.Ref.Name = write.Body.GetName()
		}
	case http.MethodDelete:
		write.Verb = policy.Delete
	}
	if request.Header.Get("Content-Type") == string(types.ApplyPatchType) {
		write.Manager = managerOf(request)
	}
	return write, target, nil
}

// metadataIn reads JSON, YAML or protobuf. It returns nil for a body that is no object, such as a JSON patch.
func metadataIn(body []byte) metav1.Object {
	var partial metav1.PartialObjectMetadata
	if json.Unmarshal(body, &partial) == nil || yaml.Unmarshal(body, &partial) == nil {
		return &partial
	}

	decoded, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	if err != nil {
		return nil
	}
	found, _ := meta.Accessor(decoded) // It is nil for what has no metadata.
	return found
}

func (t *transport) rule(ctx context.Context, write policy.Write, target Target) (policy.Ruling, error) {
	if target.Unserved {
		return policy.Ruling{Decision: policy.Absent}, nil // As the server would say. The provider then tries a create again.
	}
	isOfCollection := write.Ref.Name == "" && write.Verb != policy.Create
	if write.Ref.Kind == "" || isOfCollection {
		return policy.Ruling{Decision: policy.Refuse}, nil
	}

	ruling := t.permit.Rule(write)
	if ruling.Decision != policy.Look {
		return ruling, nil
	}

	live, err := t.reader.Get(ctx, write.Ref, target.Version)
	if err != nil {
		return ruling, err
	}
	write.Looked = true
	write.Live = live
	return t.permit.Rule(write), nil
}

func (t *transport) write(request *http.Request, write policy.Write, uid string) (*http.Response, error) {
	if err := requireUID(request, uid); err != nil {
		return nil, err
	}
	// A JSON patch only moves fields between managers.
	if types.PatchType(request.Header.Get("Content-Type")) == types.JSONPatchType {
		return t.send(request)
	}

	request.Header.Del("Accept-Encoding") // So that the answer can be read.
	t.traffic.send(write.Ref)
	response, err := t.send(request)
	if write.Verb != policy.Delete {
		t.traffic.ended(write.Ref, response)
	}
	if err != nil {
		return nil, err
	}

	if write.Verb == policy.Delete {
		return t.reader.CheckNotFound(request, explainSwap(request, response, write.Ref))
	}
	return response, t.keepAnswer(response, write)
}

// requireUID makes a write fail unless the object is the very one that was planned.
func requireUID(request *http.Request, uid string) error {
	switch {
	case request.Method == http.MethodDelete:
		return requireUIDOfDelete(request, uid)
	case uid == "", request.Method != http.MethodPatch:
		return nil // A PUT has the version that was read.
	case types.PatchType(request.Header.Get("Content-Type")) == types.JSONPatchType:
		return nil
	default:
		return editMetadata(request, func(sent *object.Object) { sent.SetUID(types.UID(uid)) })
	}
}

func requireUIDOfDelete(request *http.Request, uid string) error {
	body, err := ReadBody(request)
	if err != nil {
		return err
	}

	var options metav1.DeleteOptions
	if len(body) > 0 && json.Unmarshal(body, &options) != nil {
		if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, &options); err != nil {
			return fmt.Errorf("cannot read the options of a delete: %w", err)
		}
	}

	options.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"}
	options.Preconditions = cmp.Or(options.Preconditions, &metav1.Preconditions{})
	options.Preconditions.UID = ptr.To(types.UID(uid))
	request.Header.Set("Content-Type", "application/json")
	return SetBody(request, options)
}

// explainSwap words the failure of the precondition. The server's own message gives only two UIDs.
func explainSwap(request *http.Request, response *http.Response, ref object.Ref) *http.Response {
	if response.StatusCode != http.StatusConflict {
		return response
	}
	body, err := ReadAnswer(response)
	if err != nil || !bytes.Contains(body, []byte("UID in")) {
		return response
	}

	message := fmt.Sprintf("someone has put another object in the place of %s since the plan, and belay did not delete that", ref)
	return Answer(request, FailureStatus(http.StatusConflict, metav1.StatusReasonConflict, message))
}

func (t *transport) keepAnswer(response *http.Response, write policy.Write) error {
	if response.StatusCode >= 300 {
		return nil
	}
	if release, _ := object.RecordOf(write.Ref); !release.IsZero() {
		t.traffic.noteRecord(release, response)
		return nil
	}

	body, err := ReadAnswer(response)
	if err != nil {
		return err
	}
	t.traffic.answer(write.Ref, body)

	if write.Verb != policy.Create && response.StatusCode != http.StatusCreated {
		return nil
	}
	created := t.traffic.Answer(write.Ref)
	t.permit.Created(write.Ref, object.UID(created))
	if write.Verb == policy.Create {
		t.traffic.noteCreated(created)
	}
	return nil
}
