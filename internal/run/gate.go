package run

import (
	"context"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/proof"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/policy"
	"github.com/belay/belay/internal/source"
)

// Permits holds the permit of each part of a proposal.
type Permits struct {
	of    map[*target.Site]*policy.Permit
	allow policy.Allow
}

// Gate returns the permits to carry a proposal out, or the refusal.
func Gate(proposal *source.Proposal, allow policy.Allow) (Permits, error) {
	var parts []policy.Part
	for _, part := range proposal.Parts() {
		parts = append(parts, policy.Part{Set: part.Set, Inventory: part.Inventory})
	}

	granted, objection := policy.GateParts(parts, allow)
	if objection != nil {
		return Permits{}, objection.Refusal()
	}

	permits := Permits{of: map[*target.Site]*policy.Permit{}, allow: allow}
	for i, part := range proposal.Parts() {
		permits.of[part.Site] = granted[i]
	}
	return permits, nil
}

// on gives a cluster that no preview could name a permit to create what is absent, and to delete nothing.
func (p Permits) on(site *target.Site, inv func() inventory.Inventory) *policy.Permit {
	if permit := p.of[site]; permit != nil {
		return permit
	}

	p.allow.MaxDeletes = 0
	permit, _ := policy.Gate(plan.Set{Open: true}, inv(), p.allow) // No changes meet no objection.
	return permit
}

// CheckNeeds asks each cluster whether the account may make each change.
func CheckNeeds(ctx context.Context, proposal *source.Proposal) error {
	for _, part := range proposal.Parts() {
		if part.Site.Client == nil {
			continue
		}
		if err := proof.Permissions(ctx, part.Site.Client, needsOf(part.Set)); err != nil {
			return err
		}
	}
	return nil
}

func needsOf(set plan.Set) []cluster.Need {
	var needs []cluster.Need
	for _, c := range set.Changes {
		needs = append(needs, cluster.Needs(c.Ref, verbsFor(c)...)...)
	}
	for _, name := range set.Namespaces {
		needs = append(needs, cluster.Needs(object.NamespaceRef(name), "create")...)
	}
	return needs
}

func verbsFor(c *plan.Change) []string {
	var verbs []string
	switch {
	case c.Op == plan.Drop:
	case c.Ref.IsRelease():
		return []string{"list", "get", "create", "update", "delete"}
	case c.Op == plan.Create && !c.ByEngine():
		verbs = []string{"create"}
	case c.Hook != "":
		verbs = []string{"delete", "create"}
	case c.Op == plan.Create:
		verbs = []string{"create", "patch"}
	case c.Op == plan.Replace:
		verbs = []string{"delete", "create", "patch"}
	case c.Op == plan.Delete:
		verbs = []string{"delete"}
	default:
		verbs = []string{"patch"}
	}

	if c.Fleeting && !c.Removes() {
		verbs = append(verbs, "delete")
	}
	if c.Removes() && c.ByEngine() {
		verbs = append(verbs, "list", "watch") // The provider may watch for the object to go.
	}
	return verbs
}
