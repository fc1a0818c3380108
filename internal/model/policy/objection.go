package policy

import (
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/base/fault"
)

// Refusal words an objection, with the next step.
func (o *Objection) Refusal() *fault.Error {
	var messages []string
	for _, verdict := range o.Verdicts {
		messages = append(messages, verdict.Message)
	}

	reason := o.Verdicts[0].Reason
	refusal := fault.New(reason, "%s", strings.Join(messages, "\n"))
	switch {
	case !o.Final:
		return refusal.WithHint("If that is meant, run %s.", fault.Retry(o.Needs.Flags()...))
	case reason == fault.StalePlan:
		return refusal.WithHint("See what is left to do with %s.", fault.Run("plan"))
	case reason == fault.ForeignNamespace:
		return refusal.WithHint("No flag allows this. Correct their namespace, or add it to guards.namespaces, then run %s.",
			fault.Retry())
	case reason == fault.OtherStack:
		return refusal.WithHint("Take them out of one of the two stacks. To move them here, forget them there, then run %s.",
			fault.Retry("--adopt", "--force-conflicts"))
	case reason == fault.Protected && len(o.protected) > 0:
		names := slices.Compact(slices.Sorted(slices.Values(o.protected)))
		return refusal.WithHint("No flag allows this. Keep it as it is, or lift the protection with Pulumi. "+
			"To leave it where it is and stop managing it, run %s.", fault.Run("forget", names...))
	default:
		return refusal.WithHint("No flag allows this. Keep it, or stop declaring what would go, then run %s.", fault.Retry())
	}
}

// Flags returns the flags that would allow as much.
func (a Allow) Flags() []string {
	var flags []string
	if a.MaxDeletes > 0 {
		flags = append(flags, "--max-deletes", strconv.Itoa(a.MaxDeletes))
	}
	for _, ref := range a.Delete {
		if !slices.Contains(flags, ref.String()) {
			flags = append(flags, "--allow-delete", ref.String())
		}
	}
	if a.Adopt {
		flags = append(flags, "--adopt")
	}
	if a.ForceConflicts {
		flags = append(flags, "--force-conflicts")
	}
	return flags
}
