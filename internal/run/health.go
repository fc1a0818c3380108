package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/readiness"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/model/summary"
	"github.com/belay/belay/internal/model/verify"
	"github.com/belay/belay/internal/store"
)

// findUnready looks at the objects that a failed deploy has left too, which are the likeliest.
func (c *comparison) findUnready(ctx context.Context, on *target.Cluster, stack stored.Stack) error {
	targets := cluster.Targets{}
	items := map[object.Ref]inventory.Item{}
	for _, e := range on.Entries(stack.State) {
		if e.Ref.IsObject() && e.Claims() {
			targets[e.Ref] = e.Version
			items[e.Ref] = inventory.Item{Ref: e.Ref, Release: e.Release}
		}
	}
	for _, item := range stack.Baseline.Items {
		if item.Provider == on.Provider && item.Fields != nil {
			targets[item.Ref] = cmp.Or(targets[item.Ref], item.Object().GroupVersionKind().Version)
			items[item.Ref] = item
		}
	}

	live, err := on.Client.Scan(ctx, targets)
	for _, ref := range object.Sorted(live) {
		line := c.lineOf(on, items[ref])
		why := readiness.WhyUnhealthy(ctx, on.Client, live[ref], standstillOf(items[ref]), c.ReadyWhen[items[ref].Workload])
		line.Note = c.Redactor.Redact(why)
		if line.Note != "" {
			c.unready = append(c.unready, finding{Line: line})
		}
	}
	return err
}

func standstillOf(deployed inventory.Item) object.Standstill {
	if deployed.Fields == nil {
		return object.Running
	}
	return object.StandstillOf(deployed.Object())
}

// findUnmade takes for not ready what a deploy has failed to make. No entry or baseline tells of that.
func (c *comparison) findUnmade(ctx context.Context) error {
	unmade, err := failedCreates(ctx, c.reader)
	if err != nil {
		return err
	}
	for _, on := range c.Target.Clusters() {
		if unmade, err = c.withoutLive(ctx, on, unmade); err != nil {
			return err
		}
	}
	for _, line := range unmade {
		c.unready = append(c.unready, finding{Line: line})
	}
	return nil
}

// failedCreates returns those of the runs that no good one of the same workloads, or of all, has followed.
func failedCreates(ctx context.Context, reader *store.Reader) (creates summary.Lines, _ error) {
	past, err := readChronicle(ctx, reader)
	if err != nil {
		return nil, err
	}
	entries, err := past.unmended(ctx)
	if err != nil {
		return nil, err
	}

	var mended []string
	isSettled := map[object.Ref]bool{}
	for _, entry := range entries {
		if entry.IsGood() {
			mended = append(mended, entry.Only...)
			for _, step := range entry.Steps {
				isSettled[step.Ref] = true
			}
			continue
		}

		for _, line := range entry.Changes {
			isSame := func(other summary.Line) bool { return other.Ref == line.Ref && other.Cluster == line.Cluster }
			isMended := slices.Contains(mended, line.Workload) || isSettled[line.Ref]
			isNews := !isMended && !slices.ContainsFunc(creates, isSame)
			if isNews && mayBeUnmade(line) {
				creates = append(creates, summary.Line{Ref: line.Ref, Release: line.Release, Cluster: line.Cluster,
					Workload: line.Workload, Note: fmt.Sprintf("it is missing, since revision %d did not succeed", entry.ID)})
			}
		}
	}
	return creates, nil
}

func mayBeUnmade(line summary.Line) bool {
	wasToStay := line.Action == plan.Create && line.Hook == ""
	mayBeMissing := line.Ref.IsObject() && line.Result != verify.Applied
	return wasToStay && mayBeMissing
}

// withoutLive leaves out the lines whose objects a cluster has, or may have.
func (c *comparison) withoutLive(ctx context.Context, on *target.Cluster, lines summary.Lines) (summary.Lines, error) {
	isHere := func(line summary.Line) bool { return line.Cluster == c.Target.Label(on) }
	targets := cluster.Targets{}
	for _, line := range lines {
		if isHere(line) {
			targets[line.Ref] = ""
		}
	}

	live, err := on.Client.Scan(ctx, targets)
	return slices.DeleteFunc(lines, func(line summary.Line) bool {
		mayExist := live[line.Ref] != nil || c.Unseen.Has(line.Ref)
		return isHere(line) && mayExist
	}), err
}
