package plan

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/replay"
)

// Replay is what the undo of a program has the engine do.
type Replay struct {
	// Resources is what is registered.
	Resources []replay.Resource
	// Kept holds the URNs of those among them that are to stay as the state has them.
	Kept []string
	// Abandoned holds the URNs of the entries that leave the state while their resources stay.
	Abandoned []string
	// Ignored holds the ignoreChanges that the state is to get back afterwards, by URN.
	Ignored map[string][]string
}

// Present is what a program's stack has before an undo.
type Present struct {
	replay.Program
	// Live holds the objects that an earlier plan of the undo has seen.
	Live map[object.Ref]*object.Object
	// Lacking says what an earlier resource needs that is not on record, by its URN.
	Lacking map[string]string
	// IsEditable is set if the engine's preview starts from a state that belay gives it.
	IsEditable bool
}

// cloudResource is one under whatever name a program gives it.
type cloudResource struct {
	kind schema.GroupKind
	id   string
}

// NoteRemoval takes in what a later revision has done with the entry of another cloud's resource. They come oldest first.
func (u *Undo) NoteRemoval(action Action, ref object.Ref, id string) {
	if u.leftInCloud == nil {
		u.leftInCloud = map[cloudResource]bool{}
	}
	u.leftInCloud[cloudResource{ref.GroupKind(), id}] = action == Drop
}

// IsLeftInCloud reports whether a later revision has let go of a resource, and none has deleted it.
func (u *Undo) IsLeftInCloud(r replay.Resource) bool {
	return checkpoint.IsID(r.ID) && u.leftInCloud[cloudResource{r.Ref.GroupKind(), r.ID}]
}

// NoteHeeded takes in a later revision. What a deploy of that may have changed must go back, though the earlier one ignores it.
func (u *Undo) NoteHeeded(earlier, later replay.Program) {
	counterparts := earlier.Counterparts(later)
	for _, wanted := range earlier.Resources {
		for _, path := range wanted.IgnoreChanges {
			then, exists := counterparts[wanted.URN]
			if !exists || slices.Contains(then.IgnoreChanges, path) {
				continue
			}
			if u.Heeded == nil {
				u.Heeded = map[string][]string{}
			}
			u.Heeded[wanted.URN] = append(u.Heeded[wanted.URN], path)
		}
	}
}

// Replay returns what takes a stack back to an earlier revision. It notes what it does not take back.
func (u *Undo) Replay(earlier replay.Program, now Present) Replay {
	r := &replayer{Undo: u, now: now, counterparts: earlier.Counterparts(now.Program), renamed: map[string]string{},
		staying: map[string]bool{}, added: map[string]bool{}, replay: Replay{Ignored: map[string][]string{}}}
	u.NoteHeeded(earlier, now.Program)
	for urn, counterpart := range r.counterparts {
		r.renamed[counterpart.URN] = urn
	}

	for _, later := range slices.Backward(now.Resources) {
		r.considerLater(later)
	}
	for _, wanted := range earlier.Resources {
		r.addEarlier(wanted)
	}
	for _, later := range now.Resources {
		if r.staying[later.URN] && r.renamed[later.URN] == "" {
			r.keep(later)
		}
	}
	r.replay.Resources = replay.Linked(r.replay.Resources, r.renamed)
	return r.replay
}

type replayer struct {
	*Undo
	now Present
	// counterparts goes by the earlier URNs, and renamed gives those by the later ones.
	counterparts map[string]replay.Resource
	renamed      map[string]string
	// staying holds the later URNs of what stays although the revision lacks it, and of all that this needs.
	staying map[string]bool
	// added holds the URNs of the revision's resources that are registered so far.
	added  map[string]bool
	replay Replay
}

// considerLater takes each resource before those that it needs.
func (r *replayer) considerLater(later replay.Resource) {
	if r.renamed[later.URN] != "" {
		return
	}

	isAdopted := later.IsManaged() && (r.Adopted[later.Ref] || later.ImportID != "")
	mayLeaveState := r.now.IsEditable && !r.staying[later.URN]
	switch {
	case !later.IsManaged():
	case isAdopted && mayLeaveState:
		r.Adopted[later.Ref] = true
		r.replay.Abandoned = append(r.replay.Abandoned, later.URN)
		return
	case isAdopted:
		r.Retain(later.Ref, "it was adopted, and stays in the stack as the deploy left it")
	case later.Ref.IsCRD() && !later.IsPatch():
		r.Retain(later.Ref, DefinitionStays)
	case later.HasDeleteHooks():
		r.Retain(later.Ref, "it has delete hooks, and only its program can run those")
	case later.Protect:
		r.Retain(later.Ref, "it has the option protect")
	case r.staying[later.URN] && r.Retained[later.Ref] == "":
		r.Retain(later.Ref, "a resource that stays depends on it")
	}

	isRetained := later.IsManaged() && r.Retained[later.Ref] != ""
	if r.staying[later.URN] || isRetained {
		r.staying[later.URN] = true
		for _, urn := range later.Needs() {
			r.staying[urn] = true
		}
	}
}

func (r *replayer) addEarlier(wanted replay.Resource) {
	later, exists := r.counterparts[wanted.URN]
	switch {
	case wanted.IsProvider():
		r.add(wanted.WithCredentialsOf(r.now.Program), later)
	case !wanted.IsManaged():
		r.add(wanted, later)
	case !r.leaves(wanted, later, exists):
		r.add(r.restored(wanted, later), later)
	case exists:
		r.keepInPlaceOf(wanted, later)
	}
}

// leaves reports whether a resource of the revision is not registered as that has it.
func (r *replayer) leaves(wanted, later replay.Resource, exists bool) bool {
	isSame := exists && wanted.HasInputsOf(later)
	var live *object.Object
	if exists {
		live = later.Object()
	}
	irreversible := WhyIrreversible(wanted.Ref, wanted.Object(), live)
	changesWhole := !isSame && !wanted.IsPatch()
	isSameRevision := isSame && wanted.IsRevisionOf(later)

	switch lacking := r.now.Lacking[wanted.URN]; {
	case exists && r.Retained[later.Ref] != "":
	case !exists && r.Forgotten[wanted.Ref]:
		r.Retain(wanted.Ref, WasForgotten)
	case irreversible != "" && changesWhole:
		r.Retain(cmp.Or(later.Ref, wanted.Ref), irreversible)
	case wanted.IsOpaque && !isSame:
		r.Miss(wanted.Ref, "the engine has it from something that only the program can register")
	case lacking != "" && !isSameRevision:
		r.Miss(wanted.Ref, lacking)
	default:
		return lacking != "" || wanted.IsOpaque
	}
	return true
}

// restored returns a resource so that the engine finds what is left of it.
func (r *replayer) restored(wanted, later replay.Resource) replay.Resource {
	hasVolume := slices.ContainsFunc(r.Volumes, func(v KeptVolume) bool { return v.Claim == wanted.Ref })
	isStillThere := hasVolume || r.Dropped[wanted.Ref]
	if later.DrawnName == "" || isStillThere {
		wanted = wanted.UnderDrawnName()
	}

	if heeded := r.Heeded[wanted.URN]; len(heeded) > 0 {
		r.replay.Ignored[wanted.URN] = wanted.IgnoreChanges
		isHeeded := func(path string) bool { return slices.Contains(heeded, path) }
		wanted.IgnoreChanges = slices.DeleteFunc(slices.Clone(wanted.IgnoreChanges), isHeeded)
	}

	switch {
	case r.IsLeftInCloud(wanted) && later.ID != wanted.ID:
		wanted.ImportID = wanted.ID
	case wanted.ImportID != later.ImportID && wanted.ImportID != later.ID:
		wanted.ImportID = ""
	}

	if live := r.now.Live[wanted.Ref]; live != nil && !r.Unscaled[wanted.Ref].IsZero() {
		spec, _ := live.Object["spec"].(map[string]any)
		wanted.Inputs = replay.With(wanted.Inputs, spec["replicas"], "spec", "replicas")
	}
	return wanted
}

// add gives a resource whose parent is not registered to that one's parent.
func (r *replayer) add(wanted, later replay.Resource) {
	isOrphan := wanted.Parent != "" && !r.added[wanted.Parent]
	if isOrphan {
		wanted.Parent = r.replay.Resources[0].URN
	}
	if later.URN != wanted.URN || isOrphan {
		wanted.Alias = later.URN
	}
	r.replay.Resources = append(r.replay.Resources, wanted)
	r.added[wanted.URN] = true
}

// keepInPlaceOf has a resource take its earlier name and place, and stay as it is.
func (r *replayer) keepInPlaceOf(wanted, later replay.Resource) {
	kept := wanted
	kept.Inputs = later.Inputs
	kept.Links = nil
	kept.ImportID = later.ImportID
	r.add(kept, later)
	r.replay.Kept = append(r.replay.Kept, wanted.URN)
}

// keep is for a resource that the revision lacks.
func (r *replayer) keep(later replay.Resource) {
	later.Links = nil
	later.OutputLinks = nil
	if parent := r.renamed[later.Parent]; parent != "" && parent != later.Parent {
		later.Parent = parent
		later.Alias = later.URN
	}
	r.replay.Resources = append(r.replay.Resources, later)
	if later.IsManaged() {
		r.replay.Kept = append(r.replay.Kept, later.URN)
	}
}
