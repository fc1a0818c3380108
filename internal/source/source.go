// Package source is what the pipeline asks of whatever is being deployed: to propose changes, and to execute them.
package source

import (
	"context"
	"encoding/json"
	"maps"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/policy"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/store"
)

// Source is a stack's workloads, its program, or the end of either.
type Source interface {
	// Declares returns the objects and releases that are known without a cluster. An object of a kind that is not
	// namespaced may have a namespace here.
	Declares() []object.Ref
	// Digest identifies what is declared, as far as that is known without a cluster.
	Digest() string
	// ProposesFromState reports whether the proposal rests on the state's copy of each object, so that a refresh must
	// come first. Otherwise it rests on a scan, and a refresh follows only if that finds the state stale.
	ProposesFromState() bool
	// Propose observes the cluster, and works out the changes. It writes nothing.
	Propose(ctx context.Context, basis Basis) (*Proposal, error)
}

// Basis is what a proposal is made from.
type Basis struct {
	Records stored.Stack
	// Inventory has the records, and no live object yet.
	Inventory inventory.Inventory
	Rules     diff.Rules
	// Client is nil for a stack that is on no cluster.
	Client *cluster.Client
	// Ready is the state as the engine would get it.
	Ready func(key *seal.Key) *checkpoint.State
	// Unrefreshed is set if no refresh has come first, although the source asks for one.
	Unrefreshed bool
	// On returns the basis of one site's part.
	On func(*target.Site) Basis
}

// Part is what a proposal does on one site.
type Part struct {
	Site *target.Site
	plan.Set
	Inventory inventory.Inventory
	Rules     diff.Rules
}

// Proposal is one round of changes, and the means to make them.
type Proposal struct {
	// Part is the home site's. Only a project has Others.
	Part
	Others []*Part
	// Missing holds the entries that a refresh would drop. Stale is set if the state is due for one.
	Missing []checkpoint.Entry
	Stale   bool
	// Live identifies what the changes rest on and do not show: the cluster's side for workloads, and a program's inputs.
	Live string
	// Prepare, if set, edits the state before the engine sees it.
	Prepare func(*checkpoint.State) *checkpoint.State
	// Review, if set, is called once all that the changes would take with them is known. It may ask for another proposal.
	Review func() (again bool)
	// Idle is set if executing only waits: it writes neither the cluster nor the state.
	Idle bool
	// Last is set if the stack is to be free for another cluster once this leaves it with nothing.
	Last bool
	// Renderings holds what each chart was rendered to, by its release, for a saved plan to carry.
	Renderings map[string]json.RawMessage
	// Salt is the key of the checksums in pod templates, for the same reason.
	Salt string

	Work Work
	// Content is nil unless the source can be deployed again from a revision.
	Content Content
}

// Content is what a revision keeps of a source.
type Content interface {
	// Declared returns what is being deployed. lastGood returns that of the last good revision, or nil.
	Declared(lastGood func() ([]byte, error)) ([]byte, error)
	// Deployed returns what was there before, for a stack with no revision, and whether that is known to be whole.
	Deployed() (content []byte, sure bool, err error)
}

// Parts returns the home site's first.
func (p *Proposal) Parts() []*Part { return append([]*Part{&p.Part}, p.Others...) }

// Whole returns the changes of all parts, to show and to count. Two of them may have the same Ref.
func (p *Proposal) Whole() plan.Set {
	if len(p.Others) == 0 {
		return p.Set
	}

	whole := plan.Set{Declared: map[object.Ref]bool{}}
	for _, part := range p.Parts() {
		whole.Changes, whole.Size = append(whole.Changes, part.Changes...), whole.Size+part.Size
		maps.Copy(whole.Declared, part.Declared)
	}
	whole.Sort()
	return whole
}

// Blocked is the error of a proposal whose every change waits for something that no change brings, as yet.
type Blocked struct{ Cause error }

func (b *Blocked) Error() string { return b.Cause.Error() }

func (b *Blocked) Unwrap() error { return b.Cause }

// Means is what the pipeline gives a source to work with.
type Means struct {
	Records stored.Stack
	Ledger  *store.Writer
	// Client may write what the permit names. It is nil for a stack that is on no cluster.
	Client *cluster.Client
	Permit *policy.Permit
	// Site is the one that those two are for, and On returns the means for another. It is safe for concurrent use.
	Site *target.Site
	On   func(*target.Site) (Means, error)
}

// Work executes one proposal, once.
type Work interface {
	// Execute makes the changes, and waits for them. It corrects the proposal where that turns out to have been wrong.
	Execute(ctx context.Context, means Means) Execution
	// Account says what must be true now on one site. It may read the cluster, which has been proved again.
	Account(ctx context.Context, means Means, execution Execution) (Account, error)
}

// Execution is how the work went, by the source's own word.
type Execution struct {
	Err          error
	Done, Failed map[object.Ref]bool
	// Look, if set, is a look at the cluster that is as good as a new one, since nothing has happened after it.
	Look *inventory.Inventory

	// Others holds Done and Failed for the other parts. Emptied lists the sites whose clusters the work has deleted.
	Others  map[*target.Site]Execution
	Emptied []*target.Site
}

// On returns how the work went on the site of a part.
func (e Execution) On(site *target.Site) Execution {
	if other, isOther := e.Others[site]; isOther {
		e.Done, e.Failed = other.Done, other.Failed
	}
	return e
}

// Account is what the judgement needs from a source.
type Account struct {
	policy.Claims
	// State has the engine's entries for what was applied.
	State *checkpoint.State
	// Key, if set, opens that, in the place of the one that the run began with.
	Key *seal.Key
	// OwnsState is set if the engine has worked on the stack's own state, and so keeps track of what it creates.
	OwnsState bool
	// Outputs holds a program's stack outputs, with secrets masked.
	Outputs map[string]json.RawMessage
}

// Routes is the engine's way to the stack's one cluster, if it has one.
func Routes(client *cluster.Client) []engine.Route {
	if client == nil {
		return nil
	}
	return []engine.Route{{Context: checkpoint.Pinned, Client: client}}
}
