package orchestrator

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/override"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/store"
)

// toSave returns all that a plan in a file carries of a request, or nil if no file is named.
func (s *session) toSave(q request, file string) *run.SavedPlan {
	if file == "" {
		return nil
	}
	return &run.SavedPlan{File: file, Plan: store.Plan{
		Allow: store.PlanAllow{MaxShrink: string(q.allow.MaxShrink), MaxDeletes: string(q.allow.MaxDeletes), Delete: q.allow.Delete,
			Adopt: q.allow.Adopt, ForceConflicts: q.allow.ForceConflicts},
		Vars:        s.vars.carried(s.options.Vars),
		Flagged:     slices.Sorted(maps.Keys(s.options.Vars)),
		Reset:       q.reset,
		Images:      q.images,
		Only:        q.only,
		RerunFailed: q.rerunFailed,
		KeepVolumes: q.keepVolumes,
		Regenerate:  q.regenerate,
		Redeploy:    q.redeploy,
		Promotion:   q.promotion,
		Scope:       store.PlanScope(q.scope),
	}}
}

// bind completes a request from the plan in a file, if one is named. The session goes on with that plan's variables.
func (s *session) bind(ctx context.Context, q request, file string) (request, error) {
	if file == "" {
		return q, nil
	}
	saved, err := s.readPlan(ctx, file)
	if err != nil {
		return q, err
	}

	if len(saved.Vars) > 0 {
		resolved, err := s.resolved(saved.Vars, override.Set{})
		if err != nil {
			return q, fault.New(fault.Input, "%w", err)
		}
		s.settings = resolved
		s.vars.teach(s.Redactor)
	}

	q = q.widenedBy(saved)
	q.saved = &run.SavedPlan{Plan: saved, File: file, Again: again(saved, file)}
	return q, nil
}

func (s *session) readPlan(ctx context.Context, file string) (saved store.Plan, _ error) {
	sealed, err := os.ReadFile(file)
	if err == nil {
		saved, err = store.OpenPlan(ctx, s.backend.keyring, sealed)
	}

	verb := "deploy"
	if saved.Restores != 0 {
		verb = "undo"
	}
	switch {
	case fault.Is(err, fault.Passphrase):
		return saved, err
	case err != nil:
		return saved, fault.New(fault.Input, "cannot read the plan %s: %w", file, err)
	case saved.Stack != s.name:
		return saved, fault.New(fault.StalePlan, "the plan %s is for the stack %s/%s", file, saved.Stack.Project, saved.Stack.Stack).
			WithHint("Make one for this stack with %s.", fault.Run("plan", "--out", file))
	case verb != s.Command.Verb:
		return saved, fault.New(fault.StalePlan, "the plan %s is not that of this %s", file, s.Command.Verb).
			WithHint("To carry it out, run %s.", fault.Run(verb, "--plan", file))
	default:
		return saved, nil
	}
}

// widenedBy adds what a plan was asked for, and allowed.
func (q request) widenedBy(saved store.Plan) request {
	q.allow = Allow{
		MaxShrink:      cmp.Or(q.allow.MaxShrink, config.Budget(saved.Allow.MaxShrink)),
		MaxDeletes:     cmp.Or(q.allow.MaxDeletes, config.Budget(saved.Allow.MaxDeletes)),
		Delete:         slices.Concat(q.allow.Delete, saved.Allow.Delete),
		Adopt:          q.allow.Adopt || saved.Allow.Adopt,
		ForceConflicts: q.allow.ForceConflicts || saved.Allow.ForceConflicts,
	}
	if len(q.only) == 0 {
		q.only = saved.Only
	}
	if q.scope.isZero() {
		q.scope = Scope(saved.Scope)
	}
	q.images = object.OverlaidImages(saved.Images, q.images)
	q.regenerate = slices.Concat(q.regenerate, saved.Regenerate)
	q.keepVolumes = q.keepVolumes || saved.KeepVolumes
	q.reset = q.reset || saved.Reset
	q.redeploy = q.redeploy || saved.Redeploy
	if q.imagesFrom == "" {
		q.imagesFrom = saved.Promotion.From
		q.promotion = saved.Promotion
	}
	q.rerunFailed = q.rerunFailed || saved.RerunFailed
	return q
}

// again returns the command that makes a plan anew.
func again(saved store.Plan, file string) fault.Command {
	asked := request{}.widenedBy(saved)
	if saved.Restores != 0 {
		return fault.Run("undo", asked.typed("undo").WithNumber("--to", saved.Restores).With("--dry-run", "--out", file).Args...)
	}
	return fault.Run("plan", asked.typed("plan").With("--out", file).Args...)
}
