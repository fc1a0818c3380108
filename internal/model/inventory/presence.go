package inventory

import "github.com/belay/belay/internal/model/object"

// Presence answers whether one very object is still there.
type Presence int

// The zero value is the answer of a look that could not tell.
const (
	Unknown Presence = iota
	Present
	// Terminating is an object that has been deleted, and has not gone yet.
	Terminating
	// Replaced is an object that is gone, and whose name another has taken.
	Replaced
	Absent
)

// IsGone reports whether the object is known to exist no more.
func (p Presence) IsGone() bool { return p == Replaced || p == Absent }

// PresenceOf is the rule for what the API server has answered. live is nil if it has said that nothing has the name.
// With no UID, any object of the name is the one.
func PresenceOf(live *object.Object, uid string) Presence {
	switch {
	case live == nil:
		return Absent
	case uid != "" && uid != object.UID(live):
		return Replaced
	case object.Terminating(live):
		return Terminating
	default:
		return Present
	}
}

// Presence is the rule for an object or release that was looked for. A release has no UID.
func (inv Inventory) Presence(ref object.Ref, uid string) Presence {
	switch {
	case inv.Doubts[ref] != "":
		return Unknown
	case !ref.IsRelease():
		return PresenceOf(inv.Live[ref], uid)
	case inv.Releases[ref].Exists:
		return Present
	default:
		return Absent
	}
}
