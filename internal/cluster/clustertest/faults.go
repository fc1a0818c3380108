package clustertest

import (
	"math"
	"net"
	"net/http"
	"sync"
	"syscall"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Forever is the Times of a fault that never passes. With Dropped, the cluster is dead from then on.
const Forever = math.MaxInt

// Fault is what happens to some requests. The zero value drops the next one.
type Fault struct {
	// Match, if set, picks the requests that count.
	Match func(*http.Request) bool
	// Skip is how many of them pass first, and Times how many are then struck. The default is one.
	Skip, Times int
	// After has the first request that is struck take effect, so that only its answer is lost.
	After bool
	// Answer takes the server's place: Dropped, which is the default, ForeignNotFound, a Status, or another Server's RoundTrip.
	Answer Answer
}

// Faults is a network that fails as scripted. It is an http.RoundTripper, and safe for concurrent use.
type Faults struct {
	next http.RoundTripper

	mu       sync.Mutex
	fault    *Fault
	matched  int
	struck   int
	requests int
}

// NewFaults returns a sound network in front of a server.
func NewFaults(next http.RoundTripper) *Faults { return &Faults{next: next} }

// Inject replaces the script. It counts from the next request.
func (f *Faults) Inject(fault Fault) {
	if fault.Answer == nil {
		fault.Answer = Dropped
	}
	fault.Times = max(fault.Times, 1)

	f.mu.Lock()
	defer f.mu.Unlock()
	f.fault = &fault
	f.matched = 0
	f.struck = 0
}

// Heal makes the network sound again.
func (f *Faults) Heal() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.fault = nil
}

// Requests returns how many requests have come in all.
func (f *Faults) Requests() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.requests
}

// Struck returns how many requests the last fault has struck.
func (f *Faults) Struck() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.struck
}

// RoundTrip passes a request on, unless the fault strikes it.
func (f *Faults) RoundTrip(request *http.Request) (*http.Response, error) {
	fault, struck := f.strike(request)
	if !struck {
		return f.next.RoundTrip(request)
	}

	if fault.After {
		lost, err := f.next.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		_ = lost.Body.Close() // It is in memory.
	}
	return fault.Answer(request)
}

func (f *Faults) strike(request *http.Request) (Fault, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.requests++
	if f.fault == nil {
		return Fault{}, false
	}

	fault := *f.fault
	if fault.Match != nil && !fault.Match(request) {
		return Fault{}, false
	}
	f.matched++
	if f.matched <= fault.Skip || f.struck >= fault.Times {
		return Fault{}, false
	}

	f.struck++
	fault.After = fault.After && f.struck == 1
	return fault, true
}

// Dropped answers with a connection that is reset.
func Dropped(*http.Request) (*http.Response, error) {
	return nil, &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}
}

// ForeignNotFound answers with the 404 page of a proxy that has lost its route.
func ForeignNotFound(request *http.Request) (*http.Response, error) {
	return page(request, http.StatusNotFound, "text/html", []byte("<html><body><h1>404 Not Found</h1></body></html>")), nil
}

// Answer takes the place of the server's.
type Answer func(*http.Request) (*http.Response, error)

// Status returns an answer that is a failure of the API server, such as 503.
func Status(code int32) Answer {
	return func(request *http.Request) (*http.Response, error) {
		status := metav1.Status{Status: metav1.StatusFailure, Code: code, Message: "scripted: " + http.StatusText(int(code))}
		return failure(request, &apierrors.StatusError{ErrStatus: status}), nil
	}
}
