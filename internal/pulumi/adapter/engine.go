// Package adapter carries a run's operations to the Pulumi engine, and their outcomes back. It holds no rule: what is written,
// when, and whether at all is for the run to say.
package adapter

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/pulumi/relay"
)

// Engine is the engine on one stack's clusters.
type Engine struct {
	Runner engine.Runner
	Target *target.Target
	Traits plan.Traits
	Log    runlog.Log
}

// Check refuses a state that the engine could damage.
func (e Engine) Check(state *checkpoint.State) error { return e.Runner.Check(state) }

// Install installs the plugins that a project's state needs. Any other stack's come with the engine.
func (e Engine) Install(ctx context.Context, stack stored.Stack) error {
	if e.Target.Project() == nil {
		return nil
	}
	return e.Runner.EnsureProviders(ctx, stack.State, stack.Key)
}

// Connect returns a client of a cluster, whose permit and traffic the engine's requests share, and the policy for those.
type Connect func(*target.Cluster) (*cluster.Client, relay.Policy, error)

// Route gives an operation its way to each cluster.
func (e Engine) Route(op engine.Operation, connect Connect) (engine.Operation, error) {
	if project := e.Target.Project(); project != nil {
		op.Redirect = redirect(project, connect)
		return op, nil
	}

	for _, on := range e.Target.Clusters() {
		name, isCurrent := on.Context()
		if name == "" {
			continue
		}
		client, policy, err := connect(on)
		if err != nil {
			return op, err
		}
		op.Routes = append(op.Routes, engine.Route{Context: name, Client: client, Current: isCurrent})
		op.Policy = policy
	}
	return op, nil
}

// redirect leads a project's providers to their clusters, each with its own credentials.
func redirect(project *target.Project, connect Connect) engine.Redirect {
	admit := func(ctx context.Context, provider engine.Provider) error {
		return project.Admit(ctx, provider.URN, provider.Address, provider.Former)
	}
	connection := func(ctx context.Context, address cluster.Address) (engine.Connection, error) {
		connection, err := project.Follow(ctx, address)
		if err != nil {
			return engine.Connection{}, fmt.Errorf("a provider of the stack: %w", err)
		}
		permitted, policy, err := connect(connection.Cluster)
		if err != nil {
			return engine.Connection{}, err
		}

		client, err := connection.Client.Beside(permitted)
		return engine.Connection{Client: client, Policy: policy, Namespace: connection.Namespace}, err
	}
	return engine.Redirect{Admit: admit, Stays: project.Stays, Connection: connection}
}

// GuardDeletes returns a policy that tells a gateway of each delete. next returns the object that is to take a name, or nil.
func GuardDeletes(policy relay.Policy, gateway target.Gateway, next func(object.Ref) *object.Object) relay.Policy {
	policy.ConfirmAbsence = true
	policy.AfterDelete = gateway.AfterDelete
	policy.BeforeDelete = func(ctx context.Context, ref object.Ref) error {
		send, err := gateway.BeforeDelete(ctx, ref, next(ref))
		if err == nil && !send {
			return relay.ErrRetained
		}
		return err
	}
	return policy
}

// Previewer asks a project's program where its providers lead.
type Previewer struct{ Runner engine.Runner }

// Addresses previews the program. That may well fail, and reaches no cluster, since none has been proved.
func (p Previewer) Addresses(ctx context.Context, stack stored.Stack) (map[string]cluster.Address, error) {
	var mu sync.Mutex
	addresses := map[string]cluster.Address{}
	nowhere := engine.Redirect{
		Admit: func(_ context.Context, provider engine.Provider) error {
			mu.Lock()
			defer mu.Unlock()
			if !provider.Address.Unknown {
				addresses[provider.URN] = provider.Address
			}
			return nil
		},
		Stays:      func(cluster.Address, string) bool { return true },
		Connection: func(context.Context, cluster.Address) (engine.Connection, error) { return engine.Connection{}, nil },
	}

	_, err := p.Runner.Preview(ctx, engine.Operation{Key: cmp.Or(stack.Key, &seal.Key{}), Redirect: nowhere}, false)
	return addresses, err
}
