package pipeline

import (
	"context"

	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/guard"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/proof"
	"github.com/belay/belay/internal/source"
)

// Gate returns the permit to carry a proposal out, or the refusal.
func Gate(proposal *source.Proposal, allow guard.Allow) (*guard.Permit, error) {
	permit, objection := guard.Gate(proposal.Set, proposal.Inventory, allow)
	if objection != nil {
		return nil, objection.Refusal()
	}
	return permit, nil
}

// CheckNeeds asks the cluster whether the account may make each change.
func (p Pipeline) CheckNeeds(ctx context.Context, set change.Set) error {
	var needs []kube.Need
	for _, c := range set.Changes {
		needs = append(needs, kube.Needs(c.Ref, verbsFor(c)...)...)
	}
	for _, name := range set.Namespaces {
		needs = append(needs, kube.Needs(object.NamespaceRef(name), "create")...)
	}

	if p.Target.Client() == nil {
		return nil
	}
	return proof.Permissions(ctx, p.Target.Client(), needs)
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
