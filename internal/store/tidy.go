package store

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
)

// keptRuns is the length of the list of past runs.
const keptRuns = 20

// tidier ends a run: it records that, and deletes what is no longer kept.
type tidier struct{ *Writer }

// tidy does its parts side by side, since each takes several requests in a row and has records of its own.
func (w tidier) tidy(ctx context.Context, run Run) error {
	var parts errgroup.Group
	parts.Go(func() error {
		runs, err := w.Records.Runs(ctx)
		if err != nil {
			return err
		}
		return writeRecord(ctx, w.folder, runsFile, append([]Run{run}, runs[:min(len(runs), keptRuns-1)]...))
	})
	if w.Revisions.hasWritten {
		parts.Go(func() error { return w.Revisions.prune(ctx) })
	}

	hasSnapshot := w.before != "" || len(w.taken) > 0
	if hasSnapshot {
		parts.Go(func() error { return errors.Join(w.discardIdle(ctx), w.pruneSnapshots(ctx)) })
	}
	if hasSnapshot && !w.settings.External {
		parts.Go(func() error { return w.stateFile().prune(ctx, w.settings.Keep) })
	}
	return parts.Wait()
}

// discardIdle removes the snapshots of a run that changed nothing, if an earlier one is as good. They were needed
// only in case the run died, and would push out the points that are worth going back to.
func (w tidier) discardIdle(ctx context.Context) error {
	wasIdle := !w.eventful && w.stored.Journal == nil
	if len(w.taken) == 0 || !wasIdle {
		return nil
	}

	var own []string
	for _, snapshot := range w.taken {
		own = append(own, snapshot.ID)
	}
	earlier, err := w.Snapshots.lastGood(ctx, own...)
	if err != nil {
		return err
	}
	if earlier.ID == "" || earlier.Cluster != w.stored.Identity.UID {
		return nil
	}
	saved, _, err := w.Snapshots.Open(ctx, earlier.ID)
	if err != nil || !saved.Equivalent(ctx, w.stored.State, w.stored.Key, w.settings.External) {
		return err
	}

	w.before = earlier.ID
	for _, id := range own {
		err = errors.Join(err, w.bucket.Delete(ctx, w.snapshotKey(id)))
	}
	return err
}

// pruneSnapshots keeps the newest snapshots, the last good one whatever its age, and those that are still named.
func (w tidier) pruneSnapshots(ctx context.Context) error {
	if ids, err := w.Snapshots.ids(ctx); err != nil || len(ids) <= w.settings.Keep {
		return err
	}
	snapshots, err := w.Snapshots.List(ctx)
	if err != nil {
		return err
	}
	good, err := w.Snapshots.lastGood(ctx)
	if err != nil {
		return err
	}

	needed := []string{good.ID, w.before}
	if w.stored.Journal != nil {
		needed = append(needed, w.stored.Journal.Snapshot)
	}
	for _, snapshot := range snapshots[min(w.settings.Keep, len(snapshots)):] {
		if !slices.Contains(needed, snapshot.ID) {
			err = errors.Join(err, w.bucket.Delete(ctx, w.snapshotKey(snapshot.ID)))
		}
	}
	return err
}
