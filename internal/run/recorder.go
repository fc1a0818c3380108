package run

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/store"
)

// Recorder keeps the revision of one deploy, undo or destroy. It writes that before the first change, since a run that dies
// must be as easy to take back as one that fails.
type Recorder struct {
	steps Pipeline
	store *store.Writer
	entry store.Entry

	// history is that from before the run, and shared the content that the revision may have in common with it.
	history store.History
	shared  store.Content
	deleted []*object.Object

	// key and proposal are those of the last round. The latter is nil until there has been one.
	key      *seal.Key
	proposal *source.Proposal
}

// NewRecorder returns the recorder of a run, which entry describes. It stores nothing yet.
func (p Pipeline) NewRecorder(store *store.Writer, entry store.Entry) *Recorder {
	return &Recorder{steps: p, store: store, entry: entry}
}

// ID returns that of the revision, or 0 if there is none.
func (r *Recorder) ID() int { return r.entry.ID }

// Begun reports whether the run has passed the gate.
func (r *Recorder) Begun() bool { return r.proposal != nil }

// LastGood returns the last good revision from before a run that has begun.
func (r *Recorder) LastGood() store.Revision { return r.history.LastGood() }

// Begin comes between the journal and the execution of each round. changes returns all that the run has planned so far.
func (r *Recorder) Begin(
	ctx context.Context, records stored.Stack, proposal *source.Proposal, changes func() []store.Change,
) error {
	first := r.proposal == nil
	r.key, r.proposal, r.entry.Cluster = records.Key, proposal, r.steps.Target.Cluster().UID
	if first {
		if err := r.readHistory(ctx, records); err != nil {
			return err
		}
	}

	changing := func(c *plan.Change) bool { return c.Writes() && proposal.Content != nil || !c.Quiet }
	if r.entry.ID == 0 && !slices.ContainsFunc(proposal.Whole().Changes, changing) {
		return nil
	}
	return r.write(ctx, store.Unfinished, changes())
}

// End gives the revision its outcome. A run that has changed nothing gets one only if it finds well what the last left
// in doubt, since an undo could not come back to that otherwise.
func (r *Recorder) End(ctx context.Context, outcome string, changes []store.Change) error {
	switch newest := r.history.Newest(); {
	case r.entry.ID != 0:
		r.entry.Outcome, r.entry.Changes = outcome, changes
		return r.store.WriteEntry(ctx, r.key, r.entry)
	case outcome == store.Good && newest.ID != 0 && !newest.IsGood() && r.key != nil:
		return r.write(ctx, outcome, changes)
	default:
		return nil
	}
}

// readHistory starts one from what is deployed, for a stack that is older than revisions.
func (r *Recorder) readHistory(ctx context.Context, records stored.Stack) (err error) {
	if r.history, err = r.store.History(ctx); err != nil {
		return err
	}
	if len(r.history) > 0 || r.proposal.Content == nil || len(records.Baseline.Items) == 0 {
		return nil
	}

	runs, err := r.store.Runs(ctx)
	if err != nil {
		return err
	}
	content, sure, err := r.proposal.Content.Deployed()
	if err != nil {
		return err
	}

	start := store.Entry{Revision: store.Revision{ID: 1, Run: store.LastDeploy(runs), Cluster: r.entry.Cluster}}
	if !sure && start.IsGood() {
		start.Outcome = store.Unfinished
	}
	if start.Declared, err = r.store.WriteContent(ctx, r.key, content, nil); err != nil {
		return err
	}
	r.history = store.History{start.Revision}
	return r.store.WriteEntry(ctx, r.key, start)
}

func (r *Recorder) write(ctx context.Context, outcome string, changes []store.Change) error {
	entry := r.entry
	if entry.ID == 0 {
		var err error
		if entry.Adopted, err = r.inherit(ctx); err != nil {
			return err
		}
		entry.ID = r.history.Newest().ID + 1
	}
	entry.Outcome, entry.Changes, entry.Program = outcome, changes, r.proposal.Content == nil

	if !entry.Program {
		entry.Adopted = adopted(entry, r.proposal)
		if err := r.writeContent(ctx, &entry); err != nil {
			return err
		}
	}
	r.entry = entry
	return r.store.WriteEntry(ctx, r.key, entry)
}

// inherit returns what had been adopted before, and notes the content that is the likeliest to be there again.
func (r *Recorder) inherit(ctx context.Context) (adopted []store.Adoption, _ error) {
	if r.proposal.Content == nil {
		return nil, nil
	}

	read := 0
	for _, revision := range r.history {
		if read > 0 && revision.ID != r.history.LastGood().ID && revision.ID != r.entry.Restores {
			continue
		}
		entry, err := r.store.Entry(ctx, revision)
		if errors.Is(err, seal.ErrDamaged) {
			r.steps.Log.Warn("%v; no undo can go back past it", err)
			continue
		}
		if err != nil {
			return nil, err
		}

		if read++; read == 1 {
			adopted = entry.Adopted
		}
		r.shared = slices.Concat(r.shared, entry.Declared, entry.Deleted)
	}
	return adopted, nil
}

// adopted returns the entry's adoptions after a round.
func adopted(entry store.Entry, proposal *source.Proposal) []store.Adoption {
	since := map[object.Ref]int{}
	for _, adoption := range entry.Adopted {
		if proposal.Inventory.Tracks(adoption.Ref) || adoption.Revision == entry.ID {
			since[adoption.Ref] = adoption.Revision
		}
	}
	for _, c := range proposal.Now() {
		switch {
		case c.Op == plan.Create:
			delete(since, c.Ref)
		case plan.TakesOver(c, proposal.Inventory):
			since[c.Ref] = entry.ID
		}
	}

	var adoptions []store.Adoption
	for _, ref := range object.Sorted(since) {
		adoptions = append(adoptions, store.Adoption{Ref: ref, Revision: since[ref]})
	}
	return adoptions
}

func (r *Recorder) writeContent(ctx context.Context, entry *store.Entry) error {
	declared, err := r.proposal.Content.Declared(func() ([]byte, error) { return r.lastGoodContent(ctx) })
	if err != nil {
		return err
	}
	if entry.Declared, err = r.store.WriteContent(ctx, r.key, declared, slices.Concat(r.shared, entry.Declared)); err != nil {
		return err
	}

	before := len(r.deleted)
	for _, c := range r.proposal.Now() {
		if c.Removes() && c.Live != nil && c.Hook == "" {
			r.deleted = append(r.deleted, c.Live)
		}
	}
	if len(r.deleted) == before {
		return nil
	}
	deleted, err := json.Marshal(r.deleted)
	if err == nil {
		entry.Deleted, err = r.store.WriteContent(ctx, r.key, deleted, slices.Concat(r.shared, entry.Deleted))
	}
	return err
}

// lastGoodContent does without one that is damaged. The new revision then leaves the workloads alone that it lacks.
func (r *Recorder) lastGoodContent(ctx context.Context) (content []byte, _ error) {
	good := r.history.LastGood()
	if good.ID == 0 {
		return nil, nil
	}

	entry, err := r.store.Entry(ctx, good)
	if err == nil && len(entry.Declared) > 0 {
		content, err = r.store.Content(ctx, entry.Declared)
	}
	if errors.Is(err, seal.ErrDamaged) {
		return nil, nil
	}
	return content, err
}
