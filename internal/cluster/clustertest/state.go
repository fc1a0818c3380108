package clustertest

import (
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/belay/belay/internal/model/object"
)

// firstRevision is above 1, which is a resource version that no object of a real cluster has.
const firstRevision = 100

// state is what etcd would hold. A stored object is never changed: a write stores a new one.
type state struct {
	kinds   map[schema.GroupKind]kind
	objects map[object.Ref]*object.Object
	admit   func(*object.Object) error

	// events has every write. The one at index i has the revision firstRevision+i+1.
	events []event
	// handled counts the events that the controllers have seen.
	handled int
	// changed is closed and replaced to wake the watchers.
	changed chan struct{}
	// addresses counts the cluster IPs that have been given out.
	addresses int
}

type event struct {
	action watch.EventType
	ref    object.Ref
	// before is nil for an object that is new.
	before, after *object.Object
}

func newState() *state {
	return &state{kinds: builtInKinds(), objects: map[object.Ref]*object.Object{}, changed: make(chan struct{})}
}

func (s *state) revision() int { return firstRevision + len(s.events) }

// put stores an object, and gives it its resource version.
func (s *state) put(o *object.Object) {
	ref := object.RefOf(o)
	action := watch.Modified
	if s.objects[ref] == nil {
		action = watch.Added
	}
	s.record(event{action: action, ref: ref, before: s.objects[ref], after: o})
	s.objects[ref] = o
}

// plant stores a new object that the cluster makes by itself.
func (s *state) plant(o *object.Object) {
	o.SetUID(uuid.NewUUID())
	o.SetCreationTimestamp(metav1.Now())
	s.put(o)
}

func (s *state) remove(ref object.Ref) {
	last := s.objects[ref]
	s.record(event{action: watch.Deleted, ref: ref, before: last, after: last.DeepCopy()})
	delete(s.objects, ref)
}

func (s *state) record(e event) {
	s.events = append(s.events, e)
	e.after.SetResourceVersion(strconv.Itoa(s.revision()))
	s.wakeWatchers()
}

func (s *state) wakeWatchers() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// find returns the objects that match, in a fixed order.
func (s *state) find(matches func(object.Ref, *object.Object) bool) []object.Ref {
	var found []object.Ref
	for ref, o := range s.objects {
		if matches(ref, o) {
			found = append(found, ref)
		}
	}
	slices.SortFunc(found, object.Compare)
	return found
}
