package orchestrator

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/drift"
	"github.com/belay/belay/internal/guard"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/plan"
	"github.com/belay/belay/orchestrator/result"
	"github.com/belay/belay/preflight"
)

// Allow widens the guards for one run. The zero value allows only what the config does.
type Allow struct {
	// MaxShrink and MaxDeletes, if set, take the place of the stack's budgets.
	MaxShrink  config.Budget `json:"maxShrink,omitempty"`
	MaxDeletes config.Budget `json:"maxDeletes,omitempty"`
	// Delete names the objects that may go although they hold data, each as Kind/[namespace/]name.
	Delete []string `json:"delete,omitempty"`
	// Adopt takes over objects and releases that exist already.
	Adopt bool `json:"adopt,omitempty"`
	// ForceConflicts takes fields from other managers.
	ForceConflicts bool `json:"forceConflicts,omitempty"`
}

func (a Allow) flags() []string {
	var flags []string
	if a.MaxShrink != "" {
		flags = append(flags, "--max-shrink", string(a.MaxShrink))
	}
	if a.MaxDeletes != "" {
		flags = append(flags, "--max-deletes", string(a.MaxDeletes))
	}
	for _, name := range a.Delete {
		flags = append(flags, "--allow-delete", name)
	}
	if a.Adopt {
		flags = append(flags, "--adopt")
	}
	if a.ForceConflicts {
		flags = append(flags, "--force-conflicts")
	}
	return flags
}

// take checks what the caller allows, and makes it this run's.
func (r *run) take(allow Allow) (err error) {
	for name, budget := range map[string]config.Budget{"--max-shrink": allow.MaxShrink, "--max-deletes": allow.MaxDeletes} {
		if _, err := budget.Of(0); err != nil {
			return result.Errorf(result.ReasonInput, "%s: %v", name, err)
		}
	}
	if r.mayDelete, err = parseRefs(allow.Delete); err == nil {
		r.allow, r.again = allow, allow.flags()
	}
	return err
}

func parseRefs(names []string) ([]object.Ref, error) {
	refs := make([]object.Ref, len(names))
	for i, name := range names {
		var err error
		if refs[i], err = object.ParseRef(name); err != nil {
			return nil, result.Errorf(result.ReasonInput, "%v", err)
		}
	}
	return refs, nil
}

func (r *run) planInput() plan.Input {
	return plan.Input{Client: r.client(), Workloads: r.workloads, Tracked: r.state.Resources(), Baseline: r.baseline, Rules: r.rules(), Redactor: r.redactor}
}

func (r *run) rules() drift.Rules {
	rules := drift.Rules{Manager: r.manager()}
	for _, rule := range r.stack.Ignore {
		ignore := drift.Ignore{Kind: rule.Kind, Namespace: rule.Namespace, Name: rule.Name}
		for _, field := range rule.Fields {
			pattern, _ := object.ParsePattern(field) // The config has been validated.
			ignore.Fields = append(ignore.Fields, pattern)
		}
		rules.Ignore = append(rules.Ignore, ignore)
	}
	return rules
}

// gate puts a plan in the report, and returns nil if it may be applied.
func (r *run) gate(ctx context.Context, p *plan.Plan) error {
	r.record(p)
	allow := guard.Allow{MaxDeletes: math.MaxInt, Delete: r.mayDelete, Adopt: r.allow.Adopt, ForceConflicts: r.allow.ForceConflicts}
	if r.report.Command != "destroy" {
		allow.MaxDeletes, _ = cmp.Or(r.allow.MaxDeletes, r.stack.Guards.MaxDeletes).Of(p.Size) // Both have been checked.
	}
	if objection := guard.Gate(p.ForGate(), p.Declared, allow); objection != nil {
		return r.refusal(objection)
	}
	if r.lease == nil || r.client() == nil {
		return nil
	}
	return preflight.Permissions(ctx, r.client(), p.Needs())
}

// record lets a later word on an object take the place of an earlier one, from the refresh or a round before.
func (r *run) record(p *plan.Plan) {
	changes, planned := p.Changes(), map[object.Ref]bool{}
	refOf := func(c result.Change) object.Ref {
		return object.Ref{Group: c.Group, Kind: c.Kind, Namespace: c.Namespace, Name: c.Name}
	}
	for _, change := range changes {
		planned[refOf(change)] = true
		r.spare(refOf(change))
	}
	r.report.Changes = append(slices.DeleteFunc(r.report.Changes, func(c result.Change) bool { return planned[refOf(c)] }), changes...)
	for _, name := range p.Namespaces {
		r.warn("the namespace %s is not declared; deploy creates it, and leaves it there for good", name)
	}
}

func (r *run) refusal(objection *guard.Objection) error {
	var messages []string
	for _, verdict := range objection.Verdicts {
		messages = append(messages, verdict.Message)
	}
	reason := objection.Verdicts[0].Reason
	refusal := result.Errorf(reason, "%s", strings.Join(messages, "\n"))
	switch {
	case objection.Final && reason == result.ReasonOtherStack:
		return refusal.WithHint("Take them out of one of the two stacks. To move them here, `belay forget` them there, then run %s.",
			r.retry(Allow{Adopt: !r.allow.Adopt, ForceConflicts: !r.allow.ForceConflicts}.flags()...))
	case objection.Final:
		return refusal.WithHint("No flag allows this. Keep it, or stop declaring what would go, then run %s.", r.retry())
	}
	needs := Allow{Adopt: objection.Needs.Adopt, ForceConflicts: objection.Needs.ForceConflicts}
	if n := objection.Needs.MaxDeletes; n > 0 {
		needs.MaxDeletes = config.Budget(strconv.Itoa(n))
	}
	for _, ref := range objection.Needs.Delete {
		needs.Delete = append(needs.Delete, ref.String())
	}
	return refusal.WithHint("If that is meant, run %s.", r.retry(needs.flags()...))
}

// tally words the changes, as "2 to create, 1 to delete" or, once done, "2 created, 1 deleted".
func (r *run) tally(done bool) string {
	counts := map[result.Op]int{}
	for _, change := range r.report.Changes {
		counts[change.Op]++
	}
	var parts []string
	for _, words := range [][2]string{{"create", "created"}, {"adopt", "adopted"}, {"update", "updated"}, {"replace", "replaced"},
		{"delete", "deleted"}, {"drop", "dropped"}, {"restore", "restored"}} {
		if n := counts[result.Op(words[0])]; n > 0 && done {
			parts = append(parts, fmt.Sprintf("%d %s", n, words[1]))
		} else if n > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", n, words[0]))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "no changes")
}
