package orchestrator

import (
	"context"
	"fmt"
	"sync"

	"github.com/belay/belay/internal/store"
)

// earlierBatch is what an undo of all stacks takes back. It is read once, before any of them has changed.
type earlierBatch struct {
	once sync.Once
	store.Batch
	newest map[string]store.Revision
	err    error
}

// batchToUndo returns the ID of the run that a Fleet takes back, and why this stack has no part in that, if so.
func (o *Orchestrator) batchToUndo(ctx context.Context, r *session) (id, leftOut string, _ error) {
	share := o.share()
	earlier := &share.earlier
	earlier.once.Do(func() {
		earlier.newest, earlier.err = newestRevisions(ctx, r, share.stacks)
		earlier.Batch = store.LastBatch(earlier.newest)
	})
	return earlier.ID, earlier.Leaves(earlier.newest[o.name.Stack]), earlier.err
}

func newestRevisions(ctx context.Context, r *session, stacks []*Orchestrator) (map[string]store.Revision, error) {
	newest := map[string]store.Revision{}
	for _, o := range stacks {
		history, err := o.historyFor(ctx, r)
		if err != nil {
			return nil, fmt.Errorf("cannot tell which stacks were changed last, without the history of %s: %w", o.name.Stack, err)
		}
		newest[o.name.Stack] = history.Newest()
	}
	return newest, nil
}

// historyFor reads the history on behalf of a run that may be another stack's.
func (o *Orchestrator) historyFor(ctx context.Context, other *session) (store.History, error) {
	r := &session{reporter: other.reporter}
	r.keyring, r.service = o.keyring(r), o.serviceFor(r)
	defer r.close(ctx)

	store, err := o.openToRead(ctx, r)
	if err != nil {
		return nil, err
	}
	return store.History(ctx)
}
