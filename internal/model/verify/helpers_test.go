package verify_test

import (
	"github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
)

type refSet = map[object.Ref]bool

func emptyInventory() inventory.Inventory {
	return inventory.Inventory{Mark: ot.OwnMark(), Entries: checkpointtest.ByRef(), Baseline: inventory.Baseline{}.Clone(),
		Live: map[object.Ref]*object.Object{}, Releases: map[object.Ref]inventory.Release{}, Doubts: map[object.Ref]string{}}
}

// traffic is what a transport has seen. A write that failed has a nil answer.
type traffic struct {
	answers map[object.Ref]*object.Object
}

func (t *traffic) Sent(ref object.Ref) bool {
	_, sent := t.answers[ref]
	return sent
}

func (t *traffic) Answer(ref object.Ref) *object.Object { return t.answers[ref] }
