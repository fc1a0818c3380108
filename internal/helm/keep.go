package helm

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/object"
)

// A chart may draw values at random, so it is not rendered again while nothing that it depends on has changed.

// Renew returns an earlier rendering of the chart, with what it asks brought up to date, if it still holds for the next
// revision. Otherwise it returns nil. inside names the rendering's own objects and hooks.
func (c *Chart) Renew(
	ctx context.Context, cluster Cluster, earlier *Rendering, inside []object.Ref, next Revision,
) (*Rendering, error) {
	doubt, err := c.doubtOf(ctx, cluster, earlier.Asked, inside)
	if err != nil {
		return nil, err
	}

	revision := earlier.Revision
	if revision.Upgrade && !next.Upgrade {
		doubt, revision = max(doubt, capabilitiesDiffer), next
	}
	if doubt == noDoubt {
		return earlier, nil
	}

	fresh, err := c.Render(ctx, cluster, revision)
	holds := earlier.Standing || err == nil && earlier.Same(fresh)
	// A line that is drawn at random may hold a looked-up value too, which no comparison would show.
	if err == nil && !holds && doubt != lookupsDiffer {
		second, err := c.Render(ctx, cluster, revision)
		holds = err == nil && differByChance(earlier.lines(), fresh.lines(), second.lines())
	}
	if !holds {
		return nil, nil // The next rendering gives the error, if there was one.
	}

	renewed := *earlier
	renewed.Revision, renewed.Asked = revision, fresh.Asked
	return &renewed, nil
}

// IsOf reports whether a rendering is one of this chart, with these values.
func (r *Rendering) IsOf(c *Chart) bool { return r != nil && r.Chart == c.short() }

type doubt int

const (
	noDoubt doubt = iota
	capabilitiesDiffer
	lookupsDiffer
)

func (c *Chart) doubtOf(ctx context.Context, cluster Cluster, asked *Asked, inside []object.Ref) (doubt, error) {
	if asked == nil {
		return capabilitiesDiffer, nil
	}

	then, now := asked.Outside(inside), c.asking(ctx, cluster)
	for _, lookup := range then.Lookups {
		if _, err := now.find(lookup); err != nil {
			return noDoubt, err
		}
		if !slices.Contains(now.asked.Lookups, lookup) {
			return lookupsDiffer, nil
		}
	}

	for api, served := range then.APIs {
		if now.apis.Has(api) != served {
			return capabilitiesDiffer, nil
		}
	}
	if now.asked.KubeVersion != then.KubeVersion || now.asked.AllAPIs != then.AllAPIs {
		return capabilitiesDiffer, nil
	}
	return noDoubt, nil
}

// differByChance reports whether kept differs from two fresh renderings only where those differ from each other.
func differByChance(kept, first, second []string) bool {
	if len(kept) != len(first) || len(first) != len(second) {
		return false
	}
	for i := range kept {
		if first[i] == second[i] && kept[i] != first[i] {
			return false
		}
	}
	return true
}
