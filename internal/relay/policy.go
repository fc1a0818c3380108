package relay

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/belay/belay/internal/object"
)

// Policy says what the engine may do. The zero value admits reads and dry runs only.
type Policy struct {
	Write bool
	// Keep holds the objects that may not be deleted. Others may: Helm removes its hooks, which no plan lists.
	Keep map[object.Ref]bool
	// Exact holds what is sent for a server-side apply, in place of the provider's version of the object. The
	// provider drops fields that are newer than its own types, and rounds large integers.
	Exact map[object.Ref]Apply
	// Amend edits the merge patches that Helm sends.
	Amend func(ref object.Ref, patch *object.Object) *object.Object
}

// Apply is one server-side apply.
type Apply struct {
	Object *object.Object
	Force  bool
}

// Blocked returns the objects that the engine tried to delete against the plan.
func (r *Relay) Blocked() []object.Ref {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.blocked)
}

func (r *Relay) admit(request *http.Request) error {
	switch {
	case request.Method == http.MethodGet, request.Method != http.MethodDelete && request.URL.Query().Has("dryRun"):
		return nil
	case !r.policy.Write:
		return errors.New("belay lets nothing be written in this step")
	}
	resource, namespace, name := parsePath(request.URL)
	if name == "" || request.Method != http.MethodDelete && request.Method != http.MethodPatch {
		return nil
	}
	kind, ok := r.client.API().KindOf(resource)
	if !ok {
		// The kind has come during this run.
		if err := r.client.Discover(request.Context()); err != nil {
			return r.client.Explain(err)
		}
		kind, _ = r.client.API().KindOf(resource)
	}
	ref := object.Ref{Group: resource.Group, Kind: kind.Kind, Namespace: namespace, Name: name}
	if request.Method == http.MethodPatch {
		return r.amend(request, ref)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// A delete of what this run has applied is the second half of a rename that no preview could see.
	if r.policy.Keep[ref] || r.applied[ref] {
		r.blocked = append(r.blocked, ref)
		return fmt.Errorf("belay blocked the deletion of %s, which is not in the plan", ref)
	}
	return nil
}

func (r *Relay) amend(request *http.Request, ref object.Ref) error {
	var replacement *object.Object
	switch types.PatchType(request.Header.Get("Content-Type")) {
	case types.ApplyYAMLPatchType:
		r.mu.Lock()
		r.applied[ref] = true
		r.mu.Unlock()
		apply, ok := r.policy.Exact[ref]
		if !ok {
			return nil
		}
		query := request.URL.Query()
		query.Set("force", fmt.Sprint(apply.Force))
		request.URL.RawQuery, replacement = query.Encode(), apply.Object
	case types.MergePatchType, types.StrategicMergePatchType:
		if r.policy.Amend == nil {
			return nil
		}
		patch := &object.Object{}
		body, err := io.ReadAll(request.Body)
		if err := errors.Join(err, kjson.Unmarshal(body, &patch.Object)); err != nil {
			return err
		}
		replacement = r.policy.Amend(ref, patch)
	default:
		return nil
	}
	body, err := json.Marshal(replacement.Object)
	request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return err
}

// parsePath reads /api/v1/... and /apis/group/version/... The name is empty for a collection or a subresource.
func parsePath(u *url.URL) (resource schema.GroupResource, namespace, name string) {
	parts := strings.Split(strings.Trim(u.Path, "/"), "/")
	switch {
	case parts[0] == "api" && len(parts) > 2:
		parts = parts[2:]
	case parts[0] == "apis" && len(parts) > 3:
		resource.Group, parts = parts[1], parts[3:]
	default:
		return resource, "", ""
	}
	if parts[0] == "namespaces" && len(parts) > 2 {
		namespace, parts = parts[1], parts[2:]
	}
	if resource.Resource = parts[0]; len(parts) == 2 {
		name = parts[1]
	}
	return resource, namespace, name
}

func isSecret(u *url.URL) bool {
	return strings.Contains(u.Path, "/secrets/") && strings.Contains(u.Path, "/api/v1/namespaces/")
}

// scrub removes the copy of a Secret's data that kubectl keeps in an annotation. The provider would put it in the
// state in clear.
func scrub(response *http.Response) error {
	if !isSecret(response.Request.URL) {
		return nil
	}
	body, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return err
	}
	if secret := (&object.Object{}); bytes.Contains(body, []byte(corev1.LastAppliedConfigAnnotation)) && secret.UnmarshalJSON(body) == nil {
		annotations := secret.GetAnnotations()
		delete(annotations, corev1.LastAppliedConfigAnnotation)
		secret.SetAnnotations(annotations)
		if body, err = secret.MarshalJSON(); err != nil {
			return err
		}
	}
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	response.Header.Del("Content-Length")
	return nil
}
