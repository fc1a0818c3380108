package run

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/hold"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/store"
)

// holds is what keeps one run from taking the stack backwards.
type holds struct {
	commits hold.Commits
	undone  hold.Undone
	// lost says why the record of what was undone does not open.
	lost error

	// own is the commit that the run deploys.
	own hold.Commit
	// writes holds those of the rounds so far.
	writes []hold.Write
}

func readHolds(ctx context.Context, r *Run, reader *store.Reader, q Request) (*holds, error) {
	h := &holds{}
	var reads errgroup.Group
	reads.Go(func() (err error) {
		h.commits, err = reader.Records.Commits(ctx)
		return err
	})
	reads.Go(func() (err error) {
		if h.undone, err = reader.Records.Undone(ctx); errors.Is(err, seal.ErrDamaged) {
			h.lost = err
			err = nil
		}
		return err
	})
	h.own = r.Repository.Describe(ctx, q.Revision.Commit)
	return h, reads.Wait()
}

// check refuses the plan of a deploy that would ship what was undone, or overwrite a newer commit. past returns the history.
func (h *holds) check(ctx context.Context, r *Run, q Request, p *plan.Plan, past func() (store.History, error)) error {
	switch {
	case q.isUndoByPerson():
		h.writes = append(h.writes, hold.WritesOfUndo(p, q.undo)...)
	case len(h.undone) > 0:
		h.writes = append(h.writes, hold.WritesOf(p)...)
	}
	isHeld := q.isDeploy() && !q.Redeploy
	if !isHeld || p.ChangesNothing() {
		return nil
	}

	if err := h.checkCommit(ctx, r, p, past); err != nil {
		return err
	}
	redeploy := fault.Retry("--redeploy")
	if h.lost != nil {
		r.User.Warn("%v", h.lost)
		return fault.New(fault.Undone, "someone has undone a deploy, and the record of what that took back is lost").
			WithHint("See that undo with %s. If the files no longer have the fault, run %s.", fault.Run("history"), redeploy)
	}
	if returns := h.undone.Returns(h.writes); len(returns) > 0 {
		return fault.New(fault.Undone, "the deploy would ship again what a person has undone:%s", text.Bullets(returns)).
			WithHint("Revert that in the files, or mend it. If it is meant, run %s.", redeploy)
	}
	return nil
}

func (h *holds) checkCommit(ctx context.Context, r *Run, p *plan.Plan, past func() (store.History, error)) error {
	if h.own.ID == "" {
		return nil
	}
	history, err := past()
	if err != nil {
		return err
	}

	for _, deployed := range h.overwritten(ctx, r, p, history.Newest()) {
		switch order := h.against(ctx, r, deployed); {
		case order == hold.Older:
			return fault.New(fault.OlderCommit, "the commit %.12s is older than %.12s, which is deployed", h.own.ID, deployed.ID).
				WithHint("A later job has come first, so this one can be dropped. To go back to this commit, run %s.",
					fault.Retry("--redeploy"))
		case order == hold.Tied:
			return fault.New(fault.OlderCommit, "the commit %.12s may be older than %.12s, which is deployed: both are of the same "+
				"second, and git lacks their history here", h.own.ID, deployed.ID).
				WithHint("Fetch it with `git fetch --unshallow`. If this commit is the one to deploy, run %s.", fault.Retry("--redeploy"))
		case order == hold.Unknown && h.own.Time.IsZero():
			r.User.Warn("cannot tell whether the commit %.12s is older than %.12s, which is deployed: git does not have it here",
				h.own.ID, deployed.ID)
		}
	}
	return nil
}

// overwritten returns the commits of the workloads that a plan changes. The history has that of a deploy which has kept no record
// of its own: plain Pulumi's, or an earlier belay's.
func (h *holds) overwritten(ctx context.Context, r *Run, p *plan.Plan, newest store.Revision) []hold.Commit {
	byID := map[string]hold.Commit{}
	if p.ChangesState() {
		byID[h.commits.All.ID] = h.commits.All
	}
	for _, part := range p.Parts {
		for _, c := range part.Visible() {
			deployed := h.commits.Of(part.WorkloadOf(c))
			byID[deployed.ID] = deployed
		}
	}

	isUnrecorded := h.commits.Equal(hold.Commits{}) || newest.Command == plainUp
	hasOnlyHistory := isUnrecorded && !newest.Empty
	if _, isKnown := byID[newest.Commit]; hasOnlyHistory && !isKnown {
		byID[newest.Commit] = r.Repository.Describe(ctx, newest.Commit)
	}
	delete(byID, "")
	return slices.SortedFunc(maps.Values(byID), func(a, b hold.Commit) int { return strings.Compare(a.ID, b.ID) })
}

func (h *holds) against(ctx context.Context, r *Run, deployed hold.Commit) hold.Order {
	if deployed.ID == "" || deployed.ID == h.own.ID {
		return hold.NotOlder
	}
	return h.own.Against(deployed, r.Repository.Order(ctx, h.own.ID, deployed.ID))
}

// keep stores the run's commit, and what an undo takes back. It comes before the first change, since the run may die at any.
func (h *holds) keep(ctx context.Context, l leased, q Request, stack stored.Stack) error {
	if stack.State == nil || q.destroys {
		return nil
	}

	// An older commit that has nothing to change must not open the way for those in between.
	stays := func(deployed hold.Commit) bool {
		if !q.isDeploy() || q.Redeploy {
			return false
		}
		return h.own.ID == "" || h.against(ctx, l.Run, deployed) == hold.Older
	}
	if next := h.commits.After(h.own, q.Revision.Only, stays); !next.Equal(h.commits) {
		if err := l.writer.Records.SetCommits(ctx, next); err != nil {
			return err
		}
		h.commits = next
	}

	if !q.isUndoByPerson() || len(h.writes) == 0 {
		return nil
	}
	h.undone = h.undone.AfterUndo(h.writes, q.Revision.Who, q.Revision.Time)
	h.writes = nil
	return l.writer.Records.SetUndone(ctx, stack.Key, h.undone)
}

// release comes after a good deploy. One that has failed may be taken back, so it mends nothing.
func (h *holds) release(ctx context.Context, l leased, q Request, stack stored.Stack) error {
	left := h.undone.AfterDeploy(h.writes)
	clearsLost := h.lost != nil && q.Redeploy
	isUnchanged := len(left) == len(h.undone) && !clearsLost
	if !q.isDeploy() || isUnchanged {
		return nil
	}
	return fault.AfterChanges(l.writer.Records.SetUndone(ctx, stack.Key, left))
}

// clear comes after a whole destroy: nothing is deployed then, and nothing is left to go back from.
func (*holds) clear(ctx context.Context, writer *store.Writer) error {
	return errors.Join(writer.Records.SetCommits(ctx, hold.Commits{}), writer.Records.SetUndone(ctx, nil, nil))
}
