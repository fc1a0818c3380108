package store

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/store/bucket"
	"github.com/belay/belay/internal/store/lease"
)

// Claim says who wants the lease.
type Claim struct {
	Who, Command string
	// Wait bounds the wait for another run to end.
	Wait time.Duration
	// Lost is called once, if the lease is lost.
	Lost func(error)
}

// Writer changes a stack's records while it holds the lease. It is for one goroutine, but for Hold.
type Writer struct {
	// Reader's bucket checks the lease before each write.
	*Reader
	// These take the place of the Reader's.
	Revisions *RevisionWriter
	Records   RecordWriter

	lease *lease.Lease
	// unguarded is for giving up the engine's lock, which a run does even once it has lost the lease.
	unguarded  bucket.Bucket
	engineLock *Lock
	// served is set while belay stores for an engine, and hasSteps while the state may lack some that are stored.
	served   *served
	hasSteps bool

	// stored is what the backend holds, and damaged what is in the place of its state if that does not parse.
	stored  stored.Stack
	damaged *DamagedError
	// identityRecord is the record as it is, where stored has it mended.
	identityRecord stored.Identity

	keeper keeper

	// taken holds the good snapshots of this run, and before is the one with the state from before it.
	taken  []Snapshot
	before string
	// base is the state that this run began its last step from.
	base *checkpoint.State
	// eventful is set once the run has changed anything that matters.
	eventful bool
	// isRemoved is set once it has begun to remove the stack, which is then to keep no record of it.
	isRemoved bool
}

// Acquire takes the lease. It takes the engine's lock too, and holds that whenever the engine does not, so that plain
// pulumi cannot write between two steps. A Writer that is returned must be released, even with an error.
func (r *Reader) Acquire(ctx context.Context, claim Claim) (*Writer, error) {
	deadline := time.Now().Add(claim.Wait)
	held, err := r.leaseLock().Acquire(ctx, claim.Who, claim.Command, claim.Wait, claim.Lost)
	if err != nil {
		return nil, err
	}

	guarded := *r.folder
	guarded.bucket = leased{r.bucket, held}
	w := &Writer{Reader: readerOf(&guarded), lease: held, unguarded: r.bucket}
	w.Revisions = &RevisionWriter{Revisions: w.Reader.Revisions}
	w.Records = RecordWriter{Records: w.Reader.Records, lease: held}
	if w.stored.Journal, err = r.Journal(ctx); err != nil {
		return w, err
	}
	w.hasSteps = w.stored.Journal.IsApply() // Until it has looked.

	// The caller gets the last try's error, which names the lock that is in the way.
	_ = wait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		err = w.lockEngine(ctx)
		return !fault.Is(err, fault.EngineLock) || time.Now().After(deadline), nil
	})
	if err != nil {
		return w, err
	}
	return w, w.foldSteps(ctx)
}

// leased is a bucket that only the holder of a lease can write to.
type leased struct {
	bucket.Bucket
	lease *lease.Lease
}

func (l leased) Write(ctx context.Context, key string, data []byte) error {
	if err := l.lease.Hold(ctx); err != nil {
		return err
	}
	return l.Bucket.Write(ctx, key, data)
}

func (l leased) Delete(ctx context.Context, key string) error {
	if err := l.lease.Hold(ctx); err != nil {
		return err
	}
	return l.Bucket.Delete(ctx, key)
}

// Hold returns nil if the lease is surely still held, and waits for a renewal if that is in doubt.
func (w *Writer) Hold(ctx context.Context) error { return w.lease.Hold(ctx) }

// Load is the Reader's, and gives a stack that has no backend ID one. That is stored before any object is marked with it.
func (w *Writer) Load(ctx context.Context) (stored.Stack, error) {
	stack, err := w.Reader.Load(ctx)
	if err != nil {
		return stack, err
	}
	if stack.State != nil {
		if stack, err = w.WithKey(ctx, stack); err != nil {
			return stack, err
		}
	}

	if stack.Identity.Backend == "" {
		stack.Identity.Backend = strings.ToLower(rand.Text()[:16])
	}
	return w.remember(ctx, stack)
}

// Salvage reads what it can of a stack whose state is to be replaced: a state that is damaged comes as nil.
func (w *Writer) Salvage(ctx context.Context) (stored.Stack, error) {
	current, err := w.Reread(ctx)
	if err != nil {
		return stored.Stack{}, err
	}

	stack := stored.Stack{Name: w.settings.Name, State: current, Journal: w.stored.Journal, Stored: current.Digest()}
	if stack.Identity, err = w.readIdentity(ctx, current); err != nil {
		return stored.Stack{}, err
	}
	_, _ = w.readBaseline(ctx) // Only its key matters here.
	return w.remember(ctx, stack)
}

func (w *Writer) remember(ctx context.Context, stack stored.Stack) (stored.Stack, error) {
	var err error
	w.identityRecord, err = readRecord[stored.Identity](ctx, w.folder, identityFile)
	if err != nil && !errors.Is(err, seal.ErrDamaged) {
		return stored.Stack{}, err
	}

	if err := w.keeper.takeOver(ctx, w, stack); err != nil {
		return stored.Stack{}, err
	}
	w.stored = stack
	w.base = stack.State
	if stack.Journal.IsRefresh() {
		w.before = stack.Journal.Snapshot
	}
	return stack, nil
}

// Reread returns the state as the engine has left it, or nil if that is missing or damaged.
func (w *Writer) Reread(ctx context.Context) (*checkpoint.State, error) {
	current, err := w.stateFile().Read(ctx)
	damaged, isDamaged := errors.AsType[*DamagedError](err)
	if err != nil && !isDamaged {
		return nil, err
	}

	hasKey := current != nil && current.KeptKey != nil
	w.keeper.isStored = w.keeper.isStored && hasKey
	w.stored.State = current
	w.stored.Stored = current.Digest()
	w.damaged = damaged
	return current, w.stateFile().sync(ctx)
}

// Before returns the ID of the snapshot that holds the state from before this run, or "".
func (w *Writer) Before() string { return w.before }

// Changed reports whether this run has changed the state in any way that matters.
func (w *Writer) Changed() bool { return w.eventful }

// Unfinished reports whether the journal is still there, for the next run to judge.
func (w *Writer) Unfinished() bool { return w.stored.Journal != nil }

// Release records the run, tidies up, and gives the lease back.
func (w *Writer) Release(ctx context.Context, run Run) error {
	if w.served != nil {
		w.served.halt()
	}
	if w.isRemoved {
		return errors.Join(w.unlockEngine(ctx), w.lease.Erase(ctx))
	}

	var err error
	if w.lease.Lost() == nil {
		err = tidier{w}.tidy(ctx, run)
	}
	if !w.hasSteps { // Plain Pulumi must not start from a state that lacks them.
		err = errors.Join(err, w.unlockEngine(ctx))
	}
	return errors.Join(err, w.lease.Release(ctx))
}
