package plan

import (
	"slices"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
)

// Drawn stands in for a value that a chart draws anew with each rendering.
const Drawn = "(generated)"

// Rendered is the chart of a program's Release, as belay has rendered it to see what Helm will do.
type Rendered struct {
	Objects []*object.Object
	// Again holds the objects of a second rendering, which tells what is drawn at random.
	Again map[object.Ref]*object.Object
	Hooks []object.Hook
	// Masks holds the values to keep out of reports. If Secret is set, some are secrets, and no value is shown at all.
	Masks  []string
	Secret bool
	// Secrets holds the values that are surely secret, and what the chart makes of them.
	Secrets []string
}

// Inside returns what Helm changes when it installs or upgrades a program's release. declared holds the program's own
// resources, which a release does not take with it.
func Inside(release *Change, chart Rendered, declared map[object.Ref]bool, inv inventory.Inventory, rules diff.Rules) []*Change {
	d := deriver{inv: inv.Declaring(map[object.Ref]bool{release.Ref: true}), rules: rules}
	mask := &redact.Redactor{}
	mask.Add(slices.Concat(chart.Masks, chart.Secrets, inv.Releases[release.Ref].Masks)...)
	secrets := &redact.Redactor{}
	secrets.Add(chart.Secrets...)

	var changes []*Change
	staying := map[object.Ref]bool{}
	for _, o := range chart.Objects {
		staying[object.RefOf(o)] = true
		if c := d.memberWrite(o, chart.Again[object.RefOf(o)], release.Ref); c != nil {
			changes = append(changes, c)
		}
	}
	for _, c := range Members(release.Ref, declared, d.inv) {
		if !staying[c.Ref] {
			changes = append(changes, c)
		}
	}

	hooked := *release
	if hooked.Hooks = hooksAround("upgrade", chart.Hooks); release.Op == Create {
		hooked.Hooks = hooksAround("install", chart.Hooks)
	}
	changes = append(changes, d.hookChanges(&hooked)...)
	for _, c := range changes {
		c.ByHelm, c.Masks, c.Secret = true, []*redact.Redactor{mask}, chart.Secret || c.Ref.IsSecret()
		c.ChartSecrets = secrets
	}
	return changes
}

// memberWrite returns nil for an object that stays as it is.
func (d deriver) memberWrite(o, again *object.Object, release object.Ref) *Change {
	ref := object.RefOf(o)
	c := &Change{Op: Create, Ref: ref, Version: o.GroupVersionKind().Version, Release: release, Live: d.inv.Live[ref]}
	c.Sent, c.Owner = o, d.inv.Owner(ref)
	if c.Live == nil {
		c.Content = o
		if again != nil {
			c.Content = diff.Replacing(o, again, Drawn)
		}
		return c
	}

	c.Op = Update
	if c.Owner.Twin || !c.Owner.Release.IsZero() {
		c.Op = Adopt
	}
	if deployed := d.inv.Baseline.Items[ref]; deployed.Digest == object.Digest(o.Object) && !deployed.Unsure {
		c.Diffs = d.inv.Drifted(ref, d.rules)
	} else {
		leaving := d.rules.Leaving(o, c.Live, d.inv.Releases[release].Objects[ref])
		c.Diffs = append(diff.WithoutZeros(d.rules.Drift(object.Stamped(o, release), c.Live)), leaving...)
	}
	if len(c.Diffs) == 0 {
		c.Diffs = d.takenOut(o, release)
	}
	if len(c.Diffs) == 0 {
		return nil
	}
	c.noteOverwritten(d.inv.Mark)

	// Helm patches a custom resource by the difference between two manifests, whatever is live.
	if ref.IsCustom() && again != nil && diff.Contains(o, again) {
		c.Ahead, c.Sent = Merge, d.rules.Yield(o, c.Live)
	}

	if again != nil {
		drawn := diff.Compare(o, again)
		for i, difference := range c.Diffs {
			if slices.ContainsFunc(drawn, func(other diff.Diff) bool { return diff.Overlap(difference.Path, other.Path) }) {
				c.Diffs[i].Want = Drawn
			}
		}
	}
	return c
}

// takenOut returns what the chart no longer has inside a list that is replaced whole, such as a CRD's versions.
func (d deriver) takenOut(o *object.Object, release object.Ref) []diff.Diff {
	ref := object.RefOf(o)
	deployed := d.inv.Releases[release].Objects[ref]
	if deployed == nil {
		return nil
	}
	return slices.DeleteFunc(diff.Between(deployed, o), func(difference diff.Diff) bool {
		isInList := slices.ContainsFunc(difference.Path, func(step object.Step) bool { return step.Element })
		return difference.Want != nil || !isInList || !diff.Has(d.inv.Live[ref], difference.Path)
	})
}

// isOutsider reports whether a field of a chart's object has been set by anyone but the stack and Helm.
func isOutsider(owner diff.Owner, own object.Mark) bool {
	return owner.Manager != own.Manager && !object.IsHelm(owner.Manager)
}

// noteOverwritten finds the conflicts of a write by Helm 3, which asks nobody.
func (c *Change) noteOverwritten(own object.Mark) {
	for _, diff := range c.Diffs {
		for _, owner := range diff.Owners {
			if isOutsider(owner, own) {
				c.Conflicts = append(c.Conflicts, Conflict{Path: diff.Path.String(), Manager: owner.Manager})
			}
		}
	}
}

// Mends returns the writes that take back the drift in a program's release. belay makes them itself: an upgrade would
// run hooks, draw passwords anew, and leave custom resources as they are.
func Mends(release object.Ref, inv inventory.Inventory, rules diff.Rules) []*Change {
	mask := &redact.Redactor{}
	mask.Add(inv.Releases[release].Masks...)

	var changes []*Change
	for _, ref := range object.Sorted(inv.Releases[release].Objects) {
		deployed := inv.Baseline.Items[ref]
		if deployed.Release != release || deployed.Fields == nil {
			continue
		}
		if !inv.Owner(ref).Release.IsZero() {
			continue // Only an upgrade takes it back, and that asks first.
		}

		want := object.Stamped(deployed.Object(), release)
		c := &Change{Op: Update, Ref: ref, Version: want.GroupVersionKind().Version, Release: release, ByHelm: true,
			Live: inv.Live[ref]}
		c.Ahead, c.Owner, c.Diffs = Merge, inv.Owner(ref), inv.Drifted(ref, rules)
		c.Masks, c.Secret = []*redact.Redactor{mask}, deployed.Secret
		c.MasksLackDeployed = true

		switch {
		case c.Live == nil && !deployed.SelfDeleting():
			c.Op, c.Sent = Create, want
		case len(c.Diffs) > 0:
			c.Sent = rules.Yield(want, c.Live)
			c.noteOverwritten(inv.Mark)
		default:
			continue
		}
		changes = append(changes, c)
	}
	return changes
}

// WhyUpgrade says why a program's release needs an upgrade although its inputs may be the same, or returns "".
func WhyUpgrade(release object.Ref, inv inventory.Inventory) string {
	entry, deployed, found := inv.Entries[release], inv.Baseline.Items[release], inv.Releases[release]
	switch {
	case !found.Exists || !entry.Claims():
		return ""
	case found.Trouble != "":
		return "mends a release that is " + found.Trouble
	case deployed.Unsure || len(entry.InitErrors) > 0:
		return "its last upgrade did not succeed"
	case deployed.Revision != 0 && deployed.Revision != found.Revision && len(entry.IgnoreChanges) == 0:
		return "its last revision was made by hand"
	default:
		return ""
	}
}
