package run

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/store"
)

// Recalled is an earlier revision, and what those after it have done.
type Recalled struct {
	store.Entry
	Content []byte
	plan.Undo
}

// Previous returns what an undo of some workloads, or with none named of all, goes back to by default. It passes over the
// newest revisions as long as they were of other workloads only.
func Previous(ctx context.Context, storage *store.Reader, history store.History, only []string) (store.Revision, error) {
	isAsked := func(workload string) bool { return slices.Contains(only, workload) }
	for len(only) > 0 && len(history) > 0 {
		entry, err := storage.Entry(ctx, history.Newest())
		if err != nil && !errors.Is(err, seal.ErrDamaged) { // Recall refuses one that is damaged.
			return store.Revision{}, err
		}
		if len(entry.Only) == 0 || slices.ContainsFunc(entry.Only, isAsked) {
			break
		}
		history = history[1:]
	}
	return history.Previous(), nil
}

// Recall opens what an undo to a revision needs. It refuses if any of that is damaged, since the undo might then delete
// what was adopted.
func Recall(ctx context.Context, store *store.Reader, history store.History, to store.Revision) (Recalled, error) {
	recalled, err := recall(ctx, store, history, to)
	if errors.Is(err, seal.ErrDamaged) {
		return recalled, fault.New(fault.NoRevision, "cannot go back to revision %d: %w", to.ID, err).
			WithHint("Check out the files of that revision, whose commit %s shows, and deploy them.", fault.Run("history"))
	}
	return recalled, err
}

func recall(ctx context.Context, store *store.Reader, history store.History, to store.Revision) (r Recalled, err error) {
	if r.Entry, err = store.Entry(ctx, to); err != nil {
		return r, err
	}
	if r.Content, err = store.Content(ctx, r.Declared); err != nil {
		return r, err
	}

	r.Undo = plan.Undo{Adopted: map[object.Ref]bool{}, Deleted: map[object.Ref]*object.Object{},
		Dropped: map[object.Ref]bool{}, Made: map[object.Ref]bool{}, Changed: map[object.Ref]bool{}}
	for _, revision := range slices.Backward(history.After(to.ID)) {
		later, err := store.Entry(ctx, revision)
		if err != nil {
			return r, err
		}
		if err := readDeleted(ctx, store, later, r.Undo.Deleted); err != nil {
			return r, fmt.Errorf("revision %d: %w", later.ID, err)
		}

		for _, c := range later.Changes {
			op := plan.Op(c.Op)
			r.Changed[c.Ref] = true
			r.Dropped[c.Ref] = op == plan.Drop
			r.Made[c.Ref] = r.Made[c.Ref] || op == plan.Create || op == plan.Replace
		}

		clear(r.Undo.Adopted) // Each has those of the revisions before it.
		for _, adoption := range later.Adopted {
			r.Undo.Adopted[adoption.Ref] = adoption.Revision > to.ID
		}
	}
	return r, nil
}

func readDeleted(ctx context.Context, store *store.Reader, entry store.Entry, into map[object.Ref]*object.Object) error {
	if len(entry.Deleted) == 0 {
		return nil
	}
	content, err := store.Content(ctx, entry.Deleted)
	if err != nil {
		return err
	}

	var deleted []*object.Object
	if err := json.Unmarshal(content, &deleted); err != nil {
		return err
	}
	for _, o := range deleted {
		into[object.RefOf(o)] = o
	}
	return nil
}
