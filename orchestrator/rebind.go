package orchestrator

import (
	"context"

	"github.com/belay/belay/internal/drift"
	"github.com/belay/belay/internal/helm"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/orchestrator/result"
)

// Rebind accepts the cluster that the config now leads to as the stack's own, behind a snapshot. Entries stay only
// for the objects there that this stack made, as after a restore from a backup. The next deploy creates the rest.
func (o *Orchestrator) Rebind(ctx context.Context) (*result.Report, error) {
	return o.do(ctx, "rebind", func(ctx context.Context, r *run) error {
		if err := r.beginEdit(ctx); err != nil {
			return err
		}
		if r.intent != nil && r.intent.Refresh != nil {
			// The cluster that could judge that refresh is gone.
			return result.Errorf(result.ReasonDamagedState, "an earlier run died before it had judged its refresh").
				WithHint("First run %s.", r.command("rollback", "--to", r.intent.Snapshot))
		}
		if err := r.preflight(ctx, nil); err != nil {
			return err
		}
		uid := r.report.Cluster.UID
		if uid != "" && uid == r.identity.UID {
			r.summarize("the stack is bound to this cluster already")
			return nil
		}
		r.phase("scan")
		absent, uids, err := r.survivors(ctx)
		if err != nil {
			return err
		}
		if err := r.confirm(ctx, "bind the stack to %s (UID %s), and drop %s", r.report.Cluster.Server, uid, text.Count(len(r.report.Changes), "entry")); err != nil {
			return err
		}
		if err := r.rebind(ctx, absent, uids); err != nil {
			return err
		}
		r.summarize("bound the stack to %s, and dropped %s; the next deploy creates what is missing", r.report.Cluster.Server, text.Count(len(r.report.Changes), "entry"))
		return r.snapshot(ctx, "after rebind")
	})
}

// survivors returns what the new cluster lacks, and the UIDs of what it has.
func (r *run) survivors(ctx context.Context) (absent map[object.Ref]bool, uids map[object.Ref]string, err error) {
	absent, uids = map[object.Ref]bool{}, map[object.Ref]string{}
	if r.client() == nil {
		return absent, uids, nil
	}
	tracked, targets := r.state.Resources(), kube.Targets{}
	for ref, e := range tracked {
		if e.IsKubernetes() && !ref.IsRelease() {
			targets[ref] = e.Version
		}
	}
	live, err := r.client().Scan(ctx, targets)
	if err != nil {
		return nil, nil, err
	}
	for _, ref := range object.Sorted(tracked) {
		ours := !tracked[ref].IsKubernetes()
		if found := live[ref]; found != nil {
			ours, uids[ref] = object.AppliedBy(found, r.manager()), string(found.GetUID())
		} else if ref.IsRelease() {
			records, err := helm.ReadRecords(ctx, r.client(), ref)
			if err != nil {
				return nil, nil, err
			}
			ours = records.Manager() == r.manager()
		}
		if !ours {
			absent[ref], r.report.Changes = true, append(r.report.Changes, drift.ChangeOf(result.Drop, ref, object.Ref{}))
		}
	}
	// Jobs that ran and deleted themselves have not run on this cluster.
	for ref, item := range r.baseline.Items {
		if _, ok := tracked[ref]; !ok && item.Release.IsZero() {
			absent[ref] = true
		}
	}
	return absent, uids, nil
}

// rebind records the identity last, so that a run that dies halfway is simply run again.
func (r *run) rebind(ctx context.Context, absent map[object.Ref]bool, uids map[object.Ref]string) error {
	for ref, item := range r.baseline.Items {
		item.UID = uids[ref]
		r.baseline.Items[ref] = item
	}
	if err := r.drop(ctx, absent, false); err != nil {
		return err
	}
	rebound := r.state.Map(func(e state.Entry) state.Entry {
		if uid := uids[e.Ref]; uid != "" && e.IsKubernetes() {
			return e.WithUID(uid)
		}
		return e
	})
	if err := r.setState(ctx, rebound); err != nil {
		return err
	}
	return r.setIdentity(ctx, r.report.Cluster.UID)
}
