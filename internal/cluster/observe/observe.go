// Package observe reads the cluster into an inventory, and finds out what a change set would do beyond what it names.
// It writes nothing.
package observe

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
)

// Catalog knows the kinds: those that the cluster serves, and those that the stack brings.
type Catalog struct {
	API *cluster.API
	// Defined holds the stack's CustomResourceDefinitions.
	Defined map[schema.GroupKind]*object.Object
}

// Place returns o in its namespace, which is the given one if it needs one and names none.
func (c Catalog) Place(o *object.Object, namespace string) *object.Object {
	namespace = cmp.Or(o.GetNamespace(), namespace)
	if !c.namespaced(o) {
		namespace = ""
	}

	if namespace != o.GetNamespace() {
		o = o.DeepCopy()
		o.SetNamespace(namespace)
	}
	return o
}

func (c Catalog) namespaced(o *object.Object) bool {
	key := o.GroupVersionKind().GroupKind()
	if kind, ok := c.API.Kinds[key]; ok {
		return kind.Namespaced
	}
	if crd, ok := c.Defined[key]; ok {
		return object.String(crd, "spec", "scope") != "Cluster"
	}
	return !openapi.IsCertainlyClusterScoped(yaml.TypeMeta{APIVersion: o.GetAPIVersion(), Kind: o.GetKind()})
}

// Objects returns the inventory with the targets read, and the objects of its releases too. An object is absent from it
// only on the API server's word, or if it is among the unread.
func Objects(
	ctx context.Context, client *cluster.Client, inv inventory.Inventory, targets cluster.Targets,
) (inventory.Inventory, error) {
	all := cluster.Targets{}
	for _, release := range inv.Releases {
		for ref, o := range release.Objects {
			all[ref] = o.GroupVersionKind().Version
		}
	}
	maps.Copy(all, targets)

	options := cluster.ScanOptions{Optional: inv.Optional, OnRecord: map[object.Ref]bool{}}
	for ref := range all {
		options.OnRecord[ref] = inv.Tracks(ref) || inv.RecordedUID(ref) != ""
	}
	var err error
	if inv.Live, inv.Unread, err = client.ScanWith(ctx, all, options); err != nil {
		return inv, err
	}

	inv.Doubts = map[object.Ref]string{}
	confirmed := map[schema.GroupKind]error{}
	for ref, isOnRecord := range options.OnRecord {
		if inv.Live[ref] != nil || !isOnRecord {
			continue
		}

		doubt, asked := confirmed[ref.GroupKind()]
		if !asked {
			doubt = client.ConfirmAbsence(ctx, ref.GroupKind())
			confirmed[ref.GroupKind()] = doubt
		}
		if doubt != nil {
			inv.Doubts[ref] = doubt.Error()
		}
	}
	return inv, nil
}

// Entries returns the objects that the state tracks.
func Entries(inv inventory.Inventory) cluster.Targets {
	targets := cluster.Targets{}
	for ref, entry := range inv.Entries {
		if entry.IsKubernetes() && !ref.IsRelease() {
			targets[ref] = entry.Version
		}
	}
	return targets
}

// Certain refuses to plan by an inventory that cannot tell whether the stack's objects exist.
func Certain(inv inventory.Inventory) error {
	var lines, names []string
	for _, ref := range object.Sorted(inv.Doubts) {
		if inv.Tracks(ref) {
			lines = append(lines, ref.String()+": "+inv.Doubts[ref])
			names = append(names, ref.String())
		}
	}
	if len(lines) == 0 {
		return nil
	}

	return fault.New(fault.APIGroup, "belay cannot tell whether these exist:%s", text.Bullets(lines)).
		WithHint("Have the kind served again, then run %s. To give the objects up instead, run %s.",
			fault.Retry(), fault.Run("forget", names...))
}

// Autoscaled returns the rules with the workloads that an autoscaler targets. It asks only about those whose replicas
// are not as wanted.
func Autoscaled(
	ctx context.Context, client *cluster.Client, rules diff.Rules, wanted map[object.Ref]*object.Object, live cluster.Live,
) (_ diff.Rules, err error) {
	differing := cluster.Live{}
	for ref, o := range wanted {
		if live[ref] == nil || !object.Has(live[ref], "spec", "replicas") {
			continue
		}
		if !object.Has(o, "spec", "replicas") || slices.ContainsFunc(diff.Compare(o, live[ref]), diff.IsReplicas) {
			differing[ref] = live[ref]
		}
	}

	rules.Autoscaled, err = client.Autoscaled(ctx, differing)
	return rules, err
}

// Presence asks whether one very object is still there. It is absent only on the API server's word.
func Presence(ctx context.Context, client *cluster.Client, ref object.Ref, version, uid string) (inventory.Presence, error) {
	live, err := client.Get(ctx, ref, version)
	if err != nil {
		return inventory.Unknown, err
	}
	if live != nil {
		return inventory.PresenceOf(live, uid), nil
	}

	if err := client.ConfirmAbsence(ctx, ref.GroupKind()); err != nil {
		return inventory.Unknown, err
	}
	return inventory.Absent, nil
}
