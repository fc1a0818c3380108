package program

import (
	"slices"

	pulumi "github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
)

// The engine's events mask all of a list that has a secret in it, and show no change of a secret. So belay compares those fields
// itself, and names them.

// behindMasks returns the fields of a change that differ where the engine's events do not tell. Their live values are left out,
// since nothing says which of those were secret.
func (t *translation) behindMasks(c *plan.Change, r *resource) []diff.Diff {
	declared := t.declared[r.urn]
	isDeclared := r.new != nil && declared.inputs != nil
	if c.Live == nil || !isDeclared {
		return nil
	}

	inputs := t.revealed(r)
	wanted := inputs.DeepCopy()
	dropUnknown(wanted.Object)
	diffs := diff.WithoutZeros(diff.Compare(wanted, c.Live))
	if !declared.inputs.ContainsUnknowns() && !r.isPatch() {
		deployed := t.inv.Baseline.Items[c.Ref].Object()
		diffs = append(diffs, t.rules.RemovedFields(inputs, c.Live, deployed, diff.Applied(c.Live, t.inv.Entries[c.Ref].Manager))...)
	}

	shown := objectIn(masked(pulumi.NewProperty(declared.inputs)).ObjectValue())
	var finer []diff.Diff
	for _, d := range diffs {
		isLeftAlone := declared.ignores(d.Path) || t.rules.Yields(c.Live, d)
		if !r.masks(d.Path) || isLeftAlone {
			continue
		}
		if d.Want != nil {
			d.Want = valueOrMask(shown, d.Path)
		}
		if d.Live != nil {
			d.Live = redact.Mask
		}
		finer = append(finer, d)
	}
	return finer
}

// valueOrMask returns the mask for a field that is inside a secret.
func valueOrMask(shown *object.Object, path object.Path) any {
	if value := diff.At(shown, path); value != nil {
		return value
	}
	return redact.Mask
}

// masks reports whether the events have the mask for a field, or for one that holds it, on either side.
func (r *resource) masks(path object.Path) bool {
	for _, s := range r.sides() {
		for end := range path {
			if diff.At(s.shown, path[:end+1]) == redact.Mask {
				return true
			}
		}
	}
	return false
}

// refined puts the finer diffs in the place of those that say no more than that something masked has changed.
func refined(coarse, finer []diff.Diff, r *resource) []diff.Diff {
	finer = slices.DeleteFunc(slices.Clone(finer), func(d diff.Diff) bool { return !r.masks(d.Path) })
	coarse = slices.DeleteFunc(coarse, func(d diff.Diff) bool {
		return slices.ContainsFunc(finer, func(inner diff.Diff) bool { return diff.Overlap(d.Path, inner.Path) })
	})
	return append(coarse, finer...)
}
