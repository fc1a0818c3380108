package orchestrator

import (
	"cmp"
	"context"
	"fmt"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/orchestrator/result"
)

// Rebind accepts the cluster that the config now leads to as the stack's own, behind a snapshot. Entries stay only
// for the objects there that this stack made, as after a restore from a backup. The next deploy creates the rest.
func (o *Orchestrator) Rebind(ctx context.Context) (*result.Report, error) {
	return o.do(ctx, commandLine{verb: "rebind"}, o.rebind)
}

func (o *Orchestrator) rebind(ctx context.Context, r *session) error {
	if err := o.requireOwn(); err != nil {
		return err
	}
	steps, err := o.pipeline(r)
	if err != nil {
		return err
	}
	stack, records, err := o.acquire(ctx, r, steps)
	if err := cmp.Or(err, records.RequireState()); err != nil {
		return err
	}
	if records.Journal.IsRefresh() {
		// The cluster that could judge that refresh is gone.
		return fault.New(fault.DamagedState, "an earlier run died before it had judged its refresh").
			WithHint("First run %s.", fault.Run("rollback", "--to", records.Journal.Snapshot))
	}

	r.Phase("preflight")
	if o.isProject() {
		return stack.reattach(ctx, records)
	}

	// The proof goes by no records: any cluster will do that answers.
	if err := steps.Target.Prove(ctx, stored.Stack{}); err != nil {
		return err
	}
	cluster := steps.Target.Cluster()
	if cluster.UID != "" && cluster.UID == records.Identity.UID {
		r.summarize("the stack is bound to this cluster already")
		return nil
	}

	next, err := steps.Rebound(ctx, records)
	if err != nil {
		return err
	}
	for _, e := range records.State.Untracked(next.State) {
		r.addEntryChange(result.Drop, e.Ref, "")
	}
	dropped := text.Count(len(r.report.Changes), "entry")

	question := fmt.Sprintf("bind the stack to %s (UID %s), and drop %s", cluster.Server, cluster.UID, dropped)
	if err := stack.confirmAndProve(ctx, stored.Stack{}, question); err != nil {
		return err
	}
	if err := stack.commitEdit(ctx, next); err != nil {
		return err
	}

	r.summarize("bound the stack to %s, and dropped %s; the next deploy creates what is missing", cluster.Server, dropped)
	return nil
}
