// Package inventory joins the state, the baseline and the live objects by identity, and says whose each object is.
// It does no I/O.
package inventory

import (
	"cmp"
	"slices"
	"time"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
)

// Inventory is one look at a stack. It answers only for the objects and releases that were looked for.
type Inventory struct {
	// Mark is the stack's own.
	Mark     object.Mark
	Entries  map[object.Ref]checkpoint.Entry
	Baseline Baseline
	// Live holds the objects that exist.
	Live     map[object.Ref]*object.Object
	Releases map[object.Ref]Release
	// Doubts says why an object that is not in Live may exist all the same: its kind is defined, but not served.
	Doubts map[object.Ref]string
	// Optional holds the objects that the run can do without, and Unread those of which the account was not told whether they exist.
	Optional, Unread map[object.Ref]bool
	// Protections holds the stack's guards.protect.
	Protections []Protection

	declared map[object.Ref]bool
}

// Release is a Helm release, as its records have it. The zero value is one that does not exist.
type Release struct {
	// Exists is set if the release is there in any state, however broken.
	Exists bool
	// Upgradable is set if an install has ever finished.
	Upgradable bool
	Revision   int
	// Chart and ChartVersion are those of the last revision which went well.
	Chart, ChartVersion string
	// Trouble is the status of the last revision, or "" if that is deployed.
	Trouble string
	// BusySince is set while the last revision is pending or being uninstalled, unless a belay stack has marked it as its own.
	BusySince time.Time
	// RecordKind is what its records are kept in, as kubectl spells that.
	RecordKind string
	// Mark is that of the stack which deployed it last, if any has. ByHand is set if no stack has made its last revision.
	Mark   object.Mark
	ByHand bool
	// Objects holds the manifests of the revisions in effect. It may be left out for a release that is not to change.
	Objects map[object.Ref]*object.Object
	// Versions holds each of those objects as every such revision has it: one that failed may have sent all, or nothing.
	Versions map[object.Ref][]*object.Object
	// Hooks holds those of the last revision, if Objects is there.
	Hooks []object.Hook
	// Afterwards is what Helm has recorded of the hooks that followed the objects of that revision, if any did.
	Afterwards HookRun
	// Masks holds the values to keep out of reports.
	Masks []string
}

// HookRun is when some hooks ran.
type HookRun struct {
	Window
	// Hooks has the revision's others too, which may have given them rights.
	Hooks []object.Hook
}

// Window is a stretch of time. Until is zero if that is not known.
type Window struct{ From, Until time.Time }

// Has takes a time as the server records it, in whole seconds.
func (w Window) Has(t time.Time) bool {
	isLate := !w.Until.IsZero() && t.After(w.Until)
	return !t.Before(w.From.Truncate(time.Second)) && !isLate
}

// Exists reports whether an object or release was found.
func (inv Inventory) Exists(ref object.Ref) bool {
	if ref.IsRelease() {
		return inv.Releases[ref].Exists
	}
	return inv.Live[ref] != nil
}

// Tracks reports whether the state has an entry for ref.
func (inv Inventory) Tracks(ref object.Ref) bool {
	_, tracked := inv.Entries[ref]
	return tracked
}

// InStep reports whether a release's last revision is the one that the stack deployed, and went well.
func (inv Inventory) InStep(ref object.Ref) bool {
	deployed, found := inv.Baseline.Items[ref], inv.Releases[ref]
	wentWell := found.Exists && found.Trouble == ""
	isDeployed := !deployed.Tainted && deployed.Revision == found.Revision
	return wentWell && isDeployed && inv.Owner(ref).Ownership == Ours
}

// RecordedUID returns the UID under which the stack knows an object, or "". A refresh puts the UID of a namesake in
// the state, so the baseline's counts first.
func (inv Inventory) RecordedUID(ref object.Ref) string {
	return cmp.Or(inv.Baseline.Items[ref].UID, inv.Entries[ref].UID)
}

// Missing returns the entries of the state whose objects were not found.
func (inv Inventory) Missing() []checkpoint.Entry {
	var missing []checkpoint.Entry
	for _, ref := range object.Sorted(inv.Entries) {
		if entry := inv.Entries[ref]; entry.IsKubernetes() && !inv.Exists(ref) && !inv.Unread[ref] {
			missing = append(missing, entry)
		}
	}
	return missing
}

// Drifted returns how a live object differs from what was last deployed.
func (inv Inventory) Drifted(ref object.Ref, rules diff.Rules) []diff.Diff {
	deployed, live := inv.Baseline.Items[ref], inv.Live[ref]
	isKnown := deployed.Fields != nil && !deployed.Tainted
	if !isKnown || live == nil {
		return nil
	}
	return deployed.Drift(rules, live)
}

// Stale reports whether a refresh would find anything.
func (inv Inventory) Stale(rules diff.Rules) bool {
	if slices.ContainsFunc(inv.Missing(), func(e checkpoint.Entry) bool { return !inv.Baseline.Expected(e) }) {
		return true
	}

	for ref, entry := range inv.Entries {
		if entry.Bare {
			continue
		}
		if PresenceOf(inv.Live[ref], entry.UID) == Replaced || len(inv.Drifted(ref, rules)) > 0 {
			return true
		}
	}
	return false
}

// Unmoved reports whether each object is the very version that the state has, and as it was deployed.
func (inv Inventory) Unmoved(rules diff.Rules) bool {
	for ref, entry := range inv.Entries {
		live, deployed := inv.Live[ref], inv.Baseline.Items[ref]
		if live == nil || live.GetResourceVersion() != entry.ResourceVersion {
			return false
		}
		if deployed.Fields == nil || deployed.Tainted {
			return false
		}
	}
	return !inv.Stale(rules)
}

// Digest identifies the cluster's side of a plan: which objects exist, and how they have drifted.
func (inv Inventory) Digest(rules diff.Rules) string {
	var parts []any
	for _, ref := range object.Sorted(inv.Live) {
		if object.SelfDeleting(inv.Live[ref]) {
			continue
		}
		parts = append(parts, ref, inv.Live[ref].GetUID())
		for _, d := range inv.Drifted(ref, rules) {
			parts = append(parts, d.Path.String(), d.Live)
		}
	}

	for _, ref := range object.Sorted(inv.Releases) {
		parts = append(parts, ref, inv.Releases[ref].Revision)
	}
	return object.Digest(parts)
}
