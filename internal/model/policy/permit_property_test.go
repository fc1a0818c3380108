package policy_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/policy"
)

// TestNoPermitDeletesWhatIsDeclaredOrNotOwned tries to delete everything under each permit, on a model of a cluster in
// which a Namespace takes its contents with it, and an owner its dependents.
func TestNoPermitDeletesWhatIsDeclaredOrNotOwned(t *testing.T) {
	const seeds = 2000
	var played, final, repaired, deletes int

	ot.ForSeeds(t, seeds, func(t *testing.T, dice ot.Dice) {
		played++
		w := randomWorld(dice)
		set, allow := w.plan(), w.randomAllow()

		permit, refusal := policy.Gate(set, w.inv, allow)
		if refusal != nil {
			require.Nil(t, permit)
			if refusal.Final {
				final++
				return
			}

			repaired++
			allow = widen(allow, refusal.Needs)
			permit, refusal = policy.Gate(set, w.inv, allow)
			require.Nil(t, refusal, "the flags in the hint are enough")
		}

		deletes += w.play(t, set, permit, allow)
	})

	if played == seeds {
		require.Greater(t, min(final, repaired, seeds-final-repaired, deletes), seeds/20, "the seeds reach every outcome")
	}
}

func widen(allow, needs policy.Allow) policy.Allow {
	return policy.Allow{MaxDeletes: max(allow.MaxDeletes, needs.MaxDeletes), Delete: slices.Concat(allow.Delete, needs.Delete),
		Adopt: allow.Adopt || needs.Adopt, ForceConflicts: allow.ForceConflicts || needs.ForceConflicts}
}

// world is a stack and its cluster, with the truth about each object, which owes nothing to the ownership rule.
type world struct {
	dice     ot.Dice
	refs     []object.Ref
	inv      inventory.Inventory
	declared plan.Declaration

	wanted map[object.Ref]bool
	// ours holds what the stack made and nobody has taken, and marked what another stack has.
	ours, marked map[object.Ref]bool
	// ownerOf gives the object that the garbage collector would take a dependent with.
	ownerOf map[object.Ref]object.Ref
}

func randomWorld(dice ot.Dice) *world {
	w := &world{dice: dice, inv: emptyInventory(), wanted: map[object.Ref]bool{}, ours: map[object.Ref]bool{},
		marked: map[object.Ref]bool{}, ownerOf: map[object.Ref]object.Ref{}}

	w.addRelease(ot.Release("web"))
	w.addRelease(ot.Release("db"))
	for i := range 6 {
		name := fmt.Sprint("o", i)
		ref := ot.Pick(dice, ot.ConfigMap(name), ot.ConfigMap(name), ot.Claim(name), ot.StatefulSet(name))
		ref.Namespace = ot.Pick(dice, ot.Namespace, ot.Namespace, ot.Namespace, "spare")
		w.addObject(ref)
	}
	w.addObject(object.NamespaceRef("spare"))
	return w
}

func (w *world) randomMark() object.Mark {
	own := ot.OwnMark()
	return ot.Pick(w.dice, own, own, own, ot.OldMark(), ot.OtherBackendMark(), ot.OtherMark(), object.Mark{}, object.Mark{})
}

func isOwn(mark object.Mark) bool { return mark == ot.OwnMark() || mark == ot.OldMark() }

func (w *world) track(ref object.Ref) {
	var options []string
	for _, option := range []string{"protect", "retainOnDelete", "external"} {
		if w.dice.OneIn(16) {
			options = append(options, option)
		}
	}
	w.inv.Entries[ref] = checkpointtest.Entry(ref, "recorded-"+ref.Name, options...)
}

func (w *world) addRelease(ref object.Ref) {
	if !w.dice.OneIn(3) {
		w.track(ref)
	}
	if w.dice.OneIn(2) {
		w.wanted[ref] = true
		w.declared.Releases = append(w.declared.Releases, plan.Release{Ref: ref, Unchanged: w.dice.OneIn(2)})
	}

	// Only a release that the stack tracks or declares is looked for.
	if !w.wanted[ref] && !w.inv.Tracks(ref) || w.dice.OneIn(6) {
		return
	}
	mark := w.randomMark()
	w.inv.Releases[ref] = inventory.Release{Exists: true, Revision: 1, Mark: mark, Objects: map[object.Ref]*object.Object{}}
	w.ours[ref] = isOwn(mark) || mark.Manager == "" && w.inv.Tracks(ref)
}

func (w *world) addObject(ref object.Ref) {
	w.refs = append(w.refs, ref)
	if w.dice.OneIn(2) {
		w.track(ref)
	}
	if !w.dice.OneIn(5) {
		w.addLive(ref)
	}
	if !w.dice.OneIn(3) {
		return
	}

	o := plan.Object{Object: ot.New(ref).With("data.key", "new").Build(), Ref: ref, Digest: "new"}
	if len(w.declared.Releases) > 0 && w.dice.OneIn(3) {
		o.Release = ot.Pick(w.dice, w.declared.Releases...).Ref
	}
	w.wanted[ref] = true
	w.declared.Objects = append(w.declared.Objects, o)
}

func (w *world) addLive(ref object.Ref) {
	mark, namesake := w.randomMark(), w.dice.OneIn(4)
	live := ot.Live(ref, "recorded-"+ref.Name)
	if namesake {
		live = ot.Live(ref, "namesake-"+ref.Name)
	}
	w.ours[ref] = w.inv.Tracks(ref) && !namesake

	switch release := ot.Release(ot.Pick(w.dice, "web", "db", "unknown")); {
	case w.inv.Tracks(ref):
	case w.dice.OneIn(6):
		live.Hook()
	case w.inv.Exists(release):
		mark = ot.Pick(w.dice, mark, object.Mark{}, object.Mark{})
		w.inv.Releases[release].Objects[ref] = ot.New(ref).Build()
		// To take a release over is to take its objects.
		w.ours[ref] = w.ours[release] || w.wanted[release]
		fallthrough
	default:
		live.In(release)
	}

	if mark.Manager != "" {
		w.ours[ref], w.marked[ref] = isOwn(mark), !isOwn(mark)
	}
	if w.dice.OneIn(8) && len(w.refs) > 1 {
		w.ownerOf[ref] = w.refs[0]
	}
	w.inv.Live[ref] = live.Marked(mark).Build()
}

// plan derives the changes, and adds what a rehearsal, a program's preview and a look for dependents would.
func (w *world) plan() plan.Set {
	draft := plan.Derive(w.declared, w.inv, diff.Rules{Manager: w.inv.Mark.Manager})
	set := draft.Set
	for _, c := range slices.Clone(set.Changes) {
		if !c.Writes() || c.Live == nil || c.InRelease() {
			continue
		}

		switch w.dice.IntN(16) {
		case 0, 1, 2, 3:
			draft.Applies[c].MustReplace([]string{"data"}, w.inv.Entries[c.Ref], diff.Rules{})
		case 4, 5:
			c.Conflicts = []plan.Conflict{{Path: "data.key", Manager: "operator"}}
		case 6:
			// Programs go by URN, so a rename is a create and a delete of one object.
			set.Changes = append(set.Changes, plan.Removal(checkpointtest.Entry(c.Ref, ""), w.inv))
		}
	}

	removals := set.Removals()
	for _, c := range set.Changes {
		if c.Removes() {
			w.noteCascade(c, removals)
		}
	}
	return set
}

func (w *world) noteCascade(c *plan.Change, removals map[object.Ref]string) {
	for _, ref := range w.refs {
		if _, planned := removals[ref]; !planned && w.ownerOf[ref] == c.Ref && w.matters(ref) {
			c.Cascade.Deletes = append(c.Cascade.Deletes, ref)
		}
		space := object.NamespaceRef(ref.Namespace)
		if (c.Ref == space || w.ownerOf[space] == c.Ref) && (w.inv.Exists(ref) || w.wanted[ref]) {
			c.Cascade.Contents = append(c.Cascade.Contents, ref)
		}
	}
}

func (w *world) matters(ref object.Ref) bool {
	return ref.HoldsData() || w.wanted[ref] || w.inv.Entries[ref].Protect || w.inv.Entries[ref].RetainOnDelete
}

func (w *world) randomAllow() policy.Allow {
	allow := policy.Allow{MaxDeletes: w.dice.IntN(4), Adopt: w.dice.OneIn(2), ForceConflicts: w.dice.OneIn(2)}
	for _, ref := range w.refs {
		if w.dice.OneIn(2) {
			allow.Delete = append(allow.Delete, object.Ref{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name})
		}
	}
	return allow
}

// play returns the number of deletes that were admitted.
func (w *world) play(t *testing.T, set plan.Set, permit *policy.Permit, allow policy.Allow) int {
	planned := map[object.Ref]*plan.Change{}
	for _, c := range set.Changes {
		if c.Removes() {
			planned[c.Ref] = c
		}
	}

	deleted := map[object.Ref]bool{}
	for _, i := range w.dice.Perm(len(w.refs)) {
		ref := w.refs[i]
		w.tryWrite(t, set, permit, ot.Pick(w.dice, w.refs...))

		ruling := rule(permit, policy.Write{Verb: policy.Delete, Ref: ref}, w.inv.Live[ref])
		if ruling.Decision == policy.Admit {
			w.checkDelete(t, ref, ruling, planned[ref], allow)
			deleted[ref] = true
		}
	}

	w.checkReleases(t, permit, planned)
	w.checkLosses(t, deleted, planned, allow)
	return len(deleted)
}

func (w *world) tryWrite(t *testing.T, set plan.Set, permit *policy.Permit, ref object.Ref) {
	write := policy.Write{Verb: ot.Pick(w.dice, policy.Create, policy.Update), Ref: ref, Body: ot.New(ref).Build()}
	if !w.dice.OneIn(3) || rule(permit, write, w.inv.Live[ref]).Decision != policy.Admit {
		return
	}

	planned := slices.ContainsFunc(set.Changes, func(c *plan.Change) bool {
		byHelm := c.Ref == object.ReleaseOf(w.inv.Live[ref]) && c.Action != plan.Drop && !w.marked[ref]
		return byHelm || c.Ref == ref && c.Writes()
	})
	require.True(t, planned, "%s was written, and neither it nor its release is in the plan", ref)
}

func (w *world) checkDelete(t *testing.T, ref object.Ref, ruling policy.Ruling, c *plan.Change, allow policy.Allow) {
	live, entry := w.inv.Live[ref], w.inv.Entries[ref]
	require.NotNil(t, live, "%s: a delete of what was not seen", ref)
	require.Equal(t, object.UID(live), ruling.UID, "%s: the precondition", ref)
	require.True(t, !ref.HoldsData() || ref.Named(allow.Delete...), "%s holds data, and went unnamed", ref)
	require.False(t, entry.Protect || entry.RetainOnDelete, "%s is protected", ref)

	switch {
	case c == nil:
		require.NotEmpty(t, object.HookEvents(live), "%s is in no plan, and is no hook", ref)
		require.False(t, w.wanted[ref] || w.marked[ref], "the hook %s is declared, or another stack's", ref)
	case c.Action == plan.Replace:
		require.True(t, w.ours[ref] || allow.Adopt, "%s was replaced, and neither ours nor adopted", ref)
	default:
		require.False(t, w.wanted[ref], "%s is declared", ref)
		require.True(t, w.ours[ref] && !entry.External, "%s is not ours", ref)
	}
}

func (w *world) checkReleases(t *testing.T, permit *policy.Permit, planned map[object.Ref]*plan.Change) {
	for _, release := range object.Sorted(w.inv.Releases) {
		record := ot.Secret("sh.helm.release.v1." + release.Name + ".v1")
		ruling := rule(permit, policy.Write{Verb: policy.Delete, Ref: record}, ot.Live(record, "record").Build())
		if ruling.Decision != policy.Admit || w.wanted[release] {
			continue // An upgrade prunes old records.
		}

		entry := w.inv.Entries[release]
		require.Contains(t, planned, release)
		require.True(t, w.ours[release], "%s is not ours", release)
		require.False(t, entry.Protect || entry.RetainOnDelete || entry.External, "%s is to stay", release)
	}
}

// checkLosses has the cluster take what goes with the deleted objects.
func (w *world) checkLosses(t *testing.T, deleted map[object.Ref]bool, planned map[object.Ref]*plan.Change, allow policy.Allow) {
	counted := maps.Clone(deleted)
	maps.DeleteFunc(counted, func(ref object.Ref, _ bool) bool { return planned[ref] == nil }) // Hooks cost nothing.

	for _, ref := range object.Sorted(w.inv.Live) {
		held := counted[object.NamespaceRef(ref.Namespace)]
		collected := planned[w.ownerOf[ref]] != nil && planned[ref] == nil && w.matters(ref)
		if held || collected {
			require.False(t, w.wanted[ref] || w.inv.Entries[ref].Protect, "%s is declared or protected, and gone", ref)
		}
		if collected {
			require.True(t, ref.Named(allow.Delete...), "%s was collected unnamed", ref)
			counted[ref] = true
		}
	}
	require.LessOrEqual(t, len(counted), allow.MaxDeletes, "the budget")
}
