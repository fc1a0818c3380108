package run

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/proof"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/policy"
)

// permits holds the permit of each part of a plan.
type permits struct {
	of    map[string]*policy.Permit
	allow policy.Allow
}

// gate returns the permits to carry a plan out, or the refusal.
func gate(p *plan.Plan, limits Limits) (permits, error) {
	allow := limits.forGate(p)
	granted, refusal := policy.GateParts(p.Parts, allow)
	if refusal != nil {
		return permits{}, refusal.Err()
	}

	all := permits{of: map[string]*policy.Permit{}, allow: allow}
	for i, part := range p.Parts {
		all.of[part.Cluster] = granted[i]
	}
	return all, nil
}

// on gives a cluster that no preview could name a permit to create what is absent, and to delete nothing.
func (p permits) on(part *plan.Part) *policy.Permit {
	if permit := p.of[part.Cluster]; permit != nil {
		return permit
	}
	p.allow.MaxDeletes = 0
	permit, _ := policy.Gate(plan.Set{Open: true}, part.Inventory, p.allow) // No changes meet no refusal.
	return permit
}

// checkPermissions asks each cluster whether the account may make each change.
func (d *deployment) checkPermissions(ctx context.Context, p *plan.Plan) error {
	for _, part := range p.Parts {
		client := d.Target.Part(part.Cluster).Client
		if client == nil {
			continue
		}
		needs := append(needsOf(part, d.Limits.Allow.KeepVolumes), d.Checks.needs(part)...)
		if err := proof.Permissions(ctx, client, needs); err != nil {
			return err
		}
	}
	return nil
}

func needsOf(part *plan.Part, keepsVolumes bool) []cluster.Need {
	var needs []cluster.Need
	retainsVolumes := keepsVolumes && len(plan.LostClaims(part.Changes)) > 0
	if len(part.Volumes) > 0 || retainsVolumes {
		needs = cluster.Needs(plan.VolumeRef(""), "get", "patch")
	}
	for _, c := range part.Changes {
		needs = append(needs, cluster.Needs(c.Ref, verbsFor(c)...)...)
		if c.Writes() && slices.Contains(part.Jobs, c.Ref) {
			needs = append(needs, cluster.Needs(c.Ref, "list", "watch")...) // It may be gone before a read could see it succeed.
		}
	}
	for _, name := range part.Namespaces {
		needs = append(needs, cluster.Needs(object.NamespaceRef(name), "create")...)
	}
	return needs
}

func verbsFor(c *plan.Change) []string {
	var verbs []string
	switch {
	case c.Action == plan.Drop:
	case c.Ref.IsRelease():
		return []string{"list", "get", "create", "update", "delete"}
	case c.Action == plan.Create && !c.ByEngine():
		verbs = []string{"create"}
	case c.IsHook():
		verbs = []string{"delete", "create"}
	case c.Action == plan.Create:
		verbs = []string{"create", "patch"}
	case c.Action == plan.Replace:
		verbs = []string{"delete", "create", "patch"}
	case c.Action == plan.Delete:
		verbs = []string{"delete"}
	default:
		verbs = []string{"patch"}
	}

	if c.Origin.Hook.AutoDelete && !c.Removes() {
		verbs = append(verbs, "delete")
	}
	if c.Removes() && c.ByEngine() {
		verbs = append(verbs, "list", "watch") // The provider may watch for the object to go.
	}
	return verbs
}
