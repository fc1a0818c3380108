package run

import (
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// checkProtections finds the rules that can cover nothing. One may be for an operator or a workload that this stack lacks,
// so only a kind in kubectl's spelling is an error.
func checkProtections(r *Run, p *plan.Plan) error {
	if len(r.Guards.Protections) == 0 {
		return nil
	}
	served, examples := kindsOf(r.Target, p)
	workloads := slices.Concat(r.Guards.Workloads, p.Parts[0].Inventory.Baseline.Workloads())

	for _, rule := range r.Guards.Protections {
		if rule.Workload != "" && !slices.ContainsFunc(workloads, func(name string) bool { return object.Glob(rule.Workload, name) }) {
			r.User.Warn("guards.protect: the stack has no workload %q%s", rule.Workload, text.DidYouMean(rule.Workload, workloads))
		}
		if rule.Kind == "" || slices.ContainsFunc(examples, func(ref object.Ref) bool { return ref.IsOfKind(rule.Kind) }) {
			continue
		}
		if i := slices.IndexFunc(served, func(kind cluster.Kind) bool { return kind.IsCalled(rule.Kind) }); i >= 0 {
			return fault.New(fault.Input, "guards.protect: %q is not a kind, so its rule would protect nothing; write %s",
				rule.Kind, served[i].GroupKind)
		}
		r.User.Warn("guards.protect: neither the cluster nor the stack has a kind %q, so its rule protects nothing", rule.Kind)
	}
	return nil
}

// kindsOf returns those that the stack's clusters serve, and a Ref of each that they or the stack have.
func kindsOf(clusters *target.Target, p *plan.Plan) (served []cluster.Kind, examples []object.Ref) {
	for _, part := range p.Parts {
		examples = slices.AppendSeq(examples, maps.Keys(part.Declared))
		examples = slices.AppendSeq(examples, maps.Keys(part.Inventory.Entries))
		if client := clusters.Part(part.Cluster).Client; client != nil {
			served = slices.AppendSeq(served, maps.Values(client.API().Kinds))
		}
	}

	slices.SortFunc(served, func(a, b cluster.Kind) int { return strings.Compare(a.Group, b.Group) })
	for _, kind := range served {
		examples = append(examples, object.Ref{Group: kind.Group, Kind: kind.Kind})
	}
	return served, examples
}
