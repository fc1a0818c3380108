package program

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	pulumi "github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/internal/source/render"
)

// Helm writes the record of a revision before it changes anything. So that is the moment at which belay knows what a Release
// will do, whatever its preview could show, and can still refuse all of it.

// upgrades is the revisions that Helm has begun on one cluster. Its zero value is ready for concurrent use.
type upgrades struct {
	mu        sync.Mutex
	byRelease map[object.Ref]*upgrade
	// heldSecret holds the fields of the releases' objects that have a secret in them, or anything that a chart has made of one.
	heldSecret map[object.Ref]redact.Places
}

// upgrade is the values that are to be deployed in the place of Helm's own, in one revision.
type upgrade struct {
	number int
	// generated goes into the record too. yielded holds the live values of fields that are left to others.
	generated, yielded map[object.Ref][]object.Field
	// members holds the revision's objects until that has ended. written is when Helm has begun it, or last written one.
	members map[object.Ref]*object.Object
	written time.Time
}

func (u *upgrades) of(release object.Ref) *upgrade {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.byRelease[release]
}

func (u *upgrades) set(release object.Ref, begun *upgrade) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.byRelease == nil {
		u.byRelease = map[object.Ref]*upgrade{}
	}
	u.byRelease[release] = begun
}

func (u *upgrades) noteWrite(ref object.Ref) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, begun := range u.byRelease {
		if begun != nil && begun.members[ref] != nil {
			begun.written = time.Now()
		}
	}
}

func (u *upgrades) noteEnd(ended *upgrade) {
	u.mu.Lock()
	defer u.mu.Unlock()
	ended.members = nil
}

// membersOf returns the objects of a release's revision that is under way.
func (u *upgrades) membersOf(release object.Ref) []object.Ref {
	u.mu.Lock()
	defer u.mu.Unlock()
	if begun := u.byRelease[release]; begun != nil {
		return object.Sorted(begun.members)
	}
	return nil
}

// awaitedSince returns false unless an object is of a revision that is under way.
func (u *upgrades) awaitedSince(ref object.Ref) (time.Time, bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, begun := range u.byRelease {
		if begun != nil && begun.members[ref] != nil {
			return begun.written, true
		}
	}
	return time.Time{}, false
}

func (u *upgrades) noteSecrets(chart *helm.Chart, rendered renderedChart) {
	secrets := &redact.Redactor{}
	secrets.Add(rendered.secretsOf(chart)...)

	u.mu.Lock()
	defer u.mu.Unlock()
	if u.heldSecret == nil {
		u.heldSecret = map[object.Ref]redact.Places{}
	}
	for _, o := range rendered.objects {
		u.heldSecret[object.RefOf(o)] = redact.PlacesIn(o, secrets)
	}
}

func (u *upgrades) fieldsOf(ref object.Ref) []object.Field {
	u.mu.Lock()
	defer u.mu.Unlock()
	var fields []object.Field
	for _, begun := range u.byRelease {
		if begun != nil {
			fields = slices.Concat(fields, begun.generated[ref], begun.yielded[ref])
		}
	}
	return fields
}

// edit is asked about each write of Helm's.
func (g *lateGate) edit(ctx context.Context, ref object.Ref, sent *object.Object) (edited bool, err error) {
	release, _ := object.RecordOf(ref)
	if release.IsZero() {
		g.upgrades.noteWrite(ref)
		fields := g.upgrades.fieldsOf(ref)
		object.Overwrite(sent.Object, ref, fields)
		return len(fields) > 0, nil
	}

	edited, err = g.editRecord(ctx, release, sent)
	if err != nil {
		return false, g.gateway.Fail(err, release)
	}
	return edited, nil
}

func (g *lateGate) editRecord(ctx context.Context, release object.Ref, record *object.Object) (bool, error) {
	draft, err := helm.ReadDraft(record)
	if err != nil {
		return false, err
	}

	switch {
	case draft.Outlives():
		if err := g.removeStrays(ctx, release, draft); err != nil {
			return false, err
		}
	case draft.RollsBack():
		g.upgrades.set(release, nil)
	case draft.Begins() && g.upgrades.of(release) == nil:
		if err := g.begin(ctx, release, draft); err != nil {
			return false, err
		}
	}

	begun := g.upgrades.of(release)
	if begun == nil || begun.number != draft.Revision().Number {
		return false, nil
	}
	if !draft.Begins() {
		g.upgrades.noteEnd(begun)
	}
	if len(begun.generated) == 0 {
		return false, nil
	}
	return true, draft.Overwrite(helm.Cluster{Client: g.gateway.Client()}, begun.generated)
}

// removeStrays makes the planned deletes that Helm does not. After a failed upgrade that goes by one revision's manifest, though
// the objects of several are live. Once the draft is stored, no record would lead to the others.
func (g *lateGate) removeStrays(ctx context.Context, release object.Ref, draft *helm.Draft) error {
	isItsOwnEnd := g.upgrades.of(release) != nil || slices.ContainsFunc(g.part.Changes, func(c *plan.Change) bool {
		return c.Ref == release && c.Removes()
	})
	if g.part.Inventory.Releases[release].Trouble == "" || !isItsOwnEnd {
		return nil
	}
	known, err := g.objectsOf(release, draft)
	if err != nil {
		return err
	}

	for _, c := range g.part.Changes {
		isStray := c.IsMember() && c.Origin.Release == release && known[c.Ref] == nil
		deletesLive := c.Action == plan.Delete && c.Live != nil
		if !isStray || !deletesLive {
			continue
		}
		isToGo, err := g.gateway.BeforeDelete(ctx, c.Ref, nil)
		if isToGo {
			err = g.gateway.Client().Delete(ctx, c.Live)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (g *lateGate) objectsOf(release object.Ref, draft *helm.Draft) (map[object.Ref]*object.Object, error) {
	parsed, err := render.ReleaseObjects([]helm.File{draft.Manifest()})
	objects := map[object.Ref]*object.Object{}
	catalog := observe.Catalog{API: g.gateway.Client().API()}
	for _, o := range parsed {
		placed := catalog.Place(o.Object, release.Namespace)
		objects[object.RefOf(placed)] = placed
	}
	return objects, err
}

func (g *lateGate) begin(ctx context.Context, release object.Ref, draft *helm.Draft) error {
	objects, err := g.objectsOf(release, draft)
	if err != nil {
		return err
	}

	step, _ := g.await(ctx, release, func(step apitype.StepEventMetadata) bool { return step.New != nil })
	if err := g.refuseUnshownMembers(release, step.URN, objects); err != nil {
		return err
	}

	begun := &upgrade{number: draft.Revision().Number, yielded: g.yielded(objects), members: objects}
	if begun.generated, err = g.generated(ctx, release, step.URN, draft.Revision(), objects); err != nil {
		return err
	}
	if late := slices.Concat(g.lateSchemas(release, objects), g.lateDeletes(release, objects)); len(late) > 0 {
		if err := g.gateway.Admit(ctx, object.Sorted(objects), late...); err != nil {
			return err
		}
	}
	begun.written = time.Now()
	g.upgrades.set(release, begun)
	return nil
}

// lateSchemas returns the updates of a release's CRDs, as Helm has rendered them, that no plan has had.
func (g *lateGate) lateSchemas(release object.Ref, objects map[object.Ref]*object.Object) []*plan.Change {
	var updates []*plan.Change
	for _, ref := range object.Sorted(objects) {
		live := g.part.Inventory.Live[ref]
		if !ref.IsCRD() || live == nil {
			continue
		}
		if !slices.ContainsFunc(g.part.Changes, func(c *plan.Change) bool { return c.Ref == ref }) {
			updates = append(updates, &plan.Change{Action: plan.Update, Ref: ref, Live: live, Desired: objects[ref],
				Origin: plan.Origin{Role: plan.InProgramRelease, Release: release}})
		}
	}
	return updates
}

// lateDeletes returns those of the objects that leave a release although no plan has said so.
func (g *lateGate) lateDeletes(release object.Ref, staying map[object.Ref]*object.Object) []*plan.Change {
	planned := g.part.Removals()
	return slices.DeleteFunc(plan.Members(release, g.part.Declared, g.part.Inventory), func(c *plan.Change) bool {
		_, isPlanned := planned[c.Ref]
		return isPlanned || staying[c.Ref] != nil
	})
}

// generated returns the fields that the release's chart draws, with their deployed values. drafted is Helm's own rendering.
func (g *lateGate) generated(
	ctx context.Context, release object.Ref, urn string, revision helm.Revision, drafted map[object.Ref]*object.Object,
) (map[object.Ref][]object.Field, error) {
	var inputs pulumi.PropertyMap
	g.running.locked(func() { inputs = g.running.charts[urn] })

	chart, deployed, err := g.releaseChart(ctx, release, inputs)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), g.refuseChangedSecrets(release, drafted, withoutValues(err, inputs)))
	}
	rendered, err := generate(ctx, g.gateway.Client(), chart, revision, deployed)
	if fault.Is(err, fault.Failed) {
		return nil, cmp.Or(ctx.Err(), g.refuseChangedSecrets(release, drafted, withoutValues(err, inputs)))
	}
	if err != nil {
		return nil, err
	}

	g.upgrades.noteSecrets(chart, rendered)
	if !revision.Upgrade && !g.hasLiveMembers(release) {
		return nil, nil // Helm's own draws will do.
	}
	return rendered.rendering.Generated, nil
}

// hasLiveMembers reports whether an install finds any of its objects there, as it does after one that failed.
func (g *lateGate) hasLiveMembers(release object.Ref) bool {
	return slices.ContainsFunc(g.part.Changes, func(c *plan.Change) bool { return c.Origin.Release == release && c.Live != nil })
}

func (g *lateGate) yielded(objects map[object.Ref]*object.Object) map[object.Ref][]object.Field {
	fields := map[object.Ref][]object.Field{}
	for ref, o := range objects {
		if live := g.part.Inventory.Live[ref]; live != nil {
			fields[ref] = yieldedBy(g.part.Rules, o, live)
		}
	}
	return fields
}
