package clustertest

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/belay/belay/internal/model/object"
)

// stream is the body of a watch. Its reader does the work, so that the server needs no goroutine.
type stream struct {
	read   read
	ctx    context.Context
	cancel context.CancelFunc
	unread bytes.Buffer
	// next is the index of the first event that has not been looked at.
	next int
}

func (r read) watch() *http.Response {
	state := r.server.state
	body := &stream{read: r, next: len(state.events)}
	body.ctx, body.cancel = context.WithCancel(r.request.Context())

	// With no version to start from, a watch begins with what exists.
	if from, _ := strconv.Atoi(r.request.URL.Query().Get("resourceVersion")); from > 0 {
		body.next = max(from-firstRevision, 0)
	} else {
		for _, ref := range state.find(r.selects) {
			body.add(watch.Added, state.objects[ref])
		}
	}

	response := page(r.request, http.StatusOK, runtime.ContentTypeJSON, nil)
	response.Body = body
	response.ContentLength = -1
	return response
}

// Read blocks until there is an event, or the watch has ended.
func (s *stream) Read(into []byte) (int, error) {
	for s.unread.Len() == 0 {
		changed, open := s.catchUp()
		if s.unread.Len() > 0 {
			break
		}
		if !open {
			return 0, io.EOF
		}

		select {
		case <-changed:
		case <-s.ctx.Done():
			return 0, io.EOF
		}
	}
	return s.unread.Read(into)
}

// Close ends the watch.
func (s *stream) Close() error {
	s.cancel()
	return nil
}

// catchUp takes in the events since the last call. The channel is closed when there are more.
func (s *stream) catchUp() (changed <-chan struct{}, open bool) {
	server := s.read.server
	server.mu.Lock()
	defer server.mu.Unlock()

	for ; s.next < len(server.state.events); s.next++ {
		e := server.state.events[s.next]
		was := s.read.selects(e.ref, e.before)
		is := e.action != watch.Deleted && s.read.selects(e.ref, e.after)
		switch {
		case was && is:
			s.add(watch.Modified, e.after)
		case was:
			s.add(watch.Deleted, e.after)
		case is:
			s.add(watch.Added, e.after)
		}
	}
	return server.state.changed, !server.closed
}

func (s *stream) add(action watch.EventType, o *object.Object) {
	s.unread.Write(must(json.Marshal(map[string]any{"type": action, "object": s.read.present(o)})))
	s.unread.WriteByte('\n')
}
