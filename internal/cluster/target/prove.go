package target

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/proof"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
)

// anchorNamespaces bounds the namespaces in which a proof looks for anchors.
const anchorNamespaces = 3

// Prove returns nil if each cluster answers, and is the stack's own by the records. It waits for one that does not answer.
func (t *Target) Prove(ctx context.Context, records stored.Stack) error {
	err := t.ProveWithin(ctx, records, t.settings.Timeout)
	if err != nil && t.gkeBusy != "" {
		return fmt.Errorf("%w\n%s", err, t.gkeBusy)
	}
	return err
}

// ProveWithin is Prove with another bound on the wait. With none, each cluster gets one full try.
func (t *Target) ProveWithin(ctx context.Context, records stored.Stack, timeout time.Duration) error {
	if t.stack.GKE != nil {
		return t.proveGKE(ctx, records, timeout)
	}
	if t.project != nil {
		return t.proveProject(ctx, records, timeout)
	}
	if err := t.connect(ctx, records); err != nil {
		return err
	}

	for i, site := range t.sites {
		cluster, err := t.proveSite(ctx, site, records, timeout)
		if i == 0 && (err == nil || t.proved == nil) {
			t.settings.Seen(cluster)
		}
		if err != nil {
			return err
		}
		if i == 0 {
			t.proved = &cluster
		}
	}
	return nil
}

// ProveProviders asks of each provider alone whether its objects are on the configured cluster: one match would not
// show that a second provider is on it too.
func (t *Target) ProveProviders(ctx context.Context, records stored.Stack, urns []string) error {
	for _, urn := range urns {
		if _, err := t.proveSite(ctx, &Site{Client: t.Client(), Provider: urn}, records, t.settings.Timeout); err != nil {
			return err
		}
	}
	return nil
}

func (t *Target) proveSite(
	ctx context.Context, site *Site, records stored.Stack, timeout time.Duration,
) (proof.Cluster, error) {
	cluster, err := t.identify(ctx, site.Client, t.expectation(site, records), timeout)
	if err != nil && site.Provider != "" {
		return cluster, fmt.Errorf("the provider %s: %w", checkpoint.NameOf(site.Provider), err)
	}

	if cluster.Unproved {
		t.settings.Log.Warn("with the stack's objects gone, nothing that the account may read proves the cluster once more; " +
			"get on its namespace would")
	}
	return cluster, err
}

func (t *Target) expectation(site *Site, records stored.Stack) cluster.Expectation {
	expect := cluster.Expectation{Kinds: map[schema.GroupKind]bool{}}
	namespaces := map[string]bool{}
	for _, ref := range t.usedAt(site, records) {
		expect.Kinds[ref.GroupKind()], namespaces[ref.Namespace] = true, true
	}
	if site.configured {
		expect.Pinned = t.stack.Cluster.UID
	}
	addWitnesses(&expect, site, site.View(records), t.proved != nil)
	if site.Provider != "" || t.project != nil {
		expect.Recorded = site.cluster.UID
		return expect
	}

	// Within a run the cluster must stay the same, even before anything is on record.
	expect.Recorded = cmp.Or(records.Identity.UID, t.Cluster().UID)
	expect.Anchors = t.Bind(records.Identity).Anchors

	own := cmp.Or(t.stack.Namespace, "default")
	delete(namespaces, "")
	delete(namespaces, own)
	expect.Namespaces = append([]string{own}, slices.Sorted(maps.Keys(namespaces))...)
	expect.Namespaces = expect.Namespaces[:min(len(expect.Namespaces), anchorNamespaces)]
	return expect
}

// usedAt returns all that the stack has, had or is to have on a site's cluster.
func (t *Target) usedAt(site *Site, records stored.Stack) []object.Ref {
	refs := slices.Clone(t.settings.Declared)
	for _, e := range site.Entries(records.State) {
		refs = append(refs, e.Ref)
	}
	for _, item := range records.Baseline.Items {
		if item.Provider == site.Key() {
			refs = append(refs, item.Ref)
		}
	}
	return refs
}

// addWitnesses lists the objects that prove a cluster. That all of them are meant to go is an excuse only for the run
// that has proved the cluster and then deleted them: to any other, a cluster without them is not the stack's.
func addWitnesses(expect *cluster.Expectation, site *Site, records stored.Stack, provedBefore bool) {
	expect.Objects = map[object.Ref]string{}
	for ref, item := range records.Baseline.Items {
		if item.UID != "" && site.Provider == "" && site.project == nil && !item.SelfDeleting() && !item.Folder {
			expect.Objects[ref] = item.UID
		}
	}
	for _, e := range site.Entries(records.State) {
		switch {
		case e.Ref.IsRelease():
			expect.Releases = append(expect.Releases, e.Ref)
		case e.UID != "" && !e.SelfDeleting && !e.Bare:
			expect.Objects[e.Ref] = e.UID
		}
	}

	if !provedBefore || !records.Journal.IsApply() {
		return
	}
	leaving := map[object.Ref]bool{}
	for _, p := range records.Journal.Pending {
		leaving[p.Ref] = p.Op == plan.Delete || p.Op == plan.Replace || p.Ref.IsRelease()
	}
	expect.Emptied = !slices.ContainsFunc(slices.Concat(object.Sorted(expect.Objects), expect.Releases), func(ref object.Ref) bool {
		return !leaving[ref] && !leaving[records.Baseline.Items[ref].Release]
	})
}

// CheckPermissions asks for reading what is tracked, and for the given verbs on what is declared.
func (t *Target) CheckPermissions(ctx context.Context, tracked *checkpoint.State, verbs ...string) error {
	for _, site := range t.sites {
		var needs []cluster.Need
		for _, e := range site.Entries(tracked) {
			needs = append(needs, needsOf(e.Ref, "get")...)
		}
		for _, ref := range t.settings.Declared {
			needs = append(needs, needsOf(ref, verbs...)...)
		}

		if err := proof.Permissions(ctx, site.Client, needs); err != nil {
			return err
		}
	}
	return nil
}

// WarnOfLostChecks warns of each missing permission that a run can do without, at the cost of a check.
func (t *Target) WarnOfLostChecks(ctx context.Context, records stored.Stack) error {
	for _, site := range t.sites {
		lost, err := proof.LostChecks(ctx, site.Client, t.usedAt(site, records))
		if err != nil {
			return err
		}
		for _, check := range lost {
			t.settings.Log.Warn("%s", check)
		}
	}
	return nil
}

// needsOf asks of a release only that its records can be read. What changing it takes is asked once that is planned.
func needsOf(ref object.Ref, verbs ...string) []cluster.Need {
	if ref.IsRelease() {
		return cluster.Needs(ref, "list")
	}
	return cluster.Needs(ref, verbs...)
}
