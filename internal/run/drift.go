package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster/readiness"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/model/summary"
	"github.com/belay/belay/internal/store"
)

// DriftCheck says what to look for besides drift.
type DriftCheck struct {
	// Health also looks for what is not ready, by each workload's own rules.
	Health    bool
	ReadyWhen map[string]readiness.Rules
	HandEdits HandEdits
}

// HandEdits says what becomes of the fields that people have added. The values are those of handEdits in the config. By default
// each is drift that changes what its object does.
type HandEdits string

// The other choices that make a difference to a check.
const (
	ReportHandEdits HandEdits = "report"
	IgnoreHandEdits HandEdits = "ignore"
)

// Drift compares the clusters with what was last deployed. It takes no lease, and writes nothing.
func (r *Run) Drift(ctx context.Context, check DriftCheck) error {
	r.User.Phase("load")
	reader, err := r.Store.Open(ctx)
	if err != nil {
		return err
	}
	runsBefore, err := reader.Records.Runs(ctx)
	if err != nil {
		return err
	}
	stack, err := r.load(ctx, reader.Load)
	if err != nil {
		return err
	}

	c := &comparison{Run: r, DriftCheck: check, reader: reader}
	drops, err := c.proveWithDrops(ctx, stack)
	if err != nil {
		return err
	}
	if err := c.compare(ctx, stack); err != nil {
		return err
	}
	if err := c.findLost(ctx, drops); err != nil {
		return err
	}
	if err := c.checkOverlap(ctx, runsBefore); err != nil {
		return err
	}

	c.show()
	c.showHandEdits()
	return refuseIfUnseen(r)
}

// proveWithDrops returns the entries that plain Pulumi has dropped from the state. They count for the proof, since a refresh
// against the wrong cluster may have left no other entry to prove a provider by.
func (c *comparison) proveWithDrops(ctx context.Context, stack stored.Stack) (drops []store.Drop, err error) {
	if c.Traits.SharesState && stack.State != nil {
		if drops, err = c.reader.EngineHistory.Drops(ctx, stack.State); err != nil {
			return nil, err
		}
	}
	var dropped []checkpoint.Entry
	for _, drop := range drops {
		dropped = append(dropped, drop.Entry)
	}
	if len(dropped) > 0 {
		stack.State = stack.State.With(dropped...)
	}

	if err := c.prove(ctx, stack); err != nil {
		if len(drops) > 0 {
			c.User.Warn("the proof also looked for %s that plain Pulumi has dropped from the state, the last in %s; "+
				"if the cluster is the right one and has lost them, run pulumi up",
				text.Count(len(drops), "object"), drops[0].By.Run())
		}
		return nil, err
	}
	return drops, stack.RequireState()
}

// findLost keeps the drops whose very objects are still in the cluster.
func (c *comparison) findLost(ctx context.Context, drops []store.Drop) (err error) {
	var lost []store.Drop
	for _, drop := range drops {
		if !c.Target.Witness().Knows(drop.Entry) {
			continue
		}
		presence, err := c.Target.Witness().Presence(ctx, drop.Entry, drop.Entry.UID)
		if err != nil {
			return err
		}
		if presence == inventory.Present {
			lost = append(lost, drop)
		}
	}
	c.lost, err = c.reader.EngineHistory.Unrepaired(ctx, lost)
	return err
}

func (c *comparison) alarms() int { return len(c.drifted) + len(c.lost) + len(c.unready) }

// checkOverlap raises no alarm over differences that a deploy may have made while the scan ran.
func (c *comparison) checkOverlap(ctx context.Context, runsBefore []store.Run) error {
	other, err := c.overlapping(ctx, runsBefore)
	switch {
	case err != nil:
		return err
	case other != "" && c.alarms()+c.unfinished > 0:
		return fault.New(fault.Lease, "the scan overlapped a deploy, so it says nothing about drift: %s", other).
			WithHint("Once that has ended, run %s.", fault.Retry())
	case other != "":
		c.User.Warn("the scan overlapped a deploy: %s", other)
	case c.unfinished > 0:
		c.User.Warn("a deploy did not finish with %s, so only what others have done to those counts as drift; run %s",
			text.Count(c.unfinished, "object"), fault.Run("deploy"))
	}
	return nil
}

// overlapping names the run that may have changed the cluster since runsBefore was read, or returns "".
func (c *comparison) overlapping(ctx context.Context, runsBefore []store.Run) (string, error) {
	// A dead run's lease stays until the next run, and must not mute drift all that time.
	running, err := c.reader.Locks.Running(ctx, applyingVerbs()...)
	if err != nil {
		return "", err
	}
	if running != nil {
		return running.String(), nil
	}

	runs, err := c.reader.Records.Runs(ctx)
	if err != nil {
		return "", err
	}
	hasNewRun := len(runs) > 0 && !slices.Equal(runs, runsBefore)
	if hasNewRun && slices.Contains(applyingVerbs(), runs[0].Command) {
		return runs[0].Who + " ran " + runs[0].Command + " meanwhile", nil
	}
	if !c.Traits.SharesState {
		return "", nil
	}
	return c.plainPulumi(ctx)
}

// plainPulumi names a run of it that has the stack locked, or returns "".
func (c *comparison) plainPulumi(ctx context.Context) (string, error) {
	holder, err := c.reader.Locks.Holder(ctx)
	if holder != nil || err != nil {
		return "", err
	}
	locks, err := c.reader.Locks.OfEngine(ctx)
	if len(locks) == 0 || locks[0].TakenByBelay() {
		return "", err
	}
	return "pulumi, run by " + locks[0].String(), nil
}

func (c *comparison) show() {
	c.Result.Changes = slices.Concat(c.describe(summary.Changed, c.drifted), c.describe(summary.Unready, c.unready))
	for _, drop := range c.lost {
		c.Result.addEntry(summary.Lost, drop.Entry.Ref, "dropped by "+drop.By.Run())
	}
	if len(c.lost) > 0 {
		oldest := c.lost[len(c.lost)-1]
		c.User.Warn("the state has lost track of %s in the cluster; before the next pulumi up, run %s",
			text.Count(len(c.lost), "object"), fault.Run("rollback", "--to", oldest.From))
	}

	c.Result.Drifted = c.alarms() > 0
	c.Result.Summarize("no drift in %s", text.Count(c.checked, "object"))
	if drifted := len(c.drifted) + len(c.lost); drifted > 0 {
		c.Result.Summarize("drift in %d of %s", drifted, text.Count(c.checked+len(c.lost), "object"))
	}
	if len(c.unready) > 0 {
		c.Result.Summary += fmt.Sprintf("; %d not ready", len(c.unready))
	}
}

func (c *comparison) showHandEdits() {
	remedy := "Declare them, or ignore them"
	if c.Traits.Rendered {
		remedy = "Declare them, ignore them, or set handEdits: revert to have a deploy take them back"
	}
	if c.staysAfterDeploy {
		c.User.Warn("some of these fields are not declared, and were set by hand, so no deploy changes them. %s", remedy)
	}
	if len(c.handEdits) == 0 {
		return
	}

	c.Result.HandEdits = c.describe(summary.Edited, c.handEdits)
	var places []string
	for _, line := range c.Result.HandEdits {
		for _, field := range line.Fields {
			places = append(places, line.Ref.String()+" "+field.Path)
		}
	}
	c.User.Warn("these were set by hand, and no deploy changes them. %s:%s", remedy, text.Bullets(places))
}

// describe words each field from the deployed value to the live one.
func (c *comparison) describe(action summary.Action, findings []finding) summary.Lines {
	var lines summary.Lines
	for _, found := range findings {
		line := found.Line
		line.Action = cmp.Or(line.Action, action)
		for _, field := range summary.Fields(found.fields, found.secrets, c.Redactor, found.live, found.deployed) {
			field.Old, field.New = field.New, field.Old
			line.Fields = append(line.Fields, field)
		}
		lines = append(lines, line)
	}
	return lines
}
