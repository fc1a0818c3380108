package policy

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// Verb is what a request does to an object.
type Verb string

// The verbs. A server-side apply is an Update, even if it makes the object.
const (
	Create Verb = "create"
	Update Verb = "update"
	Delete Verb = "delete"
)

// Write is one request that would change the cluster.
type Write struct {
	Verb Verb
	Ref  object.Ref
	// Body holds the metadata of what is sent, if that could be read.
	Body *object.Object
	// Manager is the field manager of a server-side apply, and empty for any other request.
	Manager string
	// Looked is set once the object has been read for this write. Live is then the object, or nil if there is none.
	Looked bool
	Live   *object.Object
}

// Decision is a permit's answer to a write.
type Decision int

// The zero value refuses.
const (
	Refuse Decision = iota
	Admit
	// Look asks for the same write again, with the object read.
	Look
	// Absent says that a delete has nothing to delete, and is not to be sent: by then something else might be there.
	Absent
)

// Ruling is a decision.
type Ruling struct {
	Decision Decision
	// UID, if set, is the precondition to send with a delete or an update, so that it cannot land on another object of the name.
	UID string
	// IfAbsent admits an apply only as a create. If the object turns out to exist, the permit is to be asked again, with that read.
	IfAbsent bool
}

// Permit is the allow-list of one round: object, operation, and the UID that was seen. It is safe for concurrent use.
// A nil Permit admits nothing.
type Permit struct {
	inv      inventory.Inventory
	declared map[object.Ref]bool
	// writes holds what may be created or updated, and deletes the UID of what may be deleted.
	writes  map[object.Ref]bool
	deletes map[object.Ref]string
	// updates holds the UID of each object that the engine is to update.
	updates map[object.Ref]string
	// creates holds the objects among writes whose names the plan has taken to be free.
	creates map[object.Ref]bool
	allow   Allow
	// open also admits creates of what is absent, and updates of what is the stack's own.
	open bool
	// patched holds the kinds of which a program patches an object whose name no preview knows.
	patched map[schema.GroupKind]bool
	// patches holds the objects that a program patches.
	patches map[object.Ref]bool

	// hooks holds what may be deleted again once it has been made under this permit.
	hooks map[object.Ref]bool

	mu sync.Mutex
	// set holds all that the gate has passed.
	set plan.Set
	// releases holds those whose records may be written. In a program, Helm may write their hooks and objects too.
	releases map[object.Ref]bool
	// written holds what has been created or updated under this permit, and made the UID of what has been created.
	written map[object.Ref]bool
	made    map[object.Ref]string
}

func newPermit(set plan.Set, inv inventory.Inventory, allow Allow) *Permit {
	p := &Permit{inv: inv.Declaring(set.Declared), declared: set.Declared, allow: allow, open: set.Open, set: set,
		writes: map[object.Ref]bool{}, deletes: map[object.Ref]string{}, patched: map[schema.GroupKind]bool{},
		creates: map[object.Ref]bool{}, updates: map[object.Ref]string{}, patches: map[object.Ref]bool{},
		hooks: map[object.Ref]bool{}, releases: map[object.Ref]bool{},
		written: map[object.Ref]bool{}, made: map[object.Ref]string{}}

	for _, name := range set.Namespaces {
		p.writes[object.NamespaceRef(name)] = true
	}
	for _, c := range set.Now() {
		p.grant(c)
	}
	return p
}

func (p *Permit) grant(c *plan.Change) {
	switch {
	case c.Action == plan.Drop:
	case c.IsPatch() && c.Ref.Name == object.UnknownName:
		p.patched[c.Ref.GroupKind()] = true
	case c.IsPatch():
		p.writes[c.Ref] = true // Taking a patch back is a write too.
		p.patches[c.Ref] = true
	case c.Ref.IsRelease():
		p.releases[c.Ref] = true
	default:
		p.writes[c.Ref] = p.writes[c.Ref] || c.Writes()
		p.creates[c.Ref] = p.creates[c.Ref] || c.Makes()
		p.hooks[c.Ref] = p.hooks[c.Ref] || c.IsHook()
		p.bind(c)
	}
}

// bind holds a change to the object that was seen.
func (p *Permit) bind(c *plan.Change) {
	switch {
	case c.Live == nil:
	case c.Removes():
		p.deletes[c.Ref] = object.UID(c.Live)
		delete(p.updates, c.Ref)
	case c.ByEngine() && p.deletes[c.Ref] == "":
		p.updates[c.Ref] = object.UID(c.Live)
	}
}

// AdmitVolume lets a PersistentVolume be updated, to keep it or to bind it again.
func (p *Permit) AdmitVolume(name, uid string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.writes[plan.VolumeRef(name)] = true
	p.updates[plan.VolumeRef(name)] = uid
}

// Saw holds an update to another object, or with nil to none. It is for one that a hook has deleted since the plan.
func (p *Permit) Saw(ref object.Ref, live *object.Object) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.updates[ref] = object.UID(live)
}

// Extend gates changes that no preview foresaw, together with all that has passed before, and so against what is left
// of the budget.
func (p *Permit) Extend(changes ...*plan.Change) *Refusal {
	p.mu.Lock()
	defer p.mu.Unlock()

	set := p.set
	set.Changes = slices.Concat(set.Changes, changes)
	if _, refusal := Gate(set, p.inv, p.allow); refusal != nil {
		return refusal
	}
	p.set = set
	for _, c := range changes {
		p.grant(c)
	}
	return nil
}

// Rule decides on a write.
func (p *Permit) Rule(w Write) Ruling {
	if p == nil || !p.allow.reaches(w.Ref) {
		return Ruling{Decision: Refuse}
	}
	p.mu.Lock()
	defer p.mu.Unlock()

	if w.Verb == Delete {
		return p.ruleOnDelete(w)
	}

	decision := p.ruleOnWrite(w)
	if decision != Admit {
		return Ruling{Decision: decision}
	}

	if !p.isPlannedPatch(w) {
		p.written[w.Ref] = true // From now on, since the answer may be lost.
	}
	ruling := Ruling{Decision: Admit, IfAbsent: p.expectsAbsent(w)}
	if w.Verb == Update {
		ruling.UID = p.updates[w.Ref]
	}
	return ruling
}

// expectsAbsent reports whether an apply is admitted in the belief that it makes its object.
func (p *Permit) expectsAbsent(w Write) bool {
	switch {
	case w.Manager == "" || p.patches[w.Ref]:
		return false
	case w.Looked:
		return w.Live == nil
	default:
		return p.creates[w.Ref]
	}
}

// admitsNewcomer is for an object that has been made since the plan, under the name of one that is to be created.
func (p *Permit) admitsNewcomer(w Write) bool {
	switch p.inv.OwnerOf(w.Ref, w.Live).Ownership {
	case inventory.Ours:
		return true
	case inventory.AnotherStacks:
		return false
	default:
		byEarlierTry := object.WrittenBy(w.Live, w.Manager)
		mayAdopt := p.allow.Adopt || w.Ref.IsFixture()
		return byEarlierTry || mayAdopt || p.hasMade(w)
	}
}

// hasMade reports whether this run has made the very object. A program may declare one twice, under two field managers.
func (p *Permit) hasMade(w Write) bool {
	return p.made[w.Ref] != "" && p.made[w.Ref] == object.UID(w.Live)
}

// isPlannedPatch tells a patch from the object's own apply. A patch is taken back before its object is deleted.
func (p *Permit) isPlannedPatch(w Write) bool {
	if !p.patches[w.Ref] || w.Body == nil {
		return false
	}
	return w.Body.GetAnnotations()[object.AnnotationManager] != p.inv.Mark.Manager
}

// Created tells the permit of an object that a write which it admitted has made.
func (p *Permit) Created(ref object.Ref, uid string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.made[ref] = uid
}

func (p *Permit) ruleOnWrite(w Write) Decision {
	if p.creates[w.Ref] && w.Live != nil {
		return admitIf(p.admitsNewcomer(w))
	}
	isPlanned := p.writes[w.Ref] || p.patched[w.Ref.GroupKind()]
	if isPlanned || p.admitsRecord(w) {
		return Admit
	}
	if !p.open {
		return Refuse
	}
	if w.Verb == Create {
		record, _ := object.RecordOf(w.Ref)
		return admitIf(record.IsZero()) // A create never touches what exists.
	}
	if !w.Looked {
		return Look
	}
	return admitIf(p.admitsUpdate(w))
}

func admitIf(admitted bool) Decision {
	if admitted {
		return Admit
	}
	return Refuse
}

// admitsRecord also lets in a release that a program's preview could not name: one that is new, or the stack's own.
func (p *Permit) admitsRecord(w Write) bool {
	release, revision := object.RecordOf(w.Ref)
	if release.IsZero() {
		return false
	}
	isUnforeseen := p.open && w.Verb == Create
	isNewOrOwn := revision == "1" || p.inv.Tracks(release)
	if isUnforeseen && isNewOrOwn {
		p.releases[release] = true
	}
	return p.releases[release]
}

// admitsUpdate is for an object that the permit does not name.
func (p *Permit) admitsUpdate(w Write) bool {
	owner := p.inv.OwnerOf(w.Ref, w.Live).Ownership
	switch {
	case owner == inventory.Gone:
		return true
	case owner == inventory.AnotherStacks:
		return false
	case p.releases[object.ReleaseOf(w.Live)], p.hasMade(w):
		return true
	case p.written[w.Ref] && object.WrittenBy(w.Live, w.Manager):
		return true // An earlier try has made it, and lost the answer.
	case owner != inventory.Unmanaged, p.allow.Adopt:
		return true
	default:
		// A program's Release may be told to take over objects that are not its own yet.
		return p.releases[object.ReleaseNamedIn(w.Body)]
	}
}

func (p *Permit) ruleOnDelete(w Write) Ruling {
	// A delete of what this run has written is the second half of a rename that no preview could see.
	if uid, planned := p.deletes[w.Ref]; planned && !p.written[w.Ref] {
		return Ruling{Decision: Admit, UID: uid}
	}

	switch {
	case !w.Looked:
		return Ruling{Decision: Look}
	case w.Live == nil:
		return Ruling{Decision: Absent}
	case p.hooks[w.Ref] && p.made[w.Ref] == object.UID(w.Live), p.helmMayDelete(w.Ref, w.Live):
		return Ruling{Decision: Admit, UID: object.UID(w.Live)}
	default:
		return Ruling{Decision: Refuse}
	}
}

// helmMayDelete is for an object that no change removes.
func (p *Permit) helmMayDelete(ref object.Ref, live *object.Object) bool {
	if release, _ := object.RecordOf(ref); p.releases[release] {
		return true
	}
	// Only a program's release has objects and hooks that its plan does not list.
	if !p.open || len(p.releases) == 0 {
		return false
	}
	if p.declared[ref] || p.inv.OwnerOf(ref, live).Ownership == inventory.AnotherStacks {
		return false
	}

	// An object of the release that was there before must have passed the gate, which counts it.
	if p.made[ref] == object.UID(live) {
		return p.releases[object.ReleaseOf(live)] || p.isHookOfChange(live)
	}
	if !p.isHookOfChange(live) {
		return false
	}
	return !p.inv.IsProtected(ref) || ref.Matches(p.allow.Delete...)
}

func (p *Permit) isHookOfChange(live *object.Object) bool {
	if !object.IsHook(live) {
		return false
	}
	named := object.ReleaseNamedIn(live)
	return named.IsZero() || p.releases[named]
}
