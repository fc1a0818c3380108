package orchestrator

import (
	"context"
	"encoding/json"
	"errors"
	"os"

	"github.com/belay/belay/internal/plan"
	"github.com/belay/belay/internal/render"
	"github.com/belay/belay/internal/secrets"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/orchestrator/result"
)

// PlanOptions tunes Plan.
type PlanOptions struct {
	Allow Allow
	// Out, if set, is a file to save the plan in, if the gate passes it.
	Out string
}

// Plan shows what Deploy would do, and refuses where Deploy would. It takes no lease and writes no state.
func (o *Orchestrator) Plan(ctx context.Context, options PlanOptions) (*result.Report, error) {
	return o.do(ctx, "plan", func(ctx context.Context, r *run) error {
		if err := r.take(options.Allow); err != nil {
			return err
		}
		if options.Out != "" {
			r.again = append(r.again, "--out", options.Out)
		}
		workloads, err := r.prepare(ctx)
		if err != nil {
			return err
		}
		if err := r.read(ctx); err != nil {
			return err
		}
		saved := savedPlan{Stack: r.name, Allow: r.allow, State: r.loaded, Workloads: render.Digest(workloads)}
		if err := r.preflight(ctx, workloads); err != nil {
			return err
		}
		if err := errors.Join(r.checkEngine(), r.checkPermissions(ctx, workloads, "get")); err != nil {
			return err
		}
		if err := r.finishApply(ctx); err != nil {
			return err
		}
		r.phase("plan")
		p, missing, err := r.planOnly(ctx, &saved)
		if err != nil {
			return err
		}
		r.record(p)
		if err := r.foresee(ctx, missing); err != nil {
			return err
		}
		if err := r.gate(ctx, p); err != nil {
			return err
		}
		if r.summarize("%s", r.tally(false)); len(r.report.Changes) > 0 {
			r.report.Outcome = result.HasChanges
		}
		if options.Out == "" {
			return nil
		}
		saved.Cluster, saved.Steps = r.report.Cluster.UID, p.Digest()
		return r.savePlan(ctx, options.Out, saved)
	})
}

// planOnly returns the plan that would follow a refresh, and the entries which that refresh would drop.
func (r *run) planOnly(ctx context.Context, saved *savedPlan) (*plan.Plan, []state.Entry, error) {
	if !r.hasWorkloads() {
		preview, err := r.preview(ctx)
		if err != nil {
			return nil, nil, err
		}
		return &preview.Plan, preview.Missing, nil
	}
	survey, err := plan.Look(ctx, r.planInput())
	if err != nil {
		return nil, nil, err
	}
	saved.Live = survey.Digest()
	p, err := survey.Plan(ctx)
	return p, survey.Missing(), err
}

// savedPlan holds digests, not steps: deploy plans again, and goes ahead only if everything comes out the same.
type savedPlan struct {
	Stack     state.Name `json:"stack"`
	Allow     Allow      `json:"allow"`
	State     string     `json:"state"`
	Workloads string     `json:"workloads"`
	Cluster   string     `json:"cluster"`
	Live      string     `json:"live"`
	Steps     string     `json:"steps"`

	file string
}

func planFormat() secrets.Format { return secrets.Format{Name: "belay-plan", Version: 1} }

// savePlan encrypts even the digests, since a weak secret could be guessed from one.
func (r *run) savePlan(ctx context.Context, file string, saved savedPlan) error {
	if err := r.openKey(ctx); err != nil {
		return err
	}
	data, err := json.Marshal(saved)
	if err == nil {
		data, err = secrets.Seal(ctx, r.key, planFormat(), nil, data)
	}
	if err == nil {
		err = os.WriteFile(file, data, 0o600)
	}
	if err != nil {
		return result.Errorf(result.ReasonInput, "cannot save the plan: %v", err)
	}
	return nil
}

func (r *run) loadPlan(ctx context.Context, file string) (*savedPlan, error) {
	saved := savedPlan{file: file}
	data, err := os.ReadFile(file)
	if err == nil {
		data, err = r.keyring.Unseal(ctx, data, planFormat())
	}
	if err == nil {
		err = json.Unmarshal(data, &saved)
	}
	switch {
	case errors.Is(err, result.ErrInvalid):
		return nil, err
	case err != nil:
		return nil, result.Errorf(result.ReasonInput, "cannot read the plan %s: %v", file, err)
	case saved.Stack != r.name:
		return nil, result.Errorf(result.ReasonStalePlan, "the plan %s is for the stack %s/%s", file, saved.Stack.Project, saved.Stack.Stack).
			WithHint("Make one for this stack with %s.", r.command("plan", "--out", file))
	default:
		return &saved, nil
	}
}

// stale returns the refusal of a saved plan if the two digests of what differ.
func (r *run) stale(what, then, now string) error {
	if then == now {
		return nil
	}
	return result.Errorf(result.ReasonStalePlan, "the saved plan is out of date: %s changed since", what).
		WithHint("Make a new one with %s.", r.command("plan", append(r.allow.flags(), "--out", r.saved.file)...))
}
