package program

import (
	"context"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
)

// uses relates the resources that concern one object, which to the engine have nothing to do with each other.
type uses struct {
	patches map[object.Ref][]*object.Object
	read    map[object.Ref]bool
	// replaced and removed hold the objects whose own resources are.
	replaced, removed map[object.Ref]bool
	// declarations counts the resources that declare each object whole.
	declarations map[object.Ref]int
}

func usesOf(resources []*resource) uses {
	u := uses{patches: map[object.Ref][]*object.Object{}, read: map[object.Ref]bool{}, replaced: map[object.Ref]bool{},
		removed: map[object.Ref]bool{}, declarations: map[object.Ref]int{}}
	for _, r := range resources {
		if r.declares() {
			u.declarations[r.new.ref]++
		}

		switch {
		case !r.isKubernetes():
		case r.isPatch() && r.new != nil:
			u.patches[r.new.ref] = append(u.patches[r.new.ref], r.new.shown)
		case r.isPatch():
		case r.op == apitype.OpRead && r.new != nil:
			u.read[r.new.ref] = true
		case r.op == apitype.OpReplace:
			u.replaced[r.old.ref] = true
		case r.op == apitype.OpDelete:
			u.removed[r.old.ref] = true
		}
	}
	return u
}

func (u uses) needs(ref object.Ref) bool { return u.read[ref] || len(u.patches[ref]) > 0 }

func (u uses) patchesField(ref object.Ref, path object.Path) bool {
	return slices.ContainsFunc(u.patches[ref], func(patch *object.Object) bool { return diff.Has(patch, path) })
}

// checkPatches fails a run that has undone a Patch which is still declared. The baseline holds whole objects, so the
// judgement does not see that.
func (l leftOn) checkPatches(ctx context.Context) error {
	for _, entry := range l.entries {
		switch {
		case !entry.IsPatch(), entry.Delete:
			continue
		case len(entry.IgnoreChanges) > 0, !l.covers(entry.URN):
			continue
		}
		patch, _, err := entry.Inputs(ctx, l.key)
		if err != nil {
			return err
		}
		live, err := l.client.Get(ctx, entry.Ref, entry.Version)
		if err != nil {
			return err
		}

		patch.SetGroupVersionKind(entry.Ref.GroupKind().WithVersion(entry.Version))
		object.Clean(patch)
		undoes := func(d diff.Diff) bool { return undoesPatch(d, l.managerOf(entry.Ref)) }
		if live == nil || slices.ContainsFunc(diff.WithoutZeros(diff.Compare(patch, live)), undoes) {
			return fmt.Errorf("the patch %s is not in %s after the apply; make it depend on the object's own resource",
				checkpoint.NameOf(entry.URN), entry.Ref)
		}
	}
	return nil
}

// undoesPatch reports whether a field is gone, or has the stack's own value again. What others do to it is drift.
func undoesPatch(d diff.Diff, own string) bool {
	if isIdentity(d) || object.IsBookkeeping(d.Path) {
		return false
	}
	isOwnAgain := len(d.Owners) == 1 && d.Owners[0].Manager == own
	return d.Live == nil || isOwnAgain
}
