package orchestrator

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/orchestrator/result"
)

// AdoptOptions tunes Adopt.
type AdoptOptions struct {
	// DryRun reports what would be moved, and changes nothing.
	DryRun bool
	// Undo hands a program's stack back to plain Pulumi, with all that belay has deployed since.
	Undo bool
}

// Adopt moves a stack that plain Pulumi made onto belay's pinned provider. It proves that each provider's objects
// are on the configured cluster, takes a snapshot, and edits the state alone: no object is touched.
func (o *Orchestrator) Adopt(ctx context.Context, options AdoptOptions) (*result.Report, error) {
	if o.isProject() {
		return o.do(ctx, commandLine{verb: "adopt"}, func(context.Context, *session) error {
			return fault.New(fault.Input, "%s: a project needs no adopt, since either tool can deploy it as it is", o.where(".program")).
				WithHint("Run %s.", fault.Run("plan"))
		})
	}
	if options.Undo {
		return o.handBack(ctx, options.DryRun)
	}
	if options.DryRun {
		return o.do(ctx, commandLine{verb: "adopt", args: []string{"--dry-run"}, readOnly: true}, o.previewAdopt)
	}
	return o.do(ctx, commandLine{verb: "adopt"}, o.adopt)
}

// adoptionSteps reaches the cluster in the config, even for a stack that is external as yet.
func (o *Orchestrator) adoptionSteps(r *session) (run.Pipeline, error) {
	where := o.targetSettings(r, nil)
	where.ByProvider = false
	return o.pipelineOn(r, where)
}

func (o *Orchestrator) previewAdopt(ctx context.Context, r *session) error {
	steps, err := o.adoptionSteps(r)
	if err != nil {
		return err
	}
	_, records, err := o.read(ctx, r)
	if err != nil {
		return err
	}

	moving, err := o.proveUnpinned(ctx, r, steps.Target, records)
	if err == nil && moving > 0 {
		r.report.Outcome = result.HasChanges
		r.summarize("%s to move onto belay's provider", text.Count(moving, "object"))
	}
	return err
}

func (o *Orchestrator) adopt(ctx context.Context, r *session) error {
	steps, err := o.adoptionSteps(r)
	if err != nil {
		return err
	}
	stack, records, err := o.acquire(ctx, r, steps)
	if err != nil {
		return err
	}
	if records, err = stack.finishRefresh(ctx, records); err != nil {
		return err
	}

	moving, err := o.proveUnpinned(ctx, r, steps.Target, records)
	if err != nil || moving == 0 {
		return err
	}
	question := fmt.Sprintf("move %s onto belay's provider, without touching the cluster", text.Count(moving, "object"))
	if err := stack.confirmAndProve(ctx, records, question); err != nil {
		return err
	}

	next, err := steps.Adopted(ctx, records)
	if err != nil {
		return err
	}
	if err := stack.commitEdit(ctx, next); err != nil {
		return err
	}

	if o.stack.External {
		r.Warn("remove external from the stack's config, and deploy it with belay from now on. "+
			"To go back to plain Pulumi, run %s", fault.Run("adopt", "--undo"))
	}
	r.summarize("moved %s onto belay's provider; the cluster was not changed", text.Count(moving, "object"))
	return nil
}

// proveUnpinned reports the entries on other providers, once each of those has proved to be on the configured cluster,
// and returns their number.
func (o *Orchestrator) proveUnpinned(ctx context.Context, r *session, cluster *target.Target, records stored.Stack) (int, error) {
	if err := records.RequireState(); err != nil {
		return 0, err
	}
	r.Phase("preflight")
	if err := cluster.Prove(ctx, records); err != nil {
		return 0, err
	}

	unpinned, providers := records.State.Unpinned(), map[string]bool{}
	for _, e := range unpinned {
		providers[e.ProviderURN()] = true
	}
	if err := cluster.ProveProviders(ctx, records, slices.Sorted(maps.Keys(providers))); err != nil {
		return 0, err
	}

	for _, e := range unpinned {
		r.addEntryChange(result.Adopt, e.Ref, "from the provider "+checkpoint.NameOf(e.ProviderURN()))
	}
	if len(unpinned) == 0 {
		r.summarize("every object is on belay's provider already")
	}
	return len(unpinned), nil
}
