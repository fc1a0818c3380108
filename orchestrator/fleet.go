package orchestrator

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/setting"
	"github.com/belay/belay/internal/report"
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/orchestrator/result"
)

// Order is how a Fleet follows the stacks' after lists, and the StackReferences in their states.
type Order int

// The orders.
const (
	// InOrder runs a stack once those that it comes after have succeeded, and skips it if one has not. It is for Deploy.
	InOrder Order = iota
	// InReverse runs a stack once those that come after it have succeeded. It is for Destroy.
	InReverse
	// Independently follows the order, but skips nothing.
	Independently
	// Offline is Independently for the verbs that need no backend: Validate, Render and Lock. It goes by the config alone, and
	// runs a pattern once, on a sample of its names.
	Offline
)

// Fleet runs one verb on every stack of a config, and on each that the backend has of a pattern.
// The zero value runs one stack at a time, in order.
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
	isInRange := f.Shard >= 0 && f.Shard < max(f.Shards, 1)
	if f.Shards < 0 || !isInRange {
		return nil, invalid("there is no shard %d of %d; they count from 0", f.Shard, f.Shards)
	}
	if err := cfg.Validate(); err != nil {
		return nil, err
	}

	members, err := f.gather(ctx, cfg, options)
	if err != nil {
		return nil, err
	}
	needs := f.needs(ctx, cfg, members)
	names := f.schedule(members, needs)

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
	if f.Order == InOrder {
		checkOrder(ctx, members)
	}

	reports := make([]*result.Report, len(names))
	for i, name := range names {
		reports[i] = members[name].report
	}
	return reports, nil
}

func (f Fleet) skips() bool { return f.Order == InOrder || f.Order == InReverse }

// gather returns the stacks by name. A pattern whose stacks cannot be listed stands for them, and fails.
func (f Fleet) gather(ctx context.Context, cfg *config.Config, options Options) (map[string]*fleetMember, error) {
	members := map[string]*fleetMember{}
	share := &fleetShare{id: rand.Text()}
	names := slices.Sorted(maps.Keys(cfg.Stacks))
	for i := 0; i < len(names); i++ {
		orchestrator, err := New(cfg, names[i], optionsOf(names[i], cfg, options))
		if err != nil {
			return nil, err
		}
		orchestrator.settings.fleet = share
		member := &fleetMember{name: names[i], orchestrator: orchestrator, done: make(chan struct{})}

		if orchestrator.settings.isPattern && f.Order != Offline {
			var existing []string
			if existing, member.trouble = f.expand(ctx, cfg, orchestrator.settings); member.trouble == nil {
				names = append(names, existing...)
				continue
			}
		}
		share.stacks = append(share.stacks, orchestrator.settings)
		members[member.name] = member
	}
	return members, nil
}

// expand returns the stacks of a pattern. It takes a new backend for the right one only if the config names a stack, whose
// own run then tells. A destroy would go by that stack alone.
func (f Fleet) expand(ctx context.Context, cfg *config.Config, pattern *settings) ([]string, error) {
	existing, err := stacksOf(ctx, pattern)
	if err != nil || len(existing) > 0 {
		return existing, err
	}

	isName := func(key string) bool { return !setting.IsPattern(key) }
	namesStack := slices.ContainsFunc(slices.Collect(maps.Keys(cfg.Stacks)), isName)
	if namesStack && f.Order != InReverse {
		return nil, nil
	}
	return nil, requireUsedBackend(ctx, pattern)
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
	// trouble, if set, is its error in the place of the verb's.
	trouble error
	// reads holds the members that its state has references to.
	reads       []string
	isScheduled bool

	report       *result.Report
	began, ended time.Time
	done         chan struct{}
}

// awaitNeeded waits for the needed stacks of this shard. It returns the first whose failure calls for a skip, or "".
func (f Fleet) awaitNeeded(members map[string]*fleetMember, needed []string) string {
	for _, name := range needed {
		other := members[name]
		if !other.isScheduled {
			continue
		}

		<-other.done
		succeeded := other.report.Error == nil && other.report.Outcome != result.Skipped
		if !succeeded && f.skips() {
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
		unrun := skipped(m.name, "")
		unrun.Outcome = result.Interrupted
		unrun.Error = &result.Error{Reason: result.ReasonInterrupted, Message: "the run was interrupted before this stack's turn"}
		return unrun
	}

	if m.trouble != nil {
		verb = func(o *Orchestrator, ctx context.Context) (*result.Report, error) {
			return o.do(ctx, report.Command{Verb: "status", ReadOnly: true}, func(context.Context, *session) error { return m.trouble })
		}
	}

	m.began = time.Now()
	ended, _ := verb(m.orchestrator, ctx) // The report holds the error.
	m.ended = time.Now()
	return ended
}

func skipped(name, why string) *result.Report {
	return &result.Report{
		Name: name, Outcome: result.Skipped, Summary: why, Changes: []result.Change{},
		Started: time.Now().UTC().Truncate(time.Second),
	}
}
