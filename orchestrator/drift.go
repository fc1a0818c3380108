package orchestrator

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/orchestrator/result"
)

// Drift compares the cluster with what was last deployed. It takes no lease, writes nothing, and starts no engine
// but to ask a project's program for an address that nothing else has.
// Drift is an outcome, not an error. If a deploy overlaps the scan and might explain it, the error matches result.ErrLocked.
func (o *Orchestrator) Drift(ctx context.Context) (*result.Report, error) {
	typed := commandLine{verb: "drift", readOnly: true}
	return o.do(ctx, typed, func(ctx context.Context, r *session) error { return o.drift(ctx, r, false) })
}

// Health is Drift, with the outcome result.Drifted also if an object is not ready.
func (o *Orchestrator) Health(ctx context.Context) (*result.Report, error) {
	typed := commandLine{verb: "drift", args: []string{"--health"}, readOnly: true}
	return o.do(ctx, typed, func(ctx context.Context, r *session) error { return o.drift(ctx, r, true) })
}

func (o *Orchestrator) drift(ctx context.Context, r *session, health bool) error {
	steps, err := o.pipeline(r)
	if err != nil {
		return err
	}

	r.Phase("load")
	store, err := o.openToRead(ctx, r)
	if err != nil {
		return err
	}
	runsBefore, err := store.Runs(ctx)
	if err != nil {
		return err
	}
	records, err := store.Load(ctx)
	if err := cmp.Or(err, o.requireStack(records)); err != nil {
		return err
	}
	r.spare(object.Sorted(records.State.Resources())...)

	drops, err := o.ownersDrops(ctx, store, records)
	if err != nil {
		return err
	}

	r.Phase("preflight")
	if err := cmp.Or(steps.Target.Prove(ctx, run.WithDropped(records, drops)), records.RequireState()); err != nil {
		if len(drops) > 0 {
			r.Warn("the proof also looked for %s that plain Pulumi has dropped from the state, the last in %s; "+
				"if the cluster is the right one and has lost them, run pulumi up",
				text.Count(len(drops), "object"), drops[0].By.Run())
		}
		return err
	}
	scan, err := steps.Compare(ctx, records, r.redactor, health)
	if err != nil {
		return err
	}
	if scan.Lost, err = steps.Lost(ctx, store, drops); err != nil {
		return err
	}
	if err := o.checkOverlap(ctx, r, store, runsBefore, scan); err != nil {
		return err
	}

	r.showScan(scan)
	o.showHandEdits(r, scan.HandEdits)
	return nil
}

func (r *reporter) showScan(scan run.Scan) {
	r.report.Changes = append(r.report.Changes, r.describeDrift(result.Changed, scan.Findings)...)
	r.report.Changes = append(r.report.Changes, r.describeDrift(result.Unready, scan.Unready)...)
	r.showLost(scan.Lost)

	r.summarize("no drift in %s", text.Count(scan.Checked, "object"))
	if drifted := scan.Drifted() - len(scan.Unready); drifted > 0 {
		r.summarize("drift in %d of %s", drifted, text.Count(scan.Checked+len(scan.Lost), "object"))
	}
	if len(scan.Unready) > 0 {
		r.summarize("%s; %d not ready", r.report.Summary, len(scan.Unready))
	}
	if scan.Drifted() > 0 {
		r.report.Outcome = result.Drifted
	}
}

func (o *Orchestrator) showHandEdits(r *session, edits []run.Finding) {
	if len(edits) == 0 {
		return
	}

	r.report.HandEdits = r.describeDrift(result.Edited, edits)
	var places []string
	for _, c := range r.report.HandEdits {
		for _, f := range c.Fields {
			places = append(places, refOf(c).String()+" "+f.Path)
		}
	}

	remedy := "Declare them, or ignore them"
	if o.hasWorkloads() {
		remedy = "Declare them, ignore them, or set handEdits: revert to have a deploy take them back"
	}
	r.Warn("these were set by hand, and no deploy changes them. %s:%s", remedy, text.Bullets(places))
}

func (o *Orchestrator) ownersDrops(ctx context.Context, store *store.Reader, records stored.Stack) ([]store.Drop, error) {
	if !o.isShared() || records.State == nil {
		return nil, nil
	}
	return store.Drops(ctx, records.State)
}

// showLost names the rollback to before the first of the drops, which come newest first.
func (r *reporter) showLost(lost []store.Drop) {
	if len(lost) == 0 {
		return
	}
	for _, drop := range lost {
		r.addEntryChange(result.Lost, drop.Entry.Ref, "dropped by "+drop.By.Run())
	}
	r.Warn("the state has lost track of %s in the cluster; before the next pulumi up, run %s",
		text.Count(len(lost), "object"), fault.Run("rollback", "--to", lost[len(lost)-1].From))
}

// checkOverlap raises no alarm over differences that a deploy may have made while the scan ran.
func (o *Orchestrator) checkOverlap(
	ctx context.Context, r *session, store *store.Reader, runsBefore []store.Run, scan run.Scan,
) error {
	other, err := o.overlapping(ctx, store, runsBefore)
	switch {
	case err != nil:
		return err
	case other != "" && scan.Drifted()+scan.LeftOut > 0:
		return fault.New(fault.Lease, "the scan overlapped a deploy, so it says nothing about drift: %s", other).
			WithHint("Once that has ended, run %s.", fault.Retry())
	case other != "":
		r.Warn("the scan overlapped a deploy: %s", other)
	case scan.LeftOut > 0:
		r.Warn("left out %s that a deploy did not finish with; run %s", text.Count(scan.LeftOut, "object"), fault.Run("deploy"))
	}
	return nil
}

// overlapping names the run that may have changed the cluster since runsBefore was read, or returns "".
func (o *Orchestrator) overlapping(ctx context.Context, store *store.Reader, runsBefore []store.Run) (string, error) {
	// A dead run's lease stays until the next run, and must not mute drift all that time.
	running, err := store.Running(ctx, applyingVerbs()...)
	if err != nil {
		return "", err
	}
	if running != nil {
		return running.String(), nil
	}

	runs, err := store.Runs(ctx)
	if len(runs) > 0 && slices.Contains(applyingVerbs(), runs[0].Command) && !slices.Equal(runs, runsBefore) {
		return runs[0].Who + " ran " + runs[0].Command + " meanwhile", nil
	}
	if err != nil || !o.isShared() {
		return "", err
	}

	holder, holderErr := store.Holder(ctx)
	locks, err := store.Locks(ctx)
	if len(locks) > 0 && holder == nil && !locks[0].TakenByBelay() {
		return "pulumi, run by " + locks[0].String(), holderErr
	}
	return "", cmp.Or(holderErr, err)
}
