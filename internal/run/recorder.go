package run

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/base/grace"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/model/summary"
	"github.com/belay/belay/internal/model/verify"
	"github.com/belay/belay/internal/store"
)

// recorder keeps the revision of one deploy, undo or destroy. It writes that before the first change, since a run that dies
// must be as easy to take back as one that fails.
type recorder struct {
	leased
	entry store.Entry
	// before is the history from before the run, and shared the content that the revision may have in common with it.
	before store.History
	shared store.Content

	// deleted and steps are those of the rounds that have ended.
	deleted []*object.Object
	steps   []store.Step
	// key and plan are those of the last round. The latter is nil until one has passed the gate.
	key  *seal.Key
	plan *plan.Plan
}

func (r *recorder) read(ctx context.Context) (err error) {
	r.before, err = r.writer.History(ctx)
	return err
}

func (r *recorder) isEmpty() bool { return len(r.before) == 0 }

// begin comes between the journal and the execution of each round.
func (r *recorder) begin(ctx context.Context, p *plan.Plan, stack stored.Stack) error {
	r.key = stack.Key
	r.plan = p
	r.entry.Cluster = r.Target.Proved().UID
	for name, value := range r.entry.Vars {
		if r.Redactor.IsSecretVar(name, value) {
			r.entry.Vars[name] = redact.Mask
		}
	}
	if p.Revision != nil && p.Revision.Before != nil {
		if err := r.startHistory(ctx, *p.Revision); err != nil {
			return err
		}
	}

	// Even a quiet write changes the content.
	isRevision := func(c *plan.Change) bool {
		changesContent := c.Writes() && p.Revision != nil
		return !c.Diff.Quiet || changesContent
	}
	changesAny := p.ChangesState() || slices.ContainsFunc(p.Whole().Changes, isRevision)
	if r.entry.ID == 0 && !changesAny {
		return nil
	}
	r.entry.Steps = slices.Concat(r.steps, stepsOf(p.Whole().Changes))
	return r.write(ctx, store.Unfinished, r.Result.Changes)
}

// note takes the steps of a round as they turned out.
func (r *recorder) note(outcome plan.Outcome) {
	for _, part := range outcome.Parts {
		r.steps = append(r.steps, stepsOf(part.Made)...)
	}
	r.entry.Steps = r.steps
}

func stepsOf(changes []*plan.Change) []store.Step {
	var steps []store.Step
	for _, c := range (plan.Set{Changes: changes}).Visible() {
		steps = append(steps, store.Step{Action: c.Action, Ref: c.Ref})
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

// writeOutcome gives a run that has changed nothing a revision only if it finds well what the last left in doubt, since an undo
// could not come back to that otherwise.
func (r *recorder) writeOutcome(ctx context.Context, outcome string) error {
	lines := r.Result.Changes.Resolved(verify.Skipped)
	if r.entry.ID != 0 {
		r.entry.Outcome = outcome
		r.entry.Changes = lines
		return r.writer.WriteEntry(ctx, r.key, r.entry)
	}

	lastIsInDoubt := !r.isEmpty() && !r.before.Newest().IsGood()
	if outcome != store.Good || !lastIsInDoubt {
		return nil
	}
	if r.key == nil {
		return nil // The stack has no state.
	}
	return r.write(ctx, outcome, lines)
}

// startHistory makes a first revision of what is deployed.
func (r *recorder) startHistory(ctx context.Context, revision plan.Revision) error {
	runs, err := r.writer.Runs(ctx)
	if err != nil {
		return err
	}
	first := store.Entry{Revision: store.Revision{ID: 1, Run: store.LastDeploy(runs), Cluster: r.entry.Cluster}}
	if !revision.BeforeIsWhole && first.IsGood() {
		first.Outcome = store.Unfinished
	}

	if first.Declared, err = r.writeContent(ctx, revision.Before, nil); err != nil {
		return err
	}
	r.before = store.History{first.Revision}
	return r.writer.WriteEntry(ctx, r.key, first)
}

func (r *recorder) write(ctx context.Context, outcome string, lines summary.Lines) (err error) {
	entry := r.entry
	entry.Outcome = outcome
	entry.Changes = lines
	entry.Program = r.plan.Revision == nil
	entry.Images = withKeptImages(entry)
	if entry.ID == 0 {
		entry.ID = r.before.Newest().ID + 1
		if entry.Adopted, err = r.inherit(ctx); err != nil {
			return err
		}
	}

	if !entry.Program {
		for _, part := range r.plan.Parts {
			entry.Adopted = adopted(entry, part)
		}
		if entry.Declared, err = r.writeDeclared(ctx, entry.Declared); err != nil {
			return err
		}
		if entry.Deleted, err = r.writeDeleted(ctx, entry.Deleted); err != nil {
			return err
		}
	}
	r.entry = entry
	return r.writer.WriteEntry(ctx, r.key, entry)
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

// inherit returns what had been adopted before, and notes the content that is the likeliest to be there again.
func (r *recorder) inherit(ctx context.Context) (adopted []store.Adoption, _ error) {
	if r.plan.Revision == nil {
		return nil, nil
	}

	hasNewest := false
	for _, revision := range r.before {
		isLikely := revision.ID == r.before.LastGood().ID || revision.ID == r.entry.Restores
		if hasNewest && !isLikely {
			continue
		}
		entry, err := r.writer.Entry(ctx, revision)
		if errors.Is(err, seal.ErrDamaged) {
			r.User.Warn("%v; no undo can go back past it", err)
			continue
		}
		if err != nil {
			return nil, err
		}

		if !hasNewest {
			adopted = entry.Adopted
			hasNewest = true
		}
		r.shared = slices.Concat(r.shared, entry.Declared, entry.Deleted)
	}
	return adopted, nil
}

// adopted returns the entry's adoptions after a round.
func adopted(entry store.Entry, part *plan.Part) []store.Adoption {
	since := map[object.Ref]int{}
	for _, adoption := range entry.Adopted {
		if part.Inventory.Tracks(adoption.Ref) || adoption.Revision == entry.ID {
			since[adoption.Ref] = adoption.Revision
		}
	}
	for _, c := range part.Now() {
		switch {
		case c.Action == plan.Create:
			delete(since, c.Ref)
		case plan.TakesOver(c, part.Inventory):
			since[c.Ref] = entry.ID
		}
	}

	var adoptions []store.Adoption
	for _, ref := range object.Sorted(since) {
		adoptions = append(adoptions, store.Adoption{Ref: ref, Revision: since[ref]})
	}
	return adoptions
}

func (r *recorder) writeDeclared(ctx context.Context, earlier store.Content) (store.Content, error) {
	var lastGood plan.Content
	if good := r.before.LastGood(); good.ID != 0 && len(r.plan.Revision.Kept) > 0 {
		entry, err := r.writer.Entry(ctx, good)
		if err == nil {
			err = readContent(ctx, r.writer.Reader, entry.Declared, &lastGood)
		}
		// Without one that is damaged, the new revision leaves the workloads alone that it lacks.
		if err != nil && !errors.Is(err, seal.ErrDamaged) {
			return nil, err
		}
	}
	return r.writeContent(ctx, r.plan.Content(lastGood), earlier)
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
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return r.writer.WriteContent(ctx, r.key, encoded, slices.Concat(r.shared, earlier))
}

// readContent leaves into as it is if there is none.
func readContent(ctx context.Context, reader *store.Reader, content store.Content, into any) error {
	if len(content) == 0 {
		return nil
	}
	encoded, err := reader.Content(ctx, content)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(encoded, into); err != nil {
		return fmt.Errorf("the content of a revision cannot be read: %w", err)
	}
	return nil
}
