package run

import (
	"context"
	"errors"
	"slices"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/override"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/model/stored"
)

// overridesAfter returns what flags have set once a plan is under way.
func (q Request) overridesAfter(p *plan.Plan, secrets *redact.Redactor) override.Record {
	switch {
	case q.Overrides == nil:
		return override.Record{}
	case p.Images == nil, q.undo != nil:
		return q.Overrides.WithSecrets(secrets)
	default:
		return q.Overrides.Settled(p.Images, p.Parts[0].Unread...).WithSecrets(secrets)
	}
}

// showOverrides also names each that the files put an end to.
func (r *Run) showOverrides(q Request, p *plan.Plan) {
	r.Result.Overrides = q.overridesAfter(p, r.Redactor).Lines()
	for _, earlier := range q.Lasting {
		setsSame := func(l override.Line) bool { return l.Flag == earlier.Flag && l.Name == earlier.Name }
		if !slices.ContainsFunc(r.Result.Overrides, setsSame) && !q.setsAnew(earlier) {
			r.User.Warn("what `--%s %s` has set ends, since its own value has changed", earlier.Flag, earlier.Name)
		}
	}
}

// setsAnew reports whether the run's own flags give an image another reference.
func (q Request) setsAnew(earlier override.Line) bool {
	return slices.ContainsFunc(q.Overrides.Lines(), func(l override.Line) bool {
		setsSame := l.Flag == earlier.Flag && l.Name == earlier.Name
		return setsSame && l.Value != earlier.Value
	})
}

// keepOverrides stores them before the first change, so that the next deploy carries on with those of one that has failed or
// died.
func (d *deployment) keepOverrides(ctx context.Context, p *plan.Plan, stack stored.Stack) error {
	if stack.Key == nil {
		return nil // The stack has nothing, and gets nothing.
	}
	next := d.overridesAfter(p, d.Redactor)
	if d.Overrides == nil || d.undo != nil {
		current, err := d.writer.Records.Overrides(ctx)
		if err != nil && !errors.Is(err, seal.ErrDamaged) {
			return err
		}
		if d.Overrides == nil {
			d.history.entry.Overrides = current
			return nil
		}
		next = current.Restored(next, d.Revision.Only)
	}

	d.history.entry.Overrides = next
	d.Result.Overrides = next.Lines()
	return d.writer.Records.SetOverrides(ctx, stack, next)
}
