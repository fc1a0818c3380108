package inventory_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	st "github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
)

func baselineOf(items ...inventory.Item) inventory.Baseline {
	baseline := inventory.Baseline{}.Clone()
	for _, item := range items {
		baseline.Items[item.Key()] = item
	}
	return baseline
}

func TestTheOwnershipRuleForObjects(t *testing.T) {
	tracked, refreshed, sealed := ot.ConfigMap("tracked"), ot.ConfigMap("refreshed"), ot.Secret("sealed")
	member, stray, web := ot.ConfigMap("member"), ot.ConfigMap("stray"), ot.Release("web")
	inv := inventory.Inventory{
		Mark:     ot.OwnMark(),
		Entries:  st.ByRef(st.Entry(tracked, "uid"), st.Entry(refreshed, "namesake"), st.Entry(sealed, ""), st.Entry(web, "")),
		Baseline: baselineOf(inventory.Item{Ref: refreshed, UID: "uid"}, inventory.Item{Ref: member, Release: web}),
		Releases: map[object.Ref]inventory.Release{web: {Exists: true, Mark: ot.OwnMark()}},
	}

	ours, someones := inventory.Owner{Ownership: inventory.Ours}, inventory.Owner{Ownership: inventory.Unmanaged}
	twins := inventory.Owner{Ownership: inventory.AnotherStacks, Stack: "shop/dev", OtherBackend: true}
	others := inventory.Owner{Ownership: inventory.AnotherStacks, Stack: "shop/prod"}
	space := func(name string) ot.Builder {
		return ot.New(object.NamespaceRef(name)).Written(object.OwnManager, "spec", 1)
	}
	inDB := inventory.Owner{Ownership: inventory.Unmanaged, Release: ot.Release("db")}
	claimedAt := func(second int64) ot.Builder {
		b := ot.Live(tracked, "uid").Marked(ot.OwnMark()).In(ot.Release("db")).Written("helm", "metadata", second)
		fields := b.Build().GetManagedFields()
		fields[1].FieldsV1.Raw = []byte(`{"f:metadata":{"f:annotations":{"f:meta.helm.sh/release-name":{}}}}`)
		b.Build().SetManagedFields(fields)
		return b
	}
	shared := func(helmAt int64) ot.Builder {
		return ot.New(member).In(web).Marked(ot.OtherMark()).Written("pulumi-kubernetes", "data", helmAt)
	}

	for name, c := range map[string]struct {
		live ot.Builder
		want inventory.Owner
	}{
		"our mark, with no entry":     {ot.New(stray).Marked(ot.OwnMark()), ours},
		"our mark from before IDs":    {ot.New(stray).Marked(ot.OldMark()), ours},
		"on record, taken by a twin":  {ot.Live(tracked, "uid").Marked(ot.OtherBackendMark()), twins},
		"taken by another stack":      {ot.Live(tracked, "uid").Marked(ot.OtherMark()), others},
		"deployed, with no mark left": {ot.Live(refreshed, "uid"), ours},
		"on record, by plain Pulumi":  {ot.Live(tracked, "uid").Written("pulumi-kubernetes", "data", 1), ours},
		"on record, by a person":      {ot.Live(tracked, "uid").Written("kubectl-create", "data", 1), someones},
		"a namesake":                  {ot.Live(tracked, "namesake"), someones},
		"one that a refresh has read": {ot.Live(refreshed, "namesake"), someones},
		"tracked with no UID":         {ot.Live(sealed, "any").Written("pulumi-kubernetes", "data", 1), ours},
		"a stranger":                  {ot.Live(stray, "uid"), someones},

		"only our release's mark":      {ot.New(stray).In(web), ours},
		"another release's":            {ot.New(stray).In(ot.Release("db")), inDB},
		"taken from us by that":        {claimedAt(101), inDB},
		"taken, with no fields":        {ot.Live(refreshed, "uid").In(ot.Release("db")), inDB},
		"taken from that by us":        {claimedAt(99), ours},
		"taken in the same second":     {claimedAt(100), inDB},
		"moved into our release":       {shared(101), ours},
		"moved out to another stack":   {shared(99), others},
		"with no telling which":        {shared(100), others},
		"a namespace made for us":      {space("n").Annotated(object.AnnotationMadeFor, ot.OwnMark().Manager), ours},
		"one made for another stack":   {space(ot.Namespace).Annotated(object.AnnotationMadeFor, ot.OtherMark().Manager), someones},
		"an older one that we are in":  {space(ot.Namespace), ours},
		"an older one that we are not": {space("n"), someones},
	} {
		require.Equal(t, c.want, inv.OwnerOf(object.RefOf(c.live.Build()), c.live.Build()), name)
	}

	require.Equal(t, inventory.Gone, inv.Owner(tracked).Ownership)
}

func TestTheOwnershipRuleForReleases(t *testing.T) {
	tracked, stray := ot.Release("tracked"), ot.Release("stray")

	for name, c := range map[string]struct {
		ref     object.Ref
		release inventory.Release
		want    inventory.Ownership
	}{
		"absent":                {tracked, inventory.Release{}, inventory.Gone},
		"tracked, with no mark": {tracked, inventory.Release{Exists: true}, inventory.Ours},
		"taken by a twin":       {tracked, inventory.Release{Exists: true, Mark: ot.OtherBackendMark()}, inventory.AnotherStacks},
		"installed by hand":     {stray, inventory.Release{Exists: true}, inventory.Unmanaged},
		"marked, with no entry": {stray, inventory.Release{Exists: true, Mark: ot.OwnMark()}, inventory.Ours},
	} {
		inv := inventory.Inventory{Mark: ot.OwnMark(), Entries: st.ByRef(st.Entry(tracked, "")),
			Releases: map[object.Ref]inventory.Release{c.ref: c.release}}
		require.Equal(t, c.want, inv.Owner(c.ref).Ownership, name)
	}
}

func TestWhatARefreshWouldFindAndWhatOutdatesAPlan(t *testing.T) {
	a, leaving, web := ot.ConfigMap("a"), ot.ConfigMap("leaving"), ot.Release("web")
	live := func(uid, value string) ot.Builder { return ot.Live(a, uid).With("data.key", value) }
	look := func() inventory.Inventory {
		deployed := inventory.Item{Ref: a, Fields: ot.New(a).With("data.key", "v").Build().Object}
		return inventory.Inventory{
			Entries:  st.ByRef(st.Entry(a, "uid"), st.Entry(leaving, ""), st.Entry(web, ""), st.Cloud("logs", "1")),
			Baseline: baselineOf(deployed, inventory.Item{Ref: leaving, Deleting: true}),
			Live:     map[object.Ref]*object.Object{a: live("uid", "v").Build()},
			Releases: map[object.Ref]inventory.Release{web: {Exists: true, Revision: 1}},
		}
	}
	becomes := func(b ot.Builder) func(inventory.Inventory) {
		return func(inv inventory.Inventory) { inv.Live[object.RefOf(b.Build())] = b.Build() }
	}

	for name, c := range map[string]struct {
		then            func(inventory.Inventory)
		stale, outdated bool
	}{
		"an addition":        {becomes(live("uid", "v").With("status.ready", true)), false, false},
		"a Job that will go": {becomes(ot.New(ot.Job("j")).SelfDeleting()), false, false},
		"an edit":            {becomes(live("uid", "edited")), true, true},
		"a namesake":         {becomes(live("other", "v")), true, true},
		"a delete":           {func(inv inventory.Inventory) { delete(inv.Live, a) }, true, true},
		"an uninstall":       {func(inv inventory.Inventory) { inv.Releases[web] = inventory.Release{} }, true, true},
		"an upgrade": {func(inv inventory.Inventory) { inv.Releases[web] = inventory.Release{Exists: true, Revision: 2} },
			false, true},
	} {
		inv := look()
		c.then(inv)
		require.Equal(t, c.stale, inv.Stale(diff.Rules{}), name)
		require.Equal(t, c.outdated, inv.Digest(diff.Rules{}) != look().Digest(diff.Rules{}), name)
	}
}

func TestAReleaseTakesItsItemsOutOfABaseline(t *testing.T) {
	web, own := ot.Release("web"), inventory.Item{Ref: ot.ConfigMap("own")}
	original := baselineOf(own, inventory.Item{Ref: web}, inventory.Item{Ref: ot.ConfigMap("member"), Release: web})

	clone := original.Clone()
	require.True(t, clone.SameItems(original))

	clone.Remove(map[object.Ref]bool{web: true})
	require.True(t, clone.SameItems(baselineOf(own)))
	require.False(t, clone.SameItems(original))
}

func TestAReleaseInThePlaceOfOursIsSomeoneElsesWithItsObjects(t *testing.T) {
	web, a := ot.Release("web"), ot.ConfigMap("a")
	inv := inventory.Inventory{Mark: ot.OwnMark(), Entries: st.ByRef(st.Entry(web, "")),
		Baseline: inventory.Baseline{Items: map[object.Ref]inventory.Item{web: {Ref: web, Digest: "deployed"}}},
		Releases: map[object.Ref]inventory.Release{web: {Exists: true}},
		Live:     map[object.Ref]*object.Object{a: ot.Live(a, "theirs").In(web).Build()}}

	require.Equal(t, inventory.Unmanaged, inv.Owner(web).Ownership)
	require.Equal(t, inventory.Unmanaged, inv.Owner(a).Ownership)

	inv.Baseline = baselineOf()
	inv.Entries[web] = st.With(inv.Entries[web], "inputs", `{"description":"`+ot.OwnMark().Manager+` digest"}`)
	require.Equal(t, inventory.Unmanaged, inv.Owner(web).Ownership, "with no baseline, as after a rollback")

	taking := inv.Declaring(map[object.Ref]bool{web: true})
	require.Equal(t, inventory.Unmanaged, taking.Owner(web).Ownership)
	require.Equal(t, inventory.Ours, taking.Owner(a).Ownership, "the gate asks once, of the release")
}

func TestBaselineKeepsClustersApart(t *testing.T) {
	ref := ot.ConfigMap("a")
	part := func(uid string) inventory.Baseline {
		return inventory.Baseline{Items: map[object.Ref]inventory.Item{ref: {Ref: ref, UID: uid}}}
	}

	whole := part("at home")
	whole.Add("east", part("in the east"))
	require.Equal(t, part("at home"), whole.On(""))
	require.Equal(t, part("in the east"), whole.On("east"))
	require.Empty(t, whole.On("west").Items)
}

func TestARefreshIsSparedOnlyWhereNothingHasMoved(t *testing.T) {
	ref := ot.ConfigMap("a")
	for name, c := range map[string]struct {
		edit func(inventory.Inventory)
		want bool
	}{
		"as it was":       {func(inventory.Inventory) {}, true},
		"another version": {func(inv inventory.Inventory) { inv.Live[ref].SetResourceVersion("8") }, false},
		"gone":            {func(inv inventory.Inventory) { delete(inv.Live, ref) }, false},
		"never judged":    {func(inv inventory.Inventory) { delete(inv.Baseline.Items, ref) }, false},
		"not as deployed": {func(inv inventory.Inventory) { inv.Live[ref].Object["data"] = map[string]any{"key": "b"} }, false},
	} {
		entry, live := st.Entry(ref, "uid"), ot.Live(ref, "uid").With("data.key", "a").With("metadata.resourceVersion", "7").Build()
		entry.ResourceVersion = "7"
		inv := inventory.Inventory{Entries: st.ByRef(entry), Live: map[object.Ref]*object.Object{ref: live},
			Baseline: baselineOf(inventory.Item{Ref: ref, UID: "uid", Fields: ot.New(ref).With("data.key", "a").Build().Object})}

		c.edit(inv)
		require.Equal(t, c.want, inv.Unmoved(diff.Rules{}), name)
	}
}

func TestWhoElseDeclaresAnObject(t *testing.T) {
	tracked, stray := ot.ConfigMap("tracked"), ot.ConfigMap("stray")
	inv := inventory.Inventory{Mark: ot.OwnMark(), Entries: st.ByRef(st.Entry(tracked, "uid"))}

	for name, c := range map[string]struct {
		live ot.Builder
		want string
	}{
		"this stack":        {ot.New(stray).Marked(ot.OwnMark()), ""},
		"another":           {ot.New(stray).Marked(ot.OtherMark()), "the stack shop/prod"},
		"a twin":            {ot.New(stray).Marked(ot.OtherBackendMark()), "the stack shop/dev"},
		"another project":   {ot.New(stray).Written("pulumi-kubernetes-1a2b", "data", 1), "another Pulumi stack"},
		"this project":      {ot.New(tracked).Written("pulumi-kubernetes-1a2b", "data", 1), ""},
		"only a controller": {ot.New(stray).Written("operator", "data", 1), ""},
	} {
		require.Equal(t, c.want, inv.OtherDeclarer(object.RefOf(c.live.Build()), c.live.Build()), name)
	}
}

func TestAfterAFailedDeployOnlyOthersValuesAreDrift(t *testing.T) {
	ref := ot.StatefulSet("db")
	item := inventory.Item{Ref: ref, Fields: ot.New(ref).With("spec.replicas", int64(2)).Build().Object}
	replicas := func(n int64) ot.Builder { return ot.New(ref).With("spec.replicas", n) }

	for name, c := range map[string]struct {
		live    ot.Builder
		isDrift bool
	}{
		"the deploy's own value": {replicas(3).Written("us", "spec.replicas", 1), false},
		"a person's":             {replicas(3).Written("kubectl", "spec.replicas", 1), true},
		"one that it took out":   {replicas(1), false},
		"a scale to none":        {replicas(0), true},
	} {
		require.Equal(t, c.isDrift, len(item.OthersDrift(diff.Rules{Manager: "us"}, c.live.Build())) > 0, name)
	}
}

func TestAnEditIsDriftUnderTheStacksManagerUntilThatWritesAgain(t *testing.T) {
	ref, rules := ot.StatefulSet("db"), diff.Rules{Manager: "us"}
	item := inventory.Item{Ref: ref, Fields: ot.New(ref).With("spec.replicas", int64(2)).Build().Object}
	three := func() ot.Builder { return ot.New(ref).With("spec.replicas", int64(3)) }
	item.Edits = item.EditsOf(rules, three().Written("us", "spec.template", 1).Written("kubectl", "spec.replicas", 2).Build())

	require.Len(t, item.OthersDrift(rules, three().Written("us", "spec.replicas", 1).Build()), 1)
	require.Empty(t, item.OthersDrift(rules, three().Written("us", "spec.replicas", 3).Build()))
}

func TestARefreshDoesNotChangeWhatWasDeployed(t *testing.T) {
	item := func(name, digest string) inventory.Item {
		return inventory.Item{Ref: ot.ConfigMap(name), Digest: digest}
	}
	deployed := baselineOf(item("edited", "deployed"), item("dropped", "deployed"), item("removed", "deployed"))
	left := st.New(st.Entry(ot.ConfigMap("edited"), "uid"), st.Entry(ot.ConfigMap("removed"), "uid"))
	now := baselineOf(item("edited", "read"), item("imported", "read"))

	want := baselineOf(item("edited", "deployed"), item("dropped", "deployed"), item("imported", "read"))
	require.Equal(t, want.Items, now.Unrefreshed(deployed, left).Items)
}
