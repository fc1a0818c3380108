package orchestrator_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/internal/store/bucket"
	"github.com/belay/belay/internal/store/bucket/buckettest"
)

var errDead = errors.New("the run is dead")

// request is one to the cluster or to the backend.
type request struct {
	// method is HTTP's, also for the backend, whose path is a key.
	method, path string
	// http is nil for the backend, and data is what is written there.
	http *http.Request
	data []byte
	// abandoned is closed once its sender no longer waits for an answer.
	abandoned <-chan struct{}
}

func (r request) String() string {
	if r.toCluster() && r.http.URL.Query().Has("dryRun") {
		return r.method + " " + r.path + " as a dry run"
	}
	return r.method + " " + r.path
}

func (r request) toCluster() bool { return r.http != nil }

func (r request) toBackend() bool { return r.http == nil }

func (r request) fromProvider() bool {
	return r.toCluster() && !strings.HasPrefix(r.http.UserAgent(), "belay/")
}

func (r request) isAboutLease() bool { return r.toBackend() && strings.Contains(r.path, "/lease") }

// writes reports whether a request changes the cluster or the stack's records. A claim on the lease does neither.
func (r request) writes() bool {
	if r.method == http.MethodGet || r.isAboutLease() {
		return false
	}
	return r.toBackend() || !r.http.URL.Query().Has("dryRun") && !strings.HasSuffix(r.path, "reviews")
}

func (r request) writesCluster() bool { return r.toCluster() && r.writes() }

// matcher picks requests. Those that take a part pick the ones to the cluster whose path has it.
type matcher func(request) bool

func on(part string) matcher {
	return func(r request) bool { return r.toCluster() && strings.Contains(r.path, part) }
}

func toProvider(part string) matcher {
	return func(r request) bool { return on(part)(r) && r.fromProvider() }
}

func providerWrites(part string) matcher {
	return func(r request) bool { return toProvider(part)(r) && r.writes() }
}

func deletes(part string) matcher {
	return func(r request) bool { return on(part)(r) && r.method == http.MethodDelete }
}

// answer takes the cluster's place, as those of clustertest do. For the backend, any answer is an error.
type answer = clustertest.Answer

// interceptor sees each request of a run. It returns nil to let that through, and may call send to have it take effect first.
type interceptor func(r request, send func()) answer

// answering has every request that matches get an answer, and never arrive.
func answering(match matcher, instead answer) interceptor {
	return func(r request, _ func()) answer {
		if match(r) {
			return instead
		}
		return nil
	}
}

// rejectsWith answers as an admission webhook that refuses.
func rejectsWith(message string) answer {
	return func(*http.Request) (*http.Response, error) {
		recorded := httptest.NewRecorder()
		recorded.Header().Set("Content-Type", "application/json")
		recorded.WriteHeader(http.StatusForbidden)
		_, _ = fmt.Fprintf(recorded, `{"kind":"Status","apiVersion":"v1","status":"Failure","code":403,"message":%q}`, message)
		return recorded.Result(), nil
	}
}

// beforeFirst does something, which must take no time, just before the first request that matches arrives.
func (p *project) beforeFirst(match matcher, act func()) {
	once := sync.OnceFunc(act)
	p.fault = func(r request, _ func()) answer {
		if match(r) {
			once()
		}
		return nil
	}
}

// holdAt holds the requests that match until release is called. reached is closed by the first.
func (p *project) holdAt(match matcher) (reached <-chan struct{}, release func()) {
	arrived, open := make(chan struct{}), make(chan struct{})
	announce := sync.OnceFunc(func() { close(arrived) })
	p.fault = func(r request, _ func()) answer {
		if match(r) {
			announce()
			select {
			case <-open:
			case <-r.abandoned:
			}
		}
		return nil
	}
	return arrived, sync.OnceFunc(func() { close(open) })
}

// reach waits for a channel of holdAt, and then for the run to do all that it can besides.
func (p *project) reach(reached <-chan struct{}) {
	p.t.Helper()
	select {
	case <-reached:
		time.Sleep(time.Second)
	case <-time.After(time.Minute):
		p.t.Fatal("the request to hold never came")
	}
}

// wire is one run's way to the cluster and the backend.
type wire struct {
	cluster   http.RoundTripper
	backend   bucket.Bucket
	intercept interceptor
	// alive ends with cut.
	alive context.Context
	cut   func()

	mu       sync.Mutex
	requests []request
}

func newWire(cluster http.RoundTripper, backend bucket.Bucket, intercept interceptor) *wire {
	w := &wire{cluster: cluster, backend: backend, intercept: intercept}
	w.alive, w.cut = context.WithCancel(context.Background())
	return w
}

// sent returns the requests that have arrived.
func (w *wire) sent() []request {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.requests)
}

// pass has deliver called unless the request is lost. It returns nil if what that has found is to be the answer.
func (w *wire) pass(ctx context.Context, r request, deliver func()) answer {
	waiting, abandon := context.WithCancel(ctx)
	defer abandon()
	defer context.AfterFunc(w.alive, abandon)()
	r.abandoned = waiting.Done()

	send := sync.OnceFunc(func() {
		if w.lost(ctx) == nil {
			w.note(r)
			deliver()
		}
	})
	if w.intercept != nil && w.lost(ctx) == nil {
		if instead := w.intercept(r, send); instead != nil {
			return instead
		}
	}
	send()
	return w.lost(ctx)
}

func (w *wire) lost(ctx context.Context) answer {
	err := ctx.Err()
	if w.alive.Err() != nil {
		err = errDead
	}
	if err == nil {
		return nil
	}
	return func(*http.Request) (*http.Response, error) { return nil, err }
}

func (w *wire) note(r request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.requests = append(w.requests, r)
}

func (w *wire) RoundTrip(r *http.Request) (response *http.Response, err error) {
	instead := w.pass(r.Context(), request{method: r.Method, path: r.URL.Path, http: r}, func() {
		response, err = w.cluster.RoundTrip(r) //nolint:bodyclose // It is returned, or closed below.
	})
	if instead == nil {
		return response, err
	}
	if response != nil {
		_ = response.Body.Close() // It is in memory.
	}
	return instead(r)
}

// backendWire is the wire as a bucket.
type backendWire struct{ wire *wire }

func viaWire[T any](ctx context.Context, w *wire, r request, do func() (T, error)) (value T, err error) {
	if instead := w.pass(ctx, r, func() { value, err = do() }); instead == nil {
		return value, err
	}

	var none T
	if err := ctx.Err(); err != nil {
		return none, err
	}
	return none, buckettest.ErrDown
}

func (b backendWire) Read(ctx context.Context, key string) ([]byte, error) {
	return viaWire(ctx, b.wire, request{method: http.MethodGet, path: key}, func() ([]byte, error) {
		return b.wire.backend.Read(ctx, key)
	})
}

func (b backendWire) ReadHead(ctx context.Context, key string, n int64) ([]byte, error) {
	return viaWire(ctx, b.wire, request{method: http.MethodGet, path: key}, func() ([]byte, error) {
		return b.wire.backend.ReadHead(ctx, key, n)
	})
}

func (b backendWire) List(ctx context.Context, prefix string) ([]bucket.Item, error) {
	return viaWire(ctx, b.wire, request{method: http.MethodGet, path: prefix}, func() ([]bucket.Item, error) {
		return b.wire.backend.List(ctx, prefix)
	})
}

func (b backendWire) Write(ctx context.Context, key string, data []byte) error {
	_, err := viaWire(ctx, b.wire, request{method: http.MethodPut, path: key, data: data}, func() (any, error) {
		return nil, b.wire.backend.Write(ctx, key, data)
	})
	return err
}

func (b backendWire) Delete(ctx context.Context, key string) error {
	_, err := viaWire(ctx, b.wire, request{method: http.MethodDelete, path: key}, func() (any, error) {
		return nil, b.wire.backend.Delete(ctx, key)
	})
	return err
}

func (b backendWire) Sync(ctx context.Context, key string) error {
	return b.wire.backend.Sync(ctx, key)
}
