package hold

import (
	"cmp"
	"maps"
	"slices"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
)

// Subject is an object, or a resource of another cloud. It is a stored format.
type Subject struct {
	Ref     object.Ref `json:"ref"`
	Cluster string     `json:"cluster,omitempty"`
	// URN tells a program's resource whose object gets a new name each time.
	URN string `json:"urn,omitempty"`
}

// Write is what one change does, scalar by scalar. Two changes may name the same field at different depths, so only these
// compare.
type Write struct {
	Subject
	// fields goes by path.
	fields map[string]field
}

// field has the digests of a scalar's values. One that is absent is "".
type field struct {
	from, to string
	isImage  bool
	// isNote is set on a label or an annotation, and isDrift on a value that no deploy has set.
	isNote, isDrift bool
}

// existence is the path of the field that an object has by being there.
const existence = ""

// WritesOf returns what a plan does to all but hooks and bookkeeping.
func WritesOf(p *plan.Plan) []Write { return writesOf(p, false) }

// WritesOfUndo returns what an undo takes back of what was deployed, by its own changes or by someone's before it.
func WritesOfUndo(p *plan.Plan, undo *plan.Undo) []Write {
	return append(writesOf(p, true), MadeByHand(p, undo)...)
}

func writesOf(p *plan.Plan, isUndo bool) []Write {
	masked := digest(redact.Mask)
	var writes []Write
	for _, part := range p.Parts {
		for _, c := range part.Visible() {
			if c.IsHook() || c.Action == plan.Drop {
				continue
			}
			w := Write{Subject: Subject{Ref: c.Ref, Cluster: part.Cluster, URN: c.Origin.URN}, fields: map[string]field{}}
			w.take(c, part)
			if isUndo && c.Writes() {
				w.startFromDeployed(part)
			}
			maps.DeleteFunc(w.fields, func(_ string, f field) bool { return f.from == f.to && f.to != masked })
			writes = append(writes, w)
		}
	}
	return writes
}

// MadeByHand returns the writes that an undo need not make, since someone has set their objects back already.
func MadeByHand(p *plan.Plan, undo *plan.Undo) []Write {
	var writes []Write
	for _, part := range p.Parts {
		unchanged := maps.Clone(part.Declared)
		for _, c := range part.Visible() {
			delete(unchanged, c.Ref)
		}

		for _, ref := range object.Sorted(unchanged) {
			if part.Untouched[ref] || undo.Retained[ref] != "" {
				continue
			}
			w := Write{Subject: Subject{Ref: ref, Cluster: part.Cluster}, fields: map[string]field{}}
			w.startFromDeployed(part)
			maps.DeleteFunc(w.fields, func(_ string, f field) bool { return f.isDrift || f.from == f.to })
			if len(w.fields) > 0 {
				writes = append(writes, w)
			}
		}
	}
	return writes
}

func (w Write) take(c *plan.Change, part *plan.Part) {
	comesOrGoes := c.Action == plan.Create || c.Action == plan.Delete
	switch {
	case !comesOrGoes:
		w.takeDiffs(c)
	case c.Ref.IsRelease(), c.Is(plan.Uncounted):
		// The objects of the release tell, and those that use the generated ConfigMap.
	case c.Action == plan.Create:
		_, wasDeployed := part.Inventory.Baseline.Items[c.Ref]
		w.fields[existence] = field{to: digest(true), isDrift: wasDeployed}
		w.takeValues(nil, nil, contentOf(cmp.Or(c.Desired, c.Diff.Content)), true)
	default:
		w.fields[existence] = field{from: digest(true)}
		w.takeValues(nil, contentOf(c.Live), nil, false)
	}
}

// startFromDeployed has each field that has drifted go from its deployed value, not from its live one. So an undo holds the bad
// version even if someone has first patched it by hand, or deleted its object.
func (w Write) startFromDeployed(part *plan.Part) {
	deployed := part.Inventory.Baseline.Items[w.Ref]
	if deployed.Fields == nil || deployed.Tainted { // What a failed run has left is no drift, but the bad version itself.
		return
	}
	startFrom := func(scalar object.Field) {
		w.note(scalar, false, func(f *field) { f.from = digestOf(scalar) })
	}

	live := part.Inventory.Live[w.Ref]
	if live == nil {
		for scalar := range object.Fields(nil, deployed.Fields) {
			if _, isWritten := w.fields[pathOf(scalar)]; isWritten {
				startFrom(scalar)
			}
		}
		return
	}

	for _, drift := range deployed.Drift(part.Rules, live) {
		for scalar := range object.Fields(drift.Path, drift.Live) {
			if _, isWritten := w.fields[pathOf(scalar)]; !isWritten {
				w.note(scalar, true, func(f *field) { f.to = digestOf(scalar) }) // It is as declared already.
			}
		}
		for scalar := range object.Fields(drift.Path, drift.Want) {
			startFrom(scalar)
		}
	}
}

func (w Write) takeDiffs(c *plan.Change) {
	for _, d := range c.Diff.Fields {
		from := d.Live
		if from == redact.Mask && c.Live != nil {
			from = diff.At(c.Live, d.Path) // A program's events mask all of a list that has a secret in it.
		}
		byHand := slices.ContainsFunc(d.Owners, func(owner diff.Owner) bool { return object.IsPerson(owner.Manager) })
		w.takeValues(d.Path, from, d.Want, byHand)
	}
}

// takeValues notes the scalars of two values at a path. Those of an object that an undo makes again count as
// drift: what was undone is its delete, and not the lack of each.
func (w Write) takeValues(at object.Path, from, to any, isDrift bool) {
	for scalar := range object.Fields(at, from) {
		w.note(scalar, isDrift, func(f *field) { f.from = digestOf(scalar) })
	}
	for scalar := range object.Fields(at, to) {
		w.note(scalar, isDrift, func(f *field) { f.to = digestOf(scalar) })
	}
}

func (w Write) note(scalar object.Field, isDrift bool, set func(*field)) {
	path := pathOf(scalar)
	if slices.Contains([]string{"apiVersion", "kind", "metadata.name", "metadata.namespace"}, path) {
		return
	}

	f := w.fields[path]
	f.isImage = isImage(scalar)
	f.isNote = diff.IsNote(diff.Diff{Path: scalar.Path})
	f.isDrift = isDrift
	set(&f)
	w.fields[path] = f
}

// pathOf has an element go by its name. A diff does that only where the server knows the list's key.
func pathOf(scalar object.Field) string {
	path := slices.Clone(scalar.Path)
	for i, step := range path {
		if step.Key == "" && step.Name() != "" {
			path[i].Key = "name"
		}
	}
	return path.String()
}

func isImage(scalar object.Field) bool {
	return scalar.Path[0].Field == "spec" && scalar.Path[len(scalar.Path)-1].Field == "image"
}

// digestOf is the same for each spelling of an image.
func digestOf(scalar object.Field) string {
	if reference, isText := scalar.Value.(string); isText && isImage(scalar) {
		return digest(object.ShortImage(reference))
	}
	return digest(scalar.Value)
}

// contentOf takes nil too.
func contentOf(o *object.Object) any {
	if o == nil {
		return nil
	}
	o = o.DeepCopy()
	object.Clean(o)
	return o.Object
}

func digest(value any) string { return object.Digest(value)[:16] }
