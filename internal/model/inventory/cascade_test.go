package inventory_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
)

func TestAnObjectIsCollectedWithTheLastOfItsOwners(t *testing.T) {
	ot.ForSeeds(t, 300, func(t *testing.T, dice ot.Dice) {
		lineage, gone := inventory.Lineage{}, map[string]bool{}
		var earlier, deleted []string

		// Owners come before their dependents, so one pass tells what goes.
		for _, n := range dice.Perm(8) {
			uid := fmt.Sprint(n)
			owners := slices.DeleteFunc(slices.Clone(earlier), func(string) bool { return !dice.OneIn(3) })
			lineage.Add(ot.ConfigMap(uid), ownedBy(uid, owners))
			earlier = append(earlier, uid)

			gone[uid] = len(owners) > 0 && !slices.ContainsFunc(owners, func(owner string) bool { return !gone[owner] })
			if dice.OneIn(4) {
				gone[uid], deleted = true, append(deleted, uid)
			}
		}

		collected := lineage.Collected(deleted)
		for uid := range lineage {
			require.Equal(t, gone[uid] && !slices.Contains(deleted, uid), slices.Contains(deleted, collected[uid]), uid)
		}
	})
}

func ownedBy(uid string, owners []string) *object.Object {
	o := ot.Live(ot.ConfigMap(uid), uid).Build()
	for _, owner := range owners {
		o.SetOwnerReferences(append(o.GetOwnerReferences(), metav1.OwnerReference{UID: types.UID(owner)}))
	}
	return o
}

func TestAnOwnerThatNoLongerExistsKeepsNothing(t *testing.T) {
	lineage := inventory.Lineage{"owner": {}, "claim": {Owners: []string{"vanished", "owner"}}}
	require.Equal(t, map[string]string{"claim": "owner"}, lineage.Collected([]string{"owner"}))
}

func TestWhichClaimsARetentionPolicyTakes(t *testing.T) {
	set := func(replicas any, when string) ot.Builder {
		return ot.New(ot.StatefulSet("db")).With("spec.replicas", replicas).
			With("spec.volumeClaimTemplates", []any{map[string]any{"metadata": map[string]any{"name": "data"}}}).
			With("spec.persistentVolumeClaimRetentionPolicy."+when, "Delete")
	}
	scaled, deleted := set(int64(3), "whenScaled").Build(), set(int64(3), "whenDeleted").Build()

	for name, c := range map[string]struct {
		live, next *object.Object
		want       []string
	}{
		"deleted":                     {deleted, nil, []string{"data-db-0", "data-db-1", "data-db-2"}},
		"deleted, and retained":       {scaled, nil, nil},
		"scaled down":                 {scaled, set(int64(2), "whenScaled").Build(), []string{"data-db-2"}},
		"as the engine gives numbers": {scaled, set(2.0, "whenScaled").Build(), []string{"data-db-2"}},
		"to the default of one":       {scaled, set(nil, "whenScaled").Build(), []string{"data-db-1", "data-db-2"}},
		"with the policy just set":    {deleted, set(int64(2), "whenScaled").Build(), []string{"data-db-2"}},
		"with it just lifted":         {scaled, set(int64(2), "whenDeleted").Build(), nil},
		"scaled up":                   {scaled, set(int64(4), "whenScaled").Build(), nil},
		"renumbered": {scaled, set(int64(3), "whenScaled").With("spec.ordinals.start", int64(1)).Build(),
			[]string{"data-db-0"}},
	} {
		retention := inventory.Retention{Live: c.live, Next: c.next}
		elsewhere := object.Ref{Kind: "PersistentVolumeClaim", Namespace: "other", Name: "data-db-2"}

		var taken []string
		for _, claim := range append(retention.Claims(), elsewhere, ot.Claim("data-db-old-2"), ot.Claim("2")) {
			if retention.DeletesClaim(claim) {
				taken = append(taken, claim.Name)
			}
		}
		require.Equal(t, c.want, taken, name)
		require.Equal(t, c.want != nil, retention.Deletes(), name)
	}
}

func TestOnlyAPodsEphemeralVolumeIsScratch(t *testing.T) {
	for owner, want := range map[string]bool{
		"{kind: Pod, name: web, controller: true}":         true,
		"{kind: Pod, name: web}":                           false,
		"{kind: Pod, name: db, controller: true}":          false,
		"{kind: StatefulSet, name: web, controller: true}": false,
	} {
		claim := ot.Parse(t, "metadata: {name: web-cache, ownerReferences: ["+owner+"]}")
		require.Equal(t, want, inventory.IsScratch(claim), owner)
	}
}
