package program

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/pulumi/journal"
)

// In many clouds a create of what exists succeeds. A resource that is renamed, moved to another provider or replaced under its
// own name is then made over itself, and the delete of its old entry would take it.

// twins finds the entries whose resources another one stands for. It is safe for concurrent use.
type twins struct {
	key *seal.Key
	// going counts the entries that the plan removes, and had those in the state, by key. One that waits to be deleted has the key
	// of its successor if it has its ID.
	going, had map[string]int
	// staying holds the other clouds' entries that the plan keeps, by ID.
	staying map[string][]checkpoint.Entry
	// isUnread is set if their outputs may be out of date.
	isUnread bool

	mu sync.Mutex
	// made holds what the update has, by ID.
	made map[string][]twin
	// retained holds the entries that leave the state without their resources, by key.
	retained map[string]retention
}

type twin struct {
	urn string
	id  checkpoint.CloudID
}

type retention struct {
	entry checkpoint.Entry
	// by is the URN of the twin.
	by string
}

func newTwins(before stored.Stack, going map[string]int) *twins {
	t := &twins{key: before.Key, going: going, had: map[string]int{}, staying: map[string][]checkpoint.Entry{},
		made: map[string][]twin{}, retained: map[string]retention{}}
	for _, e := range before.State.Entries {
		t.had[e.Key()]++
	}
	for _, e := range before.State.Entries {
		isLive := e.CloudID.ID != "" && !e.Delete && !e.PendingReplacement
		if isLive && t.keeps(e.Key()) {
			t.staying[e.ID] = append(t.staying[e.ID], e)
		}
	}
	return t
}

func (t *twins) keeps(key string) bool { return t.had[key] > t.going[key] }

// Made is told of each resource that the update has created, imported or read.
func (t *twins) Made(urn string, id checkpoint.CloudID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.made[id.ID] = append(t.made[id.ID], twin{urn, id})
}

func (t *twins) hasMade(urn, id string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(t.made[id], func(made twin) bool { return made.urn == urn })
}

// twinOf returns the URN of a resource that stays and stands for an entry's, or "". Two that were declared side by side may
// well be different ones with one name, unless the refresh has read the same of both.
func (t *twins) twinOf(ctx context.Context, e checkpoint.Entry) (string, error) {
	for _, other := range t.made[e.ID] {
		if other.id.MayBe(e.CloudID) {
			return other.urn, nil
		}
	}

	for _, other := range t.staying[e.ID] {
		switch {
		case !other.CloudID.MayBe(e.CloudID):
			continue
		case other.URN == e.URN && t.had[e.Key()] > 1:
			return other.URN, nil // An earlier run has made it over itself.
		case other.URN == e.URN:
			continue
		}
		if isSame, err := e.HasOutputsOf(ctx, other, t.key); isSame || err != nil {
			return other.URN, err
		}
		if t.isUnread {
			return "", fault.New(fault.StillDeclared,
				"%s has the ID of %s, which stays. Only a read tells whether those are two resources",
				e.Ref, other.Ref).WithHint("Run %s, without --skip-clouds.", fault.Run("deploy"))
		}
	}
	return "", nil
}

// retainIfInUse returns journal.ErrRetained for an entry that has a twin.
func (t *twins) retainIfInUse(ctx context.Context, e checkpoint.Entry) error {
	t.mu.Lock()
	defer t.mu.Unlock()

	urn, err := t.twinOf(ctx, e)
	if urn == "" || err != nil {
		return err
	}
	t.retained[e.Key()] = retention{e, urn}
	return journal.ErrRetained
}

// dropFrom takes the entries that have a twin out of the state that a failed update has left. A later run could no longer tell
// that this one has made it.
func (t *twins) dropFrom(ctx context.Context, left *checkpoint.State) (*checkpoint.State, error) {
	var errs []error
	next := left.Without(func(e checkpoint.Entry) bool {
		isPlanned := t.going[e.Key()] > 0 && !t.keeps(e.Key()) && !t.hasMade(e.URN, e.ID)
		wasToGo := e.Delete || isPlanned
		if !wasToGo || !e.IsInCloud() {
			return false
		}

		err := t.retainIfInUse(ctx, e)
		if errors.Is(err, journal.ErrRetained) {
			return true
		}
		if !fault.Is(err, fault.StillDeclared) {
			errs = append(errs, err)
		}
		return false
	})
	return next, errors.Join(errs...)
}

// report corrects the changes that have deleted nothing after all.
func (t *twins) report(part plan.ProgramPart, log runlog.Log) {
	for _, key := range slices.Sorted(maps.Keys(t.retained)) {
		kept := t.retained[key]
		why := "it has the ID of " + checkpoint.NameOf(kept.by) + ", and stays"
		if checkpoint.NameOf(kept.by) == kept.entry.Ref.Name {
			why = "the new one has its ID, so it stays"
		}
		log.Warn("%s was not deleted: %s. If those are two resources after all, delete the old %q by hand",
			kept.entry.Ref, why, kept.entry.ID)

		for i, c := range part.Made {
			switch {
			case c.Ref != kept.entry.Ref, c.Origin.ID != "" && c.Origin.ID != kept.entry.ID:
			case c.Action == plan.Delete:
				part.Made[i] = c.Dropped(why)
				part.Made[i].Origin.ID = "" // The stack has not let go of that.
				part.Done[c.Ref] = true
				delete(part.Failed, c.Ref)
			case c.Action == plan.Replace:
				keepInPlace(c)
				c.Diff.Note = why
			}
		}
	}
}
