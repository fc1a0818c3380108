package inventory

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/model/object"
)

// Ownership is one of the four answers of the ownership rule.
type Ownership int

// The zero value is the one that lets the stack do least.
const (
	Unmanaged Ownership = iota
	AnotherStacks
	Ours
	Gone
)

// Owner says whose an object or release is.
type Owner struct {
	Ownership Ownership
	// Stack is the project/stack of another stack.
	Stack string
	// OtherBackend is set if that stack has this one's names, and another backend.
	OtherBackend bool
	// Release is set if the object is in a Helm release that is not the stack's.
	Release object.Ref
}

// Owner is the ownership rule, for an object or release that was looked for.
func (inv Inventory) Owner(ref object.Ref) Owner {
	if ref.IsRelease() {
		return inv.releaseOwner(ref)
	}
	return inv.OwnerOf(ref, inv.Live[ref])
}

// OwnerOf is the ownership rule, for an object as it is now. live is nil if there is none.
//
// A mark tells who applied the object last, unless another Helm release has taken it since. Without one, an object is its
// release's, or else the stack's if it is the very one on record.
func (inv Inventory) OwnerOf(ref object.Ref, live *object.Object) Owner {
	if live == nil {
		return Owner{Ownership: Gone}
	}

	owner := inv.ownerByRecords(ref, live)
	release := inv.foreignRelease(ref, live)
	switch {
	case release.IsZero(), owner.Ownership == AnotherStacks:
		return owner
	case owner.Ownership == Ours && !inv.takenByRelease(ref, live):
		return owner
	default:
		return Owner{Ownership: Unmanaged, Release: release}
	}
}

func (inv Inventory) ownerByRecords(ref object.Ref, live *object.Object) Owner {
	mark := object.MarkOf(live)
	if mark.Manager != "" {
		owner := inv.ownerByMark(mark)
		// An object that has moved into one of the stack's releases keeps the mark that it had before.
		if owner.Ownership == Ours || !inv.movedIntoRelease(ref, live) {
			return owner
		}
	}

	if _, known := inv.Releases[object.ReleaseOf(live)]; known {
		return inv.memberOwner(object.ReleaseOf(live))
	}
	if inv.isOnRecord(ref, live) || inv.madeOnTheWay(ref, live) {
		return Owner{Ownership: Ours}
	}
	return Owner{Ownership: Unmanaged}
}

// OtherDeclarer names the stack that has applied an object, or returns "" if that is this one, or none.
func (inv Inventory) OtherDeclarer(ref object.Ref, o metav1.Object) string {
	if mark := object.MarkOf(o); mark.Manager != "" {
		if owner := inv.ownerByMark(mark); owner.Ownership == AnotherStacks {
			return "the stack " + owner.Stack
		}
		return ""
	}

	// A project marks nothing, so only the provider's field manager tells.
	if _, deployed := inv.Baseline.Items[ref]; deployed || inv.Tracks(ref) {
		return ""
	}
	if record, _ := object.RecordOf(ref); !record.IsZero() || object.IsHook(o) {
		return ""
	}
	if writtenByPulumi(o) {
		return "another Pulumi stack"
	}
	return ""
}

func writtenByPulumi(o metav1.Object) bool {
	return slices.ContainsFunc(o.GetManagedFields(), func(f metav1.ManagedFieldsEntry) bool { return object.IsProvider(f.Manager) })
}

// IsOwnHook reports whether a live object is a hook that an earlier run of a release has left. Helm marks no hooks.
func (inv Inventory) IsOwnHook(live *object.Object, release object.Ref) bool {
	owner, named := inv.OwnerOf(object.RefOf(live), live), object.ReleaseNamedIn(live)
	ofOtherStack := owner.Ownership == AnotherStacks && !owner.OtherBackend
	if !object.IsHook(live) || ofOtherStack {
		return false
	}
	namesAnother := !named.IsZero() && named != release
	return !namesAnother || owner.Ownership == Ours
}

// IsLeftover reports whether a hook or a namespace that belay has made beside a destroyed stack is still the stack's to delete.
// A project that has adopted it has set no mark, so only its provider's field manager tells.
func (inv Inventory) IsLeftover(live *object.Object) bool {
	ref := object.RefOf(live)
	stays := ref.IsCRD() || object.Kept(live)
	if stays || writtenByPulumi(live) {
		return false
	}
	return inv.OwnerOf(ref, live).Ownership == Ours
}

// Declaring returns the inventory for a run that declares the given objects and releases.
func (inv Inventory) Declaring(declared map[object.Ref]bool) Inventory {
	inv.declared = declared
	return inv
}

// memberOwner says whose a release's objects are. To take a release over is to take them, so for one that is declared
// the question is asked once, of the release.
func (inv Inventory) memberOwner(release object.Ref) Owner {
	if owner := inv.releaseOwner(release); owner.Ownership != Gone && !inv.declared[release] {
		return owner
	}
	return Owner{Ownership: Ours}
}

// IsOwnMark reports whether a mark is the stack's.
func (inv Inventory) IsOwnMark(mark object.Mark) bool { return inv.ownerByMark(mark).Ownership == Ours }

func (inv Inventory) ownerByMark(mark object.Mark) Owner {
	switch {
	case mark.Manager != inv.Mark.Manager:
		return Owner{Ownership: AnotherStacks, Stack: object.StackOf(mark.Manager)}
	case mark.Backend != "" && mark.Backend != inv.Mark.Backend:
		return Owner{Ownership: AnotherStacks, Stack: object.StackOf(mark.Manager), OtherBackend: true}
	default:
		return Owner{Ownership: Ours}
	}
}

// movedIntoRelease tells an object that a release of the stack took from another stack, from one that went the other
// way: both carry Helm's labels and the other stack's mark. What came last is told by the times of the two writes.
func (inv Inventory) movedIntoRelease(ref object.Ref, live *object.Object) bool {
	release := object.ReleaseOf(live)
	if _, known := inv.Releases[release]; !known || inv.Baseline.Items[ref].Release != release {
		return false
	}

	var byHelm, byStack time.Time
	for _, entry := range live.GetManagedFields() {
		switch {
		case entry.Time == nil:
		case object.StackOf(entry.Manager) != "":
			byStack = latest(byStack, entry.Time.Time)
		case object.IsProvider(entry.Manager) || entry.Manager == object.OwnManager:
			byHelm = latest(byHelm, entry.Time.Time)
		}
	}
	return byHelm.After(byStack)
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// isOnRecord is for an object with no mark. The state's UID alone is no proof, since a refresh writes down that of
// whatever has the name: Pulumi must have written the object too.
func (inv Inventory) isOnRecord(ref object.Ref, live *object.Object) bool {
	if deployed := inv.Baseline.Items[ref].UID; deployed != "" {
		return deployed == object.UID(live)
	}

	entry := inv.Entries[ref]
	same := entry.UID == "" || entry.UID == object.UID(live)
	return entry.Claims() && same && writtenByPulumi(live)
}

// madeOnTheWay reports whether live is a namespace that belay made because the stack's objects needed it. One that
// was made before there was an annotation for that does not say for which stack.
func (inv Inventory) madeOnTheWay(ref object.Ref, live *object.Object) bool {
	if !ref.IsNamespace() || !object.WrittenBy(live, object.OwnManager) {
		return false
	}
	if madeFor := live.GetAnnotations()[object.AnnotationMadeFor]; madeFor != "" {
		return madeFor == inv.Mark.Manager
	}

	for tracked := range inv.Entries {
		if tracked.Namespace == ref.Name {
			return true
		}
	}
	return false
}

func (inv Inventory) releaseOwner(ref object.Ref) Owner {
	switch release := inv.Releases[ref]; {
	case !release.Exists:
		return Owner{Ownership: Gone}
	case release.ByHand && !inv.Tracks(ref) && release.Mark.Manager == inv.Mark.Manager:
		return Owner{Ownership: Unmanaged} // It has been handed back to Helm.
	case release.Mark.Manager != "":
		return inv.ownerByMark(release.Mark)
	case inv.Entries[ref].Claims() && !inv.leftMark(ref):
		return Owner{Ownership: Ours}
	default:
		return Owner{Ownership: Unmanaged}
	}
}

// leftMark reports whether a release's last deploy is known to have marked it. A workload's does, if it succeeds.
// Records with no mark are then those of a release that someone else has installed in its place.
func (inv Inventory) leftMark(release object.Ref) bool {
	deployed, entry := inv.Baseline.Items[release], inv.Entries[release]
	if entry.IsRecord() {
		return true // Each of its revisions has the mark, however that ended.
	}
	if deployed.Digest != "" && !deployed.Tainted {
		return true
	}
	return entry.Marking && inv.Releases[release].Trouble == ""
}
