package run

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/grace"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/policy"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/pulumi/relay"
	"github.com/belay/belay/internal/store"
)

// evidenceTime bounds the questions to the cluster. What is not answered by then is not confirmed.
const evidenceTime = 45 * time.Second

// Shrink is how much a refresh may find gone.
type Shrink struct {
	Max int
	// Explicit is set if Max was given for this run.
	Explicit bool
}

// Refreshed is a refresh that has been judged.
type Refreshed struct {
	Records stored.Stack
	// Dropped holds the entries whose objects are gone.
	Dropped []checkpoint.Entry
}

// IsFresh reports whether a scan shows that a refresh would find nothing, which spares starting an engine. In doubt it is false.
func (p Pipeline) IsFresh(ctx context.Context, records stored.Stack) bool {
	if p.shared() || p.Target.Client() == nil || records.State == nil || len(records.State.Pending) > 0 {
		return false
	}
	if slices.ContainsFunc(records.State.Entries, func(e checkpoint.Entry) bool { return e.IsResource() && !e.IsPlain() }) {
		return false
	}

	p.Log.Phase("scan")
	inv := p.Inventory(records)
	inv, err := observe.Objects(ctx, p.Target.Client(), inv, observe.Entries(inv))
	return err == nil && inv.Unmoved(p.rules(inv, records.State))
}

// Refresh is the pipeline with no permit: journal, execute, observe, judge, commit. A bad judgement restores the state.
func (p Pipeline) Refresh(
	ctx context.Context, storage *store.Writer, records stored.Stack, shrink Shrink,
) (_ Refreshed, err error) {
	p.Log.Phase("snapshot")
	baseline := records.Baseline
	if p.shared() {
		// A refresh overwrites the inputs, which are all that says what was deployed.
		if baseline, err = p.BaselineOfState(ctx, records); err != nil {
			return Refreshed{}, err
		}
	}

	start := records
	start.State = p.withServedVersions(records.State)
	start.Journal = &stored.Journal{Refresh: &stored.Refresh{MaxShrink: shrink.Max, Explicit: shrink.Explicit}}
	if start, err = storage.Journal(ctx, start, "before refresh"); err != nil {
		return Refreshed{}, err
	}

	p.Log.Phase("refresh")
	engineErr := p.runRefresh(ctx, storage, records)

	p.Log.Phase("judge")
	ctx, done := grace.Through(ctx, grace.Judgement)
	defer done()
	after, err := storage.Reclaim(ctx)
	if err == nil && after != nil && len(records.State.Lost(after)) > 0 {
		err = storage.NoteRefreshed(ctx)
	}
	if err != nil {
		return Refreshed{}, errors.Join(err, engineErr)
	}

	records.Journal = start.Journal
	refreshed, err := p.judgeRefresh(ctx, storage, records, after, baseline)
	return refreshed, cmp.Or(err, engineErr)
}

func (p Pipeline) runRefresh(ctx context.Context, store *store.Writer, records stored.Stack) error {
	routes, err := p.Target.Routes(cluster.Licence{Lease: store.Hold})
	if err != nil {
		return err
	}
	loan, err := store.Lend(ctx)
	if err != nil {
		return err
	}

	policy, err := p.refreshPolicy(ctx, records)
	if err != nil {
		return err
	}
	redirect := p.Target.Redirect(func(site *target.Site) (*cluster.Client, relay.Policy, error) {
		own, err := p.refreshPolicy(ctx, site.View(records))
		if err != nil {
			return nil, own, err
		}
		client, err := site.Client.With(cluster.Licence{Lease: store.Hold})
		return client, own, err
	})

	// The journal and the snapshot stand in for checkpoints.
	return p.Engine.Refresh(ctx,
		engine.Operation{Key: records.Key, Routes: routes, Redirect: redirect, Policy: policy, Loan: loan, SkipCheckpoints: true})
}

func (p Pipeline) refreshPolicy(ctx context.Context, records stored.Stack) (policy relay.Policy, err error) {
	policy = relay.Policy{NoSchema: !p.Project, Secrecy: map[object.Ref]relay.Secrecy{}}
	ofWorkloads := len(p.Workloads) > 0
	for _, e := range records.State.Entries {
		item := records.Baseline.Items[e.Ref]
		hasSecret := item.Secret || len(item.HeldSecret) > 0
		switch {
		case e.Bare:
			policy.Secrecy[e.Ref] = relay.Bare
		case ofWorkloads && hasSecret:
			policy.Secrecy[e.Ref] = relay.NoNotes
		case e.HasSecrets():
			policy.Secrecy[e.Ref] = relay.NoCopies
		}
	}

	// For workloads it is the baseline that remembers a Job, and that makes an entry secret.
	if !ofWorkloads {
		policy.Conceal = secretsOfFailedWrites(records.Baseline)
		policy.Finished, err = records.State.FinishedJobs(ctx, records.Key)
	}
	return policy, err
}

// secretsOfFailedWrites is for a program. The engine keeps the earlier inputs of an update that fails, and goes by those for what
// is secret in the object.
func secretsOfFailedWrites(baseline inventory.Baseline) map[object.Ref]func(*object.Object) {
	conceal := map[object.Ref]func(*object.Object){}
	for ref, item := range baseline.Items {
		if item.Unsure && len(item.HeldSecret) > 0 {
			conceal[ref] = func(live *object.Object) {
				live.Object, _ = item.HeldSecret.Hide(nil, live.Object, item.Fields).(map[string]any)
			}
		}
	}
	return conceal
}

// FinishRefresh judges a refresh whose run died first, and carries on with whichever state that leaves. It does not
// wait for the cluster: without evidence, the state is restored.
func (p Pipeline) FinishRefresh(ctx context.Context, store *store.Writer, records stored.Stack) (Refreshed, error) {
	if !records.Journal.IsRefresh() {
		return Refreshed{Records: records}, nil
	}
	p.Log.Phase("judge")
	after, err := store.Reread(ctx)
	if err != nil {
		return Refreshed{}, err
	}

	refreshed, err := p.judgeRefresh(ctx, store, records, after, records.Baseline)
	if fault.Is(err, fault.Unconfirmed, fault.MaxShrink) {
		p.Log.Warn("an earlier run died before it had judged its refresh: %v", err)
		return refreshed, nil
	}
	return refreshed, err
}

// judgeRefresh commits the state that a refresh has left, with the given baseline, or puts back the one in before.
func (p Pipeline) judgeRefresh(
	ctx context.Context, storage *store.Writer, before stored.Stack, after *checkpoint.State, baseline inventory.Baseline,
) (Refreshed, error) {
	if after == nil {
		verdict := &policy.Verdict{Reason: fault.Unconfirmed, Message: "the refresh left no state that holds together"}
		return p.rollBack(ctx, storage, before, nil, verdict)
	}

	refreshed := p.withoutUninstalled(ctx, after).WithFailuresOf(before.State)
	lost, marker := before.State.Lost(refreshed), before.Journal.Refresh
	evidence := p.gather(ctx, before, lost, before.State.Rebound(after))
	evidence.MaxShrink, evidence.Explicit = marker.MaxShrink, marker.Explicit
	if verdict := policy.JudgeRefresh(evidence); verdict != nil {
		return p.rollBack(ctx, storage, before, after, verdict)
	}

	next := before
	next.State, next.Baseline, next.Journal = refreshed, baseline, nil
	if p.shared() && baseline.State == before.State.Digest() {
		next.Baseline.State = refreshed.Digest()
	}
	var err error
	if next.Key, err = storage.KeyOf(ctx, refreshed, before.Key); err != nil {
		return Refreshed{}, err
	}

	next, err = storage.Commit(ctx, store.Commit{Stack: next, After: "after refresh"})
	return Refreshed{Records: next, Dropped: lost}, err
}

// withoutUninstalled does for a workload's release what the engine does for a resource, since no provider reads it.
// One that cannot be asked about stays.
func (p Pipeline) withoutUninstalled(ctx context.Context, s *checkpoint.State) *checkpoint.State {
	if !s.HasRecords() {
		return s
	}
	ctx, cancel := context.WithTimeout(ctx, evidenceTime)
	defer cancel()
	return s.Without(func(e checkpoint.Entry) bool { return e.IsRecord() && p.witness(ctx, e).Evidence == policy.Gone })
}

// rollBack returns the verdict as its error, once the state from before is back.
func (p Pipeline) rollBack(
	ctx context.Context, storage *store.Writer, before stored.Stack, after *checkpoint.State, verdict *policy.Verdict,
) (Refreshed, error) {
	snapshot := before.Journal.Snapshot
	restored := before
	restored.Journal = nil
	if err := refuseForeignWrite(ctx, storage, before, after, verdict); err != nil {
		return Refreshed{}, err
	}

	// Restoring matters more than keeping the evidence, so a full disk here is only a warning.
	rejected, err := storage.Reject(ctx, before.Key, "rejected refresh")
	if err != nil {
		p.Log.Warn("could not keep the rejected state: %v", err)
	}
	if rejected != "" {
		rejected = " The rejected state is snapshot " + rejected + "."
	}

	if restored, err = storage.Commit(ctx, store.Commit{Stack: restored}); err != nil {
		return Refreshed{}, fault.New(fault.Backend, "%s\nRolling the state back failed: %w", verdict.Message, err).
			WithHint("The next run restores snapshot %s by itself. To do so now, run %s.",
				snapshot, fault.Run("rollback", "--to", snapshot))
	}

	rolledBack := fault.New(verdict.Reason,
		"%s\nThe state was rolled back to snapshot %s, read back and checked.%s The cluster was not changed.",
		verdict.Message, snapshot, rejected).
		WithHint("Check the cluster and any proxy in front of it, then run %s.", fault.Retry())
	if verdict.Needed > 0 {
		rolledBack = rolledBack.WithHint("If they are meant to be gone, run %s.", retryWithShrink(verdict.Needed))
	}
	return Refreshed{Records: restored}, rolledBack
}

// refuseForeignWrite gives up on a rollback that would overwrite what someone else has written since the refresh.
func refuseForeignWrite(
	ctx context.Context, storage *store.Writer, before stored.Stack, after *checkpoint.State, verdict *policy.Verdict,
) error {
	if after == nil {
		return nil
	}
	foreign, err := storage.WrittenByOthers(ctx, before.State)
	if err != nil || !foreign {
		return err
	}

	theirs := before
	theirs.State, theirs.Journal = after, nil
	if _, err := storage.Commit(ctx, store.Commit{Stack: theirs}); err != nil {
		return err
	}
	return fault.New(fault.ForeignWrite,
		"%s\nSomeone else has written the state since, so it was not rolled back. The cluster was not changed.", verdict.Message).
		WithHint("To keep their state, run %s. To overwrite it with the one from before, run %s.",
			fault.Retry(), fault.Run("rollback", "--to", before.Journal.Snapshot))
}

func retryWithShrink(n int) fault.Command { return fault.Retry("--max-shrink", strconv.Itoa(n)) }

// gather asks the cluster about each entry, between two proofs that it is the same cluster.
func (p Pipeline) gather(ctx context.Context, records stored.Stack, lost, rebound []checkpoint.Entry) policy.Refresh {
	evidence := policy.Refresh{Drops: make([]policy.Drop, len(lost)), Rebound: len(rebound)}
	if len(lost)+len(rebound) == 0 {
		return evidence
	}
	ctx, cancel := context.WithTimeout(ctx, evidenceTime)
	defer cancel()

	if err := p.Target.ProveWithin(ctx, records, 0); err != nil {
		evidence.Doubt = err.Error()
		return evidence
	}

	var questions errgroup.Group
	questions.SetLimit(cluster.Workers)
	for i, e := range lost {
		questions.Go(func() error {
			evidence.Drops[i] = p.witness(ctx, e)
			evidence.Drops[i].Expected = records.Baseline.Expected(e)
			return nil
		})
	}
	for _, e := range rebound {
		questions.Go(func() error { return p.Target.ConfirmUID(ctx, e) })
	}

	if err := errors.Join(questions.Wait(), p.Target.ProveWithin(ctx, records, 0)); err != nil {
		evidence.Doubt = err.Error()
	}
	return evidence
}

func (p Pipeline) witness(ctx context.Context, e checkpoint.Entry) policy.Drop {
	if !p.Target.Knows(e) {
		return policy.Drop{Ref: e.Ref, Evidence: policy.Unwitnessed}
	}

	switch exists, err := p.Target.Exists(ctx, e); {
	case err != nil:
		return policy.Drop{Ref: e.Ref, Evidence: policy.Unknown, Detail: err.Error()}
	case exists:
		return policy.Drop{Ref: e.Ref, Evidence: policy.Alive}
	default:
		return policy.Drop{Ref: e.Ref, Evidence: policy.Gone}
	}
}

// Foresee is the judgement for a run that writes nothing: it refuses where a deploy's refresh would be rolled back.
func (p Pipeline) Foresee(ctx context.Context, records stored.Stack, missing []checkpoint.Entry, shrink Shrink) error {
	evidence := p.gather(ctx, records, missing, nil)
	evidence.MaxShrink, evidence.Explicit = shrink.Max, shrink.Explicit
	verdict := policy.JudgeRefresh(evidence)
	if verdict == nil {
		return nil
	}

	refusal := fault.New(fault.WouldShrink, "a deploy would stop at its refresh: %s", verdict.Message)
	if verdict.Needed > 0 {
		return refusal.WithHint("If they are meant to be gone, or to be made again, run %s.", retryWithShrink(verdict.Needed))
	}
	return refusal
}
