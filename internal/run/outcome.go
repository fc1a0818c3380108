package run

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/policy"
	"github.com/belay/belay/internal/model/verify"
)

// executed is a plan's outcome, with the requests that the permits' transports have seen.
type executed struct {
	plan.Outcome
	// traffic goes by the key of the cluster. One that no request could reach has none.
	traffic map[string]*cluster.Traffic
}

// outcome gathers how the operations went. err is the first that has failed.
func (e *executor) outcome(ctx context.Context, err error) executed {
	done := executed{traffic: map[string]*cluster.Traffic{}}
	done.Outcome = plan.Outcome{Slice: e.slice, Program: e.program, Waited: e.waited.Load()}

	var refused []policy.Write
	for _, on := range e.Target.Parts() {
		part := emptyOutcome(e.partOn(on), e.Target.Label(on))
		if e.program != nil {
			takeFromProgram(part, e.program.Parts[on.Key()])
		}
		if g := e.gateways[on.Key()]; g != nil && g.client != nil {
			g.records.failBegun(ctx)
			g.addTo(part)
			done.traffic[on.Key()] = g.client.Traffic
			refused = append(refused, g.client.Traffic.Blocked()...)
		}
		done.Parts = append(done.Parts, part)
	}

	// belay's own account is better than the engine's. And Helm carries on after a delete that fails, so the engine may not
	// have noticed that one was blocked.
	done.Err = e.errors.Or(err)
	if len(refused) > 0 {
		done.Err = blocked(refused)
	}
	return done
}

// emptyOutcome takes the label anew, since the run may have come to know more clusters.
func emptyOutcome(planned *plan.Part, label string) *plan.PartOutcome {
	part := *planned
	part.Label = cmp.Or(label, part.Label)
	return &plan.PartOutcome{
		Part:      &part,
		Made:      slices.Clone(part.Changes),
		Done:      map[object.Ref]bool{},
		Failed:    map[object.Ref]bool{},
		Retained:  map[object.Ref]bool{},
		Succeeded: map[object.Ref]bool{},
	}
}

func takeFromProgram(part *plan.PartOutcome, told plan.ProgramPart) {
	part.Made = slices.Clone(told.Made)
	maps.Copy(part.Done, told.Done)
	maps.Copy(part.Failed, told.Failed)
	maps.Copy(part.Retained, told.Retained)
}

func (e executed) trafficOn(key string) verify.Traffic {
	if traffic := e.traffic[key]; traffic != nil {
		return traffic
	}
	return noTraffic{}
}

// wrote reports whether any change may have reached a cluster, or another cloud, whose requests belay does not see.
func (e executed) wrote() bool {
	for _, traffic := range e.traffic {
		if traffic.Any() {
			return true
		}
	}

	inCloud := func(c *plan.Change) bool { return c.Ref.IsCloud() && c.Action != plan.Drop }
	return slices.ContainsFunc(e.Parts, func(part *plan.PartOutcome) bool { return slices.ContainsFunc(part.Made, inCloud) })
}

// unjudged returns what can be said of each change without a look at the cluster, in case none follows.
func (e executed) unjudged() judgements {
	judged := judgements{}
	for _, part := range e.Parts {
		judged[part.Cluster] = verify.Unjudged(verify.Claims{Done: part.Done, Failed: part.Failed}, e.trafficOn(part.Cluster))
	}
	return judged
}

// noTraffic is that of a part which is on no cluster.
type noTraffic struct{}

func (noTraffic) Sent(object.Ref) bool { return false }

func (noTraffic) Answer(object.Ref) *object.Object { return nil }

// blocked returns the refusal for writes that the permit has not admitted.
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

	refusal := fault.New(fault.StalePlan, "the engine tried what is not in the plan, and belay blocked it:%s", text.Bullets(lines))
	if len(named.Delete) == len(lines) {
		return refusal.WithHint("Helm would delete what holds data, as a hook or in an upgrade. If that is meant, run %s.",
			fault.Retry(named.Flags()...))
	}
	return refusal.WithHint("The program or chart has done what its preview did not show. See what it does now with %s. "+
		"To take over an object whose name no preview knows, run %s.", fault.Run("plan"), fault.Retry("--adopt"))
}
