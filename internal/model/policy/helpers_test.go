package policy_test

import (
	"strings"
	"time"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/policy"
)

type refSet = map[object.Ref]bool

func emptyInventory() inventory.Inventory {
	return inventory.Inventory{Mark: ot.OwnMark(), Entries: checkpointtest.ByRef(), Baseline: inventory.Baseline{}.Clone(),
		Live: map[object.Ref]*object.Object{}, Releases: map[object.Ref]inventory.Release{}, Doubts: map[object.Ref]string{}}
}

// rule asks as the transport does: once more, with the object read, if the permit wants a look.
func rule(permit *policy.Permit, w policy.Write, live *object.Object) policy.Ruling {
	if ruling := permit.Rule(w); ruling.Decision != policy.Look {
		return ruling
	}

	w.Looked, w.Live = true, live
	return permit.Rule(w)
}

func word(c fault.Command) string {
	return "`" + strings.TrimSpace(c.Verb+" "+strings.Join(c.Flags, " ")) + "`"
}

// traffic is what a transport has seen. A write that failed has a nil answer.
type traffic struct {
	answers map[object.Ref]*object.Object
	hooks   time.Time
}

func (t *traffic) Sent(ref object.Ref) bool {
	_, sent := t.answers[ref]
	return sent
}

func (t *traffic) Answer(ref object.Ref) *object.Object { return t.answers[ref] }

func (t *traffic) PostHooks(string) (time.Time, bool) { return t.hooks, !t.hooks.IsZero() }
