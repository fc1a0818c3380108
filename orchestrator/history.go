package orchestrator

import (
	"context"
	"errors"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/orchestrator/result"
)

// HistoryOptions tunes History.
type HistoryOptions struct {
	// Revision, if set, is the only one to report. Its changes are then the report's too.
	Revision int
}

// History reports the deploys, undos and destroys that have changed something, newest first. It needs no cluster.
func (o *Orchestrator) History(ctx context.Context, options HistoryOptions) (*result.Report, error) {
	typed := commandLine{verb: "history", readOnly: true}.withNumber("--revision", options.Revision)
	return o.do(ctx, typed, func(ctx context.Context, r *session) error { return o.history(ctx, r, options.Revision) })
}

func (o *Orchestrator) history(ctx context.Context, r *session, id int) error {
	storage, err := o.openToRead(ctx, r)
	if err != nil {
		return err
	}
	history, err := storage.History(ctx)
	if err != nil {
		return err
	}

	shown := history
	if id != 0 {
		revision, err := findRevision(history, id)
		if err != nil {
			return err
		}
		shown = store.History{revision}
	}
	for _, revision := range shown {
		if err := r.addRevision(ctx, storage, revision); err != nil {
			return err
		}
	}

	switch {
	case id != 0:
		r.report.Changes = r.report.Revisions[0].Changes
		r.summarize("revision %d", id)
	case len(history) == 0:
		r.summarize("no revisions yet; the next deploy starts the history")
	default:
		r.summarize("%s", text.Count(len(history), "revision"))
	}
	return warnIfUnderWay(ctx, r, storage, history.Newest())
}

func findRevision(history store.History, id int) (store.Revision, error) {
	revision := history.Find(id)
	if revision.ID == 0 {
		return revision, fault.New(fault.Input, "there is no revision %d", id).WithHint("List them with %s.", fault.Run("history"))
	}
	return revision, nil
}

func (r *reporter) addRevision(ctx context.Context, store *store.Reader, revision store.Revision) error {
	entry, err := store.Entry(ctx, revision)
	if errors.Is(err, seal.ErrDamaged) {
		r.Warn("%v", err)
		entry.Outcome = ""
	} else if err != nil {
		return err
	}

	r.report.Revisions = append(r.report.Revisions, result.Revision{ID: entry.ID, Command: entry.Command, Time: entry.Time,
		Who: entry.Who, Commit: entry.Commit, Outcome: result.Outcome(entry.Outcome), Restores: entry.Restores,
		Vars: entry.Vars, Images: entry.Images, Only: entry.Only, Changes: reportedChanges(entry.Changes)})
	return nil
}

func warnIfUnderWay(ctx context.Context, r *session, storage *store.Reader, newest store.Revision) error {
	if newest.Outcome != store.Unfinished {
		return nil
	}
	holder, err := storage.Holder(ctx)
	if holder != nil && holder.Command == newest.Command {
		r.Warn("revision %d may still be under way: the stack is held by %s", newest.ID, holder)
	}
	return err
}
