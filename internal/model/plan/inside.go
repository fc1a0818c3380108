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
	// Chart and Version are the chart's name and version, and Notes is what its NOTES.txt renders to.
	Chart, Version, Notes string

	Objects []*object.Object
	// Again holds the objects of a second rendering, which tells what is drawn at random.
	Again map[object.Ref]*object.Object
	Hooks []object.Hook
	// CRDs holds its crds folder.
	CRDs []*object.Object
	// Masks holds the values to keep out of reports. If Secret is set, some are secrets, and no value is shown at all.
	Masks  []string
	Secret bool
	// Secrets holds the values that are surely secret, and what the chart makes of them.
	Secrets []string
}

// ChartOf returns what a report says of the chart that a release gets.
func (r Rendered) ChartOf(release *Change, inv inventory.Inventory) *Chart {
	found := inv.Releases[release.Ref]
	chart := &Chart{Name: r.Chart, From: found.ChartVersion, To: r.Version}
	if !found.Upgradable && !r.Secret {
		chart.Notes = maskedNotes(r.Notes, slices.Concat(r.Masks, r.Secrets))
	}
	return chart
}

// Inside returns what Helm changes when it installs or upgrades a program's release, and the writes among that which belay must
// make itself. declared holds the program's own resources, which a release does not take with it.
func Inside(
	release *Change, chart Rendered, declared map[object.Ref]bool, inv inventory.Inventory, rules diff.Rules,
) (changes []*Change, patches []*Apply) {
	d := deriver{inv: inv.Declaring(map[object.Ref]bool{release.Ref: true}), rules: rules}
	staying := map[object.Ref]bool{}
	for _, o := range chart.Objects {
		staying[object.RefOf(o)] = true
		again := chart.Again[object.RefOf(o)]
		c := d.memberWrite(o, again, release.Ref)
		if c == nil {
			continue
		}

		changes = append(changes, c)
		if needsPatch(c, again) {
			c.Desired = rules.Yield(o, c.Live)
			patches = append(patches, &Apply{Change: c, Ahead: Merge})
		}
	}
	for _, c := range Members(release.Ref, declared, d.inv) {
		if !staying[c.Ref] {
			changes = append(changes, c)
		}
	}

	operation := "upgrade"
	if release.Action == Create {
		operation = "install"
	}
	changes = append(changes, d.hookChanges(release, hooksAround(operation, chart.Hooks))...)

	mask := &redact.Redactor{}
	mask.Add(slices.Concat(chart.Masks, chart.Secrets, inv.Releases[release.Ref].Masks)...)
	secrets := &redact.Redactor{}
	secrets.Add(chart.Secrets...)
	for _, c := range changes {
		c.Origin.Role = InProgramRelease
		c.Secrets.Masks = []*redact.Redactor{mask}
		c.Secrets.Withheld = chart.Secret || c.Ref.IsSecret()
		c.FindSecrets(c.Desired, secrets)
	}
	return changes, patches
}

// needsPatch is true of a custom resource, which Helm patches by the difference between two manifests, whatever is live. One that
// has a drawn value is left to Helm, which draws its own.
func needsPatch(c *Change, again *object.Object) bool {
	if !c.Ref.IsCustom() || c.Live == nil {
		return false
	}
	return again != nil && diff.Contains(c.Desired, again)
}

// memberWrite returns nil for an object that stays as it is.
func (d deriver) memberWrite(o, again *object.Object, release object.Ref) *Change {
	ref := object.RefOf(o)
	c := &Change{Action: Create, Ref: ref, Version: o.GroupVersionKind().Version, Live: d.inv.Live[ref], Desired: o}
	c.Origin.Release = release
	c.Owner = d.inv.Owner(ref)
	if c.Live == nil {
		c.Diff.Content = o
		if again != nil {
			c.Diff.Content = diff.Replacing(o, again, Drawn)
		}
		return c
	}

	c.Action = Update
	if c.Owner.OtherBackend || !c.Owner.Release.IsZero() {
		c.Action = Adopt
	}
	if deployed := d.inv.Baseline.Items[ref]; deployed.Digest == object.Digest(o.Object) && !deployed.Tainted {
		c.Diff.Fields = d.inv.Drifted(ref, d.rules)
	} else {
		removed := d.rules.RemovedFields(o, c.Live, d.inv.Releases[release].Objects[ref])
		c.Diff.Fields = append(diff.WithoutZeros(d.rules.Drift(object.Stamped(o, release), c.Live)), removed...)
	}
	if len(c.Diff.Fields) == 0 {
		c.Diff.Fields = d.takenOut(o, release)
	}
	if len(c.Diff.Fields) == 0 {
		return nil
	}
	if again != nil {
		drawn := diff.Compare(o, again)
		for i, field := range c.Diff.Fields {
			if slices.ContainsFunc(drawn, func(other diff.Diff) bool { return diff.Overlap(field.Path, other.Path) }) {
				c.Diff.Fields[i].Want = Drawn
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
	return slices.DeleteFunc(diff.Between(deployed, o), func(field diff.Diff) bool {
		isInList := slices.ContainsFunc(field.Path, func(step object.Step) bool { return step.Element })
		isTakenOut := field.Want == nil && diff.Has(d.inv.Live[ref], field.Path)
		return !isInList || !isTakenOut
	})
}

// isOutsider reports whether a field of a chart's object has been set by anyone but the stack and Helm.
func isOutsider(owner diff.Owner, own object.Mark) bool {
	return owner.Manager != own.Manager && !object.IsHelm(owner.Manager)
}

// Repairs returns the writes that take back the drift in a program's release. belay makes them itself: an upgrade would
// run hooks, draw passwords anew, and leave custom resources as they are.
func Repairs(release object.Ref, inv inventory.Inventory, rules diff.Rules) []*Apply {
	mask := &redact.Redactor{}
	mask.Add(inv.Releases[release].Masks...)

	var repairs []*Apply
	for _, ref := range object.Sorted(inv.Releases[release].Objects) {
		deployed := inv.Baseline.Items[ref]
		if deployed.Release != release || deployed.Fields == nil {
			continue
		}
		if !inv.Owner(ref).Release.IsZero() {
			continue // Only an upgrade takes it back, and that asks first.
		}

		want := object.Stamped(deployed.Object(), release)
		c := &Change{
			Action: Update, Ref: ref, Version: want.GroupVersionKind().Version, Live: inv.Live[ref], Desired: want,
			Origin:  Origin{Role: InProgramRelease, Release: release},
			Owner:   inv.Owner(ref),
			Diff:    Diff{Fields: inv.Drifted(ref, rules)},
			Secrets: Secrets{Withheld: deployed.Secret, Masks: []*redact.Redactor{mask}, Reach: Neither},
		}
		switch {
		case c.Live == nil && !deployed.SelfDeleting():
			c.Action = Create
		case len(c.Diff.Fields) > 0:
			c.Desired = rules.Yield(want, c.Live)
		default:
			continue
		}
		repairs = append(repairs, &Apply{Change: c, Ahead: Merge})
	}
	return repairs
}

// WhyUpgrade says why a program's release needs an upgrade although its inputs may be the same, or returns "".
func WhyUpgrade(release object.Ref, inv inventory.Inventory) string {
	entry := inv.Entries[release]
	deployed := inv.Baseline.Items[release]
	found := inv.Releases[release]
	revisedSince := deployed.Revision != 0 && deployed.Revision != found.Revision
	switch {
	case !found.Exists || !entry.Claims():
		return ""
	case found.Trouble != "":
		return "mends a release that is " + found.Trouble
	case deployed.Tainted || len(entry.InitErrors) > 0:
		return "its last upgrade did not succeed"
	case revisedSince && len(entry.IgnoreChanges) == 0:
		return "its last revision was made by hand"
	default:
		return ""
	}
}
