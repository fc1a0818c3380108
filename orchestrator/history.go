package orchestrator

import (
	"context"
	"errors"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/report"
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
	typed := report.Command{Verb: "history", ReadOnly: true}.WithNumber("--revision", options.Revision)
	return o.do(ctx, typed, func(ctx context.Context, s *session) error { return showHistory(ctx, s, options.Revision) })
}

func showHistory(ctx context.Context, s *session, id int) error {
	reader, err := s.backend.Open(ctx)
	if err != nil {
		return err
	}
	history, err := reader.Revisions.History(ctx)
	if err != nil {
		return err
	}

	shown := history
	if id != 0 {
		revision, err := history.Require(id)
		if err != nil {
			return err
		}
		shown = store.History{revision}
	}
	for _, revision := range shown {
		entry, err := addRevision(ctx, s, reader, revision)
		if err != nil {
			return err
		}
		if id != 0 {
			s.result.Changes = entry.Changes
		}
	}

	switch {
	case id != 0:
		s.result.Summarize("revision %d", id)
	case len(history) == 0:
		s.result.Summarize("no revisions yet; the next deploy starts the history")
	default:
		s.result.Summarize("%s", text.Count(len(history), "revision"))
	}
	return warnIfUnderWay(ctx, s, reader, history.Newest())
}

func addRevision(ctx context.Context, s *session, reader *store.Reader, revision store.Revision) (store.Entry, error) {
	entry, err := reader.Revisions.Entry(ctx, revision)
	if errors.Is(err, seal.ErrDamaged) {
		s.Warn("%v", err)
		entry.Outcome = ""
	} else if err != nil {
		return entry, err
	}

	for name, value := range entry.Vars {
		entry.Vars[name] = s.shownVar(name, value)
	}
	s.Report.Revisions = append(s.Report.Revisions, result.Revision{ID: entry.ID, Command: entry.Command, Time: entry.Time,
		Who: entry.Who, Commit: entry.Commit, Outcome: result.Outcome(entry.Outcome), Restores: entry.Restores,
		Vars: entry.Vars, Images: entry.Images, Only: entry.Only,
		Message: entry.Message, LiveImages: entry.Versions.Images, Charts: entry.Versions.Charts,
		Changes: report.Changes(entry.Changes)})
	return entry, nil
}

func warnIfUnderWay(ctx context.Context, s *session, reader *store.Reader, newest store.Revision) error {
	if newest.Outcome != store.Unfinished {
		return nil
	}
	holder, err := reader.Locks.Holder(ctx)
	if holder != nil && holder.Command == newest.Command {
		s.Warn("revision %d may still be under way: the stack is held by %s", newest.ID, holder)
	}
	return err
}
