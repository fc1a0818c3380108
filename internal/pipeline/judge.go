package pipeline

import (
	"context"
	"encoding/json"
	"time"

	"github.com/belay/belay/internal/guard"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/ledger"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/observe"
	"github.com/belay/belay/internal/seal"
	"github.com/belay/belay/internal/state"
)

// provingTime is how long the cluster gets to prove itself after an apply.
const provingTime = 5 * time.Second

// Observed is the evidence of how an apply has ended.
type Observed struct {
	guard.Apply
	// State has the engine's own entries for what it applied.
	State *state.State
	// Outputs holds a program's stack outputs, with secrets masked.
	Outputs map[string]json.RawMessage

	records ledger.Records
	// ownsState is set if the engine has kept track of what it created.
	ownsState bool
	// last is the proposal's Last.
	last bool
}

// Observe looks at the cluster after an apply.
func (p Pipeline) Observe(ctx context.Context, executed Executed) (Observed, error) {
	records := executed.means.Records
	if executed.Look == nil {
		p.Log.Phase("record")
		if err := p.Target.ProveWithin(ctx, records, provingTime); err != nil {
			return Observed{}, err
		}
	}

	if executed.notStarted {
		return p.look(ctx, Observed{State: records.State, records: records, ownsState: true, Apply: guard.Apply{Traffic: noTraffic{}}})
	}

	account, err := executed.Proposal.Work.Account(ctx, executed.means, executed.Execution)
	if err != nil {
		return Observed{}, err
	}
	o := Observed{State: account.State, Outputs: account.Outputs, records: records, ownsState: account.OwnsState,
		last: executed.Proposal.Last, Apply: guard.Apply{Claims: account.Claims, Traffic: executed.traffic()}}

	if executed.Look != nil {
		o.After, o.Rules = *executed.Look, executed.Proposal.Rules
		return o, nil
	}
	return p.look(ctx, o)
}

// Recover is observe and judge for a run that has died, from its journal. It returns the records to commit, or the same
// ones if no run has left anything undone.
func (p Pipeline) Recover(ctx context.Context, records ledger.Records) (ledger.Records, error) {
	if !p.Unfinished(records) {
		return records, nil
	}
	p.Log.Phase("recover")

	ownsState := records.Intent == nil || records.Intent.Engine.PID != 0
	observed, err := p.look(ctx, Observed{State: records.State, records: records, ownsState: ownsState})
	if err != nil {
		return records, err
	}
	return p.Settle(ctx, observed, guard.JudgeApply(observed.Apply))
}

// Unfinished reports whether an apply has not been judged. An external stack's are its owner's business.
func (p Pipeline) Unfinished(records ledger.Records) bool {
	if p.External || records.State == nil {
		return false
	}
	return records.Intent.IsApply() || len(records.State.Pending) > 0
}

// look completes the evidence with all that was announced or is declared, as it is now.
func (p Pipeline) look(ctx context.Context, o Observed) (_ Observed, err error) {
	if o.records.Intent != nil {
		o.Pending = o.records.Intent.Pending
	}
	if o.State, err = p.settleOperations(ctx, o.State, o.records.Key); err != nil {
		return o, err
	}

	o.After = p.Inventory(o.records)
	o.After.Entries = o.State.Resources()
	o.Rules = p.rules(o.After, o.State)
	client := p.Target.Client()
	if client == nil {
		return o, nil
	}

	targets, wanted, releases := lookFor(o.Apply)
	if o.After.Releases, _, err = observe.Releases(ctx, client, releases); err != nil {
		return o, err
	}
	if o.After, err = observe.Objects(ctx, client, o.After, targets); err != nil {
		return o, err
	}
	if o.Rules, err = observe.Autoscaled(ctx, client, o.Rules, wanted, o.After.Live); err != nil {
		return o, err
	}

	// The answers count only if they came from the stack's cluster.
	return o, p.Target.ProveWithin(ctx, o.records, 0)
}

// lookFor returns the objects to read, those of them that are declared, and the releases.
func lookFor(apply guard.Apply) (kube.Targets, map[object.Ref]*object.Object, []object.Ref) {
	targets, wanted, releases := kube.Targets{}, map[object.Ref]*object.Object{}, map[object.Ref]bool{}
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
func (p Pipeline) settleOperations(ctx context.Context, s *state.State, key *seal.Key) (*state.State, error) {
	var undecided []state.Operation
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
