package orchestrator

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/orchestrator/result"
)

// graph gives the stacks that each one waits for.
type graph map[string][]string

// reaches reports whether one stack waits for another, at any remove.
func (g graph) reaches(from, to string) bool {
	seen := map[string]bool{}
	for queue := []string{from}; len(queue) > 0; queue = queue[1:] {
		if !seen[queue[0]] {
			seen[queue[0]] = true
			queue = append(queue, g[queue[0]]...)
		}
	}
	return seen[to]
}

func (g graph) reversed() graph {
	reversed := graph{}
	for _, name := range slices.Sorted(maps.Keys(g)) {
		for _, first := range g[name] {
			reversed[first] = append(reversed[first], name)
		}
	}
	return reversed
}

// needs goes by after, and then by the references as far as they make no circle with that, or with each other.
func (f Fleet) needs(ctx context.Context, cfg *config.Config, members map[string]*fleetMember) graph {
	names := slices.Sorted(maps.Keys(members))
	declaredAs := map[string][]string{}
	for _, name := range names {
		key := members[name].orchestrator.settings.declaredAs
		declaredAs[key] = append(declaredAs[key], name)
	}

	needs := graph{}
	for _, name := range names {
		for _, first := range cfg.Stacks[members[name].orchestrator.settings.declaredAs].After {
			needs[name] = append(needs[name], declaredAs[first]...)
		}
	}

	// A shard that skips nothing has no use for the other shards' states.
	isUnsharded := f.Order == Independently && f.Shards == 0
	if f.skips() || isUnsharded {
		readReferences(ctx, members, f.skips())
	}
	for _, name := range names {
		for _, first := range members[name].reads {
			if !needs.reaches(first, name) {
				needs[name] = append(needs[name], first)
			}
		}
	}

	if f.Order == InReverse {
		return needs.reversed()
	}
	return needs
}

// readReferences notes which members read which. If the order matters, one whose state cannot be read must not run.
func readReferences(ctx context.Context, members map[string]*fleetMember, orderMatters bool) {
	byName := map[checkpoint.Name]string{}
	for name, member := range members {
		if stack := member.orchestrator.settings; mayHaveReferences(stack.stack) || stack.stack.GKE != nil {
			byName[stack.name] = name
		}
	}
	if len(byName) < 2 {
		return
	}

	var reads errgroup.Group
	reads.SetLimit(parallelPeeks)
	for _, member := range members {
		if member.trouble != nil || !mayHaveReferences(member.orchestrator.settings.stack) {
			continue
		}
		reads.Go(func() error {
			member.readReferences(ctx, byName, orderMatters)
			return nil
		})
	}
	_ = reads.Wait() // Each has its own error.
}

func (m *fleetMember) readReferences(ctx context.Context, byName map[checkpoint.Name]string, orderMatters bool) {
	references, err := referencesOf(ctx, m.orchestrator.settings)
	if orderMatters && fault.Is(err, fault.Backend) { // The verb itself meets any other cause, and has the better hint.
		m.trouble = fmt.Errorf("cannot tell which stacks go first: %w", err)
	}

	m.reads = nil
	for _, reference := range references {
		if name, isMember := byName[reference.To]; isMember && name != m.name {
			m.reads = append(m.reads, name)
		}
	}
}

// schedule returns this shard's stacks, each after those that it waits for.
func (f Fleet) schedule(members map[string]*fleetMember, needs graph) (ordered []string) {
	names := slices.Sorted(maps.Keys(members))
	seen := map[string]bool{}
	var visit func(string)
	visit = func(name string) {
		if seen[name] {
			return
		}
		seen[name] = true
		for _, needed := range needs[name] {
			visit(needed)
		}
		if position, _ := slices.BinarySearch(names, name); f.Shards == 0 || position%f.Shards == f.Shard {
			members[name].isScheduled = true
			ordered = append(ordered, name)
		}
	}
	for _, name := range names {
		visit(name)
	}
	return ordered
}

// checkOrder fails a stack that has read another's outputs before that changed them. Only its first deploy with that reference
// can, or one in a circle.
func checkOrder(ctx context.Context, members map[string]*fleetMember) {
	hasNewOutputs := func(m *fleetMember) bool {
		hasSucceeded := m.report != nil && m.report.Error == nil
		return hasSucceeded && len(m.report.OutputChanges) > 0
	}
	if !slices.ContainsFunc(slices.Collect(maps.Values(members)), hasNewOutputs) {
		return
	}

	readReferences(ctx, members, false)
	for _, member := range members {
		if member.report == nil || member.report.Outcome != result.OK {
			continue
		}
		isLate := func(name string) bool { return hasNewOutputs(members[name]) && members[name].ended.After(member.began) }
		if i := slices.IndexFunc(member.reads, isLate); i >= 0 {
			member.report.Outcome = result.Failed
			member.report.Error = &result.Error{Reason: result.ReasonNotAsDeclared,
				Message: fmt.Sprintf("it reads the outputs of %s, and was deployed before those changed", member.reads[i]),
				Hint:    "Its state now has that reference, so run the command again. To have the order on a first deploy, use after."}
		}
	}
}
