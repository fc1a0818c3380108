package plan

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
)

// Undo is what the revisions that are being taken back have done, as far as a declaration does not tell.
type Undo struct {
	// Adopted holds what they took over.
	Adopted map[object.Ref]bool
	// Deleted holds what they deleted, as it was last seen.
	Deleted map[object.Ref]*object.Object
	// Dropped holds what they let go of and left in the cluster, and Made what they created or replaced.
	Dropped, Made map[object.Ref]bool
	// leftInCloud holds the other clouds' resources that they let go of, and did not delete afterwards.
	leftInCloud map[cloudResource]bool
	// Changed holds all that they had a change for.
	Changed map[object.Ref]bool
	// Forgotten holds what the user has taken out of the stack since.
	Forgotten map[object.Ref]bool
	// Heeded holds the paths that a program's resource ignored at the revision, and has not always ignored since, by its URN.
	Heeded map[string][]string
	// Volumes holds those that they have kept, oldest first.
	Volumes []KeptVolume
	// Automatic is set on the undo of a deploy that has just failed. What was made then goes without a budget.
	// It does without each delete for which the gate would ask for a name. Named holds those that the deploy was given, which
	// are good for putting an old object back, but not for deleting a new one.
	Automatic bool
	Named     []object.Ref
	// Left holds what the stack had at the revision, in a form that is not known.
	Left []object.Ref

	// Followed is set once the first plan of an undo of some workloads has found what has moved.
	Followed *Followed
	// Retained says why each object stays that would otherwise go or change. Missed holds those among them for which the revision
	// does not count as live. The others are what no undo takes back, or what stays besides.
	Retained map[object.Ref]string
	Missed   map[object.Ref]bool
	// Unscaled holds the StatefulSets that go back in all but their number of pods, each with a claim that it would lose.
	Unscaled map[object.Ref]object.Ref
	// Partial is set once a plan of it has left anything as it is.
	Partial bool
}

// TakesOver reports whether a change brings an object into the stack that was there before, so that no undo may delete it.
// A release takes back unasked what a resource policy has kept, and that counts too.
func TakesOver(c *Change, inv inventory.Inventory) bool {
	_, deployed := inv.Baseline.Items[c.Ref]
	switch {
	case c.Action == Adopt:
		return true
	case c.Action == Replace && c.Owner.Ownership != inventory.Ours:
		return true
	default:
		isKnown := deployed || inv.Tracks(c.Ref)
		overwritesMember := c.Writes() && c.IsMember()
		isStranger := c.Live != nil && !isKnown
		return overwritesMember && isStranger
	}
}

// AtLiveScale returns a declared StatefulSet with the pods that the live one has, so that it gives up no claim.
func AtLiveScale(o Object, live *object.Object) Object {
	o.Object = o.DeepCopy()
	o.Digest += " at its live scale"
	for _, field := range []string{"replicas", "ordinals"} {
		unstructured.RemoveNestedField(o.Object.Object, "spec", field)
		if value, found, _ := unstructured.NestedFieldNoCopy(live.Object, "spec", field); found {
			_ = unstructured.SetNestedField(o.Object.Object, value, "spec", field) // The server has taken its spec.
		}
	}
	return o
}

// WithIssuedValues returns a Secret that its chart looks up with the live values that others have set, as the chart would.
func WithIssuedValues(o Object, live *object.Object, own object.Mark) Object {
	issued := diff.Accept(o.Object, live, func(d diff.Diff) bool {
		byOther := func(owner diff.Owner) bool { return isOutsider(owner, own) }
		return d.Path[0].Field == "data" && slices.ContainsFunc(d.Owners, byOther)
	})
	if len(diff.Between(o.Object, issued)) > 0 {
		o.Object = issued
		o.Digest += " with issued values"
	}
	return o
}

// WhyIrreversible says why no undo takes an object back to an earlier version, or returns "". live may be nil.
func WhyIrreversible(ref object.Ref, earlier, live *object.Object) string {
	switch {
	case ref.IsJob():
		return "a Job is not run again"
	case ref.IsCRD() && live != nil:
		return "an earlier definition could lose what has been stored since"
	case ref.IsClaim() && live != nil && hasGrown(earlier, live):
		return "a claim cannot shrink"
	default:
		return ""
	}
}

// DefinitionStays is why a CRD does that the revision lacks.
const DefinitionStays = "a definition is never deleted by an undo"

// Irreversible reports whether an undo leaves a declared object as it is. why is set if that is not as the revision has it.
func Irreversible(o Object, inv inventory.Inventory) (left bool, why string) {
	live, deployed := inv.Live[o.Ref], inv.Baseline.Items[o.Ref]
	if why = WhyIrreversible(o.Ref, o.Object, live); why == "" || o.Ref.IsClaim() {
		return why != "", why
	}

	isInEffect := live != nil || object.SelfDeleting(o.Object)
	if deployed.Digest == o.Digest && isInEffect {
		why = ""
	}
	return true, why
}

// WasForgotten is why an undo leaves what the user has taken out of the stack.
const WasForgotten = "it has been forgotten since"

// IsForgotten reports whether the user has taken an object or release out of the stack since the revision. To take it in again
// would have the next deploy delete it. One that is live and has left in no revision counts too, as it does after a rollback.
func (u *Undo) IsForgotten(ref, release object.Ref, inv inventory.Inventory) bool {
	_, deployed := inv.Baseline.Items[ref]
	switch {
	case inv.Tracks(ref), deployed:
		return false
	case u.Forgotten[ref]:
		return true
	case !inv.Exists(ref), u.Dropped[ref], u.Dropped[release]:
		return false
	default:
		return u.Deleted[ref] == nil
	}
}

// leavesBehind reports whether an object stays although the undo takes back the revision that has made it. The undo may be nil.
func (u *Undo) leavesBehind(ref object.Ref) bool {
	return u != nil && u.Made[ref] && u.Retained[ref] != ""
}

// GivenBack says what becomes of an object or release that the undo only forgets, or returns "".
func (u *Undo) GivenBack(c *Change) string {
	switch {
	case c.Action != Drop, !u.Adopted[c.Ref], u.Adopted[c.Origin.Release]:
		return ""
	case c.Ref.IsRelease():
		return "it was adopted, and stays as the deploy left it; `helm rollback` takes it further back"
	default:
		return "it was adopted, and stays as the deploy left it"
	}
}

func hasGrown(declared, live *object.Object) bool {
	size := func(claim *object.Object) resource.Quantity {
		value, _, _ := unstructured.NestedFieldNoCopy(claim.Object, "spec", "resources", "requests", "storage")
		quantity, _ := resource.ParseQuantity(fmt.Sprint(value)) // The server has taken both.
		return quantity
	}
	now := size(live)
	return now.Cmp(size(declared)) > 0
}

// Lost says what does not come back with an object that an undo makes again, or returns "".
func (u *Undo) Lost(c *Change) string {
	var volume string
	if former := u.former(c.Ref, c.Live); former != nil {
		volume = object.String(former, "spec", "volumeName")
	}

	switch {
	case !c.Makes(), c.IsHook():
		return ""
	case c.Ref.IsCloud():
		return "what it held, and maybe its ID"
	case c.Ref.IsClaim() && volume != "":
		return "its data; if that was retained, it is in the volume " + volume
	case c.Ref.IsClaim(), c.Ref.Is("", "PersistentVolume"):
		return "its data, unless the storage was retained"
	case c.Ref.Is("apps", "StatefulSet"):
		return "the data of any claims that went with it"
	case c.Ref.IsNamespace(), c.Ref.IsCRD():
		return "what it held, but for what the stack declares"
	case c.Ref.IsService() && object.String(c.Desired, "spec", "clusterIP") == "":
		return "the addresses and node ports that the cluster gave it"
	case c.Ref.IsCustom():
		return "whatever its controller removed with it"
	default:
		return ""
	}
}

func (d deriver) wasAdopted(ref object.Ref) bool {
	return d.declared.Undo != nil && d.declared.Undo.Adopted[ref]
}

// retains reports whether an object that is not declared stays in the cluster, whoever holds it.
func (d deriver) retains(ref object.Ref) bool { return d.declared.Untouched[ref] || d.wasAdopted(ref) }

// removal is Removal, but for what an undo gives back.
func (d deriver) removal(entry checkpoint.Entry) *Change {
	c := Removal(entry, d.inv)
	if c.Action == Delete && d.wasAdopted(c.Ref) {
		c.drop("it was adopted, so it is forgotten and stays as it is now")
	}
	return c
}

// former returns the object that had a name before the live one, or nil. The undo may be nil.
func (u *Undo) former(ref object.Ref, live *object.Object) *object.Object {
	if u == nil || object.UID(u.Deleted[ref]) == object.UID(live) {
		return nil
	}
	return u.Deleted[ref]
}

// restorable asks of objects that exist too, since an undo may have died between making one and filling it.
func (d deriver) restorable(ref object.Ref, declared *object.Object) []diff.Diff {
	if former := d.declared.Undo.former(ref, d.inv.Live[ref]); former != nil {
		return d.rules.Restorable(declared, former, d.inv.Live[ref])
	}
	return nil
}

// takeBack completes a change of an undo.
func (d deriver) takeBack(c *Change, set Set) {
	undo := d.declared.Undo
	if undo == nil {
		return
	}

	givenBack := c.Action == Drop && d.wasAdopted(c.Ref)
	if givenBack && d.inv.Exists(c.Ref) {
		set.Declared[c.Ref] = true // So that it does not go with anything else either.
	}
	if !c.Writes() || !c.ByEngine() {
		return
	}

	apply := d.applies[c]
	apply.Former = undo.former(c.Ref, c.Live)
	var paths []string
	for _, field := range d.restorable(c.Ref, apply.Declared) {
		paths = append(paths, field.Path.String())
	}
	if len(paths) > 0 {
		apply.Restores = true
		c.Diff.Quiet = false
		c.Diff.Note = "with " + strings.Join(paths, ", ") + " from before it was deleted"
	}
}
