package plan

import (
	"encoding/json"
	"time"

	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
)

// Graph is operations that run side by side, each once those that it comes after have succeeded.
type Graph []Operation

// Operation is one node of a graph.
type Operation struct {
	Step Step
	// Cluster is the key of the one that it acts on.
	Cluster string
	// After holds the places in the graph of the operations that come first. All are before its own.
	After []int
	// Release is set on the operations of one release. Once the first has begun, the rest go on although another has failed,
	// so that no release is left halfway for a fault that is not its own.
	Release object.Ref
}

// Then adds steps that run one after the other, the first of them like first. It returns what the next operation must come
// after, to follow them.
func (g *Graph) Then(first Operation, steps ...Step) []int {
	next := first
	for _, step := range steps {
		next.Step = step
		*g = append(*g, next)
		next.After = []int{len(*g) - 1}
	}
	return next.After
}

// Steps returns all that a graph has, those inside an EngineRun too.
func (g Graph) Steps() []Step {
	var steps []Step
	for _, op := range g {
		steps = append(steps, op.Step)
		if run, isRun := op.Step.(EngineRun); isRun {
			steps = append(steps, run.Operations.Steps()...)
		}
	}
	return steps
}

// Step is what an operation does. It is one of the types below.
type Step interface{ step() }

// CreateNamespaces makes those that the config names, and nothing declares.
type CreateNamespaces struct{ Names []string }

// EngineRun is one start of the engine, on a scratch state. The engine makes the Applies among the operations, and once all of
// those have succeeded, the deletes.
type EngineRun struct {
	Operations Graph
	Deletes    []Deletion
}

// Deletion is one delete by the engine.
type Deletion struct {
	Ref     object.Ref
	Version string
	// Wave orders them: the highest goes first.
	Wave int
}

// Applies has the engine apply some objects side by side.
type Applies struct {
	Objects []*Apply
	// Timeout bounds the wait for what an object needs first.
	Timeout time.Duration
}

// ProgramRun is one run of a program, or its destroy, on the stack's own state. The engine chooses the steps.
type ProgramRun struct{}

// Patches has belay write some objects itself, side by side, since the engine must have no entry for them.
type Patches struct {
	Objects []*Apply
	Manager string
}

// TakeFields makes a manager the only owner of the fields that are to be removed from an object, since its apply removes no
// other.
type TakeFields struct {
	Change  *Change
	Manager string
}

// AwaitServed waits until the cluster serves the kinds that some definitions bring.
type AwaitServed struct{ Definitions []*object.Object }

// Wait waits for objects.
type Wait struct {
	Objects map[object.Ref]Awaited
	// Ready is set to wait until they are ready, by the rules or else the usual way. Otherwise they only have to exist.
	Ready   bool
	Rules   []ReadyRule
	Timeout time.Duration
	// FailFast ends a wait that is stuck on a cause which seldom mends itself.
	FailFast bool
	// Scanned is set if nothing has been written since the plan's scan, which then serves as the first look.
	Scanned bool
}

// Awaited is one object of a wait.
type Awaited struct {
	Version string
	// SelfDeleting is set on a Job that the cluster removes once it has finished.
	SelfDeleting bool
	// Standstill is the one that it is declared with.
	Standstill object.Standstill
}

// Await returns how a declared object is waited for.
func Await(declared *object.Object) Awaited {
	return Awaited{
		Version:      declared.GroupVersionKind().Version,
		SelfDeleting: object.SelfDeleting(declared),
		Standstill:   object.StandstillOf(declared),
	}
}

// ReadyRule judges the objects of one kind by CEL expressions. It is stored in revisions.
type ReadyRule struct {
	Kind   string `json:"kind"`
	Ready  string `json:"ready"`
	Failed string `json:"failed,omitempty"`
}

// RunHooks runs a release's hooks for one event, one after the other.
type RunHooks struct {
	Release object.Ref
	// Event is such as pre-install.
	Event    string
	Hooks    []HookRun
	Timeout  time.Duration
	FailFast bool
	// Shared is set if another release has a hook of the same name as one of them. Such releases take turns.
	Shared bool
}

// HookRun is one hook, and its change.
type HookRun struct {
	object.Hook
	Change *Change
}

// Record is a write to the records that Helm keeps of a release.
type Record struct {
	Action  RecordAction
	Release object.Ref
	// Revision and Trouble are the release's, as the plan has seen it. If they have changed since, the run stops.
	Revision int
	Trouble  string
	// Content is what BeginRevision writes: the chart, its values and its rendering. Only package helm reads it.
	Content json.RawMessage
	// Staying holds what HandOver takes out of the records.
	Staying map[object.Ref]bool
}

// RecordAction is what a Record does.
type RecordAction int

// The actions. The first three read the records, and each of the others follows one of them.
const (
	// CheckUnchanged writes nothing.
	CheckUnchanged RecordAction = iota
	// BeginRevision writes the next revision as pending, which also keeps Helm itself away.
	BeginRevision
	// HandOver puts the records in order for the Helm inside a provider. That deletes whatever leaves a release, so each object
	// that stays in the cluster without it leaves the records first.
	HandOver

	SucceedRevision
	FailRevision
	// BeginUninstall notes that the hooks before it have run, so that another try does not need what they needed.
	BeginUninstall
	Purge
)

func (CreateNamespaces) step() {}
func (EngineRun) step()        {}
func (Applies) step()          {}
func (ProgramRun) step()       {}
func (Patches) step()          {}
func (TakeFields) step()       {}
func (AwaitServed) step()      {}
func (Wait) step()             {}
func (RunHooks) step()         {}
func (Record) step()           {}

// Objects returns all that the engine applies in a run.
func (r EngineRun) Objects() []*Apply {
	var objects []*Apply
	for _, op := range r.Operations {
		if applies, isApplies := op.Step.(Applies); isApplies {
			objects = append(objects, applies.Objects...)
		}
	}
	return objects
}

// RecordOf returns a write to the records of a release, as an inventory has seen it.
func RecordOf(action RecordAction, release object.Ref, inv inventory.Inventory) Record {
	seen := inv.Releases[release]
	return Record{Action: action, Release: release, Revision: seen.Revision, Trouble: seen.Trouble}
}
