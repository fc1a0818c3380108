package orchestrator

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster/proof"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/store"
)

// savedPlan is the plan that a deploy is bound to. The zero value binds it to nothing.
type savedPlan struct {
	store.Plan
	file string
}

func (p planner) save(ctx context.Context, records stored.Stack, asked request, plan store.Plan) error {
	records, err := p.store.WithKey(ctx, records)
	if err != nil {
		return err
	}

	plan.Only, plan.RerunFailed, plan.Restores = asked.only, asked.rerunFailed, p.restores
	plan.Vars, plan.Images = asked.vars, asked.images
	plan.Regenerate = asked.regenerate
	allow := asked.allow
	plan.Allow = store.PlanAllow{MaxShrink: string(allow.MaxShrink), MaxDeletes: string(allow.MaxDeletes), Delete: allow.Delete,
		Adopt: allow.Adopt, ForceConflicts: allow.ForceConflicts}
	sealed, err := plan.Seal(ctx, records.Key)
	if err == nil {
		err = os.WriteFile(p.out, sealed, 0o600)
	}
	if err != nil {
		return fault.New(fault.Input, "cannot save the plan: %w", err)
	}
	return nil
}

func (o *Orchestrator) loadPlan(ctx context.Context, r *session, file string) (savedPlan, error) {
	saved := savedPlan{file: file}
	if file == "" {
		return saved, nil
	}

	sealed, err := os.ReadFile(file)
	if err == nil {
		saved.Plan, err = store.OpenPlan(ctx, r.keyring, sealed)
	}
	switch {
	case fault.Is(err, fault.Passphrase):
		return saved, err
	case err != nil:
		return saved, fault.New(fault.Input, "cannot read the plan %s: %w", file, err)
	case saved.Stack != o.name:
		return saved, fault.New(fault.StalePlan, "the plan %s is for the stack %s/%s", file, saved.Stack.Project, saved.Stack.Stack).
			WithHint("Make one for this stack with %s.", fault.Run("plan", "--out", file))
	case (saved.Restores != 0) != (r.typed.verb == "undo"):
		return saved, fault.New(fault.StalePlan, "the plan %s is not that of this %s", file, r.typed.verb).
			WithHint("To carry it out, run %s.", fault.Run(saved.verb(), "--plan", file))
	default:
		return saved, nil
	}
}

func (s savedPlan) verb() string {
	if s.Restores != 0 {
		return "undo"
	}
	return "deploy"
}

// again returns the command that makes the plan anew.
func (s savedPlan) again() fault.Command {
	asked := request{allow: s.widen(Allow{}), only: s.Only, images: s.Images, rerunFailed: s.RerunFailed, regenerate: s.Regenerate}
	if s.Restores != 0 {
		return fault.Run("undo", asked.typed("undo").withNumber("--to", s.Restores).with("--dry-run", "--out", s.file).args...)
	}
	return fault.Run("plan", asked.typed("plan").with("--out", s.file).args...)
}

// widen adds what the plan was allowed.
func (s savedPlan) widen(given Allow) Allow {
	return Allow{
		MaxShrink:      cmp.Or(given.MaxShrink, config.Budget(s.Allow.MaxShrink)),
		MaxDeletes:     cmp.Or(given.MaxDeletes, config.Budget(s.Allow.MaxDeletes)),
		Delete:         slices.Concat(given.Delete, s.Allow.Delete),
		Adopt:          given.Adopt || s.Allow.Adopt,
		ForceConflicts: given.ForceConflicts || s.Allow.ForceConflicts,
	}
}

// checkInputs refuses a deploy that starts from anything else than the plan did.
func (s savedPlan) checkInputs(from source.Source, loaded stored.Stack, cluster proof.Cluster) error {
	if s.file == "" {
		return nil
	}
	return cmp.Or(s.compare("the workloads have", s.Workloads, from.Digest()),
		s.compare("the state has", s.State, loaded.State.Digest()), s.compare("the cluster has", s.Cluster, cluster.UID))
}

// checkProposal refuses a deploy that would do anything else than the plan showed.
func (s savedPlan) checkProposal(from source.Source, proposal *source.Proposal) error {
	if s.file == "" {
		return nil
	}
	what := "the cluster has"
	if from.ProposesFromState() {
		what = "the program or the cluster has"
		s.Live = cmp.Or(s.Live, proposal.Live) // The first version of the format has none for a program.
	}
	return cmp.Or(s.compare(what, s.Live, proposal.Live), s.compare(what, s.Steps, proposal.Whole().Digest()))
}

func (s savedPlan) compare(what, then, now string) error {
	if then == now {
		return nil
	}
	return fault.New(fault.StalePlan, "the saved plan is out of date: %s changed since", what).
		WithHint("An upgrade of belay can have the same effect. Make a new plan with %s.", s.again())
}
