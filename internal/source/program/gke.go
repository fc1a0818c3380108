package program

import (
	"context"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/programs"
)

// GKE is the source of a stack that owns a cluster. Its Program is made from Spec.
type GKE struct {
	Source
	Spec config.GKE
}

// ProposesFromState is true, as of any program.
func (g *GKE) ProposesFromState() bool { return true }

// Propose opens a cluster to any address once the config no longer has the authorized networks that the stack gave it.
// To the provider, a block that is left out means that it stays as it is.
func (g *GKE) Propose(ctx context.Context, basis source.Basis) (*source.Proposal, error) {
	spec := g.Spec
	for _, entry := range basis.Inventory.Entries {
		inputs, _, err := entry.Inputs(ctx, basis.Records.Key)
		if err != nil {
			return nil, err
		}
		if len(spec.AuthorizedNetworks) == 0 && object.Has(inputs, "masterAuthorizedNetworksConfig") {
			spec.AuthorizedNetworks = []string{"0.0.0.0/0"}
		}
	}

	g.Program = programs.GKE(spec)
	return g.Source.Propose(ctx, basis)
}
