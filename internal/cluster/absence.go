package cluster

import (
	"fmt"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/policy"
)

// CheckNotFound lets a 404 for an object stand only if it is the API server's word that there is no such object or kind.
// Clients take any 404 for that, and a proxy gives one when it has lost its route.
func (c *Client) CheckNotFound(request *http.Request, response *http.Response) (*http.Response, error) {
	if response.StatusCode != http.StatusNotFound {
		return response, nil
	}
	target, err := c.TargetOf(request)
	if err != nil {
		return nil, err
	}
	if target.Ref.Kind == "" || target.Ref.Name == "" {
		return response, nil
	}

	body, err := ReadAnswer(response)
	if err != nil || namesObject(body, target.Ref.Name) {
		return response, err
	}
	// For a version or kind that has gone since discovery, the API server itself gives a bare 404.
	if c.Discover(request.Context()) == nil && !c.API().Kinds[target.Ref.GroupKind()].Serves(target.Version) {
		return response, nil
	}

	message := fmt.Sprintf("something answered 404 for %s in the API server's place", target.Ref)
	return Answer(request, FailureStatus(http.StatusMisdirectedRequest, metav1.StatusReasonUnknown, message)), nil
}

// namesObject reads a NotFound in JSON or protobuf.
func namesObject(answer []byte, name string) bool {
	var status metav1.Status
	if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(answer, nil, &status); err != nil {
		return false
	}
	return status.Details != nil && status.Details.Name == name
}

// neverCurrent is a resource version that no object has. The server ignores it in an apply that makes an object, and answers
// any other with a conflict.
const neverCurrent = "1"

// applyIfAbsent sends an apply so that it can only create. If the name is taken, the permit decides by what has it.
func (t *transport) applyIfAbsent(request *http.Request, write policy.Write, target Target) (*http.Response, error) {
	create, err := withResourceVersion(request, neverCurrent)
	if err != nil {
		return nil, err
	}
	response, err := t.write(create, write, "")
	if err != nil || response.StatusCode < http.StatusConflict {
		return response, err
	}

	// The server may find the apply invalid for the object that is there, before it compares the versions.
	write.Looked = true
	if write.Live, err = t.reader.Get(request.Context(), write.Ref, target.Version); err != nil {
		return nil, err
	}
	if write.Live == nil {
		return response, nil
	}
	return t.follow(request, write, t.permit.Rule(write))
}

func withResourceVersion(apply *http.Request, version string) (*http.Request, error) {
	if _, err := ReadBody(apply); err != nil {
		return nil, err
	}

	versioned := apply.Clone(apply.Context())
	var err error
	if versioned.Body, err = apply.GetBody(); err != nil {
		return nil, err
	}
	return versioned, editMetadata(versioned, func(sent *object.Object) { sent.SetResourceVersion(version) })
}

// editMetadata is for an apply or a merge patch.
func editMetadata(request *http.Request, edit func(*object.Object)) error {
	sent, err := ReadApply(request)
	if err != nil {
		return err
	}

	edit(sent)
	if err := SetBody(request, sent.Object); err != nil {
		return err
	}
	return escapeForYAML(request)
}
