package program

import (
	"context"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/programs"
)

// GKE is the source of a stack that owns a cluster. Its Program is made from Spec.
type GKE struct {
	Source
	Spec config.GKE
}

// Plan opens a cluster to any address once the config no longer has the authorized networks that the stack gave it.
// To the provider, a block that is left out means that it stays as it is.
func (g *GKE) Plan(ctx context.Context, in target.Inputs) (*plan.Plan, error) {
	spec := g.Spec
	for _, entry := range in.Stack.State.Resources() {
		inputs, _, err := entry.Inputs(ctx, in.Stack.Key)
		if err != nil {
			return nil, err
		}
		if len(spec.AuthorizedNetworks) == 0 && object.Has(inputs, "masterAuthorizedNetworksConfig") {
			spec.AuthorizedNetworks = []string{"0.0.0.0/0"}
		}
	}

	g.Program = programs.GKE(spec)
	return g.Source.Plan(ctx, in)
}
