package inventory_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
)

func TestWhatARuleProtects(t *testing.T) {
	db := object.Ref{Group: "db.example", Kind: "Ledger", Namespace: "shop", Name: "orders"}
	release := object.ReleaseRef("shop", "db")
	inv := inventory.Inventory{Baseline: inventory.Baseline{Items: map[object.Ref]inventory.Item{
		db: {Ref: db, Release: release}, release: {Ref: release, Workload: "db"}}}}

	for rule, want := range map[inventory.Protection]bool{
		{Kind: "Ledger"}: true, {Kind: "Ledger.db.example"}: true, {Kind: "*.db.example"}: true, {Kind: "Ledger.other"}: false,
		{Name: "ord*"}: true, {Name: "ord"}: false, {Namespace: "shop", Name: "other"}: false,
		{Workload: "db"}: true, {Workload: "d*"}: true, {Workload: "web"}: false,
	} {
		inv.Protections = []inventory.Protection{rule}
		require.Equal(t, want, inv.IsProtected(db), rule)
		require.Equal(t, want && rule.Kind != "", inv.ProtectsKind(db), rule)
	}

	inv.Baseline.Items[release] = inventory.Item{Ref: release}
	inv.Protections = []inventory.Protection{{Workload: "web"}}
	require.True(t, inv.Protects(db), "an earlier belay did not record its workload")
}

func TestARuleFollowsARenamedWorkloadBack(t *testing.T) {
	rules := []inventory.Protection{{Workload: "database"}, {Workload: "web"}, {Kind: "Secret"}}
	require.Equal(t, append(slices.Clone(rules), inventory.Protection{Workload: "db"}),
		inventory.WithRenames(rules, []string{"database", "web"}, []string{"db", "web"}))
	require.Equal(t, rules, inventory.WithRenames(rules, []string{"database", "web"}, []string{"database", "db", "web"}))
}
