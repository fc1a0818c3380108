package relay

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// Secrecy is how much of an object the provider is told. It puts all that in the state, and metadata in clear.
type Secrecy int

// Each keeps back what the one before it does, and more.
const (
	// Whole is for an object with no secret in it. A Secret gets NoCopies at the least.
	Whole Secrecy = iota
	// NoCopies leaves out the copies of the object that other tools keep in annotations.
	NoCopies
	// NoNotes leaves out labels and annotations.
	NoNotes
	// Bare leaves nothing but the identity.
	Bare
)

// answer passes a request on, and gives the provider what it is to know of the object.
func (s *interceptor) answer(request *http.Request, target cluster.Target) (*http.Response, error) {
	if target.Ref.Name == "" || target.Ref.Kind == "" {
		return s.next.RoundTrip(request)
	}
	secrecy := s.Secrecy[target.Ref]
	if target.Ref.IsSecret() || s.Conceal[target.Ref] != nil {
		secrecy = max(secrecy, NoCopies)
	}

	if secrecy != Whole || s.ConfirmAbsence {
		request.Header.Del("Accept-Encoding") // So that the answer can be read.
	}
	response, err := s.next.RoundTrip(request)
	switch {
	case err != nil:
		return nil, err
	case response.StatusCode == http.StatusNotFound && request.Method == http.MethodGet:
		return s.notFound(request, response, target.Ref)
	case response.StatusCode == http.StatusUnprocessableEntity && request.URL.Query().Has("dryRun"):
		return response, sayImmutable(response)
	case response.StatusCode >= 300 || secrecy == Whole:
		return response, nil
	default:
		return response, s.withhold(response, target, secrecy)
	}
}

// sayImmutable adds the words by which the provider tells that a preview of a replacement has met the old object. The server has
// others for some kinds, such as a StatefulSet.
func sayImmutable(response *http.Response) error {
	body, err := cluster.ReadAnswer(response)
	var refusal apierrors.StatusError
	if err != nil || json.Unmarshal(body, &refusal.ErrStatus) != nil {
		return err
	}
	isSaid := strings.Contains(refusal.Error(), validation.FieldImmutableErrorMsg)
	if isSaid || len(plan.ImmutableFields(&refusal)) == 0 {
		return nil
	}
	refusal.ErrStatus.Message += " (" + validation.FieldImmutableErrorMsg + ")"
	return answerWith(response, refusal.ErrStatus)
}

func (s *interceptor) notFound(request *http.Request, response *http.Response, ref object.Ref) (*http.Response, error) {
	if _, written := s.written.Load(ref); s.Finished[ref] != nil && !written {
		response.StatusCode = http.StatusOK
		response.Status = ""
		response.Header = http.Header{"Content-Type": {"application/json"}}
		return response, answerWith(response, s.Finished[ref])
	}
	if s.ConfirmAbsence {
		return s.client.CheckNotFound(request, response)
	}
	return response, nil
}

func (s *interceptor) withhold(response *http.Response, target cluster.Target, secrecy Secrecy) error {
	body, err := cluster.ReadAnswer(response)
	if err != nil {
		return err
	}
	var metadata metav1.PartialObjectMetadata
	if isJSON := json.Unmarshal(body, &metadata) == nil; !isJSON || metadata.Name != target.Ref.Name {
		return nil // It is not the object, and the provider is to make of that what it would.
	}
	if secrecy == Bare {
		return answerWith(response, object.Bare(target.Ref, target.Version, string(metadata.UID)))
	}

	live := &object.Object{}
	if err := live.UnmarshalJSON(body); err != nil {
		return err
	}
	edited := object.DropCopies(live, func(annotation string) bool { return appliedByProvider(live, annotation) })
	if conceal := s.Conceal[target.Ref]; conceal != nil {
		conceal(live)
		edited = true
	}
	if secrecy == NoNotes {
		return answerWith(response, object.WithoutNotes(live))
	}
	if edited {
		return answerWith(response, live)
	}
	return nil
}

// appliedByProvider reports whether an annotation is among the inputs, where the provider would miss it.
func appliedByProvider(live *object.Object, annotation string) bool {
	return slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		ours := strings.HasPrefix(entry.Manager, object.OwnManager) || strings.HasPrefix(entry.Manager, "pulumi-kubernetes")
		return ours && object.OwnsAnnotation(entry, annotation)
	})
}

func answerWith(response *http.Response, value any) error {
	body, err := json.Marshal(value)
	response.Body = io.NopCloser(bytes.NewReader(body))
	response.ContentLength = int64(len(body))
	response.Header.Del("Content-Length")
	return err
}
