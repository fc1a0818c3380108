package clustertest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/belay/belay/internal/model/object"
)

func readBody(request *http.Request) ([]byte, error) {
	if request.Body == nil {
		return nil, nil
	}
	body, err := io.ReadAll(request.Body)
	return body, errors.Join(err, request.Body.Close())
}

// decodeObject reads a body in JSON, YAML or protobuf.
func decodeObject(request *http.Request, body []byte) (*object.Object, error) {
	sent := &object.Object{}
	var err error
	switch request.Header.Get("Content-Type") {
	case runtime.ContentTypeProtobuf:
		return decodeProtobuf(body)
	case runtime.ContentTypeJSON:
		err = utiljson.Unmarshal(body, &sent.Object)
	default:
		err = utilyaml.Unmarshal(body, &sent.Object)
	}
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return sent, nil
}

func decodeProtobuf(body []byte) (*object.Object, error) {
	typed, kind, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	sent := untyped(typed)
	sent.SetGroupVersionKind(*kind)
	return sent, nil
}

// decodeInto reads a body into a Go type. An empty one leaves the value as it is.
func decodeInto(request *http.Request, body []byte, into any) error {
	if len(body) == 0 {
		return nil
	}
	sent, err := decodeObject(request, body)
	if err != nil {
		return err
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(sent.Object, into)
}

// respond answers in JSON, which every client accepts.
func respond(request *http.Request, code int, value any) *http.Response {
	return page(request, code, runtime.ContentTypeJSON, must(json.Marshal(value)))
}

func page(request *http.Request, code int, contentType string, body []byte) *http.Response {
	return &http.Response{
		StatusCode: code, Status: fmt.Sprint(code, " ", http.StatusText(code)), Request: request,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: http.Header{"Content-Type": {contentType}, "Date": {time.Now().UTC().Format(http.TimeFormat)}},
		Body:   io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}
}

// noSuchPath is the API server's answer for a kind that it does not serve. It names no object.
func noSuchPath(request *http.Request) *http.Response {
	return page(request, http.StatusNotFound, "text/plain; charset=utf-8", []byte("404 page not found\n"))
}

// failure words an error as a Status. As in the API server, one that has none of its own is a 500.
func failure(request *http.Request, err error) *http.Response {
	status := metav1.Status{Status: metav1.StatusFailure, Code: http.StatusInternalServerError, Message: err.Error()}
	if known, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status = known.ErrStatus
	}
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	return respond(request, int(status.Code), status)
}
