package cluster

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/grace"
	"github.com/belay/belay/internal/base/https"
)

const (
	// An answer must begin within answerLimit. The API server itself gives up on a write after 34 seconds.
	answerLimit = 40 * time.Second
	// A request must end within requestLimit, with all its attempts, unless its answer is a stream.
	requestLimit = 2 * time.Minute
)

// progress is how far an attempt has come. It travels in the request's context, through client-go's wrappers that
// add the credentials.
type progress struct{ authenticated, sent atomic.Bool }

type progressKey struct{}

// wire is the last step before the network.
type wire struct {
	next   http.RoundTripper
	lease  func(context.Context) error
	logger *slog.Logger
}

// RoundTrip checks the lease last of all, since the process may have been paused at any point before.
func (w wire) RoundTrip(request *http.Request) (*http.Response, error) {
	come, _ := request.Context().Value(progressKey{}).(*progress)
	come.authenticated.Store(true)
	if w.lease != nil {
		if err := w.lease(request.Context()); err != nil {
			return nil, err
		}
	}

	come.sent.Store(true)
	started := time.Now()
	response, err := w.next.RoundTrip(request)
	logRequest(w.logger, request, response, time.Since(started))
	if err == nil && downgrades(request, response) {
		_ = response.Body.Close()
		return nil, fault.Because(https.ErrDowngrade, fault.TLS, "%s: %v", response.Header.Get("Location"), https.ErrDowngrade)
	}
	return response, err
}

// downgrades reports whether an answer would have the request sent again in clear, with its credentials.
func downgrades(request *http.Request, response *http.Response) bool {
	location, err := response.Location()
	if err != nil || response.StatusCode/100 != 3 {
		return false
	}
	return request.URL.Scheme == "https" && location.Scheme != "https"
}

// attempt sends a request once, and reads the whole answer unless that is a stream. sent is false if the request
// cannot have left this process.
func (t *transport) attempt(request *http.Request, deadline time.Time) (response *http.Response, sent bool, err error) {
	come := &progress{}
	ctx, cancel := context.WithCancelCause(context.WithValue(request.Context(), progressKey{}, come))
	timer := time.AfterFunc(min(answerLimit, time.Until(deadline)), func() { cancel(context.DeadlineExceeded) })
	defer timer.Stop()

	request, err = replay(ctx, request)
	if err == nil {
		// client-go runs a credential plugin without the request's context.
		response, err = grace.Await(ctx, func() (*http.Response, error) { return t.next.RoundTrip(request) })
	}
	if err == nil && streams(request) {
		response.Body = cancellingBody{response.Body, cancel}
		return response, true, nil
	}
	defer cancel(nil)

	if err == nil {
		timer.Reset(time.Until(deadline))
		err = readWithinBudget(ctx, response)
	}
	switch {
	case err == nil:
		return response, true, nil
	case !errors.Is(context.Cause(ctx), context.DeadlineExceeded):
		return nil, come.sent.Load(), err
	case !come.authenticated.Load():
		source := credentialSource(t.reader.bare, t.reader.Config.Host)
		return nil, false, fault.Because(err, fault.Timeout, "%s timed out: it gave no credentials", source)
	default:
		return nil, come.sent.Load(), context.DeadlineExceeded
	}
}

// replay returns a copy of a request with its body unread. HTTP/2 too needs GetBody, to send a request again when the
// server closes the connection with GOAWAY.
func replay(ctx context.Context, request *http.Request) (copied *http.Request, err error) {
	copied = request.Clone(ctx)
	if request.GetBody != nil {
		copied.Body, err = request.GetBody()
	}
	return copied, err
}

func streams(request *http.Request) bool {
	query := request.URL.Query()
	isEndless := query.Has("watch") || query.Has("follow")
	return isEndless || strings.HasSuffix(request.URL.Path, "/log")
}

type cancellingBody struct {
	io.ReadCloser
	cancel context.CancelCauseFunc
}

func (b cancellingBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

func credentialSource(config *rest.Config, host string) string {
	if plugin := config.ExecProvider; plugin != nil {
		return "the credential plugin " + plugin.Command
	}
	return "the login for " + host
}

// errOverBudget ends a read whose answers are larger than they are worth.
var errOverBudget = errors.New("the answer is larger than its budget")

type budgetKey struct{}

// withBudget bounds the bytes of all the answers that are read, one after another, with the context.
func withBudget(ctx context.Context, bytes int64) context.Context {
	return context.WithValue(ctx, budgetKey{}, &bytes)
}

func readWithinBudget(ctx context.Context, response *http.Response) error {
	left, bounded := ctx.Value(budgetKey{}).(*int64)
	if bounded && response.StatusCode == http.StatusOK {
		response.Body = http.MaxBytesReader(nil, response.Body, *left)
	}

	body, err := ReadAnswer(response)
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return errOverBudget
	}
	if bounded {
		*left -= int64(len(body))
	}
	return err
}
