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

// Prove returns nil if each cluster answers, and is the one on record. It waits for one that does not answer.
func (t *Target) Prove(ctx context.Context, stack stored.Stack) error {
	err := t.ProveWithin(ctx, stack, t.settings.Timeout)
	if err != nil && t.gke.busy != "" {
		return fmt.Errorf("%w\n%s", err, t.gke.busy)
	}
	return err
}

// ProveWithin is Prove with another bound on the wait. With none, each cluster gets one full try.
func (t *Target) ProveWithin(ctx context.Context, stack stored.Stack, timeout time.Duration) error {
	if t.stack.GKE != nil {
		return t.proveGKE(ctx, stack, timeout)
	}
	if t.project != nil {
		return t.project.prove(ctx, stack, timeout)
	}
	if err := t.connect(ctx, stack); err != nil {
		return err
	}

	for i, on := range t.clusters {
		cluster, err := t.proveCluster(ctx, on, stack, timeout)
		isNews := err == nil || t.proved == nil
		if i == 0 && isNews {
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
func (t *Target) ProveProviders(ctx context.Context, stack stored.Stack, urns []string) error {
	for _, urn := range urns {
		if _, err := t.proveCluster(ctx, &Cluster{Client: t.Client(), Provider: urn}, stack, t.settings.Timeout); err != nil {
			return err
		}
	}
	return nil
}

func (t *Target) proveCluster(
	ctx context.Context, on *Cluster, stack stored.Stack, timeout time.Duration,
) (proof.Cluster, error) {
	cluster, err := t.identify(ctx, on.Client, t.expectation(on, stack), timeout)
	if err != nil && on.Provider != "" {
		return cluster, fmt.Errorf("the provider %s: %w", checkpoint.NameOf(on.Provider), err)
	}

	if cluster.Unproved {
		t.settings.Log.Warn("with the stack's objects gone, nothing that the account may read proves the cluster once more; " +
			"get on its namespace would")
	}
	return cluster, err
}

func (t *Target) expectation(on *Cluster, stack stored.Stack) cluster.Expectation {
	expect := cluster.Expectation{Kinds: map[schema.GroupKind]bool{}}
	namespaces := map[string]bool{}
	for _, ref := range t.usedAt(on, stack) {
		expect.Kinds[ref.GroupKind()] = true
		namespaces[ref.Namespace] = true
	}
	if on.configured {
		expect.Pinned = t.stack.Cluster.UID
	}
	addWitnesses(&expect, on, on.View(stack), t.proved != nil)
	if on.Provider != "" || t.project != nil {
		expect.Recorded = on.proved.UID
		return expect
	}

	// Within a run the cluster must stay the same, even before anything is on record.
	expect.Recorded = cmp.Or(stack.Identity.UID, t.Proved().UID)
	expect.Anchors = t.Bind(stack.Identity).Anchors

	own := cmp.Or(t.stack.Namespace, "default")
	delete(namespaces, "")
	delete(namespaces, own)
	expect.Namespaces = append([]string{own}, slices.Sorted(maps.Keys(namespaces))...)
	expect.Namespaces = expect.Namespaces[:min(len(expect.Namespaces), anchorNamespaces)]
	return expect
}

// usedAt returns all that the stack has, had or is to have on a cluster.
func (t *Target) usedAt(on *Cluster, stack stored.Stack) []object.Ref {
	refs := slices.Clone(t.declared)
	for _, e := range on.Entries(stack.State) {
		refs = append(refs, e.Ref)
	}
	for _, item := range stack.Baseline.Items {
		if item.Provider == on.Key() {
			refs = append(refs, item.Ref)
		}
	}
	return refs
}

// addWitnesses lists the objects that prove a cluster. That all of them are meant to go is an excuse only for the run
// that has proved the cluster and then deleted them: to any other, a cluster without them is not the stack's.
func addWitnesses(expect *cluster.Expectation, on *Cluster, stack stored.Stack, provedBefore bool) {
	expect.Objects = map[object.Ref]string{}
	for ref, item := range stack.Baseline.Items {
		isOnlyCluster := on.Provider == "" && on.project == nil
		lasts := !item.SelfDeleting() && !item.InCRDs
		isWitness := lasts && item.UID != ""
		if isOnlyCluster && isWitness {
			expect.Objects[ref] = item.UID
		}
	}
	for _, e := range on.Entries(stack.State) {
		switch {
		case e.Ref.IsRelease():
			expect.Releases = append(expect.Releases, e.Ref)
		case e.UID != "" && !e.SelfDeleting && !e.Bare:
			expect.Objects[e.Ref] = e.UID
		}
	}

	if !provedBefore || !stack.Journal.IsApply() {
		return
	}
	leaving := map[object.Ref]bool{}
	for _, p := range stack.Journal.Pending {
		isRemoval := p.Action == plan.Delete || p.Action == plan.Replace
		leaving[p.Ref] = isRemoval || p.Ref.IsRelease()
	}
	expect.Emptied = !slices.ContainsFunc(slices.Concat(object.Sorted(expect.Objects), expect.Releases), func(ref object.Ref) bool {
		return !leaving[ref] && !leaving[stack.Baseline.Items[ref].Release]
	})
}

// CheckPermissions asks for reading what is tracked, and for the given verbs on what is declared.
func (t *Target) CheckPermissions(ctx context.Context, tracked *checkpoint.State, verbs ...string) error {
	for _, on := range t.clusters {
		var needs []cluster.Need
		for _, e := range on.Entries(tracked) {
			needs = append(needs, needsOf(e.Ref, "get")...)
		}
		for _, ref := range t.declared {
			needs = append(needs, needsOf(ref, verbs...)...)
		}

		needs = slices.DeleteFunc(needs, func(need cluster.Need) bool { return on.Client.Unseen().Covers(need.Ref) })
		ask := func() error { return proof.Permissions(ctx, on.Client, needs) }
		if err := proof.Patiently(ctx, t.settings.Timeout, t.settings.Log.Progress, ask); err != nil {
			return err
		}
	}
	return nil
}

// WarnOfLostChecks warns of each missing permission that a run can do without, at the cost of a check.
func (t *Target) WarnOfLostChecks(ctx context.Context, stack stored.Stack) error {
	for _, on := range t.clusters {
		var lost []string
		err := proof.Patiently(ctx, t.settings.Timeout, t.settings.Log.Progress, func() (err error) {
			lost, err = proof.LostChecks(ctx, on.Client, t.usedAt(on, stack))
			return err
		})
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

func (t *Target) identify(
	ctx context.Context, client *cluster.Client, expect cluster.Expectation, timeout time.Duration,
) (proof.Cluster, error) {
	cluster, err := proof.Run(ctx, client, expect, timeout, t.settings.Log.Progress)
	cluster.Server = t.settings.Redactor.Redact(cluster.Server)
	return cluster, err
}

// CheckProvider returns an error unless the settings of a program's own provider lead to the stack's cluster, or name
// none. It returns the namespace of the context that they name, if that has one.
func (t *Target) CheckProvider(ctx context.Context, settings map[string]string) (namespace string, err error) {
	address := cluster.AddressIn(settings)
	if address == (cluster.Address{}) {
		return "", nil
	}
	kubeconfig, name, err := t.providerContext(address)
	if err != nil {
		return "", fmt.Errorf("cannot be checked: %w", err)
	}
	client, err := t.providerClient(address)
	if err != nil {
		return "", fmt.Errorf("cannot be checked: %w", err)
	}

	namespace = kubeconfig.Contexts[name].Namespace
	if client.Config.Host == t.Client().Config.Host {
		return namespace, nil
	}

	seen, err := t.identify(ctx, client, cluster.Expectation{}, 0)
	if err != nil {
		return "", fmt.Errorf("cannot be checked: %w", err)
	}
	if stored.MatchCluster(t.Proved().UID, seen.UID) != stored.Same {
		return "", fmt.Errorf("leads to %s, which is not the stack's cluster", seen.Server)
	}
	return namespace, nil
}
