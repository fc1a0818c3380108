package orchestrator

import (
	"cmp"
	"context"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/report"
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
	typed := report.Command{Verb: "adopt", ReadOnly: options.DryRun}.
		WithSwitch("--undo", options.Undo).
		WithSwitch("--dry-run", options.DryRun)

	return o.do(ctx, typed, func(ctx context.Context, s *session) error {
		if s.isProject() {
			return fault.New(fault.Input, "%s: a project needs no adopt, since either tool can deploy it as it is", s.where(".program")).
				WithHint("Run %s.", fault.Run("plan"))
		}

		// It reaches the cluster in the config, even for a stack that is external as yet.
		switch r, err := s.wireTo(false); {
		case err != nil:
			return err
		case options.Undo && options.DryRun:
			return r.PlanHandBack(ctx)
		case options.Undo:
			return r.HandBack(ctx)
		case options.DryRun:
			return r.PlanAdopt(ctx)
		default:
			return r.Adopt(ctx)
		}
	})
}

// ForgetOptions tunes Forget.
type ForgetOptions struct {
	// Objects names the entries to drop, each as Kind/[namespace/]name. The default is all of them.
	Objects []string
	// Only names workloads, whose entries are dropped with those.
	Only []string
}

// Forget drops entries from the state, behind a snapshot, and leaves their objects alone. It needs no cluster.
func (o *Orchestrator) Forget(ctx context.Context, options ForgetOptions) (*result.Report, error) {
	typed := report.Command{Verb: "forget", Args: options.Objects}.WithEach("--only", options.Only)
	return o.do(ctx, typed, func(ctx context.Context, s *session) error {
		names, err := parseRefs(options.Objects)
		if err != nil {
			return err
		}
		r, err := wireOwn(s)
		if err != nil {
			return err
		}
		return r.Forget(ctx, names, options.Only)
	})
}

// Rebind accepts the cluster that the config now leads to as the stack's own, behind a snapshot. Entries stay only
// for the objects there that this stack made, as after a restore from a backup. The next deploy creates the rest.
func (o *Orchestrator) Rebind(ctx context.Context) (*result.Report, error) {
	return o.do(ctx, report.Command{Verb: "rebind"}, func(ctx context.Context, s *session) error {
		r, err := wireOwn(s)
		if err != nil {
			return err
		}
		return r.Rebind(ctx)
	})
}

func wireOwn(s *session) (wired, error) {
	if err := s.requireOwn(); err != nil {
		return wired{}, err
	}
	return s.wire()
}

// RollbackOptions tunes Rollback.
type RollbackOptions struct {
	// To is the ID of a snapshot or of one of the engine's backups, or "backup" for the latest of those. The default is
	// the last snapshot that differs from the state.
	To string
	// MaxShrink is the number of objects that the state may lose track of. The default is none.
	MaxShrink config.Budget
}

// Rollback restores the state from a snapshot. It never changes workloads, and needs no cluster.
func (o *Orchestrator) Rollback(ctx context.Context, options RollbackOptions) (*result.Report, error) {
	typed := report.Command{Verb: "rollback"}.WithFlag("--max-shrink", string(options.MaxShrink)).WithFlag("--to", options.To)
	return o.do(ctx, typed, func(ctx context.Context, s *session) error {
		limits, err := s.limits(Allow{MaxShrink: cmp.Or(options.MaxShrink, "0")})
		if err != nil {
			return err
		}
		return s.storeOnly().Rollback(ctx, options.To, limits.Shrink)
	})
}
