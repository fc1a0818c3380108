package policy_test

import (
	"strings"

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
