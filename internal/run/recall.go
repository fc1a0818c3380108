package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/replay"
	"github.com/belay/belay/internal/store"
)

// earlier is a revision to go back to, and what those after it have done.
type earlier struct {
	store.Entry
	content plan.Content
	undo    *plan.Undo
	// mustChange is set if it was chosen for being different from what is live.
	mustChange bool
}

// chooseRevision returns the one that the user has named, or with 0, the one that an undo of some workloads goes back to.
func (r *Run) chooseRevision(ctx context.Context, past *chronicle, id int, only []string) (earlier, error) {
	if id == 0 {
		to, isInDoubt, err := previous(ctx, past, only)
		if err != nil {
			return earlier{}, refuseDamage(err, "cannot tell which revision to go back to")
		}
		found, err := loadRevision(ctx, past, to)
		found.mustChange = !isInDoubt
		return found, err
	}

	to, err := past.Require(id)
	if err != nil {
		return earlier{}, err
	}
	found, err := loadRevision(ctx, past, to)
	if err == nil && !to.IsGood() {
		r.User.Warn("revision %d did not succeed when it was deployed: its outcome is %s", to.ID, to.Outcome)
	}
	found.Cluster = "" // One that the user has named may go to any.
	return found, err
}

// lastGoodRevision is for the undo of a run that has just failed.
func lastGoodRevision(ctx context.Context, reader *store.Reader) (earlier, error) {
	past, err := readChronicle(ctx, reader)
	switch {
	case err != nil:
		return earlier{}, err
	case past.Newest().IsGood():
		return earlier{}, fault.New(fault.NoRevision, "nothing has been changed since revision %d, which was good", past.Newest().ID).
			WithHint("To go back further, run %s.", fault.Run("undo"))
	default:
		return loadRevision(ctx, past, past.LastGood())
	}
}

// loadRevision opens what an undo needs. It refuses if any of that is damaged, since the undo might then delete what was adopted.
func loadRevision(ctx context.Context, past *chronicle, to store.Revision) (earlier, error) {
	switch listed := fault.Run("history"); {
	case to.ID == 0:
		return earlier{}, fault.New(fault.NoRevision, "there is no earlier good revision to go back to").
			WithHint("Mend the files and deploy them. %s lists the revisions.", listed)
	case to.Empty:
		return earlier{}, fault.New(fault.NoRevision, "revision %d is a destroy, so there is nothing to go back to", to.ID).
			WithHint("To remove what has been deployed since, run %s. %s lists the revisions.", fault.Run("destroy"), listed)
	case !to.Live && to.Damage == nil:
		return earlier{}, refuseUnknown(to)
	}

	found, err := openRevision(ctx, past, to)
	return found, refuseDamage(err, fmt.Sprint("cannot go back to revision ", to.ID))
}

// refuseUnknown is for a revision that does not say what was live.
func refuseUnknown(to store.Revision) error {
	why := "it did not succeed, and what it left live is not on record"
	if to.IsGood() {
		why = "the program's resources are not on record"
	}
	refusal := fault.New(fault.NoRevision, "cannot go back to revision %d: %s", to.ID, why)
	if to.Commit == "" {
		return refusal.WithHint("Deploy the files of that time, or name another revision with --to. %s lists them.",
			fault.Run("history"))
	}
	return refusal.WithHint("It was of the commit %s. Check that out, and deploy it.", to.Commit)
}

func refuseDamage(err error, what string) error {
	if !errors.Is(err, seal.ErrDamaged) {
		return err
	}
	return fault.New(fault.NoRevision, "%s: %w", what, err).
		WithHint("Check out the files of that revision, whose commit %s shows, and deploy them.", fault.Run("history"))
}

func openRevision(ctx context.Context, past *chronicle, to store.Revision) (found earlier, err error) {
	if found.Entry, err = past.entry(ctx, to); err != nil {
		return found, err
	}
	if found.content, err = past.content(ctx, to); err != nil {
		return found, err
	}

	found.undo = &plan.Undo{
		Left:      found.content.Left,
		Forgotten: setOf(found.Forgotten),
		Adopted:   map[object.Ref]bool{},
		Deleted:   map[object.Ref]*object.Object{},
		Dropped:   map[object.Ref]bool{},
		Made:      map[object.Ref]bool{},
		Changed:   map[object.Ref]bool{},
	}
	for _, revision := range slices.Backward(past.After(to.ID)) {
		later, err := past.entry(ctx, revision)
		if err != nil {
			return found, err
		}
		var deleted []*object.Object
		if err := readContent(ctx, past.reader, later.Deleted, &deleted); err != nil {
			return found, fmt.Errorf("revision %d: %w", later.ID, err)
		}
		found.takeIn(later, deleted)
		if err := found.takeInOptions(ctx, past, revision); err != nil {
			return found, err
		}
	}

	volumes, err := past.reader.Records.Volumes(ctx)
	found.undo.Volumes = slices.DeleteFunc(volumes, func(v plan.KeptVolume) bool { return v.Revision <= to.ID })
	return found, err
}

// takeIn notes what a later revision has done. They come oldest first.
func (e earlier) takeIn(later store.Entry, deleted []*object.Object) {
	for _, o := range deleted {
		e.undo.Deleted[object.RefOf(o)] = o
	}
	for _, step := range later.Steps {
		e.undo.Changed[step.Ref] = true
		e.undo.Dropped[step.Ref] = step.Action == plan.Drop
		if step.ID != "" {
			e.undo.NoteRemoval(step.Action, step.Ref, step.ID)
		}
		if step.Action == plan.Create || step.Action == plan.Replace {
			e.undo.Made[step.Ref] = true
		}
	}

	// Each has these of the revisions before it.
	e.undo.Forgotten = setOf(later.Forgotten)
	clear(e.undo.Adopted)
	for _, adoption := range later.Adopted {
		e.undo.Adopted[adoption.Ref] = adoption.Revision > e.ID
	}
}

// takeInOptions opens a later revision of a program only if this one ignores any changes.
func (e earlier) takeInOptions(ctx context.Context, past *chronicle, later store.Revision) error {
	ignoresAny := func(r replay.Resource) bool { return len(r.IgnoreChanges) > 0 }
	if e.content.Program == nil || !slices.ContainsFunc(e.content.Program.Resources, ignoresAny) {
		return nil
	}
	content, err := past.content(ctx, later)
	if content.Program != nil {
		e.undo.NoteHeeded(*e.content.Program, *content.Program)
	}
	return err
}

// refuseIdle is for an undo that was to take the last change back, and would leave all as it is.
func (e earlier) refuseIdle() *fault.Error {
	return fault.New(fault.NoRevision, "the undo would take nothing back: revision %d differs only in what it cannot change, "+
		"or in what is so already", e.ID).
		WithHint("To go there all the same, run %s. %s lists the revisions.", fault.Retry("--to", strconv.Itoa(e.ID)),
			fault.Run("history"))
}
