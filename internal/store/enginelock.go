package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/stored"
)

// Lock is one of the engine's locks on a stack. They never expire.
type Lock struct {
	stored.Process
	Username  string    `json:"username"`
	Timestamp time.Time `json:"timestamp"`

	key string
}

func (l Lock) String() string {
	if l.PID == 0 && l.Hostname != "" {
		return fmt.Sprintf("%s on %s since %s", l.Username, l.Hostname, l.Timestamp.UTC().Format(time.RFC3339))
	}
	return fmt.Sprintf("%s@%s (pid %d) since %s", l.Username, l.Hostname, l.PID, l.Timestamp.UTC().Format(time.RFC3339))
}

// TakenByBelay reports whether belay itself took l, as opposed to an engine. It does so only while it holds the lease.
func (l Lock) TakenByBelay() bool { return strings.HasPrefix(path.Base(l.key), "belay-") }

// unfinished reports whether l is what a process left on a file backend when it died while taking a lock.
func (l Lock) unfinished() bool { return path.Ext(l.key) == ".tmp" }

func (s StateFile) lockDir() string {
	return path.Join(".pulumi/locks/organization", s.Name.Project, s.Name.Stack) + "/"
}

// IsBelays reports whether l is provably belay's, or that of the engine which the journal names.
func (l Lock) IsBelays(journal *stored.Journal) bool {
	if l.TakenByBelay() {
		return true
	}
	if journal == nil || journal.Engine.PID == 0 {
		return false
	}
	return l.Process == journal.Engine || l.unfinished()
}

// lockEngine keeps plain pulumi off the stack. It clears belay's earlier locks, once its own is there: the lease shows that their
// run is over.
func (w *Writer) lockEngine(ctx context.Context) error {
	hostname, _ := os.Hostname() // Only for messages.
	key := w.stateFile().lockDir() + "belay-" + w.lease.ID + ".json"
	own := Lock{stored.Process{PID: os.Getpid(), Hostname: hostname}, "belay", time.Now(), key}
	data, err := json.Marshal(own)
	if err != nil {
		return err
	}
	w.engineLock = &own // From now on, since a write may take effect although it fails.
	if err := w.bucket.Write(ctx, own.key, data); err != nil {
		return err
	}

	locks, err := w.Locks.ofEngineBut(ctx, own.key)
	isForeign := func(lock Lock) bool { return !lock.IsBelays(w.stored.Journal) }
	if i := slices.IndexFunc(locks, isForeign); i >= 0 {
		err = fault.New(fault.EngineLock, "the stack is locked by a pulumi run that is not belay's: %s", locks[i])
	}
	if err != nil {
		return errors.Join(err, w.unlockEngine(ctx))
	}
	for _, lock := range locks {
		err = errors.Join(err, w.Locks.Unlock(ctx, lock))
	}
	return err
}

func (w *Writer) unlockEngine(ctx context.Context) error {
	if w.engineLock == nil {
		return nil
	}
	if err := w.unguarded.Delete(ctx, w.engineLock.key); err != nil {
		return err
	}
	w.engineLock = nil
	return nil
}

// Lend hands the engine's lock over. The journal must be there. Reclaim takes it back.
func (w *Writer) Lend(ctx context.Context) (stored.Loan, error) {
	started := func(process stored.Process) error { return w.noteEngine(ctx, process) }
	return stored.Loan{Message: historyMessage(w.lease.ID), Started: started}, w.unlockEngine(ctx)
}

func (w *Writer) noteEngine(ctx context.Context, process stored.Process) error {
	journal := *w.stored.Journal
	journal.Engine = process
	return w.writeJournal(ctx, &journal)
}

// Reclaim ends a loan, and returns the state as the engine has left it: nil if missing or damaged.
func (w *Writer) Reclaim(ctx context.Context) (*checkpoint.State, error) {
	if err := w.lease.Verify(ctx); err != nil {
		return nil, err
	}
	if w.served != nil {
		if err := w.served.fold(ctx); err != nil {
			return nil, err
		}
		w.served = nil
		return w.stored.State, nil
	}

	if err := w.lockEngine(ctx); err != nil {
		return nil, err
	}
	return w.Reread(ctx)
}

func historyMessage(run string) string { return "belay run " + run }
