package helm

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/model/object"
)

// Renew returns an earlier rendering of the chart, with what it asks brought up to date, if it still holds for the next
// revision. Otherwise it returns nil. inside names the rendering's own objects and hooks.
func (c *Chart) Renew(
	ctx context.Context, cluster Cluster, earlier *Rendering, inside []object.Ref, next Revision, deployed Deployed,
) (*Rendering, error) {
	reader, revision := newReader(cluster), earlier.Revision
	doubted, err := c.doubts(ctx, reader, earlier, inside)
	if err != nil {
		return nil, err
	}
	if revision.Upgrade && !next.Upgrade {
		doubted = true
		revision = next
	}
	if !doubted && earlier.Examined {
		return earlier, nil
	}

	deployed.Renderings = append([]*Rendering{earlier}, deployed.Renderings...)
	fresh, err := c.generate(ctx, reader, revision, deployed)
	if earlier.Standing {
		if doubted, err = c.ownObjectsHaveChanged(ctx, reader, earlier, fresh.Questions()); err != nil {
			return nil, err
		}
	}
	if doubted && err != nil {
		return nil, nil // The next rendering gives the error.
	}
	if doubted && !earlier.Original().Same(fresh) {
		return nil, nil
	}

	renewed := *earlier
	renewed.Revision = revision
	renewed.Findings = fresh.Findings
	return &renewed, nil
}

// IsOf reports whether a rendering is one of this chart, with these values.
func (r *Rendering) IsOf(c *Chart) bool { return r != nil && r.Chart == c.short() }

// doubts reports whether the cluster might now answer any of a rendering's questions otherwise.
func (c *Chart) doubts(ctx context.Context, reader *reader, earlier *Rendering, inside []object.Ref) (bool, error) {
	if earlier.Asked == nil {
		return true, nil
	}

	then, now := earlier.Asked.Outside(inside), c.asking(ctx, reader, trial{}, nil)
	for _, lookup := range then.Lookups {
		if _, err := now.find(lookup); err != nil {
			return false, err
		}
		if !slices.Contains(now.asked.Lookups, lookup) {
			return true, nil
		}
	}

	for api, served := range then.APIs {
		if now.apis.Has(api) != served {
			return true, nil
		}
	}
	if now.asked.KubeVersion != then.KubeVersion || now.asked.AllAPIs != then.AllAPIs {
		return true, nil
	}
	if earlier.Planned {
		return false, nil // It has not been deployed, and a saved plan is held to the live objects in any case.
	}
	return c.ownObjectsHaveChanged(ctx, reader, earlier, *earlier.Asked)
}

// ownObjectsHaveChanged reports whether a lookup would find anything else in the release's own objects than a rendering has put
// there, such as a password that has been rotated.
func (c *Chart) ownObjectsHaveChanged(ctx context.Context, reader *reader, r *Rendering, asked Asked) (bool, error) {
	if len(asked.Lookups) == 0 {
		return false, nil
	}
	h := Deployed{Renderings: []*Rendering{r}}.history(reader, c)
	own, err := h.ownLookups(ctx, asked)
	if err != nil {
		return false, err
	}
	return !h.areAsDeployed(own) || h.haveOtherKeys(own), nil
}
