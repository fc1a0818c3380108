package cluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/base/fault"
)

// attempts is how often one request is sent at most. The pauses between them come to about a second and a half.
const attempts = 5

type onceKey struct{}

// Once returns a context whose requests are not sent again, so that a flaky connection shows.
func Once(ctx context.Context) context.Context { return context.WithValue(ctx, onceKey{}, true) }

// send sends a request until it gets an answer that is the API server's last word, if sending it twice does no harm.
func (t *transport) send(request *http.Request) (*http.Response, error) {
	body, err := ReadBody(request)
	if err != nil {
		return nil, err
	}
	steps := attempts
	if request.Context().Value(onceKey{}) != nil || !repeatable(request, body) {
		steps = 1
	}

	started := time.Now()
	deadline := started.Add(requestLimit)
	backoff := wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: steps}
	var response *http.Response
	tries := 0
	waitErr := wait.ExponentialBackoffWithContext(request.Context(), backoff, func(context.Context) (done bool, _ error) {
		var sent bool
		tries++
		response, sent, err = t.attempt(request, deadline) //nolint:bodyclose // It is read already, or returned.
		mayPass := sent && t.passing(response, err)
		return !mayPass || !time.Now().Before(deadline), nil
	})

	isCreate := request.Method == http.MethodPost && Writes(request)
	isRepeatedCreate := isCreate && tries > 1
	switch {
	case tries == 0:
		return nil, waitErr
	case err != nil && tries == 1:
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%w (sent %d times)", err, tries)
	case isRepeatedCreate && response.StatusCode == http.StatusConflict:
		return t.resolveCreate(request, body, response, started)
	default:
		return withoutEcho(request, body, response), nil
	}
}

// repeatable reports whether a request does the same when the server gets it twice. A delete names its object's UID.
// A second create of one name is refused, which resolveCreate looks into.
func repeatable(request *http.Request, body []byte) bool {
	switch {
	case !Writes(request):
		return true
	case request.Method == http.MethodPost:
		sent := metadataIn(body)
		return sent != nil && sent.GetName() != ""
	case types.PatchType(request.Header.Get("Content-Type")) == types.JSONPatchType:
		_, setsOnlyManagers := ManagersIn(body)
		return setsOnlyManagers || bytes.Contains(body, []byte(`"/metadata/resourceVersion"`))
	default:
		return true
	}
}

// passing reports whether an attempt met a fault of the way to the server, which the next may not.
func (t *transport) passing(response *http.Response, err error) bool {
	if errors.Is(err, errOverBudget) || errors.Is(err, context.Canceled) {
		return false
	}
	if err != nil {
		return fault.Is(t.reader.Explain(err), fault.Connection, fault.Timeout, fault.DNS)
	}
	if response.Header.Get("Retry-After") != "" {
		return false // client-go waits for as long as the server asks, and sends it again itself.
	}

	switch response.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	case http.StatusInternalServerError:
		body, _ := ReadAnswer(response) // It is in memory.
		return bytes.Contains(body, []byte("etcdserver: leader changed")) ||
			bytes.Contains(body, []byte("etcdserver: request timed out"))
	default:
		return false
	}
}

// resolveCreate reads the object that a repeated create has found in its way. If an earlier attempt made it, that is the
// answer which was lost.
func (t *transport) resolveCreate(
	create *http.Request, body []byte, conflict *http.Response, started time.Time,
) (*http.Response, error) {
	address := create.URL.JoinPath(metadataIn(body).GetName())
	address.RawQuery = ""
	read, err := http.NewRequestWithContext(create.Context(), http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	read.Header.Set("Accept", create.Header.Get("Accept"))

	found, err := t.send(read)
	if err != nil {
		return nil, fmt.Errorf("the answer to a create was lost, and so was the read after it: %w", err)
	}
	live, _ := ReadAnswer(found) // It is in memory.
	serverTime, timeErr := http.ParseTime(found.Header.Get("Date"))
	if found.StatusCode != http.StatusOK || timeErr != nil {
		return conflict, nil //nolint:nilerr // Nothing shows that the object is this create's.
	}

	if !madeBy(metadataIn(live), managerOf(create), serverTime.Add(-time.Since(started))) {
		return conflict, nil
	}
	found.StatusCode = http.StatusCreated
	found.Status = ""
	found.Request = create
	return found, nil
}

// managerOf returns the field manager that the server records for a write.
func managerOf(request *http.Request) string {
	agent, _, _ := strings.Cut(request.UserAgent(), "/")
	return cmp.Or(request.URL.Query().Get("fieldManager"), agent)
}

// madeBy reports whether a manager has made an object since a time on the server's clock, which shows whole seconds.
func madeBy(live metav1.Object, manager string, since time.Time) bool {
	if live == nil || live.GetCreationTimestamp().Time.Before(since.Truncate(time.Second)) {
		return false
	}
	return slices.ContainsFunc(live.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == manager })
}
