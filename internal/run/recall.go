package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/store"
)

// earlier is a revision to go back to, and what those after it have done.
type earlier struct {
	store.Entry
	content plan.Content
	undo    *plan.Undo
}

// chooseRevision returns the one that the user has named, or with 0, the one that an undo of some workloads goes back to.
func (r *Run) chooseRevision(ctx context.Context, reader *store.Reader, id int, only []string) (earlier, error) {
	history, err := reader.History(ctx)
	if err != nil {
		return earlier{}, err
	}
	if isProgram(r.Traits, history) {
		return earlier{}, refuseProgram(ctx, reader, history, history.Previous())
	}

	var to store.Revision
	if id == 0 {
		to, err = previous(ctx, reader, history, only)
	} else {
		to, err = history.Require(id)
	}
	if err != nil {
		return earlier{}, err
	}

	found, err := loadRevision(ctx, reader, history, to)
	if err == nil && !to.IsGood() {
		r.User.Warn("revision %d did not succeed when it was deployed: its outcome is %s", to.ID, to.Outcome)
	}
	if id != 0 {
		found.Cluster = "" // One that the user has named may go to any.
	}
	return found, err
}

// lastGoodRevision is for the undo of a run that has just failed.
func lastGoodRevision(ctx context.Context, reader *store.Reader, traits plan.Traits) (earlier, error) {
	history, err := reader.History(ctx)
	switch {
	case err != nil:
		return earlier{}, err
	case isProgram(traits, history):
		return earlier{}, refuseProgram(ctx, reader, history, history.LastGood())
	case history.Newest().IsGood():
		return earlier{}, fault.New(fault.NoRevision, "nothing has been changed since revision %d, which was good",
			history.Newest().ID).
			WithHint("To go back further, run %s.", fault.Run("undo"))
	default:
		return loadRevision(ctx, reader, history, history.LastGood())
	}
}

// previous returns what an undo of some workloads, or with none named of all, goes back to by default. It passes over the
// newest revisions as long as they were of other workloads only.
func previous(ctx context.Context, reader *store.Reader, history store.History, only []string) (store.Revision, error) {
	isAsked := func(workload string) bool { return slices.Contains(only, workload) }
	for len(only) > 0 && len(history) > 0 {
		entry, err := reader.Entry(ctx, history.Newest())
		if err != nil && !errors.Is(err, seal.ErrDamaged) { // loadRevision refuses one that is damaged.
			return store.Revision{}, err
		}
		if len(entry.Only) == 0 || slices.ContainsFunc(entry.Only, isAsked) {
			break
		}
		history = history[1:]
	}
	return history.Previous(), nil
}

// isProgram goes by the history too, since the config says nothing of a program that is written in Go.
func isProgram(traits plan.Traits, history store.History) bool {
	if len(history) == 0 {
		return !traits.Rendered
	}
	return traits.Previewed || history.Newest().Program
}

// refuseProgram names the commit of a good revision, or for a stack that is older than revisions, of a good deploy.
func refuseProgram(ctx context.Context, reader *store.Reader, history store.History, good store.Revision) error {
	refusal := fault.New(fault.NoRevision, "only workloads can be undone: a revision cannot hold a program")
	if good.ID == 0 {
		good = history.LastGood()
	}
	if good.ID == 0 {
		runs, err := reader.Runs(ctx)
		if err != nil {
			return err
		}
		good.Run = store.LastGoodDeploy(runs)
	}

	switch {
	case good.Command != "deploy":
		return refusal.WithHint("No good deploy is on record. Mend the program, and deploy it.")
	case good.Commit == "":
		return refusal.WithHint("Deploy the program as it was at the good deploy of %s, which recorded no commit.",
			good.Time.Format(time.RFC3339))
	case good.ID != 0 && good.ID != history.LastGood().ID:
		return refusal.WithHint("The last good deploy was of the commit %s, and the one before of %s. Check that out, and deploy it.",
			cmp.Or(history.LastGood().Commit, "(not recorded)"), good.Commit)
	default:
		return refusal.WithHint("The last good deploy was of the commit %s. Check that out, and deploy it.", good.Commit)
	}
}

// loadRevision opens what an undo needs. It refuses if any of that is damaged, since the undo might then delete what was adopted.
func loadRevision(ctx context.Context, reader *store.Reader, history store.History, to store.Revision) (earlier, error) {
	switch listed := fault.Run("history"); {
	case to.ID == 0:
		return earlier{}, fault.New(fault.NoRevision, "there is no earlier good revision to go back to").
			WithHint("Mend the files and deploy them. %s lists the revisions.", listed)
	case to.Empty:
		return earlier{}, fault.New(fault.NoRevision, "revision %d is a destroy, so there is nothing to go back to", to.ID).
			WithHint("To remove what has been deployed since, run %s. %s lists the revisions.", fault.Run("destroy"), listed)
	case to.Program:
		return earlier{}, refuseProgram(ctx, reader, history, to)
	}

	found, err := openRevision(ctx, reader, history, to)
	if errors.Is(err, seal.ErrDamaged) {
		return found, fault.New(fault.NoRevision, "cannot go back to revision %d: %w", to.ID, err).
			WithHint("Check out the files of that revision, whose commit %s shows, and deploy them.", fault.Run("history"))
	}
	return found, err
}

func openRevision(
	ctx context.Context, reader *store.Reader, history store.History, to store.Revision,
) (found earlier, err error) {
	if found.Entry, err = reader.Entry(ctx, to); err != nil {
		return found, err
	}
	if err := readContent(ctx, reader, found.Declared, &found.content); err != nil {
		return found, err
	}

	found.undo = &plan.Undo{
		Left:    found.content.Left,
		Deleted: map[object.Ref]*object.Object{},
		Dropped: map[object.Ref]bool{},
		Made:    map[object.Ref]bool{},
		Changed: map[object.Ref]bool{},
	}
	for _, revision := range slices.Backward(history.After(to.ID)) {
		later, err := reader.Entry(ctx, revision)
		if err != nil {
			return found, err
		}
		var deleted []*object.Object
		if err := readContent(ctx, reader, later.Deleted, &deleted); err != nil {
			return found, fmt.Errorf("revision %d: %w", later.ID, err)
		}
		found.takeIn(later, deleted)
	}
	return found, nil
}

// takeIn notes what a later revision has done. They come oldest first.
func (e earlier) takeIn(later store.Entry, deleted []*object.Object) {
	for _, o := range deleted {
		e.undo.Deleted[object.RefOf(o)] = o
	}
	for _, step := range later.Steps {
		e.undo.Changed[step.Ref] = true
		e.undo.Dropped[step.Ref] = step.Action == plan.Drop
		if step.Action == plan.Create || step.Action == plan.Replace {
			e.undo.Made[step.Ref] = true
		}
	}

	e.undo.Adopted = map[object.Ref]bool{} // Each has those of the revisions before it.
	for _, adoption := range later.Adopted {
		e.undo.Adopted[adoption.Ref] = adoption.Revision > e.ID
	}
}
