package orchestrator

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/belay/belay/internal/drift"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/orchestrator/result"
	"github.com/belay/belay/preflight"
)

// AdoptOptions tunes Adopt.
type AdoptOptions struct {
	// DryRun reports what would be moved, and changes nothing.
	DryRun bool
}

// Adopt moves a stack that plain Pulumi made onto belay's pinned provider. It proves that each provider's objects
// are on the configured cluster, takes a snapshot, and edits the state alone: no object is touched.
func (o *Orchestrator) Adopt(ctx context.Context, options AdoptOptions) (*result.Report, error) {
	return o.do(ctx, "adopt", func(ctx context.Context, r *run) (err error) {
		if options.DryRun {
			err = r.read(ctx)
		} else if err = r.acquire(ctx); err == nil {
			if err = r.load(ctx); err == nil {
				err = r.finishRefresh(ctx)
			}
		}
		if err != nil {
			return err
		}
		if err := r.requireState(); err != nil {
			return err
		}
		if err := r.preflight(ctx, nil); err != nil {
			return err
		}
		unpinned := r.state.Unpinned(r.name)
		if len(unpinned) == 0 {
			r.summarize("every object is on belay's provider already")
			return nil
		}
		if err := r.proveProviders(ctx, unpinned); err != nil {
			return err
		}
		for _, e := range unpinned {
			change := drift.ChangeOf(result.Adopt, e.Ref, object.Ref{})
			change.Note = "from the provider " + state.NameOf(e.ProviderURN())
			r.report.Changes = append(r.report.Changes, change)
		}
		if options.DryRun {
			r.report.Outcome = result.HasChanges
			r.summarize("%s to move onto belay's provider", text.Count(len(unpinned), "object"))
			return nil
		}
		if err := r.confirm(ctx, "move %s onto belay's provider, without touching the cluster", text.Count(len(unpinned), "object")); err != nil {
			return err
		}
		r.summarize("moved %s onto belay's provider; the cluster was not changed", text.Count(len(unpinned), "object"))
		return r.adopt(ctx)
	})
}

// proveProviders asks of each provider alone: one match would not show that a second provider is on this cluster too.
func (r *run) proveProviders(ctx context.Context, entries []state.Entry) error {
	providers := map[string]bool{}
	for _, e := range entries {
		providers[e.ProviderURN()] = true
	}
	for _, urn := range slices.Sorted(maps.Keys(providers)) {
		if _, err := preflight.Run(ctx, r.client(), r.expectation(&site{provider: urn}), r.options.PreflightTimeout, r.progress); err != nil {
			return fmt.Errorf("the provider %s: %w", state.NameOf(urn), err)
		}
	}
	return nil
}

func (r *run) adopt(ctx context.Context) error {
	r.phase("snapshot")
	if err := r.snapshot(ctx, "before adopt"); err != nil {
		return err
	}
	baseline, _, err := r.baselineOfState(ctx) // An object that is missing shows as drift.
	if err != nil {
		return err
	}
	if err := r.setIdentity(ctx, r.report.Cluster.UID); err != nil {
		return err
	}
	if err := r.setBaseline(ctx, baseline); err != nil {
		return err
	}
	// On a change of field manager the provider has the old one give up its fields. It updates a CRD without an
	// apply, so the new one would own none of them, and they would be removed.
	pinned := r.state.Pin(r.name).Map(func(e state.Entry) state.Entry {
		if e.Ref.IsCRD() {
			return e.WithManager(r.manager())
		}
		return e
	})
	if err := r.setState(ctx, pinned); err != nil {
		return err
	}
	if r.stack.External {
		r.warn("remove external from the stack's config, and deploy it with belay from now on: its old program would replace every object")
	}
	return r.snapshot(ctx, "after adopt")
}
