package orchestrator

import (
	"context"
	"errors"
	"slices"

	"github.com/belay/belay/internal/journal"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/orchestrator/result"
)

// load reads the state and belay's records, and opens the stack's key.
func (r *run) load(ctx context.Context) (err error) {
	r.phase("load")
	if r.identity, err = r.journal.Identity(ctx); err != nil {
		return err
	}
	if r.intent, err = r.journal.Intent(ctx); err != nil {
		return err
	}
	// The baseline's key is derived meanwhile, which takes as long as parsing a large state.
	loaded := make(chan error, 1)
	go func() {
		var err error
		r.baseline, err = r.journal.Baseline(ctx)
		loaded <- err
	}()
	if r.intent != nil && r.intent.Refresh != nil {
		// Until that refresh has been judged, the state from before it is the one to go by.
		r.state, _, err = r.shelf.Load(ctx, r.intent.Snapshot)
	} else if r.state, err = r.readState(ctx); err == nil {
		r.stored = r.state.Digest()
	}
	if baselineErr := <-loaded; err == nil {
		err = baselineErr
	}
	if err != nil || r.state == nil {
		return err
	}
	r.loaded = r.state.Digest()
	for ref := range r.state.Resources() {
		r.spare(ref)
	}
	return r.openKey(ctx)
}

func (r *run) openKey(ctx context.Context) (err error) {
	switch {
	case r.key != nil:
	case r.state != nil && r.state.Secrets.Type != "":
		r.key, err = r.keyring.Open(ctx, r.state.Secrets)
	default:
		r.key, err = r.keyring.Create(ctx, r.config.SecretsProvider)
	}
	return err
}

// readState returns nil only for a stack of which the backend has no trace.
func (r *run) readState(ctx context.Context) (*state.State, error) {
	current, err := r.store.Read(ctx)
	damaged, isDamaged := errors.AsType[*state.DamagedError](err)
	if !isDamaged && (err != nil || current != nil && len(current.Entries) > 0) {
		return current, err
	}
	problem := "the state is missing"
	if isDamaged {
		problem = damaged.Error()
	} else if current != nil {
		problem = "the state is empty"
	}
	snapshots, err := r.shelf.List(ctx)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(snapshots, func(s snapshot.Info) bool { return !s.Rejected }); i >= 0 {
		// The owner of an external stack may well have destroyed it. So may a run of belay's that then died.
		if current != nil && (snapshots[i].Entries == 0 || r.stack.External || r.intent != nil) {
			return current, nil
		}
		return nil, result.Errorf(result.ReasonDamagedState, "%s, but this is not a new stack: snapshot %s holds %s", problem, snapshots[i].ID, text.Count(snapshots[i].Entries, "entry")).
			WithHint("To restore it, run %s.", r.command("rollback", "--to", snapshots[i].ID))
	}
	if current != nil {
		return current, nil
	}
	backup, _, err := r.store.Backup(ctx)
	switch {
	case err != nil:
		return nil, err
	case backup != nil:
		return nil, result.Errorf(result.ReasonDamagedState, "%s, but this is not a new stack: the engine's backup holds %s", problem, text.Count(len(backup.Resources()), "entry")).
			WithHint("To restore it, run %s.", r.command("rollback", "--to", backupID))
	case len(snapshots) > 0:
		return nil, result.Errorf(result.ReasonDamagedState, "%s, but this is not a new stack: it has snapshots, though none is a good one", problem).
			WithHint("List them with %s, and restore one with `belay rollback --to`.", r.command("snapshots"))
	case isDamaged:
		return nil, result.Errorf(result.ReasonDamagedState, "%s, and the backend has neither a snapshot nor a backup", problem).
			WithHint("Restore the file from elsewhere. Or remove it: a deploy then finds the stack's objects by their field manager.")
	default:
		return nil, nil
	}
}

// setState replaces the state. Like each write, it first makes sure that the lease is still held.
func (r *run) setState(ctx context.Context, next *state.State) error {
	if r.lease != nil && next.Digest() != r.stored {
		if err := r.lease.Renew(ctx); err != nil {
			return err
		}
		if err := r.store.Write(ctx, next); err != nil {
			return err
		}
		r.stored, r.changedState = next.Digest(), true
	}
	r.state = next
	return nil
}

func (r *run) setBaseline(ctx context.Context, next journal.Baseline) error {
	if r.baseline = next; r.lease == nil {
		return nil
	}
	if err := r.lease.Renew(ctx); err != nil {
		return err
	}
	return r.journal.SetBaseline(ctx, r.key, next)
}

func (r *run) setIdentity(ctx context.Context, uid string) error {
	if r.identity.UID == uid {
		return nil
	}
	if err := r.lease.Renew(ctx); err != nil {
		return err
	}
	r.identity.UID = uid
	return r.journal.SetIdentity(ctx, r.identity)
}

// setIntent writes the marker, or with nil, clears it.
func (r *run) setIntent(ctx context.Context, intent *journal.Intent) (err error) {
	if r.lease != nil {
		if err = r.lease.Renew(ctx); err == nil && intent == nil {
			err = r.journal.ClearIntent(ctx)
		} else if err == nil {
			err = r.journal.SetIntent(ctx, intent)
		}
	}
	if err == nil {
		r.intent = intent
	}
	return err
}

// snapshot saves the state, unless this run has saved it as it is. The first is the one that the report names.
func (r *run) snapshot(ctx context.Context, reason string) error {
	if r.lease == nil || r.state == nil || r.snapshotID != "" && r.snapshotDigest == r.state.Digest() {
		return nil
	}
	id, err := r.shelve(ctx, r.state, snapshot.Info{Reason: reason})
	if err != nil {
		return err
	}
	if r.snapshotID, r.snapshotDigest = id, r.state.Digest(); r.report.Snapshot == "" {
		r.report.Snapshot = id
	}
	return nil
}

func (r *run) shelve(ctx context.Context, s *state.State, info snapshot.Info) (string, error) {
	if err := errors.Join(r.lease.Renew(ctx), r.openKey(ctx)); err != nil {
		return "", err
	}
	info.Entries, info.Digest, info.Cluster = len(s.Resources()), s.Digest(), r.identity.UID
	return r.shelf.Save(ctx, r.key, info, s.Bytes())
}

// requireState is for the verbs that mean nothing before the first deploy.
func (r *run) requireState() error {
	if r.state != nil {
		return nil
	}
	return result.Errorf(result.ReasonInput, "the backend has no stack %s in the project %s", r.name.Stack, r.name.Project).
		WithHint("Check project and backend in the config. A new stack starts with %s.", r.command("deploy"))
}
