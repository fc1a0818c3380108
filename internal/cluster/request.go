package cluster

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/belay/belay/internal/model/object"
)

// Writes reports whether a request may change anything.
func Writes(r *http.Request) bool {
	switch r.Method {
	case http.MethodGet, http.MethodHead:
		return false
	case http.MethodDelete:
		return true // With options in its body, the server does not look at the query.
	default:
		return r.URL.Query().Get("dryRun") != metav1.DryRunAll && !isReview(r)
	}
}

// isReview reports whether a POST only asks who the account is, or what an account may do.
func isReview(r *http.Request) bool { return reviewPath.MatchString(r.URL.Path) }

var reviewPath = regexp.MustCompile(`/apis/(authentication\.k8s\.io/v1/selfsubjectreviews|` +
	`authorization\.k8s\.io/v1/(self|namespaces/[^/]+/local)?subjectaccessreviews)$`)

// Target is what a request is about. Ref has no Name for a collection, and no Kind for anything but objects themselves.
type Target struct {
	Ref     object.Ref
	Version string
	// Unserved is set if the path is that of an object, but of no kind that the cluster serves.
	Unserved bool
}

// TargetOf reads a request's path as the API server will.
func (c *Client) TargetOf(r *http.Request) (Target, error) {
	// A server behind a gateway has a path of its own.
	bare := &http.Request{Method: http.MethodGet, URL: &url.URL{Path: strings.TrimPrefix(r.URL.Path, c.pathPrefix)}}
	parser := request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
	info, err := parser.NewRequestInfo(bare)
	isOfResource := err == nil && info.IsResourceRequest
	if !isOfResource || info.Subresource != "" {
		return Target{Ref: object.Ref{Name: bare.URL.Path}}, err
	}

	resource := schema.GroupResource{Group: info.APIGroup, Resource: info.Resource}
	kind, known := c.API().byResource[resource]
	if !known {
		// The kind has come during this run.
		if err := c.Discover(r.Context()); err != nil {
			return Target{}, c.Explain(err)
		}
		kind, known = c.API().byResource[resource]
	}

	ref := object.Ref{Group: info.APIGroup, Kind: kind.Kind, Name: info.Name}
	if kind.Namespaced {
		ref.Namespace = info.Namespace
	}
	return Target{Ref: ref, Version: info.APIVersion, Unserved: !known}, nil
}

// ReadBody returns a request's body, and leaves it to be read again.
func ReadBody(r *http.Request) ([]byte, error) {
	if r.Body == nil || r.Body == http.NoBody {
		return nil, nil
	}
	body, err := io.ReadAll(r.Body)
	if err := errors.Join(err, r.Body.Close()); err != nil {
		return nil, err
	}
	setBytes(r, body)
	return body, nil
}

// ReadObject returns the object or merge patch in a request's body, which is JSON or protobuf. It is nil for a JSON patch.
func ReadObject(r *http.Request) (*object.Object, error) {
	body, err := ReadBody(r)
	if err != nil {
		return nil, err
	}

	sent := &object.Object{}
	if bytes.HasPrefix(body, []byte("{")) {
		return sent, utiljson.Unmarshal(body, &sent.Object)
	}
	if r.Header.Get("Content-Type") != runtime.ContentTypeProtobuf {
		return nil, nil
	}

	typed, kind, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	if err != nil {
		return nil, err
	}
	if sent.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(typed); err != nil {
		return nil, err
	}
	sent.SetGroupVersionKind(*kind)
	return sent, nil
}

// SetBody makes a value, as JSON, a request's body.
func SetBody(r *http.Request, value any) error {
	body, err := json.Marshal(value)
	setBytes(r, body)
	return err
}

func setBytes(r *http.Request, body []byte) {
	r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	r.Body = io.NopCloser(bytes.NewReader(body))
	r.ContentLength = int64(len(body))
	r.TransferEncoding = nil
}

// ReadAnswer returns a response's body, and leaves it to be read again.
func ReadAnswer(response *http.Response) ([]byte, error) {
	body, err := io.ReadAll(response.Body)
	err = errors.Join(err, response.Body.Close())
	response.Body = io.NopCloser(bytes.NewReader(body))
	return body, err
}

// FailureStatus is a failure as the API server words one.
func FailureStatus(code int32, reason metav1.StatusReason, message string) metav1.Status {
	return metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status: metav1.StatusFailure, Code: code, Reason: reason, Message: message}
}

// NotFoundStatus says that an object does not exist.
func NotFoundStatus(ref object.Ref) metav1.Status {
	return FailureStatus(http.StatusNotFound, metav1.StatusReasonNotFound, ref.String()+" not found")
}

// Answer is a response in the API server's place.
func Answer(r *http.Request, status metav1.Status) *http.Response {
	body, _ := json.Marshal(status) // It holds only strings and numbers.
	return &http.Response{StatusCode: int(status.Code), Request: r, Header: http.Header{"Content-Type": {"application/json"}},
		Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body))}
}

// logRequest leaves out headers and bodies, and all of the query but whether it is a dry run or a watch.
func logRequest(logger *slog.Logger, r *http.Request, response *http.Response, took time.Duration) {
	if !logger.Enabled(r.Context(), slog.LevelDebug) {
		return
	}

	attributes := []any{"method", r.Method, "path", r.URL.Path, "by", strings.SplitN(r.UserAgent(), "/", 2)[0], "took", took}
	for _, name := range []string{"dryRun", "watch"} {
		if r.URL.Query().Has(name) {
			attributes = append(attributes, name, true)
		}
	}
	status := "none"
	if response != nil {
		status = strconv.Itoa(response.StatusCode)
	}
	logger.Debug("cluster", append(attributes, "status", status)...)
}

// ReadApply returns the object in the body of a server-side apply, which is JSON or YAML.
func ReadApply(r *http.Request) (*object.Object, error) {
	body, err := ReadBody(r)
	if err != nil {
		return nil, err
	}

	decode := utilyaml.Unmarshal
	if bytes.HasPrefix(body, []byte("{")) {
		decode = utiljson.Unmarshal // YAML takes fewer characters, and ten times as long.
	}
	sent := &object.Object{}
	if err := decode(body, &sent.Object); err != nil {
		return nil, fmt.Errorf("cannot read an apply: %w", err)
	}
	return sent, nil
}
