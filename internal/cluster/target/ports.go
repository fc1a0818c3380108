package target

import (
	"context"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
)

// Inputs is what a source makes a plan from, besides what it declares.
type Inputs struct {
	Stack  stored.Stack
	Guards stored.Guards
	// OnlyShown is set if no deploy is to follow. No refresh has then come first, either.
	OnlyShown bool
	// Finished names the workloads that earlier rounds of the run have finished.
	Finished []string
	// StartsHistory asks for what is deployed, as the content of a revision, since the stack has none.
	StartsHistory bool
}

// PartOn returns the part of a plan for one cluster, with no change in it and nothing looked at yet.
func (in Inputs) PartOn(on *Cluster) *plan.Part {
	view := on.View(in.Stack)
	return &plan.Part{Cluster: on.Key(), Inventory: view.Inventory(in.Guards), Rules: view.Rules(in.Guards)}
}

// Program tells where a project's providers lead.
type Program interface {
	// Addresses goes by the providers' URNs. It may return some although it fails.
	Addresses(context.Context, stored.Stack) (map[string]cluster.Address, error)
}

// Execution is what the engine is given while a run holds the lease.
type Execution interface {
	// On is safe for concurrent use.
	On(*Cluster) (Gateway, error)
	// Serve lets the engine change the stack's own state through belay, and Lend by itself. Reclaim returns that as the engine has
	// left it, or nil if it is missing or damaged, and the key that opens it.
	Serve(context.Context) (stored.Loan, error)
	Lend(context.Context) (stored.Loan, error)
	Reclaim(context.Context) (*checkpoint.State, *seal.Key, error)
	// Amend stores a state for the next loan to start from.
	Amend(context.Context, *checkpoint.State) error
}

// Gateway is the engine's way to one cluster. The run's rules stand behind it, and it is told of each write in time to stop it.
type Gateway interface {
	// Client writes only what the permit names, and only while the lease is held.
	Client() *cluster.Client

	// Body returns what to send in the place of the provider's version of an object, or nil if the plan has no apply of it.
	Body(object.Ref) (body *object.Object, force bool)
	BeforeApply(context.Context, object.Ref) error
	// BeforeDelete says whether to send a delete. If not, the provider is to take it for done. next is the object that is to
	// take the name, if the plan has no apply of it and it is known.
	BeforeDelete(ctx context.Context, ref object.Ref, next *object.Object) (send bool, err error)
	// AfterDelete says whether it has waited for the object to go, in the provider's place.
	AfterDelete(context.Context, object.Ref) (waited bool, err error)

	// Admit gates changes that no plan foresaw, against what is left of the budget. staying holds what is declared besides what
	// the plan knew of.
	Admit(ctx context.Context, staying []object.Ref, changes ...*plan.Change) error
	// Fail notes one of belay's own errors, of which the engine would pass on only the text, and returns it.
	Fail(err error, about ...object.Ref) error
}
