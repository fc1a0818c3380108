// Package verify judges an apply and a refresh, by what was, what is, and the evidence. It does no I/O.
package verify

import (
	"maps"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
)

// Apply is everything that the judgement of an apply rests on. For a run that has died there is only Pending and After.
type Apply struct {
	// Pending is what the journal announced.
	Pending []plan.Pending
	// After is the look at the cluster afterwards. It has the baseline from before, and the entries as the engine left them.
	After inventory.Inventory
	Rules diff.Rules

	Claims
	// Traffic is nil if nobody saw the requests.
	Traffic Traffic
	// Hooked holds the objects that a hook of their release could have edited, and when.
	Hooked map[object.Ref]inventory.Window
}

// Traffic is what the permit's transport has seen.
type Traffic interface {
	// Sent reports whether any write of an object, or of a release's records, was let through.
	Sent(object.Ref) bool
	// Answer returns the object as the server stored it in the last write that succeeded, or nil.
	Answer(object.Ref) *object.Object
}

// Judgement is what is true after an apply.
type Judgement struct {
	Baseline inventory.Baseline
	// Gone holds the entries to take out of the state, since the objects that they stood for no longer exist.
	Gone map[object.Ref]bool
	// Staying holds the deletes whose objects have not gone, and Found the writes that took effect although nobody saw
	// them end. Each needs an entry. Their UID is that of the live object.
	Staying, Found []plan.Pending
	// Faults says how objects are not as declared.
	Faults map[object.Ref]string

	apply Apply
}

// JudgeApply compares the cluster with what was to be done. It alone makes a baseline, and allows success.
func JudgeApply(a Apply) Judgement {
	j := Judgement{Baseline: a.After.Baseline.Clone(), Gone: map[object.Ref]bool{},
		Faults: map[object.Ref]string{}, apply: a}
	j.Baseline.Remove(a.Dropped)

	applied := map[object.Ref]bool{}
	for _, d := range a.Declared {
		applied[d.Ref] = d.Applied
		if d.Applied && d.ByHelm {
			j.Baseline.Remove(map[object.Ref]bool{d.Ref: true}) // With its objects, of which some may have left it.
		}
	}
	if a.Whole {
		maps.DeleteFunc(j.Baseline.Items, func(ref object.Ref, _ inventory.Item) bool {
			_, declared := applied[ref]
			return !declared && !a.Untouched[ref]
		})
	}

	j.judgePending(applied)
	for _, d := range a.Declared {
		j.judgeDeclared(d)
	}
	j.rememberSecrets()
	j.rememberEdits()
	return j
}

// rememberSecrets goes by what was to be written, whatever became of that.
func (j *Judgement) rememberSecrets() {
	remember := func(ref object.Ref, places redact.Places) {
		if item, known := j.Baseline.Items[ref]; known && len(places) > 0 {
			item.HeldSecret = item.HeldSecret.With(places)
			j.Baseline.Items[ref] = item
		}
	}
	for ref, before := range j.apply.After.Baseline.Items {
		remember(ref, before.HeldSecret)
	}
	for _, p := range j.apply.Pending {
		remember(p.Ref, p.HeldSecret)
	}
}

// rememberEdits takes them over from the journal, for the objects that the run has left in doubt.
func (j *Judgement) rememberEdits() {
	for _, p := range j.apply.Pending {
		if item := j.Baseline.Items[p.Ref]; item.Tainted {
			item.Edits = p.Edits
			j.Baseline.Items[p.Ref] = item
		}
	}
}

// Unjudged stands in for a judgement that could not be made. It gives results by the requests alone, and nothing else.
func Unjudged(claims Claims, traffic Traffic) Judgement {
	return Judgement{apply: Apply{Claims: claims, Traffic: traffic}}
}

// Err returns nil if the cluster is as declared.
func (j Judgement) Err() error {
	if len(j.Faults) == 0 {
		return nil
	}

	reason := fault.NotAsDeclared
	var lines []string
	for _, ref := range object.Sorted(j.Faults) {
		lines = append(lines, ref.String()+": "+j.Faults[ref])
		if j.Faults[ref] == absent {
			reason = fault.NotReady
		}
	}
	return fault.New(reason, "afterwards, the cluster is not as declared in %s:%s",
		text.Count(len(lines), "object"), text.Bullets(lines))
}

// Result is what became of one change.
type Result string

// The results. The values are those of orchestrator/result.
const (
	Applied Result = "applied"
	Failed  Result = "failed"
	Skipped Result = "skipped"
)

// Result says what became of a change of the set that was judged.
func (j Judgement) Result(c *plan.Change) Result {
	a := j.apply
	switch {
	case c.Origin.Role == plan.InState && a.Complete:
		return Applied
	case c.Deferred, c.Origin.Role == plan.InState:
		return Skipped
	case a.Failed[c.Ref] || j.Faults[c.Ref] != "":
		return Failed
	case j.tookEffect(c):
		return Applied
	case j.sent(c.Ref):
		return Failed
	default:
		return Skipped
	}
}

func (j Judgement) tookEffect(c *plan.Change) bool {
	a := j.apply
	switch {
	case c.Action == plan.Drop:
		return a.Dropped[c.Ref] || a.Done[c.Ref]
	case c.Action == plan.Delete && !c.Ref.IsCloud():
		return j.Gone[c.Ref]
	case a.Done[c.Ref], a.Done[c.Origin.Release]:
		return true
	default:
		return j.answer(c.Ref) != nil
	}
}

// sent is true for all if nobody saw the requests.
func (j Judgement) sent(ref object.Ref) bool {
	return j.apply.Traffic == nil || j.apply.Traffic.Sent(ref)
}

func (j Judgement) answer(ref object.Ref) *object.Object {
	if j.apply.Traffic == nil {
		return nil
	}
	return j.apply.Traffic.Answer(ref)
}
