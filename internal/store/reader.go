// Package store is all that is stored of a stack: the engine's state, and belay's own records beside it.
//
// A Reader needs no lease. Only a lease gives a Writer, and Writer.Commit has the order in which records are written.
package store

import (
	"context"
	"errors"
	"slices"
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

// Reader reads one stack's records.
type Reader struct {
	layout
	settings Settings
	bucket   bucket.Bucket
	keyring  seal.Keyring
	records  *recordKeys
	log      runlog.Log
}

// Open returns a reader. It reads nothing yet.
func Open(b bucket.Bucket, keyring seal.Keyring, settings Settings, log runlog.Log) *Reader {
	r := &Reader{layout: layout{settings.Name}, settings: settings, bucket: b, keyring: keyring, log: log}
	r.records = &recordKeys{Keyring: keyring, former: settings.Former, state: r.stateFile()}
	return r
}

func (r *Reader) stateFile() StateFile { return StateFile{Bucket: r.bucket, Name: r.settings.Name} }

func (r *Reader) lock() lease.Lock {
	return lease.Lock{Bucket: r.bucket, Dir: r.key("lease"), Timing: r.settings.Timing}
}

// WarnIfUnused is for a stack that has no state. A misspelt prefix, folder or table reads just like a new backend.
func (r *Reader) WarnIfUnused(ctx context.Context) error {
	_, err := r.bucket.Read(ctx, metaKey)
	if errors.Is(err, bucket.ErrNotFound) {
		r.log.Warn("nothing has ever been deployed with this backend; if something has, check backend in the config")
		return nil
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
	loading.Go(func() { baseline, baselineErr = readBaseline(ctx, r) })
	var freeze *stored.Freeze
	var freezeErr error
	loading.Go(func() { freeze, freezeErr = Freeze(ctx, r) })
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
	if stack, err = repairBaseline(r, stack, baselineErr); err != nil {
		return stored.Stack{}, err
	}
	if stack.Identity, err = readIdentity(ctx, r, stack.State); err != nil {
		return stored.Stack{}, err
	}
	return repairJournal(r, withPendingUIDs(stack)), nil
}

// loadState reads the journal, and the state to go by.
func (r *Reader) loadState(ctx context.Context) (stored.Stack, error) {
	journal, err := r.Journal(ctx)
	if err != nil {
		return stored.Stack{}, err
	}
	if journal.IsRefresh() {
		// Until that refresh has been judged, the state from before it is the one to go by.
		before, err := stateBefore(ctx, r, journal)
		return stored.Stack{State: before, Journal: journal}, err
	}

	current, inBackend, err := withSteps(ctx, r, journal)
	if err == nil && journal.IsDamaged() {
		err = checkUnshrunk(ctx, r, current)
	}
	return stored.Stack{State: current, Journal: journal, Stored: inBackend.Digest()}, err
}

// withSteps returns the state with the steps of an update that is under way or has died, and the one in the backend.
func withSteps(ctx context.Context, r *Reader, journal *stored.Journal) (current, inBackend *checkpoint.State, _ error) {
	// The steps come first. If they are folded meanwhile, the state that is read next has them.
	done, err := replaySteps(ctx, r, journal)
	if err != nil {
		return nil, nil, err
	}
	if inBackend, err = readState(ctx, r, journal); err != nil || done == nil {
		return inBackend, inBackend, err
	}
	return done.over(inBackend).State, inBackend, nil
}

// WithKey returns the records with the stack's key, which it makes if there is none yet.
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
	current, _, err := withSteps(ctx, r, journal)
	return current, err
}

// Journal returns the journal, or nil. For one that is damaged it returns one that says only that.
func (r *Reader) Journal(ctx context.Context) (*stored.Journal, error) {
	encoded, err := readRecord[*storedJournal](ctx, r, journalFile)
	if errors.Is(err, seal.ErrDamaged) {
		return &stored.Journal{Damaged: true}, nil
	}
	return encoded.journal(), err
}

// Identity returns the recorded cluster, which is empty before the first deploy.
func (r *Reader) Identity(ctx context.Context) (stored.Identity, error) {
	return readIdentity(ctx, r, nil)
}

// Runs returns the last runs, newest first.
func (r *Reader) Runs(ctx context.Context) ([]Run, error) {
	runs, err := readRecord[[]Run](ctx, r, runsFile)
	if errors.Is(err, seal.ErrDamaged) {
		r.log.Warn("%s is damaged, so the list of past runs starts afresh", r.key(runsFile))
		return nil, nil
	}
	return runs, err
}

// Holder returns who holds the lease, or nil. It cannot tell that a lease has expired; Running can.
func (r *Reader) Holder(ctx context.Context) (*lease.Holder, error) { return r.lock().Holder(ctx) }

// Running returns the holder of the lease, if that is alive and runs one of the commands. It may take some heartbeats.
func (r *Reader) Running(ctx context.Context, commands ...string) (*lease.Holder, error) {
	holder, err := r.Holder(ctx)
	if holder == nil || !slices.Contains(commands, holder.Command) {
		return nil, err
	}

	alive, err := r.lock().Alive(ctx, *holder)
	if !alive {
		return nil, err
	}
	return holder, err
}

// BreakLease takes the lease from whoever holds it.
func (r *Reader) BreakLease(ctx context.Context) error { return r.lock().Break(ctx) }
