package run

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/model/summary"
	"github.com/belay/belay/internal/store"
)

// comparison is one of the clusters with the baseline.
type comparison struct {
	*Run
	DriftCheck
	reader *store.Reader

	// handEdits holds those that are only to be reported, and unready the objects that are not ready, if that was asked for.
	drifted, handEdits, unready []finding
	// lost holds the objects that exist, although a run of plain Pulumi has dropped their entries. The newest come first.
	lost []store.Drop
	// checked is the number of objects compared, and unfinished that of those which a deploy has not finished with.
	checked, unfinished int
	// staysAfterDeploy is set if any of the drift is a hand edit that no deploy takes back.
	staysAfterDeploy bool
}

// finding is one object that is not as it was deployed. Its fields are worded last, once all of the stack's secrets are known.
type finding struct {
	summary.Line
	// fields has the deployed values as Want.
	fields         []diff.Diff
	secrets        plan.Secrets
	deployed, live *object.Object
}

func missing(ref object.Ref) finding {
	return finding{Line: summary.Line{Action: summary.Missing, Ref: ref}}
}

func (c *comparison) compare(ctx context.Context, stack stored.Stack) (err error) {
	if stack.BaselineLost && !c.Traits.SharesState {
		return fault.New(fault.DamagedState, "the record of what was last deployed is damaged, so drift cannot be told").
			WithHint("A deploy writes it anew. See what that would change with %s.", fault.Run("plan"))
	}
	if c.Traits.SharesState || len(stack.Baseline.Items) == 0 {
		if stack.Baseline, err = baselineOfState(ctx, c.Run, stack); err != nil {
			return err
		}
	}

	c.User.Phase("scan")
	for _, on := range c.Target.Clusters() {
		if err := c.compareCluster(ctx, on, on.View(stack)); err != nil {
			return err
		}
		if err := c.comparePatches(ctx, on, stack); err != nil {
			return err
		}
		if !c.Health {
			continue
		}
		if err := c.findUnready(ctx, on, on.View(stack)); err != nil {
			return err
		}
	}
	if c.Health {
		if err := c.findUnmade(ctx); err != nil {
			return err
		}
	}
	if err := c.compareClouds(ctx, stack); err != nil || len(c.drifted) == 0 {
		return err
	}
	return c.Target.Prove(ctx, stack) // What is missing from another cluster is no drift.
}

func (c *comparison) compareCluster(ctx context.Context, on *target.Cluster, stack stored.Stack) error {
	items, err := c.itemsOn(ctx, on, stack)
	if err != nil {
		return err
	}

	targets := cluster.Targets{}
	wanted := map[object.Ref]*object.Object{}
	options := cluster.ScanOptions{OnRecord: map[object.Ref]bool{}}
	for _, item := range items {
		options.OnRecord[item.Ref] = true
		targets[item.Ref] = item.Object().GroupVersionKind().Version
		wanted[item.Ref] = item.Object()
		c.Redactor.Add(redact.InSecret(item.Object())...)
	}
	live, _, err := on.Client.ScanWith(ctx, targets, options)
	if err != nil {
		return err
	}
	rules, err := observe.Autoscaled(ctx, on.Client, stack.Rules(c.Guards), wanted, live)
	if err != nil {
		return err
	}

	items = slices.DeleteFunc(items, func(item inventory.Item) bool { return c.Unseen.Has(item.Ref) })
	c.checked += len(items)
	entries := stack.State.Resources()
	masks := masksOn(on, stack.Baseline)
	for _, item := range items {
		found := finding{Line: c.lineOf(on, item), deployed: item.Object(), live: live[item.Ref]}
		found.secrets = c.secretsOf(item, entries[item.Release], masks[item.Release])
		c.compareObject(item, rules, found)
	}
	return nil
}

// itemsOn compares the releases, and returns the objects to compare.
func (c *comparison) itemsOn(ctx context.Context, on *target.Cluster, stack stored.Stack) ([]inventory.Item, error) {
	var items []inventory.Item
	watched := stack.Watched(on.Provider)
	for _, key := range object.Sorted(watched) {
		item := watched[key]
		if item.Ref.IsRelease() {
			if err := c.compareRelease(ctx, on.Client, item, stack); err != nil {
				return nil, err
			}
			continue
		}

		if item.Tainted {
			c.unfinished++
		}
		if item.Fields != nil {
			items = append(items, item)
		}
	}
	return items, nil
}

// comparePatches compares the fields of a program's Patch resources. One that the patch's own manager holds is as the server
// has stored it.
func (c *comparison) comparePatches(ctx context.Context, on *target.Cluster, stack stored.Stack) error {
	patches := slices.DeleteFunc(on.Entries(stack.State), func(e checkpoint.Entry) bool { return !e.IsLivePatch() })
	deployed, err := observe.RecordedPatches(ctx, patches, stack.Key)
	if len(deployed) == 0 || err != nil {
		return err
	}
	maps.Copy(deployed, stack.Baseline.Patches)

	targets := cluster.Targets{}
	for _, entry := range patches {
		targets[entry.Ref] = entry.Version
	}
	live, err := on.Client.Scan(ctx, targets)
	if err != nil {
		return err
	}

	for _, entry := range slices.DeleteFunc(patches, func(e checkpoint.Entry) bool { return c.Unseen.Has(e.Ref) }) {
		item := deployed[entry.URN]
		rules := on.View(stack).Rules(c.Guards)
		rules.IgnoreChanges[entry.Ref] = stored.Patterns(entry.IgnoreChanges)
		if rules, err = observe.Autoscaled(ctx, on.Client, rules, cluster.Live{entry.Ref: item.Object()}, live); err != nil {
			return err
		}

		found := finding{Line: c.lineOf(on, item), deployed: item.Object(), live: live[entry.Ref]}
		found.Note = "the patch " + checkpoint.NameOf(entry.URN)
		found.secrets.Withheld = item.Secret
		c.checked++
		if found.live == nil {
			found.Action = summary.Missing
		} else {
			found.fields = item.Drift(rules, found.live)
		}
		if found.live == nil || len(found.fields) > 0 {
			c.drifted = append(c.drifted, found)
		}
	}
	return nil
}

// masksOn returns what hides the values of each release.
func masksOn(on *target.Cluster, baseline inventory.Baseline) map[object.Ref]*redact.Redactor {
	masks := map[object.Ref]*redact.Redactor{}
	for _, item := range baseline.Items {
		if item.Provider == on.Provider && item.Ref.IsRelease() {
			masks[item.Ref] = &redact.Redactor{}
			masks[item.Ref].Add(item.Masks...)
		}
	}
	return masks
}

func (c *comparison) lineOf(on *target.Cluster, item inventory.Item) summary.Line {
	return summary.Line{Ref: item.Ref, Release: item.Release.ID(), Cluster: c.Target.Label(on), Workload: item.Workload}
}

// secretsOf takes the entry and the mask of the object's release, if it has one.
func (c *comparison) secretsOf(item inventory.Item, release checkpoint.Entry, mask *redact.Redactor) plan.Secrets {
	secrets := plan.Secrets{Withheld: item.Secret, Held: item.HeldSecret}
	hasSecretValues := slices.Contains(checkpoint.SecretsAmong(release.StoredInputs()), "values")
	if c.Traits.SharesState && hasSecretValues {
		secrets.Withheld = true // What a chart has made of a secret under plain Pulumi, belay has never seen.
	}
	if mask == nil {
		return secrets
	}

	secrets.Masks = []*redact.Redactor{mask}
	if !release.IsRecord() {
		secrets.Reach = plan.Neither
	}
	return secrets
}

// compareRelease finds a revision of a workload's release that someone has made by hand, or an uninstall.
func (c *comparison) compareRelease(
	ctx context.Context, client *cluster.Client, deployed inventory.Item, stack stored.Stack,
) error {
	isRelease := func(pending plan.Pending) bool { return pending.Ref == deployed.Ref }
	switch {
	case deployed.Chart == "", deployed.Deleting:
		return nil
	case stack.Journal != nil && slices.ContainsFunc(stack.Journal.Pending, isRelease):
		return nil
	case deployed.Tainted && !stack.State.HasRecords():
		return nil
	}

	switch revision, err := c.Helm.LastRevision(ctx, client, deployed.Ref); {
	case c.Unseen.Note(deployed.Ref, err):
	case err != nil:
		return client.ReadFailure("the records of "+deployed.Ref.String(), err)
	case revision == 0:
		c.drifted = append(c.drifted, missing(deployed.Ref))
	case revision != deployed.Revision:
		note := fmt.Sprintf("its revision is %d, and the stack deployed %d", revision, deployed.Revision)
		c.drifted = append(c.drifted, finding{Line: summary.Line{Ref: deployed.Ref, Note: note}})
	}
	return nil
}

func (c *comparison) compareObject(deployed inventory.Item, rules diff.Rules, found finding) {
	if presence := inventory.PresenceOf(found.live, ""); presence != inventory.Present {
		found.Action = summary.Missing
		if presence == inventory.Terminating {
			found.Note = "it is being deleted"
		}
		if !deployed.SelfDeleting() && !deployed.Deleting {
			c.drifted = append(c.drifted, found)
		}
		return
	}

	found.fields = deployed.Drift(rules, found.live)
	if deployed.Tainted {
		found.fields = deployed.OthersDrift(rules, found.live)
	}
	if !rules.Revert && c.HandEdits != IgnoreHandEdits {
		found = c.withHandEdits(found, deployed.HandEdits(rules, deployed.Object(), found.live))
	}
	if len(found.fields) > 0 {
		c.drifted = append(c.drifted, found)
	}
}

// withHandEdits adds those that change what an object does to its drift, and keeps the rest to be reported.
func (c *comparison) withHandEdits(found finding, edits []diff.Diff) finding {
	reported := found
	reported.fields = nil
	for _, edit := range edits {
		switch {
		case slices.ContainsFunc(found.fields, func(d diff.Diff) bool { return d.Path.String() == edit.Path.String() }):
		case c.HandEdits == ReportHandEdits, diff.IsNote(edit):
			reported.fields = append(reported.fields, edit)
		default:
			found.fields = append(found.fields, edit)
			c.staysAfterDeploy = true
		}
	}

	if len(reported.fields) > 0 {
		c.handEdits = append(c.handEdits, reported)
	}
	return found
}
