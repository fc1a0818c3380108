package pipeline

import (
	"context"

	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/guard"
	"github.com/belay/belay/internal/inventory"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/proof"
	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/target"
)

// Permits holds the permit of each part of a proposal.
type Permits struct {
	of    map[*target.Site]*guard.Permit
	allow guard.Allow
}

// Gate returns the permits to carry a proposal out, or the refusal.
func Gate(proposal *source.Proposal, allow guard.Allow) (Permits, error) {
	var parts []guard.Part
	for _, part := range proposal.Parts() {
		parts = append(parts, guard.Part{Set: part.Set, Inventory: part.Inventory})
	}

	granted, objection := guard.GateParts(parts, allow)
	if objection != nil {
		return Permits{}, objection.Refusal()
	}

	permits := Permits{of: map[*target.Site]*guard.Permit{}, allow: allow}
	for i, part := range proposal.Parts() {
		permits.of[part.Site] = granted[i]
	}
	return permits, nil
}

// on gives a cluster that no preview could name a permit to create what is absent, and to delete nothing.
func (p Permits) on(site *target.Site, inv func() inventory.Inventory) *guard.Permit {
	if permit := p.of[site]; permit != nil {
		return permit
	}

	p.allow.MaxDeletes = 0
	permit, _ := guard.Gate(change.Set{Open: true}, inv(), p.allow) // No changes meet no objection.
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

func needsOf(set change.Set) []kube.Need {
	var needs []kube.Need
	for _, c := range set.Changes {
		needs = append(needs, kube.Needs(c.Ref, verbsFor(c)...)...)
	}
	for _, name := range set.Namespaces {
		needs = append(needs, kube.Needs(object.NamespaceRef(name), "create")...)
	}
	return needs
}

func verbsFor(c *change.Change) []string {
	var verbs []string
	switch {
	case c.Op == change.Drop:
	case c.Ref.IsRelease():
		return []string{"list", "get", "create", "update", "delete"}
	case c.Op == change.Create && !c.ByEngine():
		verbs = []string{"create"}
	case c.Hook != "":
		verbs = []string{"delete", "create"}
	case c.Op == change.Create:
		verbs = []string{"create", "patch"}
	case c.Op == change.Replace:
		verbs = []string{"delete", "create", "patch"}
	case c.Op == change.Delete:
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
