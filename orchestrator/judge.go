package orchestrator

import (
	"context"
	"errors"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/drift"
	"github.com/belay/belay/internal/guard"
	"github.com/belay/belay/internal/helm"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/orchestrator/result"
)

// evidenceTime bounds the questions to the cluster. What is not answered by then is not confirmed.
const evidenceTime = 45 * time.Second

// finishRefresh judges a refresh whose run died first, and carries on with whichever state that leaves.
func (r *run) finishRefresh(ctx context.Context) error {
	if r.intent == nil || r.intent.Refresh == nil {
		return nil
	}
	r.phase("judge")
	err := r.judge(ctx, false)
	if errors.Is(err, result.ErrRolledBack) {
		r.warn("an earlier run died before it had judged its refresh: %v", err)
		return nil
	}
	return err
}

// judge keeps what a refresh has written, or puts back r.state, which is the state from before it.
// fresh says that the refresh was this run's own.
func (r *run) judge(ctx context.Context, fresh bool) error {
	before, marker := r.state, *r.intent.Refresh
	after, err := r.store.Read(ctx)
	damaged, isDamaged := errors.AsType[*state.DamagedError](err)
	if err != nil && !isDamaged {
		return err
	}
	r.stored = after.Digest()
	verdict := &guard.Verdict{Reason: result.ReasonUnconfirmed, Message: "the refresh left no state that holds together"}
	var lost []state.Entry
	if after != nil {
		if lost = before.Lost(after); fresh && len(lost) > 0 {
			marker.After = after.Digest()
			intent := *r.intent
			intent.Refresh = &marker
			if err := r.setIntent(ctx, &intent); err != nil {
				return err
			}
		}
		facts := r.gather(ctx, lost, rebound(before, after))
		facts.MaxShrink, facts.Explicit = marker.MaxShrink, marker.Explicit
		verdict = guard.JudgeRefresh(facts)
	}
	if verdict == nil {
		for _, e := range lost {
			r.report.Changes = append(r.report.Changes, goneChange(e.Ref))
		}
		r.state, r.changedState = after, r.changedState || after.Digest() != before.Digest()
		if len(lost) > 0 {
			// Were the state to be lost now, the last snapshot should not bring these entries back.
			if _, err := r.shelve(ctx, after, snapshot.Info{Reason: "after refresh"}); err != nil {
				return err
			}
		}
		return r.setIntent(ctx, nil)
	}
	return r.rollBack(ctx, before, after, damaged, verdict)
}

func goneChange(ref object.Ref) result.Change {
	change := drift.ChangeOf(result.Drop, ref, object.Ref{})
	change.Note = "it is gone"
	return change
}

func (r *run) rollBack(ctx context.Context, before, after *state.State, damaged *state.DamagedError, verdict *guard.Verdict) error {
	intent := *r.intent
	r.report.Snapshot = intent.Snapshot
	// The engine's history shows an update; an import or a `pulumi state` edit shows only in the entries.
	foreign, err := r.store.UpdatedByOthers(ctx, intent.Refresh.Updates, historyMessage(intent.Run))
	if err != nil {
		return err
	}
	if after != nil && (foreign || len(after.Lost(before)) > 0 || intent.Refresh.After != "" && intent.Refresh.After != after.Digest()) {
		if err := r.setIntent(ctx, nil); err != nil {
			return err
		}
		return result.Errorf(result.ReasonForeignWrite, "%s\nSomeone else has written the state since, so it was not rolled back. The cluster was not changed.", verdict.Message).
			WithHint("To keep their state, run %s. To overwrite it with the one from before, run %s.", r.retry(), r.command("rollback", "--to", intent.Snapshot))
	}
	// Restoring matters more than keeping the evidence, so a full disk here is only a warning.
	rejected, err := r.keepRejected(ctx, after, damaged, "rejected refresh")
	if err != nil {
		r.warn("could not keep the rejected state: %v", err)
	}
	changed := r.changedState
	if err := r.setState(ctx, before); err != nil {
		return result.Errorf(result.ReasonBackend, "%s\nRolling the state back failed: %v", verdict.Message, err).
			WithHint("The next run restores snapshot %s by itself. To do so now, run %s.", intent.Snapshot, r.command("rollback", "--to", intent.Snapshot))
	}
	r.changedState = changed
	if err := r.setIntent(ctx, nil); err != nil {
		return err
	}
	if rejected != "" {
		rejected = " The rejected state is snapshot " + rejected + "."
	}
	rolledBack := result.Errorf(verdict.Reason, "%s\nThe state was rolled back to snapshot %s, read back and checked.%s The cluster was not changed.",
		verdict.Message, intent.Snapshot, rejected)
	if verdict.Needed > 0 {
		return rolledBack.WithHint("If they are meant to be gone, run %s.", r.retry("--max-shrink", strconv.Itoa(verdict.Needed)))
	}
	return rolledBack.WithHint("Check the cluster and any proxy in front of it, then run %s.", r.retry())
}

// keepRejected saves a state that is about to be overwritten, even one that does not parse.
func (r *run) keepRejected(ctx context.Context, rejected *state.State, damaged *state.DamagedError, reason string) (string, error) {
	switch {
	case rejected != nil:
		return r.shelve(ctx, rejected, snapshot.Info{Reason: reason, Rejected: true})
	case damaged != nil:
		return r.shelf.Save(ctx, r.key, snapshot.Info{Reason: "damaged state", Rejected: true}, damaged.Content)
	default:
		return "", nil
	}
}

// rebound returns the entries of after that record another object than they did before.
func rebound(before, after *state.State) []state.Entry {
	uids := map[string]string{}
	for _, e := range before.Entries {
		uids[e.URN+e.ID] = e.UID
	}
	var entries []state.Entry
	for _, e := range after.Entries {
		if uid := uids[e.URN+e.ID]; uid != "" && uid != e.UID {
			entries = append(entries, e)
		}
	}
	return entries
}

// gather asks the cluster about each entry, between two proofs that it is the same cluster.
func (r *run) gather(ctx context.Context, lost, rebound []state.Entry) guard.Refresh {
	facts := guard.Refresh{Drops: make([]guard.Drop, len(lost)), Rebound: len(rebound)}
	if len(lost)+len(rebound) == 0 {
		return facts
	}
	ctx, cancel := context.WithTimeout(ctx, evidenceTime)
	defer cancel()
	err := r.prove(ctx, 0)
	if err == nil {
		var questions errgroup.Group
		questions.SetLimit(kube.Workers)
		for i, e := range lost {
			questions.Go(func() error {
				facts.Drops[i] = r.witness(ctx, e)
				return nil
			})
		}
		for _, e := range rebound {
			questions.Go(func() error { return r.confirmUID(ctx, e) })
		}
		err = errors.Join(questions.Wait(), r.prove(ctx, 0))
	}
	if err != nil {
		facts.Doubt = err.Error()
	}
	return facts
}

func (r *run) witness(ctx context.Context, e state.Entry) guard.Drop {
	drop := guard.Drop{Ref: e.Ref, SelfDeleting: e.SelfDeleting, Evidence: guard.Gone}
	if r.siteOf(e) == nil && !r.ownsInGKE(e) {
		drop.Evidence = guard.Unwitnessed
	} else if exists, err := r.exists(ctx, e); err != nil {
		drop.Evidence, drop.Detail = guard.Unknown, err.Error()
	} else if exists {
		drop.Evidence = guard.Alive
	}
	return drop
}

// exists says no only on the word of the API server, or of GKE.
func (r *run) exists(ctx context.Context, e state.Entry) (bool, error) {
	if r.ownsInGKE(e) {
		return r.gke.Exists(ctx, e.ID)
	}
	client := r.siteOf(e).client
	if e.Ref.IsRelease() {
		records, err := helm.ReadRecords(ctx, client, e.Ref)
		return err == nil && records.Exists(), err
	}
	live, err := client.Get(ctx, e.Ref, e.Version)
	if _, served := client.API().Kinds[e.Ref.GroupKind()]; err == nil && !served {
		err = client.ConfirmKindGone(ctx, e.Ref.GroupKind())
	}
	return live != nil, err
}

func (r *run) confirmUID(ctx context.Context, e state.Entry) error {
	s := r.siteOf(e)
	if s == nil {
		return nil
	}
	live, err := s.client.Get(ctx, e.Ref, e.Version)
	if err == nil && live != nil && string(live.GetUID()) != e.UID {
		return errors.New("the provider saw another " + e.Ref.String() + " than belay does")
	}
	return err
}

// foresee is the judgement for a run that writes nothing: it refuses where a deploy's refresh would be rolled back.
func (r *run) foresee(ctx context.Context, missing []state.Entry) error {
	facts, budget := r.gather(ctx, missing, nil), r.shrinkBudget()
	facts.MaxShrink, facts.Explicit = budget.MaxShrink, budget.Explicit
	verdict := guard.JudgeRefresh(facts)
	if verdict == nil {
		return nil
	}
	refusal := result.Errorf(result.ReasonWouldShrink, "a deploy would stop at its refresh: %s", verdict.Message)
	if verdict.Needed > 0 {
		return refusal.WithHint("If they are meant to be gone, or to be made again, run %s.", r.retry("--max-shrink", strconv.Itoa(verdict.Needed)))
	}
	return refusal
}
