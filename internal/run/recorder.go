package run

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/belay/belay/internal/base/grace"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/model/summary"
	"github.com/belay/belay/internal/model/verify"
	"github.com/belay/belay/internal/store"
)

// recorder keeps the revision of one deploy, undo or destroy. It writes that before the first change, since a run that dies
// must be as easy to take back as one that fails. At the end it writes what is live.
type recorder struct {
	leased
	entry store.Entry
	// program is nil unless the source is one.
	program Recording
	// past is the history from before the run, and shared the content that the revision may have in common with it.
	past   *chronicle
	shared store.Content

	// deleted, steps and failed are those of the rounds that have ended.
	deleted []*object.Object
	steps   []store.Step
	failed  failedVersions
	// failedBefore is that of the revision before, if it was a program's.
	failedBefore []object.Ref
	// key and plan are those of the last round. The latter is nil until one has passed the gate.
	key  *seal.Key
	plan *plan.Plan
	// left is what the last round has committed, or nil. seen holds the objects that its judgement has looked at.
	left *stored.Stack
	seen map[object.Ref]*object.Object
}

func (r *recorder) isEmpty() bool { return len(r.past.History) == 0 }

// begin comes between the journal and the execution of each round.
func (r *recorder) begin(ctx context.Context, q Request, p *plan.Plan, stack stored.Stack) error {
	r.key = stack.Key
	r.plan = p
	r.left = nil
	r.entry.Cluster = r.Target.Proved().UID
	r.entry.Message = r.Redactor.Redact(r.entry.Message)
	for name, value := range r.entry.Vars {
		if r.Redactor.IsSecretVar(name, value) {
			r.entry.Vars[name] = redact.Mask
		}
	}
	if p.Revision != nil && p.Revision.Before != nil {
		if err := r.startHistory(ctx, *p.Revision, stack); err != nil {
			return err
		}
	}

	// Even a quiet write changes the content.
	isRevision := func(c *plan.Change) bool {
		changesContent := c.Writes() && p.Revision != nil
		return !c.Diff.Quiet || changesContent
	}
	changesAny := p.ChangesState() || slices.ContainsFunc(p.Whole().Changes, isRevision)
	isDue := changesAny || len(q.undoneByHand(p)) > 0
	if r.entry.ID == 0 && !isDue {
		return nil
	}

	r.entry.Steps = slices.Concat(r.steps, stepsOf(p.Whole().Changes))
	if err := r.addPlan(ctx); err != nil {
		return err
	}
	r.entry.Outcome = store.Unfinished
	r.entry.Changes = r.Result.Changes
	r.entry.Failed = r.failed.ofProgram(r.entry, r.failedBefore)
	return r.writer.Revisions.WriteEntry(ctx, r.key, r.entry)
}

// note takes the steps of a round as they turned out.
func (r *recorder) note(outcome plan.Outcome) {
	for _, part := range outcome.Parts {
		r.steps = append(r.steps, stepsOf(part.Made)...)
		if r.program != nil {
			r.failed.addResources(part)
		} else {
			r.failed.addWorkloads(part)
		}
	}
	r.entry.Steps = r.steps
}

func (r *recorder) noteCommit(left stored.Stack, seen *observed) {
	r.left = &left
	r.key = left.Key
	r.seen = map[object.Ref]*object.Object{}
	for cluster, apply := range seen.applies {
		for ref, live := range apply.After.Live {
			r.seen[inventory.Item{Ref: ref, Provider: cluster}.Key()] = live
		}
	}
}

func stepsOf(changes []*plan.Change) []store.Step {
	var steps []store.Step
	for _, c := range (plan.Set{Changes: changes}).Visible() {
		step := store.Step{Action: c.Action, Ref: c.Ref, IsHook: c.IsHook()}
		if c.Ref.IsCloud() {
			step.ID = c.Origin.ID
		}
		steps = append(steps, step)
		if successor := c.Origin.Successor; !successor.IsZero() {
			steps = append(steps, store.Step{Action: plan.Create, Ref: successor})
		}
		for _, ref := range c.Cascade.Deletes {
			steps = append(steps, store.Step{Action: plan.Delete, Ref: ref})
		}
	}
	return steps
}

// end gives the revision the outcome of a run that has ended with an error or none, and returns that error.
func (r *recorder) end(ctx context.Context, ended error) error {
	if r.plan == nil {
		return ended
	}

	outcome := store.Good
	if ended != nil && ctx.Err() != nil {
		outcome = store.Unfinished
	} else if ended != nil {
		outcome = r.User.Outcome(ended)
	}

	ctx, cancel := grace.Through(ctx, grace.Closing)
	defer cancel()
	if err := r.writeOutcome(ctx, outcome); err != nil {
		r.User.Warn("could not record how revision %d has ended, so it counts as interrupted until the next deploy: %v",
			r.entry.ID, err)
	}
	r.Result.Revision = r.entry.ID
	return ended
}

// writeOutcome gives a run that has changed nothing a revision only if it finds well what others left in doubt, since an undo
// could not come back to that otherwise.
func (r *recorder) writeOutcome(ctx context.Context, outcome string) error {
	if r.entry.ID == 0 {
		if outcome != store.Good || !r.endsDoubt(ctx) {
			return nil
		}
		if r.key == nil {
			return nil // The stack has no state.
		}
		if err := r.addPlan(ctx); err != nil {
			return err
		}
	}

	r.entry.Outcome = outcome
	r.entry.Changes = r.Result.Changes.Resolved(verify.Skipped)
	r.entry.Failed = r.failed.ofProgram(r.entry, r.failedBefore)
	if r.left != nil {
		if err := r.addWhatIsLive(ctx); err != nil {
			return err
		}
	}
	return r.writer.Revisions.WriteEntry(ctx, r.key, r.entry)
}

// endsDoubt reports whether a good run is the first of its workloads since a failure.
func (r *recorder) endsDoubt(ctx context.Context) bool {
	if r.isEmpty() {
		return false
	}
	if !r.past.Newest().IsGood() {
		return true
	}
	if r.entry.Targeted {
		return false
	}

	unmended, err := r.past.unmended(ctx)
	for _, entry := range unmended {
		if !entry.IsGood() {
			return true
		}
		if len(r.entry.Only) > 0 && slices.Equal(entry.Only, r.entry.Only) {
			return false
		}
	}
	return errors.Is(err, seal.ErrDamaged)
}

// startHistory makes a first revision of the workloads that are deployed.
func (r *recorder) startHistory(ctx context.Context, revision plan.Revision, stack stored.Stack) error {
	first, err := firstEntry(ctx, r.writer)
	if err != nil {
		return err
	}
	first.Cluster = r.entry.Cluster
	first.Live = true
	first.Versions = summary.VersionsOf(stack.Baseline, nil, r.Redactor)
	if !revision.BeforeIsWhole && first.IsGood() {
		first.Outcome = store.Unfinished
	}

	r.past.put(first, *revision.Before)
	return storeNewest(ctx, r.leased, r.past, r.key)
}

// addPlan completes the entry with what a round sets out to do.
func (r *recorder) addPlan(ctx context.Context) (err error) {
	r.entry.Program = r.program != nil
	r.entry.Images = withKeptImages(r.entry)
	if r.entry.ID == 0 {
		if err := r.inherit(ctx); err != nil {
			return err
		}
		r.entry.ID = r.past.Newest().ID + 1
	}
	r.entry.Adopted = adopted(r.entry, r.plan.Parts)
	r.entry.Forgotten = stillForgotten(r.entry.Forgotten, r.plan.Parts)
	if r.entry.Program {
		return nil
	}

	if r.entry.Declared, err = r.writeContent(ctx, r.attempted(), r.entry.Declared); err != nil {
		return err
	}
	r.entry.Deleted, err = r.writeDeleted(ctx, r.entry.Deleted)
	return err
}

func (r *recorder) attempted() plan.Content {
	return plan.Content{Workloads: r.plan.Revision.Workloads}
}

// addWhatIsLive gives a program's revision no content unless it is good. After a failure, the state has the earlier inputs of
// an update that has taken effect.
func (r *recorder) addWhatIsLive(ctx context.Context) (err error) {
	r.entry.Versions = summary.VersionsOf(r.left.Baseline, r.seen, r.Redactor)

	var content plan.Content
	switch {
	case r.entry.Program && !r.entry.IsGood():
		return nil
	case r.entry.Program:
		content.Program, err = r.program.Record(ctx, *r.left, r.past.lastProgram(ctx))
	case r.entry.IsGood() && r.plan.Revision.IsWhole:
		r.entry.Live = true // It is what the run set out to deploy.
		return nil
	default:
		content, err = r.liveWorkloads(ctx)
	}
	if err != nil {
		return err
	}

	r.entry.Live = true
	r.entry.Failed = withoutPassed(ctx, r.entry.Failed, content.Program, r.past)
	r.entry.Declared, err = r.writeContent(ctx, content, r.entry.Declared)
	return err
}

func (r *recorder) liveWorkloads(ctx context.Context) (plan.Content, error) {
	earlier, err := r.past.sinceLastGood(ctx)
	live := plan.Live{Baseline: r.left.Baseline, Held: object.Sorted(r.left.State.Resources()), Failed: r.failed}
	return live.Content(append([]plan.Content{r.attempted()}, earlier...)...), err
}

// withKeptImages returns a revision's images with those that earlier flags have set.
func withKeptImages(entry store.Entry) map[string]string {
	kept := map[string]string{}
	for name, image := range entry.Overrides.All.Images {
		kept[name] = image.Reference
	}
	if len(entry.Only) > 0 {
		return object.OverlaidImages(kept, entry.Images)
	}
	return object.OverlaidImages(entry.Images, kept)
}

// inherit takes over what was adopted, forgotten or failed before, and notes the content that is the likeliest to be there again.
func (r *recorder) inherit(ctx context.Context) error {
	hasNewest := false
	for _, revision := range r.past.History {
		isLikely := revision.ID == r.past.LastGood().ID || revision.ID == r.entry.Restores
		if hasNewest && !isLikely {
			continue
		}
		entry, err := r.past.entry(ctx, revision)
		if errors.Is(err, seal.ErrDamaged) {
			r.User.Warn("%v; no undo can go back past it", err)
			continue
		}
		if err != nil {
			return err
		}

		if !hasNewest {
			r.entry.Adopted = entry.Adopted
			r.entry.Forgotten = entry.Forgotten
			r.failedBefore = entry.Failed
			hasNewest = true
		}
		r.shared = slices.Concat(r.shared, entry.Declared, entry.Deleted)
	}
	return nil
}

// adopted returns the entry's adoptions after a round.
func adopted(entry store.Entry, parts []*plan.Part) []store.Adoption {
	since := map[object.Ref]int{}
	for _, adoption := range entry.Adopted {
		tracks := func(part *plan.Part) bool { return part.Inventory.Tracks(adoption.Ref) }
		if slices.ContainsFunc(parts, tracks) || adoption.Revision == entry.ID {
			since[adoption.Ref] = adoption.Revision
		}
	}
	for _, part := range parts {
		for _, c := range part.Now() {
			switch {
			case c.Action == plan.Create:
				delete(since, c.Ref)
			case plan.TakesOver(c, part.Inventory):
				since[c.Ref] = entry.ID
			}
		}
	}

	var adoptions []store.Adoption
	for _, ref := range object.Sorted(since) {
		adoptions = append(adoptions, store.Adoption{Ref: ref, Revision: since[ref]})
	}
	return adoptions
}

// stillForgotten leaves out what the stack has again, or is about to.
func stillForgotten(forgotten []object.Ref, parts []*plan.Part) []object.Ref {
	return slices.DeleteFunc(slices.Clone(forgotten), func(ref object.Ref) bool {
		return slices.ContainsFunc(parts, func(part *plan.Part) bool { return part.Inventory.Tracks(ref) || part.Writes(ref) })
	})
}

func (r *recorder) writeDeleted(ctx context.Context, earlier store.Content) (store.Content, error) {
	before := len(r.deleted)
	for _, c := range r.plan.Whole().Now() {
		deletesObject := c.Removes() && c.Live != nil
		if deletesObject && !c.IsHook() {
			r.deleted = append(r.deleted, c.Live)
		}
	}
	if len(r.deleted) == before {
		return earlier, nil
	}
	return r.writeContent(ctx, r.deleted, earlier)
}

func (r *recorder) writeContent(ctx context.Context, value any, earlier store.Content) (store.Content, error) {
	return writeContent(ctx, r.writer, r.key, value, slices.Concat(r.shared, earlier))
}

func writeContent(ctx context.Context, w *store.Writer, key *seal.Key, value any, shared store.Content) (store.Content, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return w.Revisions.WriteContent(ctx, key, encoded, shared)
}
