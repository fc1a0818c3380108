package run

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/policy"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/source"
)

// provingTime is how long the cluster gets to prove itself after an apply.
const provingTime = 5 * time.Second

// Observed is the evidence of how an apply has ended.
type Observed struct {
	// applies holds that of each site.
	applies map[*target.Site]policy.Apply
	// State has the engine's own entries for what it applied.
	State *checkpoint.State
	// Outputs holds a program's stack outputs, with secrets masked.
	Outputs map[string]json.RawMessage

	records stored.Stack
	// ownsState is set if the engine has kept track of what it created.
	ownsState bool
	// last is the proposal's Last.
	last bool
}

// Judged holds the judgement of each site, by its key.
type Judged map[string]policy.Judgement

// Judge compares each cluster with what was to be done there.
func (o Observed) Judge() Judged {
	judged := Judged{}
	for site, apply := range o.applies {
		judged[site.Key()] = policy.JudgeApply(apply)
	}
	return judged
}

// Result says what became of a change.
func (j Judged) Result(c *plan.Change) policy.Result { return j[c.Site].Result(c) }

// Err returns nil if each cluster is as declared.
func (j Judged) Err() error {
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(j)) {
		errs = append(errs, j[key].Err())
	}
	return errors.Join(errs...)
}

// Observe looks at the cluster after an apply.
func (p Pipeline) Observe(ctx context.Context, executed Executed) (Observed, error) {
	records := executed.outfit.records
	if executed.Look == nil {
		p.Log.Phase("record")
		if err := p.Target.ProveWithin(ctx, records, provingTime); err != nil {
			return Observed{}, err
		}
	}

	home := p.Target.Home()
	o := Observed{State: records.State, records: records, ownsState: true, applies: map[*target.Site]policy.Apply{}}
	if executed.notStarted {
		o.applies[home] = policy.Apply{Traffic: noTraffic{}}
		return p.look(ctx, o)
	}

	o.last = executed.Proposal.Last
	for _, part := range executed.Proposal.Parts() {
		account, err := executed.account(ctx, part.Site)
		if err != nil {
			return Observed{}, err
		}
		o.State, o.Outputs, o.ownsState = account.State, account.Outputs, account.OwnsState
		o.records.Key = cmp.Or(account.Key, records.Key)
		o.applies[part.Site] = policy.Apply{Claims: account.Claims, Traffic: executed.outfit.traffic(part.Site)}
	}

	if executed.Look != nil {
		apply := o.applies[home]
		apply.After, apply.Rules = *executed.Look, executed.Proposal.Rules
		o.applies[home] = apply
		return o, nil
	}
	return p.look(ctx, o)
}

func (e Executed) account(ctx context.Context, site *target.Site) (source.Account, error) {
	means, err := e.outfit.on(site)
	if err != nil {
		return source.Account{}, err
	}
	return e.Proposal.Work.Account(ctx, means, e.On(site))
}

// Recover is observe and judge for a run that has died, from its journal. It returns the records to commit, or the same
// ones if no run has left anything undone.
func (p Pipeline) Recover(ctx context.Context, records stored.Stack) (stored.Stack, error) {
	if !p.Unfinished(records) {
		return records, nil
	}
	p.Log.Phase("recover")

	ownsState := records.Journal == nil || records.Journal.Engine.PID != 0
	observed, err := p.look(ctx,
		Observed{State: records.State, records: records, ownsState: ownsState || p.Project, applies: map[*target.Site]policy.Apply{}})
	if err != nil {
		return records, err
	}
	return p.Settle(ctx, observed, observed.Judge())
}

// Unfinished reports whether an apply has not been judged. An external stack's are its owner's business.
func (p Pipeline) Unfinished(records stored.Stack) bool {
	if p.External || records.State == nil {
		return false
	}
	return records.Journal.IsApply() || len(records.State.Pending) > 0
}

// look completes the evidence with all that was announced or is declared, as it is now.
func (p Pipeline) look(ctx context.Context, o Observed) (_ Observed, err error) {
	if o.State, err = p.settleOperations(ctx, o.State, o.records.Key); err != nil {
		return o, err
	}

	left := o.records
	left.State = o.State
	for _, site := range p.Target.Parts() {
		if o.applies[site], err = p.lookAt(ctx, site.Client, site.View(left), o.applies[site]); err != nil {
			return o, err
		}
	}
	if len(p.Target.Sites()) == 0 {
		return o, nil
	}

	// The answers count only if they came from the stack's clusters.
	return o, p.Target.ProveWithin(ctx, o.records, 0)
}

func (p Pipeline) lookAt(
	ctx context.Context, client *cluster.Client, left stored.Stack, a policy.Apply,
) (_ policy.Apply, err error) {
	if left.Journal != nil {
		a.Pending = slices.Concat(left.Journal.Pending, a.Late)
	}
	a.After = p.Inventory(left)
	a.Rules = p.rules(a.After, left.State)
	if client == nil {
		return a, nil
	}

	targets, wanted, releases := lookFor(a)
	if a.After.Releases, _, err = observe.Releases(ctx, client, releases); err != nil {
		return a, err
	}
	if a.After, err = observe.Objects(ctx, client, a.After, targets); err != nil {
		return a, err
	}

	a.Rules, err = observe.Autoscaled(ctx, client, a.Rules, wanted, a.After.Live)
	return a, err
}

// lookFor returns the objects to read, those of them that are declared, and the releases.
func lookFor(apply policy.Apply) (cluster.Targets, map[object.Ref]*object.Object, []object.Ref) {
	targets, wanted, releases := cluster.Targets{}, map[object.Ref]*object.Object{}, map[object.Ref]bool{}
	for _, pending := range apply.Pending {
		if pending.Ref.IsRelease() {
			releases[pending.Ref] = true
		} else {
			targets[pending.Ref] = pending.Version
		}
	}

	for _, declared := range apply.Declared {
		if declared.Ref.IsRelease() {
			releases[declared.Ref] = true
		} else {
			targets[declared.Ref], wanted[declared.Ref] = declared.Object().GroupVersionKind().Version, declared.Object()
		}
	}
	return targets, wanted, object.Sorted(releases)
}

// settleOperations deals with the engine's own record of unfinished operations. Only a create can orphan anything;
// the next refresh shows how the others ended.
func (p Pipeline) settleOperations(ctx context.Context, s *checkpoint.State, key *seal.Key) (*checkpoint.State, error) {
	var undecided []checkpoint.Operation
	for _, op := range s.Pending {
		if op.Type != "creating" || !op.Resource.IsResource() {
			continue
		}
		if !p.Target.Knows(op.Resource) {
			p.Log.Warn("belay cannot tell whether %s was created; look for it, then clear it with `pulumi refresh`", op.Resource.URN)
			undecided = append(undecided, op)
			continue
		}

		id, err := p.Target.PendingID(ctx, op.Resource, key)
		if err != nil {
			return nil, err
		}
		entry := op.Created(id)
		exists, err := p.Target.Exists(ctx, entry)
		if err != nil {
			return nil, err
		}
		if exists {
			s = s.Superseded(entry).With(entry)
		}
	}
	return s.WithPending(undecided), nil
}
