package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/belay/belay/internal/model/checkpoint"
)

// Refreshed is one or more refreshes, after which nothing has deployed the whole stack.
type Refreshed struct {
	// From is the state as it was deployed, and Left as the last refresh has left it.
	From, Left *checkpoint.State
	// FollowsBelay is set if belay has run since the last deploy of any part, or has made that.
	FollowsBelay bool
}

// Refreshed returns nil unless the engine's last run was plain Pulumi's, and its history has the states around such refreshes.
func (r *Reader) Refreshed(ctx context.Context) (*Refreshed, error) {
	runs, err := sinceWholeDeploy(ctx, r)
	isRefresh := func(b Backup) bool { return b.Kind == "refresh" }
	last := slices.IndexFunc(runs, isRefresh)
	if last < 0 || runs[0].byBelay() {
		return nil, err
	}

	from, fromErr := deployedBy(ctx, r, runs)
	left, leftErr := evidence(ctx, r, runs[last].ID())
	if from == nil || left == nil {
		return nil, errors.Join(fromErr, leftErr)
	}
	lastDeploy := slices.IndexFunc(runs, func(b Backup) bool { return !isRefresh(b) })
	return &Refreshed{From: from, Left: left, FollowsBelay: slices.ContainsFunc(runs[:lastDeploy+1], Backup.byBelay)}, nil
}

// sinceWholeDeploy returns the engine's runs, newest first, up to and with the last that has deployed all. It returns none if the
// history does not reach that far.
func sinceWholeDeploy(ctx context.Context, r *Reader) ([]Backup, error) {
	backups, err := r.stateFile().backups(ctx)
	if err != nil {
		return nil, err
	}
	for i := range backups[:min(len(backups), watchedUpdates)] {
		if err := r.stateFile().fillIn(ctx, backups[i:i+1]); err != nil {
			return nil, err
		}
		if backups[i].Kind != "refresh" && !backups[i].isTargeted() {
			return backups[:i+1], nil
		}
	}
	return nil, nil
}

// deployedBy returns the state of the oldest run, with what each later one has deployed. It is nil if a copy does not read.
func deployedBy(ctx context.Context, r *Reader, runs []Backup) (*checkpoint.State, error) {
	deployed, err := evidence(ctx, r, runs[len(runs)-1].ID())
	if deployed == nil {
		return nil, err
	}
	for i, run := range slices.Backward(runs) {
		if !run.isTargeted() {
			continue
		}
		before, beforeErr := evidence(ctx, r, runs[i+1].ID())
		after, afterErr := evidence(ctx, r, run.ID())
		if before == nil || after == nil {
			return nil, errors.Join(beforeErr, afterErr)
		}
		deployed = checkpoint.WithChanges(deployed, before, after)
	}
	return deployed, nil
}

// PlainDeploy returns the engine's last run that was no refresh, and the state that it has left, if that was plain Pulumi's.
// The state is nil otherwise.
func PlainDeploy(ctx context.Context, r *Reader) (Backup, *checkpoint.State, error) {
	runs, err := sinceWholeDeploy(ctx, r)
	last := slices.IndexFunc(runs, func(b Backup) bool { return b.Kind != "refresh" })
	if last < 0 || runs[last].Kind == "" || runs[last].byBelay() {
		return Backup{}, nil, err
	}
	left, err := evidence(ctx, r, runs[last].ID())
	return runs[last], left, err
}

// MayHaveImported reports whether plain Pulumi has imported anything since a time. The state does not tell what. In doubt it has.
func MayHaveImported(ctx context.Context, r *Reader, since time.Time) (bool, error) {
	backups, err := r.stateFile().backups(ctx)
	if err != nil {
		return false, err
	}
	backups = slices.DeleteFunc(backups, func(b Backup) bool { return b.Time.Before(since) })
	if len(backups) > watchedUpdates {
		return true, nil
	}

	err = r.stateFile().fillIn(ctx, backups)
	mayHaveImported := func(b Backup) bool {
		if b.Kind == "" {
			return true
		}
		return b.Changes.Imported > 0 && !b.byBelay()
	}
	return slices.ContainsFunc(backups, mayHaveImported), err
}
