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
func (h EngineHistory) Refreshed(ctx context.Context) (*Refreshed, error) {
	runs, err := h.sinceWholeDeploy(ctx)
	isRefresh := func(b Backup) bool { return b.Kind == "refresh" }
	last := slices.IndexFunc(runs, isRefresh)
	if last < 0 || runs[0].byBelay() {
		return nil, err
	}

	from, fromErr := h.deployedBy(ctx, runs)
	left, leftErr := h.evidence(ctx, runs[last].ID())
	if from == nil || left == nil {
		return nil, errors.Join(fromErr, leftErr)
	}
	lastDeploy := slices.IndexFunc(runs, func(b Backup) bool { return !isRefresh(b) })
	return &Refreshed{From: from, Left: left, FollowsBelay: slices.ContainsFunc(runs[:lastDeploy+1], Backup.byBelay)}, nil
}

// sinceWholeDeploy returns the engine's runs, newest first, up to and with the last that has deployed all. It returns none if the
// history does not reach that far.
func (h EngineHistory) sinceWholeDeploy(ctx context.Context) ([]Backup, error) {
	backups, err := h.stateFile().backups(ctx)
	if err != nil {
		return nil, err
	}
	for i := range backups[:min(len(backups), watchedUpdates)] {
		if err := h.stateFile().fillIn(ctx, backups[i:i+1]); err != nil {
			return nil, err
		}
		if backups[i].Kind != "refresh" && !backups[i].isTargeted() {
			return backups[:i+1], nil
		}
	}
	return nil, nil
}

// deployedBy returns the state of the oldest run, with what each later one has deployed. It is nil if a copy does not read.
func (h EngineHistory) deployedBy(ctx context.Context, runs []Backup) (*checkpoint.State, error) {
	deployed, err := h.evidence(ctx, runs[len(runs)-1].ID())
	if deployed == nil {
		return nil, err
	}
	for i, run := range slices.Backward(runs) {
		if !run.isTargeted() {
			continue
		}
		before, beforeErr := h.evidence(ctx, runs[i+1].ID())
		after, afterErr := h.evidence(ctx, run.ID())
		if before == nil || after == nil {
			return nil, errors.Join(beforeErr, afterErr)
		}
		deployed = checkpoint.WithChanges(deployed, before, after)
	}
	return deployed, nil
}

// PlainDeploy returns the engine's last run that was no refresh, and the state that it has left, if that was plain Pulumi's.
// The state is nil otherwise.
func (h EngineHistory) PlainDeploy(ctx context.Context) (Backup, *checkpoint.State, error) {
	runs, err := h.sinceWholeDeploy(ctx)
	last := slices.IndexFunc(runs, func(b Backup) bool { return b.Kind != "refresh" })
	if last < 0 || runs[last].Kind == "" || runs[last].byBelay() {
		return Backup{}, nil, err
	}
	left, err := h.evidence(ctx, runs[last].ID())
	return runs[last], left, err
}

// MayHaveImported reports whether plain Pulumi has imported anything since a time. The state does not tell what. In doubt it has.
func (h EngineHistory) MayHaveImported(ctx context.Context, since time.Time) (bool, error) {
	backups, err := h.stateFile().backups(ctx)
	if err != nil {
		return false, err
	}
	backups = slices.DeleteFunc(backups, func(b Backup) bool { return b.Time.Before(since) })
	if len(backups) > watchedUpdates {
		return true, nil
	}

	err = h.stateFile().fillIn(ctx, backups)
	mayHaveImported := func(b Backup) bool {
		if b.Kind == "" {
			return true
		}
		return b.Changes.Imported > 0 && !b.byBelay()
	}
	return slices.ContainsFunc(backups, mayHaveImported), err
}
