package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
)

// watchedUpdates is how far back the engine's history is searched for drops.
const watchedUpdates = 100

// Drop is an object's entry that a run of plain Pulumi has taken out of the state, with nobody to judge that.
type Drop struct {
	Entry checkpoint.Entry
	By    Backup
	// From is the ID of the last snapshot or backup before the run that has the entry.
	From string

	// isOf reports whether another entry stands for the same object.
	isOf func(checkpoint.Entry) bool
}

// mayHaveDropped holds for a failed update too: the refresh of `up --refresh` has saved its drops by then.
func (u Update) mayHaveDropped() bool {
	if u.byBelay() {
		return false
	}
	refreshDropped := u.Kind == "refresh" && u.Changes.Deleted > 0
	return refreshDropped || u.Result == "failed"
}

// mayDrop reports whether the loss of an entry in this update could be a refresh's doing.
func (u Update) mayDrop(e checkpoint.Entry) bool {
	ownsObject := e.IsKubernetes() && e.Claims()
	if !ownsObject || e.SelfDeleting {
		return false
	}
	return u.Kind == "refresh" || !e.RetainOnDelete
}

// Drops returns what the owner's latest runs have dropped and the state still lacks, each with the last run that did.
// Whether its object exists is for the caller to ask. An entry whose provider has left the state is passed over, since
// an update has followed.
func (h EngineHistory) Drops(ctx context.Context, current *checkpoint.State) ([]Drop, error) {
	backups, err := h.stateFile().backups(ctx)
	if err != nil {
		return nil, err
	}
	backups = backups[:min(len(backups), watchedUpdates)]
	if err := h.stateFile().fillIn(ctx, backups); err != nil {
		return nil, err
	}

	providers, seen := map[string]bool{}, map[object.Ref][]checkpoint.Entry{}
	for _, e := range current.Entries {
		providers[e.URN] = true
		seen[e.Ref] = append(seen[e.Ref], e)
	}

	var drops []Drop
	for i, backup := range backups {
		if !backup.mayHaveDropped() {
			continue
		}
		dropped, err := h.dropsOf(ctx, backup, backups[i+1:])
		if err != nil {
			return nil, err
		}
		for _, drop := range dropped {
			if e := drop.Entry; providers[e.ProviderURN()] && !slices.ContainsFunc(seen[e.Ref], drop.isOf) {
				seen[e.Ref] = append(seen[e.Ref], e)
				drops = append(drops, drop)
			}
		}
	}
	return drops, nil
}

func (h EngineHistory) dropsOf(ctx context.Context, run Backup, earlier []Backup) ([]Drop, error) {
	ids, err := h.copiesBefore(ctx, run, earlier)
	if err != nil {
		return nil, err
	}
	if len(ids) == 0 && run.Kind == "refresh" {
		h.log.Warn("%s may have dropped entries, and no backup or snapshot has the state from before it", run.Run())
	}

	var drops []Drop
	for _, id := range ids {
		before, beforeErr := h.evidence(ctx, id)
		after, afterErr := h.evidence(ctx, run.ID())
		if err := errors.Join(beforeErr, afterErr); err != nil {
			return nil, err
		}
		same := before.SameAs()
		for _, e := range before.Untracked(after) {
			if run.mayDrop(e) {
				drops = append(drops, Drop{Entry: e, By: run, From: id, isOf: func(other checkpoint.Entry) bool { return same(e, other) }})
			}
		}
	}
	return drops, nil
}

// evidence returns nil for a copy that is damaged, or under a key of the past. That will not mend, and must not stop each
// scan for as long as the history has it.
func (h EngineHistory) evidence(ctx context.Context, id string) (*checkpoint.State, error) {
	saved, _, err := h.snapshots().Open(ctx, id)
	if fault.Is(err, fault.Failed) || fault.Is(err, fault.Passphrase) {
		h.log.Warn("could not look for dropped entries in a copy of the state: %v", err)
		return nil, nil
	}
	return saved, err
}

// copiesBefore returns the IDs of what may be the state that a run began with, newest first. That is the backup of the
// owner's run before it, or a snapshot since, as a rollback leaves. The engine's backup of a run of belay's is
// from before the judgement.
func (h EngineHistory) copiesBefore(ctx context.Context, run Backup, earlier []Backup) ([]string, error) {
	var ids []string
	var since time.Time
	if i := slices.IndexFunc(earlier, func(b Backup) bool { return !b.byBelay() }); i >= 0 {
		ids = []string{earlier[i].ID()}
		since = earlier[i].Time.Truncate(time.Second)
	}

	snapshots, err := h.snapshots().List(ctx)
	between := func(s Snapshot) bool { return !s.Rejected && !s.Time.Before(since) && s.Time.Before(run.Time) }
	if i := slices.IndexFunc(snapshots, between); i >= 0 {
		ids = slices.Insert(ids, 0, snapshots[i].ID)
	}
	return ids, err
}

// Unrepaired returns the drops whose entry no later snapshot or backup has. One that came back has since been taken out on
// purpose, as by `pulumi state delete`.
func (h EngineHistory) Unrepaired(ctx context.Context, drops []Drop) ([]Drop, error) {
	if len(drops) == 0 {
		return nil, nil
	}
	copies, err := h.snapshots().List(ctx)
	if err != nil {
		return nil, err
	}
	backups, err := h.stateFile().backups(ctx)
	if err != nil {
		return nil, err
	}
	for _, backup := range backups {
		copies = append(copies, backup.describe())
	}

	drops = slices.Clone(drops)
	for _, later := range copies {
		follows := func(d Drop) bool { return later.Time.After(d.By.Time) }
		if later.Rejected || !slices.ContainsFunc(drops, follows) {
			continue
		}
		saved, err := h.evidence(ctx, later.ID)
		if err != nil {
			return nil, err
		}
		if saved == nil {
			continue
		}
		claims := saved.Only(checkpoint.Entry.Claims).Entries
		drops = slices.DeleteFunc(drops, func(d Drop) bool { return follows(d) && slices.ContainsFunc(claims, d.isOf) })
	}
	return drops, nil
}
