// Package store is all that is stored of a stack: the engine's state, and belay's own records beside it.
//
// A Reader needs no lease. Only a lease gives a Writer, and Writer.Commit has the order in which records are written.
package store

import (
	"context"
	"errors"
	"sync"

	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/store/bucket"
	"github.com/belay/belay/internal/store/lease"
)

// Settings says which stack a store is of, and how it is kept.
type Settings struct {
	Name checkpoint.Name
	// SecretsProvider makes the key of a new stack.
	SecretsProvider string
	// Given, if set, is the key that a project's stack file names, which goes before that.
	Given seal.Provider
	// Former, if set, has the passphrase that the stack had before.
	Former seal.Keyring
	// KeepsKey has the state hold the key of the records, so that they outlive a change of passphrase.
	KeepsKey bool
	// Keep is the number of snapshots to keep, and of revisions.
	Keep int
	// External is set if plain Pulumi deploys the stack, or may. Its history is then its owner's.
	External bool
	Timing   lease.Timing
}

// Reader loads a stack. Its fields read the records that are not part of that.
type Reader struct {
	*folder
	Snapshots     Snapshots
	Revisions     Revisions
	EngineHistory EngineHistory
	Locks         Locks
	Records       Records
}

// Open returns a reader. It reads nothing yet.
func Open(b bucket.Bucket, keyring seal.Keyring, settings Settings, log runlog.Log) *Reader {
	f := &folder{layout: layout{settings.Name}, settings: settings, bucket: b, keyring: keyring, log: log}
	f.keys = &recordKeys{Keyring: keyring, former: settings.Former, state: f.stateFile()}
	return readerOf(f)
}

func readerOf(f *folder) *Reader {
	return &Reader{folder: f, Snapshots: Snapshots{f}, Revisions: Revisions{f}, EngineHistory: EngineHistory{f}, Locks: Locks{f},
		Records: Records{f}}
}

// WarnIfUnused is for a stack that has no state.
func (r *Reader) WarnIfUnused(ctx context.Context) error {
	isUnused, err := IsUnused(ctx, r.bucket)
	if isUnused {
		r.log.Warn("nothing has ever been deployed with this backend; if something has, check backend in the config")
	}
	return err
}

// Load reads the state and belay's records, and opens the stack's key. It mends what is damaged, in memory, or else
// says which command does.
func (r *Reader) Load(ctx context.Context) (stored.Stack, error) {
	// The baseline's key is derived meanwhile, which takes as long as parsing a large state.
	var loading sync.WaitGroup
	var baseline inventory.Baseline
	var baselineErr error
	loading.Go(func() { baseline, baselineErr = r.readBaseline(ctx) })
	var freeze *stored.Freeze
	var freezeErr error
	loading.Go(func() { freeze, freezeErr = r.Records.Freeze(ctx) })
	stack, err := r.loadState(ctx)
	loading.Wait()
	if err != nil {
		return stored.Stack{}, err
	}
	if freezeErr != nil {
		return stored.Stack{}, freezeErr
	}
	stack.Freeze = freeze

	if stack.State != nil && stack.State.Secrets.Type != "" {
		if stack.Key, err = r.keyring.Open(ctx, stack.State.Secrets); err != nil {
			return stored.Stack{}, err
		}
	}

	stack.Name = r.settings.Name
	stack.Baseline = baseline
	if stack, err = r.repairBaseline(stack, baselineErr); err != nil {
		return stored.Stack{}, err
	}
	if stack.Identity, err = r.readIdentity(ctx, stack.State); err != nil {
		return stored.Stack{}, err
	}
	return r.repairJournal(withPendingUIDs(stack)), nil
}

// loadState reads the journal, and the state to go by.
func (r *Reader) loadState(ctx context.Context) (stored.Stack, error) {
	journal, err := r.Journal(ctx)
	if err != nil {
		return stored.Stack{}, err
	}
	if journal.IsRefresh() {
		// Until that refresh has been judged, the state from before it is the one to go by.
		before, err := r.stateBefore(ctx, journal)
		return stored.Stack{State: before, Journal: journal}, err
	}

	current, inBackend, err := r.withSteps(ctx, journal)
	if err == nil && journal.IsDamaged() {
		err = r.checkUnshrunk(ctx, current)
	}
	return stored.Stack{State: current, Journal: journal, Stored: inBackend.Digest()}, err
}

// withSteps returns the state with the steps of an update that is under way or has died, and the one in the backend.
func (r *Reader) withSteps(ctx context.Context, journal *stored.Journal) (current, inBackend *checkpoint.State, _ error) {
	// The steps come first. If they are folded meanwhile, the state that is read next has them.
	done, err := r.replaySteps(ctx, journal)
	if err != nil {
		return nil, nil, err
	}
	if inBackend, err = r.readState(ctx, journal); err != nil || done == nil {
		return inBackend, inBackend, err
	}
	return done.over(inBackend).State, inBackend, nil
}

// WithKey returns the stack with its key, which it makes if there is none yet.
func (r *Reader) WithKey(ctx context.Context, stack stored.Stack) (_ stored.Stack, err error) {
	switch {
	case stack.Key != nil:
	case stack.State != nil && stack.State.Secrets.Type != "":
		stack.Key, err = r.keyring.Open(ctx, stack.State.Secrets)
	case r.settings.Given.Type != "":
		stack.Key, err = r.keyring.Open(ctx, r.settings.Given)
	default:
		stack.Key, err = r.keyring.Create(ctx, r.settings.SecretsProvider)
	}
	return stack, err
}

// KeyOf opens the key of a state that an engine has left, which in a project goes by the stack file. It returns the given
// one for a state that names none.
func (r *Reader) KeyOf(ctx context.Context, s *checkpoint.State, given *seal.Key) (*seal.Key, error) {
	if s == nil || s.Secrets.Type == "" {
		return given, nil
	}
	return r.keyring.Open(ctx, s.Secrets)
}

// State returns the state as it is stored. It needs no key, and returns nil only if the backend has no trace of the stack.
func (r *Reader) State(ctx context.Context) (*checkpoint.State, error) {
	journal, err := r.Journal(ctx)
	if err != nil {
		return nil, err
	}
	current, _, err := r.withSteps(ctx, journal)
	return current, err
}

// Journal returns the journal, or nil. For one that is damaged it returns one that says only that.
func (r *Reader) Journal(ctx context.Context) (*stored.Journal, error) {
	encoded, err := readRecord[*storedJournal](ctx, r.folder, journalFile)
	if errors.Is(err, seal.ErrDamaged) {
		return &stored.Journal{Damaged: true}, nil
	}
	return encoded.journal(), err
}

// Identity returns the recorded cluster, which is empty before the first deploy.
func (r *Reader) Identity(ctx context.Context) (stored.Identity, error) {
	return r.readIdentity(ctx, nil)
}
