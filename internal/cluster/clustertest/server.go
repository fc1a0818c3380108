// Package clustertest is a Kubernetes control plane in memory, for tests. A Server takes the place of the network, so the
// real clients and the permit's transport run on top of it. It starts no goroutine, and so works inside testing/synctest.
//
// Merging and field ownership are the API server's own code. Defaults, validation and controllers are small imitations:
// package contract checks them against a real control plane. The controllers act at once, after each write has been answered.
//
// It differs from a real cluster in these ways:
//   - Healthy workloads have no ReplicaSets or pods. One with a bad image has a single pod, which shows the trouble.
//   - Claims are bound at once, and there are no events, logs, webhooks or /scale.
//   - A CRD's schema is not enforced, and the lists of custom objects are merged as wholes.
//   - The later pages of a list show the objects as they are by then.
package clustertest

import (
	"errors"
	"maps"
	"net/http"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/belay/belay/internal/model/object"
)

// Host is the address in Config. A Server answers for any.
const Host = "https://cluster.invalid"

// Server is one cluster. It is an http.RoundTripper, and safe for concurrent use.
type Server struct {
	mu      sync.Mutex
	state   *state
	denials []denial
	closed  bool
}

// New returns a cluster that has only the namespaces default and kube-system, with a UID of its own.
// For use in a synctest bubble, call it inside the bubble.
func New() *Server {
	s := &Server{state: newState()}
	for _, name := range []string{"default", "kube-system"} {
		namespace := object.Stub(object.NamespaceRef(name), "v1")
		prepareNamespace(namespace)
		s.state.plant(namespace)
	}
	runControllers(s.state)
	return s
}

// Config returns the settings of a client that talks to the server directly.
func (s *Server) Config() *rest.Config {
	return &rest.Config{Host: Host, Transport: s, QPS: -1}
}

// Close ends all watches, and has every later request fail.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.state.wakeWatchers()
}

// RoundTrip answers a request as kube-apiserver would.
func (s *Server) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := readBody(request)
	if err != nil {
		return nil, err
	}
	if err := request.Context().Err(); err != nil {
		return nil, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errors.New("connection refused: the cluster is closed")
	}

	response, err := s.route(request, body)
	if err != nil {
		return failure(request, err), nil
	}
	runControllers(s.state)
	return response, nil
}

// Get returns a copy of an object, or nil if there is none.
func (s *Server) Get(ref object.Ref) *object.Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.objects[ref].DeepCopy()
}

// Objects returns every object, including those that the cluster has made itself. The caller must not change them.
// A write stores a new value, so two results can be compared to see what has changed in between.
func (s *Server) Objects() map[object.Ref]*object.Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.state.objects)
}

// Apply is `kubectl apply --server-side --force-conflicts` by a field manager.
func (s *Server) Apply(manager string, o *object.Object) error {
	return s.writeAs(manager, object.RefOf(o), func(w write) error {
		w.version = o.GroupVersionKind().Version
		w.force = true
		_, err := w.apply(o.DeepCopy())
		return err
	})
}

// Create is `kubectl create` by a field manager.
func (s *Server) Create(manager string, o *object.Object) error {
	return s.writeAs(manager, object.RefOf(o), func(w write) error {
		w.version = o.GroupVersionKind().Version
		_, err := w.create(o.DeepCopy())
		return err
	})
}

// Edit is `kubectl edit` by a field manager. edit must not call the server.
func (s *Server) Edit(manager string, ref object.Ref, edit func(*object.Object)) error {
	return s.writeAs(manager, ref, func(w write) error { return w.edit(edit) })
}

// operator is the field manager of SetStatus.
const operator = "operator"

// SetStatus replaces an object's status, as an operator would. But for pods, the kinds that have a controller here get theirs
// back.
func (s *Server) SetStatus(ref object.Ref, status map[string]any) error {
	return s.writeAs(operator, ref, func(w write) error {
		if w.kind.hasStatus {
			w.subresource = "status"
		}
		return w.edit(func(o *object.Object) { o.Object["status"] = status })
	})
}

// Delete is `kubectl delete --wait=false`.
func (s *Server) Delete(ref object.Ref) error {
	return s.writeAs("", ref, func(w write) error {
		_, err := w.delete(nil)
		return err
	})
}

// Admit has a function see each object that is about to be written, dry runs included, as a webhook does. It may change the
// object, or refuse it with an error. It must not call the server. It replaces the one before, and nil admits everything.
func (s *Server) Admit(admit func(*object.Object) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state.admit = admit
}

// Deny takes a permission from the clients, such as Deny("list", "pods"). Either may be "*".
// It does not bind the server's own methods.
func (s *Server) Deny(verb, resource string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.denials = append(s.denials, denial{verb: verb, resource: resource})
}

func (s *Server) writeAs(manager string, ref object.Ref, do func(write) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	kind, served := s.state.kinds[ref.GroupKind()]
	if !served {
		return errors.New("the cluster does not serve " + ref.GroupKind().String())
	}

	if err := do(write{state: s.state, kind: kind, version: kind.versions[0], ref: ref, manager: manager}); err != nil {
		return err
	}
	runControllers(s.state)
	return nil
}
