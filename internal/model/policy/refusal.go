package policy

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fault"
)

// Violation is one rule that a plan or a refresh breaks.
type Violation struct {
	Reason  fault.Reason
	Message string
	// Needed is the budget that would let a refresh through, or 0 if none would.
	Needed int
}

// Refusal is why the gate refuses a change set.
type Refusal struct {
	// Violations has the gravest first.
	Violations []Violation
	// Needs is what would let the set through, unless Final is set: then no flag does.
	Needs Allow
	Final bool

	// protected holds the entries that only the state's own protection keeps.
	protected []string
	// losesVolumes is set if claims would go, and their volumes are not to be kept.
	losesVolumes bool
}

// Err words a refusal, with the next step.
func (r *Refusal) Err() *fault.Error {
	var messages []string
	for _, violation := range r.Violations {
		messages = append(messages, violation.Message)
	}

	reason := r.Violations[0].Reason
	err := fault.New(reason, "%s", strings.Join(messages, "\n"))
	switch {
	case !r.Final && reason == fault.MayHaveMoved:
		return err.WithHint("Give the run what the warnings say that those workloads need. If nothing has moved, run %s.",
			fault.Retry(r.Needs.Flags()...))
	case !r.Final && r.losesVolumes:
		return err.WithHint("If that is meant, run %s. Add --keep-volumes, and an undo can bring the claims' data back.",
			fault.Retry(r.Needs.Flags()...))
	case !r.Final:
		return err.WithHint("If that is meant, run %s.", fault.Retry(r.Needs.Flags()...))
	case reason == fault.StalePlan:
		return err.WithHint("See what is left to do with %s.", fault.Run("plan"))
	case reason == fault.ForeignNamespace:
		return err.WithHint("No flag allows this. Correct their namespace, or add it to guards.namespaces, then run %s.",
			fault.Retry())
	case reason == fault.OtherStack:
		return err.WithHint("Take them out of one of the two stacks. To move them here, forget them there, then run %s.",
			fault.Retry("--adopt", "--force-conflicts"))
	case reason == fault.Protected && len(r.protected) > 0:
		names := slices.Compact(slices.Sorted(slices.Values(r.protected)))
		return err.WithHint("No flag allows this. Keep it as it is, or lift the protection with Pulumi. "+
			"To leave it where it is and stop managing it, run %s.", fault.Run("forget", names...))
	default:
		return err.WithHint("No flag allows this. Keep it, or stop declaring what would go, then run %s.", fault.Retry())
	}
}
