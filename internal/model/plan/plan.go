package plan

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/override"
)

// Plan is one round of a run. A source makes it, the gate judges its changes, and the executor runs its operations.
// It has no function in it.
type Plan struct {
	// Parts has one for each cluster. The first is for the one in the config, and for the resources of other clouds.
	Parts      []*Part
	Operations Graph
	// Edit is made to the state before the engine sees it.
	Edit Edit
	// Idle is set if the operations only wait: they write neither a cluster nor the state.
	Idle bool
	// DeleteTimeout bounds the wait for each object that the engine deletes. With none, the provider waits by its own rules.
	DeleteTimeout time.Duration
	// Partial is set if a program's targets leave out some of what it declares.
	Partial bool

	// Outputs holds the stack's outputs that change, each under a path of its name. Secrets are masked.
	Outputs []diff.Diff
	// Images holds what the workloads' files give each image that a flag sets. It is nil while that is not known.
	Images override.Seen

	// Missing holds the entries that a refresh would drop. Stale is set if the state is due for one.
	Missing []checkpoint.Entry
	Stale   bool

	// Workloads names those that are declared, and Finished those that have no change left once this round has succeeded.
	Workloads, Finished []string
	// Revision is nil for a program, whose revision only its state tells.
	Revision *Revision

	// Inputs identifies what the changes rest on and do not show: the cluster's side for workloads, and a program's inputs.
	Inputs string
	// Generated is what a saved plan must carry to come out the same again.
	Generated Generated
}

// MaybeRemoved stands for an output that a project's preview leaves out while resources change.
const MaybeRemoved = "(removed, or not known yet)"

// Part is what a plan does on one cluster.
type Part struct {
	// Cluster is the key of the cluster in the baseline and the journal. Label names it in a report, if there is another.
	Cluster, Label string
	Set
	Inventory inventory.Inventory
	Rules     diff.Rules
	// InState holds the changes to a program's resources that reach only the state: of an option, or of a name. They need no
	// permit, and no look at the cluster could judge them.
	InState []*Change
	// Expected holds what must exist afterwards, where that is known beforehand. Of a program only its state tells.
	Expected []Expected
	// Untouched holds what the stack keeps as it is, although it is not among that.
	Untouched map[object.Ref]bool
	// Jobs holds those that delete themselves, and whose end must be seen.
	Jobs []object.Ref
	// Volumes holds the kept ones that an undo binds again.
	Volumes []KeptVolume
}

// Expected is one object or release that must exist, as the baseline is to have it.
type Expected struct {
	inventory.Item
	// MustSucceed is set on a Job that the deploy waits for.
	MustSucceed bool
	// Unchanged is set on a release whose last revision is the baseline's, of the same rendering.
	Unchanged bool
}

// Generated is what was drawn at random while a plan was made.
type Generated struct {
	// Renderings holds what each chart was rendered to, by its release.
	Renderings map[string]json.RawMessage
	// Salt is the key of the checksums in pod templates.
	Salt string
}

// Edit is a change to the state alone.
type Edit struct {
	// Dropped holds the keys of the entries that leave it, and Outdated of those to update even with the same inputs.
	Dropped, Outdated map[string]bool
	// Lacking holds live fields that the inputs of an entry are to have, by its key.
	Lacking map[string][]object.Field
	Added   []checkpoint.Entry
	// Replaced holds the entries that take the place of others, by the keys of those.
	Replaced map[string]checkpoint.Entry
}

// Of returns a state with the edit made.
func (e Edit) Of(state *checkpoint.State) *checkpoint.State {
	if len(e.Dropped)+len(e.Outdated)+len(e.Lacking)+len(e.Added)+len(e.Replaced) == 0 {
		return state
	}

	state = state.Map(func(entry checkpoint.Entry) checkpoint.Entry {
		if other, isReplaced := e.Replaced[entry.Key()]; isReplaced {
			return other
		}
		return entry
	})
	state = state.Without(func(entry checkpoint.Entry) bool { return e.Dropped[entry.Key()] })
	state = state.Map(func(entry checkpoint.Entry) checkpoint.Entry {
		entry = entry.WithInputs(e.Lacking[entry.Key()])
		if e.Outdated[entry.Key()] {
			return entry.Outdated()
		}
		return entry
	})
	return state.With(e.Added...)
}

// Part returns that of a cluster, or nil.
func (p *Plan) Part(cluster string) *Part {
	for _, part := range p.Parts {
		if part.Cluster == cluster {
			return part
		}
	}
	return nil
}

// RunsProgram reports whether the engine is to work on the stack's own state, and choose its steps.
func (p *Plan) RunsProgram() bool {
	return slices.ContainsFunc(p.Operations, func(op Operation) bool {
		_, isProgram := op.Step.(ProgramRun)
		return isProgram
	})
}

// Whole returns the changes of all parts, to count them. Two of them may have the same Ref.
func (p *Plan) Whole() Set {
	whole := Set{}
	for _, part := range p.Parts {
		whole.Changes = append(whole.Changes, part.Changes...)
		whole.Size += part.Size
	}
	return whole
}

// Pending returns this round's changes for the journal.
func (p *Plan) Pending() []Pending {
	var pending []Pending
	for _, part := range p.Parts {
		pending = append(pending, part.Journaled(part.Changes)...)
	}
	return pending
}

// Digest identifies the changes that a report shows.
func (p *Plan) Digest() string {
	var facts []any
	for _, part := range p.Parts {
		for _, c := range slices.Concat(part.Visible(), part.InState) {
			facts = append(facts, c.Action, c.lastingName()+part.Cluster)
			for _, d := range c.Diff.Fields {
				facts = append(facts, d.Path.String())
				// A program's values may hold names that each preview draws anew. Inputs binds them without those.
				if c.Origin.URN == "" || c.Origin.Role == InState {
					facts = append(facts, d.Want, d.Live)
				}
			}
			for _, deleted := range c.Cascade.Deletes {
				facts = append(facts, deleted)
			}
		}
	}
	for _, d := range p.Outputs {
		facts = append(facts, d.Path.String())
	}
	return object.Digest(facts)
}

// lastingName is the same in each preview, although a new release may have a name and a namespace that are drawn.
func (c *Change) lastingName() string {
	if c.ByHelm() && c.Action == Create {
		return c.RefIn(object.Ref{}).String()
	}
	return cmp.Or(c.Origin.URN, c.Ref.String())
}

// RefIn returns what an object of a program's release is called if that gets another name or namespace.
func (c *Change) RefIn(release object.Ref) object.Ref {
	ref, previewed := c.Ref, c.Origin.Release
	ref.Name = strings.ReplaceAll(ref.Name, previewed.Name, release.Name)
	if ref.Namespace == previewed.Namespace {
		ref.Namespace = release.Namespace
	}
	return ref
}

// ChangesNothing reports whether a report of the plan would be empty.
func (p *Plan) ChangesNothing() bool { return len(p.Whole().Visible()) == 0 && !p.ChangesState() }

// ChangesState reports whether the plan changes outputs, options or names, whatever it does to objects.
func (p *Plan) ChangesState() bool {
	return len(p.Outputs) > 0 || slices.ContainsFunc(p.Parts, func(part *Part) bool { return len(part.InState) > 0 })
}

// WorkloadOf returns the workload that declares the object of a change, or did last.
func (p *Part) WorkloadOf(c *Change) string {
	deployed := p.Inventory.Baseline.Items
	if c.Origin.URN != "" || c.ByHelm() {
		return ""
	}
	return cmp.Or(c.Origin.Workload, deployed[c.Ref].Workload, deployed[c.Origin.Release].Workload)
}

// Blocked is the error of a source whose every change waits for something that no change brings, as yet.
type Blocked struct{ Cause error }

func (b *Blocked) Error() string { return b.Cause.Error() }

func (b *Blocked) Unwrap() error { return b.Cause }
