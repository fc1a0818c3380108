package plan_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	st "github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/plan"
)

// programRelease has the release web, as a program has deployed it, with the given objects.
func programRelease(objects ...ot.Builder) inventory.Inventory {
	web := ot.Release("web")
	inv := inventory.Inventory{Mark: ot.OwnMark(), Entries: st.ByRef(st.Entry(web, "")), Baseline: inventory.Baseline{}.Clone(),
		Live:     map[object.Ref]*object.Object{},
		Releases: map[object.Ref]inventory.Release{web: {Exists: true, Revision: 2, Objects: map[object.Ref]*object.Object{}}}}
	inv.Baseline.Items[web] = inventory.Item{Ref: web, Revision: 2}

	for _, b := range objects {
		o, ref := b.Build(), object.RefOf(b.Build())
		inv.Releases[web].Objects[ref], inv.Live[ref] = o, object.Stamped(o, web)
		inv.Baseline.Items[ref] = inventory.Item{Ref: ref, Release: web, Digest: object.Digest(o.Object), Fields: o.Object}
	}
	return inv
}

func worded(changes []*plan.Change, patches []*plan.Apply) (all []string) {
	for _, c := range changes {
		line := fmt.Sprint(c.Action, " ", c.Ref.Name)
		for _, d := range c.Diff.Fields {
			line += fmt.Sprintf(" %s=%v", d.Path, d.Want)
		}
		if slices.ContainsFunc(patches, func(a *plan.Apply) bool { return a.Change == c }) {
			line += " by belay"
		}
		all = append(all, line)
	}
	slices.Sort(all)
	return all
}

func TestWhatChangesInsideARelease(t *testing.T) {
	web, cm := ot.Release("web"), ot.ConfigMap
	widget := object.Ref{Group: "example.com", Kind: "Widget", Namespace: ot.Namespace, Name: "widget"}
	inv := programRelease(valued(cm("same"), "a"), valued(cm("edited"), "a").With("data.old", "a"), valued(cm("drawn"), "a"),
		valued(widget, "a"), valued(cm("gone"), "a"), valued(cm("moved"), "a"),
		valued(cm("kept"), "a").Annotated("helm.sh/resource-policy", "keep"))
	inv.Live[widget] = valued(widget, "drifted").In(web).Build()

	chart := plan.Rendered{Again: map[object.Ref]*object.Object{},
		Hooks: []object.Hook{hook(ot.Job("upgrading"), 0, "pre-upgrade"), hook(ot.Job("installing"), 0, "pre-install")}}
	values := map[object.Ref]string{cm("same"): "a", cm("edited"): "b", cm("drawn"): "x", widget: "a", cm("new"): "a"}
	for ref, value := range values {
		chart.Objects, chart.Again[ref] = append(chart.Objects, valued(ref, value).Build()), valued(ref, value).Build()
	}
	chart.Again[cm("drawn")] = valued(cm("drawn"), "y").Build()

	inside, patches := plan.Inside(&plan.Change{Action: plan.Update, Ref: web}, chart, map[object.Ref]bool{cm("moved"): true}, inv,
		diff.Rules{})
	require.Equal(t, []string{"create new", "create upgrading", "delete gone", "update drawn data.key=(generated)",
		"update edited data.key=b data.old=<nil>", "update widget data.key=a by belay"}, worded(inside, patches))

	pending := planOf(plan.Set{Changes: inside}).Pending()
	require.Len(t, pending, 1, "recovery must not give Helm's objects entries")
	require.Equal(t, cm("gone"), pending[0].Ref)
}

func TestAProgramsChartHasNotesOnlyAtAnInstallWithNoSecretValue(t *testing.T) {
	chart := plan.Rendered{Chart: "web", Version: "2.0.0", Notes: "Log in with drawn-value.\n", Secrets: []string{"drawn-value"}}
	install := &plan.Change{Action: plan.Create, Ref: ot.Release("web")}
	upgrade := &plan.Change{Action: plan.Update, Ref: ot.Release("web")}
	found := inventory.Release{ChartVersion: "1.0.0", Upgradable: true}
	deployed := inventory.Inventory{Releases: map[object.Ref]inventory.Release{upgrade.Ref: found}}

	require.Equal(t, &plan.Chart{Name: "web", To: "2.0.0", Notes: "Log in with [secret]."},
		chart.ChartOf(install, inventory.Inventory{}))
	require.Equal(t, &plan.Chart{Name: "web", From: "1.0.0", To: "2.0.0"}, chart.ChartOf(upgrade, deployed))
	chart.Secret = true
	require.Empty(t, chart.ChartOf(install, inventory.Inventory{}).Notes)
}

func TestRepairsTakeBackOnlyDrift(t *testing.T) {
	cm := ot.ConfigMap
	inv := programRelease(valued(cm("same"), "a"), valued(cm("edited"), "a"), valued(cm("deleted"), "a"), valued(cm("patched"), "a"),
		ot.New(ot.Job("finished")).SelfDeleting())
	inv.Live[cm("edited")] = valued(cm("edited"), "b").Build()
	inv.Live[cm("patched")] = valued(cm("patched"), "b").Written("patcher", "data.key", 1).Build()
	delete(inv.Live, cm("deleted"))
	delete(inv.Live, ot.Job("finished"))

	rules := diff.Rules{Patchers: map[object.Ref][]string{cm("patched"): {"patcher"}}}
	repairs := plan.Repairs(ot.Release("web"), inv, rules)
	var changes []*plan.Change
	for _, repair := range repairs {
		changes = append(changes, repair.Change)
	}
	require.Equal(t, []string{"create deleted by belay", "update edited data.key=a by belay"}, worded(changes, repairs))
}

func TestWhyAReleaseIsUpgradedWithTheSameInputs(t *testing.T) {
	web := ot.Release("web")
	for name, c := range map[string]struct {
		found        inventory.Release
		tainted      bool
		field, value string
		upgrade      bool
	}{
		"as deployed":           {found: inventory.Release{Exists: true, Revision: 2}},
		"gone":                  {found: inventory.Release{Trouble: "uninstalled"}},
		"failed":                {found: inventory.Release{Exists: true, Revision: 2, Trouble: "failed"}, upgrade: true},
		"rolled back by itself": {found: inventory.Release{Exists: true, Revision: 2}, tainted: true, upgrade: true},
		"failed under Pulumi":   {inventory.Release{Exists: true, Revision: 2}, false, "initErrors", `["failed"]`, true},
		"revised by hand":       {found: inventory.Release{Exists: true, Revision: 3}, upgrade: true},
		"and meant to be":       {inventory.Release{Exists: true, Revision: 3}, false, "ignoreChanges", `["values"]`, false},
		"failed, and only read": {inventory.Release{Exists: true, Trouble: "failed"}, false, "external", "true", false},
	} {
		inv := programRelease()
		inv.Releases[web], inv.Baseline.Items[web] = c.found, inventory.Item{Ref: web, Revision: 2, Tainted: c.tainted}
		if c.field != "" {
			inv.Entries[web] = st.With(inv.Entries[web], c.field, c.value)
		}
		require.Equal(t, c.upgrade, plan.WhyUpgrade(web, inv) != "", name)
	}
}
