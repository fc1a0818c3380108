package cluster

import (
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/policy"
)

// Traffic is the writes that have come to one client's transport. It implements verify.Traffic.
type Traffic struct {
	mu   sync.Mutex
	sent map[object.Ref]bool
	// unrefused holds the objects of the writes that the server has taken, or may have.
	unrefused map[object.Ref]bool
	// answers are parsed only on demand: few objects are stored as anything but what was declared.
	answers map[object.Ref][]byte
	hooks   []*object.Object
	// recorded holds the server's time of the last write to each release's records.
	recorded map[object.Ref]time.Time
	blocked  []policy.Write
}

func newTraffic() *Traffic {
	return &Traffic{
		sent:      map[object.Ref]bool{},
		unrefused: map[object.Ref]bool{},
		answers:   map[object.Ref][]byte{},
		recorded:  map[object.Ref]time.Time{},
	}
}

func (t *Traffic) send(ref object.Ref) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sent[ref] = true
	if release, _ := object.RecordOf(ref); !release.IsZero() {
		t.sent[release] = true
	}
}

// ended notes how a write has ended. response is nil if none came.
func (t *Traffic) ended(ref object.Ref, response *http.Response) {
	if response != nil && isRefusal(response.StatusCode) {
		return
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	t.unrefused[ref] = true
}

// isRefusal leaves out the codes that a proxy gives when it has lost the server's answer.
func isRefusal(code int) bool {
	isClientError := code >= http.StatusBadRequest && code < http.StatusInternalServerError
	mayBeOfProxy := code == http.StatusNotFound || code == http.StatusRequestTimeout
	return isClientError && !mayBeOfProxy
}

func (t *Traffic) answer(ref object.Ref, body []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.answers[ref] = body
}

func (t *Traffic) noteCreated(created *object.Object) {
	if object.HookEvents(created) == "" {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.hooks = append(t.hooks, created)
}

func (t *Traffic) noteRecord(release object.Ref, response *http.Response) {
	at, _ := http.ParseTime(response.Header.Get("Date")) // Without one, the time is not known.
	t.mu.Lock()
	defer t.mu.Unlock()
	t.recorded[release] = at
}

func (t *Traffic) block(write policy.Write) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.unrefused, write.Ref) // What has the name is not the run's, whatever became of an earlier try.
	t.blocked = append(t.blocked, policy.Write{Verb: write.Verb, Ref: write.Ref, Live: write.Live})
}

// Sent reports whether any write of an object, or of a release's records, was let through.
func (t *Traffic) Sent(ref object.Ref) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.sent[ref]
}

// MayHaveWritten reports whether a write of an object was let through, and not refused by the server.
func (t *Traffic) MayHaveWritten(ref object.Ref) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.unrefused[ref]
}

// Any reports whether any write was let through.
func (t *Traffic) Any() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.sent) > 0
}

// Answer returns the object as the server stored it in the last write that succeeded, or nil.
func (t *Traffic) Answer(ref object.Ref) *object.Object {
	t.mu.Lock()
	defer t.mu.Unlock()
	stored := &object.Object{}
	if stored.UnmarshalJSON(t.answers[ref]) != nil || stored.GetName() != ref.Name {
		return nil
	}
	return stored
}

// Hooks returns those that were made, in that order and as the server stored them.
func (t *Traffic) Hooks() []*object.Object {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.hooks)
}

// Recorded returns the server's time of the last write to a release's records, or the zero time.
func (t *Traffic) Recorded(release object.Ref) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.recorded[release]
}

// Blocked returns the writes that the permit refused.
func (t *Traffic) Blocked() []policy.Write {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.blocked)
}
