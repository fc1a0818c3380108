package orchestrator

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/config"
	"github.com/belay/belay/orchestrator/result"
)

// Order is how a Fleet follows the stacks' after lists.
type Order int

// The orders.
const (
	// InOrder runs a stack once those that it comes after have succeeded, and skips it if one has not. It is for Deploy.
	InOrder Order = iota
	// InReverse runs a stack once those that come after it have succeeded. It is for Destroy.
	InReverse
	// Independently follows the order, but skips nothing.
	Independently
)

// Fleet runs one verb on every stack of a config. The zero value runs one stack at a time, in order.
type Fleet struct {
	Order Order
	// Parallel is the number of stacks that run at once.
	Parallel int
	// With Shards set, only every Shards-th stack by name is run, from the Shard-th, counting from 0.
	Shard, Shards int
}

// Run calls verb for each stack, and returns the reports in the order in which a run with no parallelism would start them.
func (f Fleet) Run(ctx context.Context, cfg *config.Config, options Options, verb func(*Orchestrator, context.Context) (*result.Report, error)) ([]*result.Report, error) {
	if f.Shards < 0 || f.Shard < 0 || f.Shard >= max(f.Shards, 1) {
		return nil, result.Errorf(result.ReasonInput, "there is no shard %d of %d; they count from 0", f.Shard, f.Shards)
	}
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	names, needs := f.schedule(cfg)
	type member struct {
		orchestrator *Orchestrator
		report       *result.Report
		done         chan struct{}
	}
	members := map[string]*member{}
	for _, name := range names {
		orchestrator, err := New(cfg, name, options)
		if err != nil {
			return nil, err
		}
		members[name] = &member{orchestrator: orchestrator, done: make(chan struct{})}
	}
	slots := make(chan struct{}, max(f.Parallel, 1))
	var running sync.WaitGroup
	for _, name := range names {
		m := members[name]
		running.Go(func() {
			defer close(m.done)
			for _, needed := range needs[name] {
				if other := members[needed]; other != nil {
					if <-other.done; f.Order != Independently && (other.report.Error != nil || other.report.Outcome == result.Skipped) {
						m.report = skipped(name, "the stack "+needed+" did not succeed")
						return
					}
				}
			}
			slots <- struct{}{}
			defer func() { <-slots }()
			if ctx.Err() != nil {
				m.report = skipped(name, "")
				m.report.Outcome, m.report.Error = result.Interrupted, result.Errorf(result.ReasonInterrupted, "the run was interrupted before this stack's turn")
				return
			}
			m.report, _ = verb(m.orchestrator, ctx) // The report holds the error.
		})
		if f.Parallel <= 1 {
			<-m.done
		}
	}
	running.Wait()
	reports := make([]*result.Report, len(names))
	for i, name := range names {
		reports[i] = members[name].report
	}
	return reports, nil
}

func skipped(name, why string) *result.Report {
	return &result.Report{Name: name, Outcome: result.Skipped, Summary: why, Changes: []result.Change{}, Started: time.Now().UTC().Truncate(time.Second)}
}

// schedule returns this shard's stacks, each after those that it waits for.
func (f Fleet) schedule(cfg *config.Config) (ordered []string, needs map[string][]string) {
	names := slices.Sorted(maps.Keys(cfg.Stacks))
	needs = map[string][]string{}
	for _, name := range names {
		for _, first := range cfg.Stacks[name].After {
			if f.Order == InReverse {
				needs[first] = append(needs[first], name)
			} else {
				needs[name] = append(needs[name], first)
			}
		}
	}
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
			ordered = append(ordered, name)
		}
	}
	for _, name := range names {
		visit(name)
	}
	return ordered, needs
}
