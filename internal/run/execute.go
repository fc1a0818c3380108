package run

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/policy"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/store"
)

// Journal makes it safe for an apply to die, and returns the records that it starts from. verb is for the snapshot.
func (p Pipeline) Journal(
	ctx context.Context, storage *store.Writer, records stored.Stack, proposal *source.Proposal, verb string,
) (stored.Stack, error) {
	if proposal.Idle {
		return records, nil
	}
	p.Log.Phase("snapshot")
	records, err := storage.WithKey(ctx, records)
	if err != nil {
		return records, err
	}

	records.State = p.forEngine(records.State, records.Key)
	if proposal.Prepare != nil {
		records.State = proposal.Prepare(records.State)
	}
	records.Identity = p.Target.Bind(records.Identity)
	records.Journal = &stored.Journal{Pending: proposal.Whole().Pending()}
	return storage.Journal(ctx, records, "before "+verb)
}

// Executed is a proposal that has been worked on, and not yet judged.
type Executed struct {
	source.Execution
	Proposal *source.Proposal
	outfit   *outfit
	// notStarted is set if the source never got to work, and so has nothing to account for.
	notStarted bool
}

// Unjudged returns what can be said of each change without a look at the cluster.
func (e Executed) Unjudged() Judged {
	judged := Judged{}
	for _, part := range e.Proposal.Parts() {
		on := e.On(part.Site)
		judged[part.Site.Key()] = policy.Unjudged(policy.Claims{Done: on.Done, Failed: on.Failed}, e.outfit.traffic(part.Site))
	}
	return judged
}

// Wrote reports whether any change may have reached a cluster, or another cloud, whose requests belay does not see.
func (e Executed) Wrote() bool {
	inCloud := func(c *plan.Change) bool { return c.Ref.IsCloud() && c.Op != plan.Drop }
	return e.outfit.wrote() || slices.ContainsFunc(e.Proposal.Changes, inCloud)
}

// Execute has the source make its changes, through clients that write only what the permits name, and only while the
// lease is held. It returns once what was deleted has gone, or the time for that is up.
func (p Pipeline) Execute(
	ctx context.Context, store *store.Writer, records stored.Stack, proposal *source.Proposal, permits Permits,
) Executed {
	if proposal.Idle {
		p.Log.Phase("wait")
	} else {
		p.Log.Phase("apply")
	}

	executed := Executed{Proposal: proposal, outfit: p.newOutfit(store, records, permits)}
	means, err := executed.outfit.on(proposal.Site)
	if err != nil {
		executed.Err, executed.notStarted = err, true
		return executed
	}

	executed.Execution = proposal.Work.Execute(ctx, means)
	for _, site := range executed.Emptied {
		p.Target.RetireIfGone(ctx, site)
	}

	var refused []policy.Write
	for _, part := range proposal.Parts() {
		for _, write := range executed.outfit.blocked(part.Site) {
			executed.On(part.Site).Failed[write.Ref], refused = true, append(refused, write)
		}
	}

	// Helm carries on after a delete that fails, so the engine may not have noticed.
	executed.Err = cmp.Or(blocked(refused), executed.Err)
	for _, part := range proposal.Parts() {
		if executed.Err == nil && part.Site.Client != nil {
			p.awaitDeletes(ctx, part.Site.Client, part.Set)
		}
	}
	return executed
}

// blocked returns the refusal for writes that the permit has not admitted, or nil.
func blocked(writes []policy.Write) error {
	var lines []string
	var named policy.Allow
	for _, write := range writes {
		if write.Live != nil {
			return fault.New(fault.NotOwned, "someone has made %s since the plan, and belay left it as it is", write.Ref).
				WithHint("To take it over, run %s.", fault.Retry("--adopt"))
		}
		if line := string(write.Verb) + " " + write.Ref.String(); !slices.Contains(lines, line) {
			lines = append(lines, line)
			if write.Verb == policy.Delete && write.Ref.HoldsData() {
				named.Delete = append(named.Delete, write.Ref)
			}
		}
	}
	if len(lines) == 0 {
		return nil
	}

	refusal := fault.New(fault.StalePlan, "the engine tried what is not in the plan, and belay blocked it:%s", text.Bullets(lines))
	if len(named.Delete) == len(lines) {
		return refusal.WithHint("Helm would delete what holds data, as a hook or in an upgrade. If that is meant, run %s.",
			fault.Retry(named.Flags()...))
	}
	return refusal.WithHint("The program or chart has done what its preview did not show. See what it does now with %s. "+
		"To take over an object whose name no preview knows, run %s.", fault.Run("plan"), fault.Retry("--adopt"))
}

// awaitDeletes returns no error: the judgement names each object that has not gone.
func (p Pipeline) awaitDeletes(ctx context.Context, client *cluster.Client, set plan.Set) {
	var deleted []*object.Object
	for _, c := range set.Now() {
		if c.Removes() && c.Live != nil {
			deleted = append(deleted, c.Live)
		}
	}
	_ = client.AwaitGone(ctx, deleted, p.DeleteTimeout, p.Log)
}
