// Package policy holds the gate, the permit and both judgements, as rules over what was, what is, the evidence and the
// budget. It does no I/O.
package policy

import (
	"fmt"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/object"
)

// Evidence is what belay itself found out about an entry that a refresh dropped.
type Evidence int

// The zero value is the one that keeps state.
const (
	Unknown     Evidence = iota // the witness gave no clear answer
	Alive                       // the object exists
	Gone                        // the witness said that this very object does not exist
	Unwitnessed                 // belay has no way to ask about such a resource
)

// Drop is an entry that a refresh removed.
type Drop struct {
	Ref      object.Ref
	Evidence Evidence
	// Detail says why the evidence is Unknown.
	Detail string
	// Expected marks an object that goes without anyone's fault, such as a Job that deletes itself.
	Expected bool
}

// Refresh is everything that the judgement of a refresh rests on.
type Refresh struct {
	Drops []Drop
	// Rebound is the number of entries that now record another UID.
	Rebound int
	// Doubt is why the cluster, asked again, did not prove to be the same one. It is empty if it did.
	Doubt     string
	MaxShrink int
	// Explicit is set when MaxShrink was given for this run, which is what lets Unwitnessed drops through.
	Explicit bool
}

// Verdict is a guard's objection.
type Verdict struct {
	Reason  fault.Reason
	Message string
	// Needed is the budget that would let the run through, or 0 if none would.
	Needed int
}

// JudgeRefresh returns nil if the refreshed state may be kept.
func JudgeRefresh(r Refresh) *Verdict {
	if len(r.Drops) == 0 && r.Rebound == 0 {
		return nil
	}
	if r.Doubt != "" {
		return &Verdict{Reason: fault.Unconfirmed, Message: fmt.Sprintf(
			"the refresh dropped or rebound %s, and the cluster then failed to prove itself: %s",
			text.Count(len(r.Drops)+r.Rebound, "entry"), r.Doubt)}
	}

	var doubts []string
	var counted, unwitnessed []object.Ref
	for _, d := range r.Drops {
		switch d.Evidence {
		case Alive:
			doubts = append(doubts, d.Ref.String()+" exists")
		case Unwitnessed:
			unwitnessed, counted = append(unwitnessed, d.Ref), append(counted, d.Ref)
		case Gone:
			if !d.Expected {
				counted = append(counted, d.Ref)
			}
		default:
			doubts = append(doubts, d.Ref.String()+" could not be checked: "+d.Detail)
		}
	}

	switch {
	case len(doubts) > 0:
		return &Verdict{Reason: fault.Unconfirmed, Message: fmt.Sprintf(
			"the refresh dropped %s that belay could not confirm as gone:%s", text.Count(len(doubts), "entry"), text.Bullets(doubts))}
	case len(unwitnessed) > 0 && !r.Explicit:
		return &Verdict{Reason: fault.Unconfirmed, Needed: len(counted), Message: fmt.Sprintf(
			"the refresh dropped %s that belay has no way to check:%s",
			text.Count(len(unwitnessed), "resource"), text.Bullets(unwitnessed))}
	case len(counted) > r.MaxShrink:
		return &Verdict{Reason: fault.MaxShrink, Needed: len(counted), Message: fmt.Sprintf(
			"the cluster has lost %s, and maxShrink allows %d:%s",
			text.Count(len(counted), "object"), r.MaxShrink, text.Bullets(counted))}
	default:
		return nil
	}
}
