package inventory

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/cloud"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
)

// Baseline is what was last deployed.
type Baseline struct {
	Items map[object.Ref]Item
	// Patches holds the fields of a program's Patch resources, by URN. It is only in the baseline of a whole stack.
	Patches map[string]Item
	// Clouds holds what a refresh has taken from the state of other clouds' resources. It too is only in that of a whole stack.
	Clouds cloud.Baseline
	// State, for a stack that plain Pulumi may deploy, is the digest of the state that the baseline goes with.
	State string
}

// Item is one deployed object or Helm release.
type Item struct {
	Ref object.Ref
	// Digest identifies what was declared: the object, or a release's chart and values.
	Digest string
	// Fields holds an object's declared fields, as the server stored them.
	Fields map[string]any
	// Unstored holds the places of the zeros among them that the server leaves out.
	Unstored []string
	// Undeclared tells hand edits from what was there before.
	Undeclared diff.Undeclared
	UID        string
	// AppliedAt is the server's time of the stack's last apply, if that has been seen. Only a workload's object has one.
	AppliedAt time.Time
	// Workload is the one that declared it last, if that is known.
	Workload string
	// Release is the one that holds the object.
	Release object.Ref
	// NamedRelease is another that the live object named when it was deployed, as one that was taken from Helm does.
	NamedRelease object.Ref
	// InCRDs marks what is from the crds folder of the release's chart, and so is never deleted.
	InCRDs bool
	// Provider tells clusters apart. It is the URN of the provider in an external stack, and the cluster's key in a project.
	Provider string
	// Wave orders deletes: the highest goes first.
	Wave   int
	Secret bool
	// HeldSecret holds the fields that have ever had a secret in them.
	HeldSecret redact.Places
	// Tainted marks an item that a failed or dead run may have changed. The next deploy applies it again.
	Tainted bool
	// Edits is what others had done to it before that run.
	Edits Edits
	// Deleting marks an object that the stack has deleted, and that had not gone yet when it was last seen.
	Deleting bool
	// Salt is the key of the checksum in the object's pod template, if it has one.
	Salt string

	// The rest is for releases.
	Chart        string
	ChartVersion string
	// ChartFiles identifies all files of a program's chart.
	ChartFiles string
	Revision   int
	// Masks holds the values to keep out of reports.
	Masks []string
	// Rendering is what a workload's chart was rendered to. Only package helm reads it.
	Rendering json.RawMessage
}

// Key is the item's place in a Baseline: its Ref, told apart by provider where a stack spans clusters.
func (i Item) Key() object.Ref {
	key := i.Ref
	key.Name += i.Provider
	return key
}

// Object returns the item's fields as an object, or nil if it has none.
func (i Item) Object() *object.Object {
	if i.Fields == nil {
		return nil
	}
	return &object.Object{Object: i.Fields}
}

// Drift returns how a live object differs from the item, which must have fields.
func (i Item) Drift(rules diff.Rules, live *object.Object) []diff.Diff {
	if i.InCRDs && len(OtherWriters(live, object.Mark{Manager: rules.Manager})) > 0 {
		return nil
	}

	diffs := rules.Since(diff.Stored{Object: i.Object(), Unstored: i.Unstored}, live)
	if i.UID == "" || i.Digest == "" {
		diffs = diff.WithoutZeros(diffs) // No judgement has seen how the server stores it.
	}
	if rules.Revert {
		diffs = append(diffs, i.HandEdits(rules, i.Object(), live)...)
	}
	return diffs
}

// OthersDrift is Drift for an item that a run may have written, with values that nothing has recorded. Those are the stack's own
// manager's, so what counts is a field that someone else has set since, or had set before and the run has not overwritten.
func (i Item) OthersDrift(rules diff.Rules, live *object.Object) []diff.Diff {
	return slices.DeleteFunc(i.Drift(rules, live), func(d diff.Diff) bool {
		if i.Edits.stands(d, rules, live) {
			return false
		}
		if len(d.Owners) == 0 {
			hasNoPods := object.StandstillOf(live) == object.NoPods
			return !diff.IsReplicas(d) || !hasNoPods // A scale to none leaves no manager.
		}
		return slices.ContainsFunc(d.Owners, func(o diff.Owner) bool { return rules.Deploys(o.Manager) })
	})
}

// HandEdits returns what people have added to the item's object, and a declaration of it does not have.
func (i Item) HandEdits(rules diff.Rules, declared, live *object.Object) []diff.Diff {
	if i.InCRDs || i.Fields == nil {
		return nil
	}
	return rules.HandEdits(declared, live, i.UndeclaredOf(live))
}

// Rebound returns the item for the object with a UID. What was known of the undeclared fields of another does not hold for it.
func (i Item) Rebound(uid string) Item {
	if uid != i.UID {
		i.Undeclared = nil
	}
	i.UID = uid
	return i
}

// UndeclaredOf returns nil for an object that has taken the place of the item's.
func (i Item) UndeclaredOf(live *object.Object) diff.Undeclared {
	if i.UID != object.UID(live) {
		return nil
	}
	return i.Undeclared
}

// OtherWriters returns the managers, other than a stack's, that have written the spec of a definition.
func OtherWriters(live *object.Object, own object.Mark) []string {
	return slices.DeleteFunc(diff.Writers(live), func(manager string) bool {
		return manager == own.Manager || manager == own.CRDManager()
	})
}

// SelfDeleting reports whether the item is a Job that the cluster removes once it has finished.
func (i Item) SelfDeleting() bool { return i.Fields != nil && object.SelfDeleting(i.Object()) }

// Clone returns a baseline whose set of items can be changed freely.
func (b Baseline) Clone() Baseline {
	out := Baseline{Items: make(map[object.Ref]Item, len(b.Items)), Patches: b.Patches, Clouds: maps.Clone(b.Clouds),
		State: b.State}
	maps.Copy(out.Items, b.Items)
	return out
}

// On returns the items of one cluster, as the baseline of a stack that has no other.
func (b Baseline) On(cluster string) Baseline {
	out := Baseline{Items: make(map[object.Ref]Item, len(b.Items)), State: b.State}
	for _, item := range b.Items {
		if item.Provider == cluster {
			item.Provider = ""
			out.Items[item.Ref] = item
		}
	}
	return out
}

// Add is the reverse of On.
func (b Baseline) Add(cluster string, part Baseline) {
	for _, item := range part.Items {
		item.Provider = cluster
		b.Items[item.Key()] = item
	}
}

// Unrefreshed takes the baseline of a state that has been refreshed, and returns it with what was deployed in the place of what
// the refresh has read. left is the state as the refresh left it: what has gone from that since was taken out on purpose.
func (b Baseline) Unrefreshed(deployed Baseline, left *checkpoint.State) Baseline {
	out := b.Clone()
	entries := left.Resources()
	for key, item := range deployed.Items {
		_, isTracked := b.Items[key]
		_, hasSurvived := entries[cmp.Or(item.Release, item.Ref)]
		if isTracked || !hasSurvived {
			out.Items[key] = item
		}
	}

	out.Patches = map[string]Item{}
	maps.Copy(out.Patches, b.Patches)
	maps.Copy(out.Patches, deployed.Patches)
	return out
}

// Remove takes out the given items, and the objects of the releases among them.
func (b Baseline) Remove(refs map[object.Ref]bool) {
	maps.DeleteFunc(b.Items, func(_ object.Ref, item Item) bool { return refs[item.Ref] || refs[item.Release] })
	maps.DeleteFunc(b.Clouds, func(_ string, overwritten cloud.Overwritten) bool { return refs[overwritten.Ref] })
}

// SameItems reports whether two baselines record the same. It is quick for a clone.
func (b Baseline) SameItems(other Baseline) bool {
	same := func(x, y Item) bool { return reflect.DeepEqual(x, y) }
	sameInClouds := maps.EqualFunc(b.Clouds, other.Clouds, func(x, y cloud.Overwritten) bool {
		return x.With == y.With && bytes.Equal(x.Inputs, y.Inputs)
	})
	return sameInClouds && maps.EqualFunc(b.Items, other.Items, same) && maps.EqualFunc(b.Patches, other.Patches, same)
}

// Expected reports whether an entry's object is one that goes without anyone's fault, and so costs no budget.
// Of a release it is the loss of the whole that counts, once that has been installed.
func (b Baseline) Expected(e checkpoint.Entry) bool {
	item, deployed := b.Items[e.Ref]
	goesByItself := e.SelfDeleting || item.Deleting
	neverInstalled := e.IsRecord() && !deployed
	return goesByItself || neverInstalled || e.Bare
}

// Workloads returns the names of those that have declared any of the items.
func (b Baseline) Workloads() []string {
	names := map[string]bool{}
	for _, item := range b.Items {
		names[item.Workload] = true
	}
	delete(names, "")
	return slices.Sorted(maps.Keys(names))
}
