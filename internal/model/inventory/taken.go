package inventory

import (
	"time"

	"github.com/belay/belay/internal/model/object"
)

// foreignRelease returns the Helm release that a live object says it is in, or the zero Ref if that is the stack's, or none.
func (inv Inventory) foreignRelease(ref object.Ref, live *object.Object) object.Ref {
	release := object.ReleaseOf(live)
	if _, lookedFor := inv.Releases[release]; lookedFor || inv.Tracks(release) {
		return object.Ref{}
	}
	if release == inv.Baseline.Items[ref].Release {
		return object.Ref{}
	}
	return release
}

// takenByRelease tells an object that a foreign release has taken from the stack, from one that the stack has taken from that
// release. Both have the marks of the two, so it goes by who wrote last.
func (inv Inventory) takenByRelease(ref object.Ref, live *object.Object) bool {
	var byRelease, byStack time.Time
	for _, entry := range live.GetManagedFields() {
		ours := entry.Manager == inv.Mark.Manager || entry.Manager == inv.Entries[ref].Manager
		switch {
		case entry.Time == nil:
		case ours:
			byStack = latest(byStack, entry.Time.Time)
		case object.OwnsAnnotation(entry, object.AnnotationRelease) && !object.IsPerson(entry.Manager):
			byRelease = latest(byRelease, entry.Time.Time)
		}
	}

	if byRelease.IsZero() && len(live.GetManagedFields()) > 0 {
		return false
	}
	// The server's times are whole seconds, and it keeps none for an apply of nothing but a name.
	if byRelease.Equal(byStack) || byStack.IsZero() {
		return inv.Baseline.Items[ref].NamedRelease != object.ReleaseOf(live)
	}
	return byRelease.After(byStack)
}
