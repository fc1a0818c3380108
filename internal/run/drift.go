package run

import (
	"context"
	"fmt"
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
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/internal/store"
)

// Finding is one object that is not as it was deployed.
type Finding struct {
	Ref, Release object.Ref
	// Missing is set if the object is gone or going. Otherwise Diffs has the deployed values as Want.
	Missing bool
	// Deployed and Live are the two versions of the object, if it has any.
	Deployed, Live *object.Object
	plan.Account
}

// Scan is a comparison of the cluster with the baseline.
type Scan struct {
	Findings []Finding
	// HandEdits holds those that are only to be reported, and Unready the objects that are not ready, if that was asked for.
	HandEdits, Unready []Finding
	// Lost holds the objects that exist, although a run of plain Pulumi has dropped their entries.
	Lost []store.Drop
	// Checked is the number of objects compared, and LeftOut that of those which a deploy has not finished with.
	Checked, LeftOut int
}

// Drifted returns the number of objects that call for an alarm.
func (s Scan) Drifted() int { return len(s.Findings) + len(s.Lost) + len(s.Unready) }

// Compare observes the cluster, and compares it with what was last deployed. redactor learns the Secrets' values.
// With health it also looks for what is not ready.
func (p Pipeline) Compare(
	ctx context.Context, records stored.Stack, redactor *redact.Redactor, health bool,
) (_ Scan, err error) {
	if records.BaselineLost && !p.shared() {
		return Scan{}, fault.New(fault.DamagedState, "the record of what was last deployed is damaged, so drift cannot be told").
			WithHint("A deploy writes it anew. See what that would change with %s.", fault.Run("plan"))
	}
	if p.shared() || len(records.Baseline.Items) == 0 {
		if records.Baseline, err = p.BaselineOfState(ctx, records); err != nil {
			return Scan{}, err
		}
	}

	p.Log.Phase("scan")
	var scan Scan
	for _, site := range p.Target.Sites() {
		view := site.View(records)
		if err := p.compareSite(ctx, site, view, redactor, &scan); err != nil {
			return Scan{}, err
		}
		if !health {
			continue
		}

		unready, err := p.unreadyOn(ctx, site, view)
		if err != nil {
			return Scan{}, err
		}
		scan.Unready = append(scan.Unready, unready...)
	}
	if err := p.compareCloud(ctx, records.State, &scan); err != nil || len(scan.Findings) == 0 {
		return scan, err
	}

	// What is missing from another cluster is no drift.
	return scan, p.Target.Prove(ctx, records)
}

// unsure returns what a deploy that failed, died or is still running may have changed.
func unsure(records stored.Stack) map[object.Ref]bool {
	refs := map[object.Ref]bool{}
	for ref, item := range records.Baseline.Items {
		refs[ref] = item.Unsure
	}
	if records.Journal != nil {
		for _, pending := range records.Journal.Pending {
			refs[pending.Ref] = true
		}
	}
	return refs
}

func (p Pipeline) compareSite(
	ctx context.Context, site *target.Site, records stored.Stack, redactor *redact.Redactor, scan *Scan,
) error {
	var items []inventory.Item
	entries := records.State.Resources()
	skip, masks := unsure(records), map[object.Ref]*redact.Redactor{}
	targets, wanted := cluster.Targets{}, map[object.Ref]*object.Object{}
	for _, key := range object.Sorted(records.Baseline.Items) {
		switch item := records.Baseline.Items[key]; {
		case item.Provider != site.Provider:
		case item.Ref.IsRelease():
			masks[item.Ref] = &redact.Redactor{}
			masks[item.Ref].Add(item.Masks...)
			if err := p.compareRelease(ctx, site.Client, item, records, scan); err != nil {
				return err
			}
		// Nothing is known of what Helm has done in a release that failed. belay's own writes are known one by one.
		case skip[item.Ref] || skip[item.Release] && !entries[item.Release].IsRecord():
			scan.LeftOut++
		case item.Fields != nil:
			items = append(items, item)
			targets[item.Ref], wanted[item.Ref] = item.Object().GroupVersionKind().Version, item.Object()
			redactor.Add(redact.InSecret(item.Object())...)
		}
	}

	live, err := site.Client.Scan(ctx, targets)
	if err != nil {
		return err
	}
	rules, err := observe.Autoscaled(ctx, site.Client, p.rules(p.Inventory(records), records.State), wanted, live)
	if err != nil {
		return err
	}

	scan.Checked += len(items)
	for _, item := range items {
		account := plan.Account{Cluster: p.Target.Label(site), From: item.Workload, Secret: item.Secret,
			HeldSecret: item.HeldSecret}
		if masks[item.Release] != nil {
			account.Masks = []*redact.Redactor{masks[item.Release]}
			account.MasksLackDeployed = !entries[item.Release].IsRecord()
		}
		// What a chart has made of a secret under plain Pulumi, belay has never seen.
		if p.shared() && entries[item.Release].HasSecretValues() {
			account.Secret = true
		}
		p.compare(item, live[item.Ref], rules, account, scan)
	}
	return nil
}

// compareRelease finds a revision of a workload's release that someone has made by hand, or an uninstall.
func (p Pipeline) compareRelease(
	ctx context.Context, client *cluster.Client, deployed inventory.Item, records stored.Stack, scan *Scan,
) error {
	announced := records.Journal != nil &&
		slices.ContainsFunc(records.Journal.Pending, func(pending plan.Pending) bool { return pending.Ref == deployed.Ref })
	if deployed.Chart == "" || announced || deployed.Deleting || deployed.Unsure && !records.State.HasRecords() {
		return nil
	}

	revision, err := helm.LastRevision(ctx, client, deployed.Ref)
	switch {
	case cluster.Forbidden(err):
		p.Log.Warn("could not look for revisions of %s that were made by hand: the account may not list its records", deployed.Ref)
	case err != nil:
		return client.ReadFailure("the records of "+deployed.Ref.String(), err)
	case revision == 0:
		scan.Findings = append(scan.Findings, Finding{Ref: deployed.Ref, Missing: true})
	case revision != deployed.Revision:
		note := fmt.Sprintf("its revision is %d, and the stack deployed %d", revision, deployed.Revision)
		scan.Findings = append(scan.Findings, Finding{Ref: deployed.Ref, Account: plan.Account{Note: note}})
	}
	return nil
}

func (p Pipeline) compare(deployed inventory.Item, live *object.Object, rules diff.Rules, account plan.Account, scan *Scan) {
	finding := Finding{Ref: deployed.Ref, Release: deployed.Release, Missing: live == nil || object.Terminating(live),
		Deployed: deployed.Object(), Live: live, Account: account}
	if finding.Missing {
		if live != nil {
			finding.Note = "it is being deleted"
		}
		if !deployed.SelfDeleting() {
			scan.Findings = append(scan.Findings, finding)
		}
		return
	}

	if finding.Diffs = deployed.Drift(rules, live); len(finding.Diffs) > 0 {
		scan.Findings = append(scan.Findings, finding)
	}
	if rules.Revert || p.HandEdits == "ignore" {
		return
	}
	if finding.Diffs = deployed.HandEdits(rules, deployed.Object(), live); len(finding.Diffs) > 0 {
		scan.HandEdits = append(scan.HandEdits, finding)
	}
}

// compareCloud knows only whether a GKE cluster and its pools exist. Their settings are compared by plan.
func (p Pipeline) compareCloud(ctx context.Context, current *checkpoint.State, scan *Scan) error {
	for _, e := range current.Entries {
		if !e.IsResource() || e.IsKubernetes() || !p.Target.Knows(e) {
			continue
		}

		scan.Checked++
		exists, err := p.Target.Exists(ctx, e)
		if err != nil {
			return err
		}
		if !exists {
			scan.Findings = append(scan.Findings, Finding{Ref: e.Ref, Missing: true})
		}
	}
	return nil
}
