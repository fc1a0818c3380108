package orchestrator

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/source/helm"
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
func (f Fleet) Run(
	ctx context.Context, cfg *config.Config, options Options, verb func(*Orchestrator, context.Context) (*result.Report, error),
) ([]*result.Report, error) {
	if f.Shards < 0 || f.Shard < 0 || f.Shard >= max(f.Shards, 1) {
		return nil, invalid("there is no shard %d of %d; they count from 0", f.Shard, f.Shards)
	}
	if err := cfg.Validate(); err != nil {
		return nil, err
	}

	names, needs := f.schedule(cfg)
	members := map[string]*fleetMember{}
	share := &fleetShare{id: rand.Text()}
	for _, name := range names {
		orchestrator, err := New(cfg, name, optionsOf(name, cfg, options))
		if err != nil {
			return nil, err
		}
		orchestrator.settings.fleet = share
		share.stacks = append(share.stacks, orchestrator.settings)
		members[name] = &fleetMember{name: name, orchestrator: orchestrator, done: make(chan struct{})}
	}

	slots := make(chan struct{}, max(f.Parallel, 1))
	var running sync.WaitGroup
	for _, name := range names {
		member := members[name]
		running.Go(func() {
			defer close(member.done)

			if failed := f.awaitNeeded(members, needs[name]); failed != "" {
				member.report = skipped(name, "the stack "+failed+" did not succeed")
				return
			}
			member.report = member.takeTurn(ctx, slots, verb)
		})
		if f.Parallel <= 1 {
			<-member.done
		}
	}
	running.Wait()

	reports := make([]*result.Report, len(names))
	for i, name := range names {
		reports[i] = members[name].report
	}
	return reports, nil
}

// optionsOf leaves out the variables that only other stacks have.
func optionsOf(stack string, cfg *config.Config, options Options) Options {
	options.Vars = maps.Clone(options.Vars)
	own := cfg.VarsOf(stack)
	for other := range cfg.Stacks {
		for name := range cfg.Stacks[other].Vars {
			if _, has := own[name]; !has {
				delete(options.Vars, name)
			}
		}
	}
	return options
}

// fleetShare is what the stacks in one run of a Fleet have in common.
type fleetShare struct {
	// id marks the revisions of the run.
	id       string
	stacks   []*settings
	indexes  helm.Indexes
	lockFile sync.Mutex
	earlier  earlierBatch

	passphraseFile passphraseFile
}

// fleetMember is one stack in a run of a Fleet. Its report may be read once done is closed.
type fleetMember struct {
	name         string
	orchestrator *Orchestrator
	report       *result.Report
	done         chan struct{}
}

// awaitNeeded waits for the needed stacks of this shard. It returns the first whose failure calls for a skip, or "".
func (f Fleet) awaitNeeded(members map[string]*fleetMember, needed []string) string {
	for _, name := range needed {
		other := members[name]
		if other == nil {
			continue
		}

		<-other.done
		succeeded := other.report.Error == nil && other.report.Outcome != result.Skipped
		if !succeeded && f.Order != Independently {
			return name
		}
	}
	return ""
}

// takeTurn runs the verb once a slot is free.
func (m *fleetMember) takeTurn(
	ctx context.Context, slots chan struct{}, verb func(*Orchestrator, context.Context) (*result.Report, error),
) *result.Report {
	slots <- struct{}{}
	defer func() { <-slots }()

	if ctx.Err() != nil {
		report := skipped(m.name, "")
		report.Outcome = result.Interrupted
		report.Error = &result.Error{Reason: result.ReasonInterrupted, Message: "the run was interrupted before this stack's turn"}
		return report
	}

	report, _ := verb(m.orchestrator, ctx) // The report holds the error.
	return report
}

func skipped(name, why string) *result.Report {
	return &result.Report{
		Name: name, Outcome: result.Skipped, Summary: why, Changes: []result.Change{},
		Started: time.Now().UTC().Truncate(time.Second),
	}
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
