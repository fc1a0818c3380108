package run

import (
	"slices"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/plan"
)

// leaveOutUnseen takes out of a plan what it would say of the Secrets that the account may not read, which a scan does not find.
func leaveOutUnseen(p *plan.Plan, unseen *cluster.Unseen) {
	for _, part := range p.Parts {
		part.Changes = slices.DeleteFunc(part.Changes, func(c *plan.Change) bool { return c.Ref.IsSecret() && unseen.Has(c.Ref) })
	}
	p.Missing = slices.DeleteFunc(p.Missing, func(e checkpoint.Entry) bool { return unseen.Has(e.Ref) })
}

// refuseIfUnseen keeps a report that lacks anything from passing for a whole one. Drift is an alarm by itself.
func refuseIfUnseen(r *Run) error {
	unseen := r.Unseen.All()
	r.Result.Unseen = unseen
	switch {
	case len(unseen) == 0:
		return nil
	case r.Result.Drifted:
		r.User.Warn("the account may not read these, so they may have drifted too:%s", text.Bullets(unseen))
		return nil
	default:
		return fault.New(fault.Permissions, "the account may not read these, so the report says nothing of them:%s\nAll else: %s",
			text.Bullets(unseen), r.Result.Summary).
			WithHint("For a whole report, run %s with an account that may get and list Secrets.", fault.Retry())
	}
}
