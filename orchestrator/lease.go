package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"os/user"
	"strings"
	"time"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/orchestrator/result"
)

const defaultKeep = 30

// acquire opens the backend and takes the lease. It takes the engine's lock too, and holds that whenever the engine
// does not, so that plain pulumi cannot write between two steps.
func (r *run) acquire(ctx context.Context) (err error) {
	r.phase("lease")
	if err := r.open(ctx, true); err != nil {
		return err
	}
	deadline := time.Now().Add(r.options.LockTimeout)
	r.lease, err = r.desk.Acquire(ctx, r.who(), r.report.Command, r.options.LockTimeout, func(cause error) {
		close(r.leaseLost)
		r.cancel(cause)
	})
	if err != nil {
		return err
	}
	if r.intent, err = r.journal.Intent(ctx); err != nil {
		return err
	}
	for {
		if err = r.lockEngine(ctx); !errors.Is(err, result.ErrLocked) || time.Now().After(deadline) || ctx.Err() != nil {
			return err
		}
		time.Sleep(500 * time.Millisecond)
	}
}

// lockEngine clears only the locks that are provably belay's: the lease shows that their run is over.
func (r *run) lockEngine(ctx context.Context) error {
	locks, err := r.store.Locks(ctx)
	if err != nil {
		return err
	}
	for _, lock := range locks {
		if r.isOwn(lock) {
			if err := r.store.Unlock(ctx, lock); err != nil {
				return err
			}
		}
	}
	lock, ours, err := r.store.Lock(ctx, r.lease.ID)
	if err != nil {
		return err
	}
	if !ours {
		return result.Errorf(result.ReasonEngineLock, "the stack is locked by a pulumi run that is not belay's: %s", lock)
	}
	r.engineLock = &lock
	return nil
}

func (r *run) isOwn(lock state.Lock) bool {
	return lock.TakenByBelay() || r.intent != nil && r.intent.Engine.PID != 0 && (lock.Process == r.intent.Engine || lock.Unfinished())
}

func (r *run) unlockEngine(ctx context.Context) error {
	if r.engineLock == nil {
		return nil
	}
	if err := r.store.Unlock(ctx, *r.engineLock); err != nil {
		return err
	}
	r.engineLock = nil
	return nil
}

// release tidies up and gives the lease back. What fails here does not change the outcome.
func (r *run) release(ctx context.Context) {
	r.phase("release")
	var err error
	if r.lease.Lost() == nil {
		err = r.journal.AddRun(ctx, result.Run{Command: r.report.Command, Who: r.who(), Time: r.report.Started.UTC().Truncate(time.Second),
			Commit: r.commit(ctx), Outcome: r.report.Outcome})
		if keep := cmp.Or(r.config.Snapshots.Keep, defaultKeep); err == nil && r.snapshotID != "" {
			needed := []string{r.report.Snapshot}
			if r.intent != nil {
				needed = append(needed, r.intent.Snapshot)
			}
			// An external stack's history is its owner's.
			if err = r.shelf.Prune(ctx, keep, needed...); err == nil && !r.stack.External {
				err = r.store.Prune(ctx, keep)
			}
		}
	}
	if err := errors.Join(err, r.unlockEngine(ctx), r.lease.Release(ctx)); err != nil {
		r.warn("could not tidy up the backend: %v", err)
	}
}

func (r *run) who() string {
	name := cmp.Or(r.getenv("GITHUB_ACTOR"), r.getenv("GITLAB_USER_LOGIN"), r.getenv("USER"))
	if current, err := user.Current(); name == "" && err == nil {
		name = current.Username
	}
	hostname, _ := os.Hostname() // It is only for people to read.
	return cmp.Or(name, "unknown") + "@" + hostname
}

func (r *run) commit(ctx context.Context) string {
	if commit := cmp.Or(r.getenv("GITHUB_SHA"), r.getenv("CI_COMMIT_SHA")); commit != "" {
		return commit
	}
	git := exec.CommandContext(ctx, "git", "rev-parse", "--verify", "--quiet", "HEAD")
	git.Dir = r.config.Path(".")
	out, _ := git.Output() // There may be no git, or no repository.
	return strings.TrimSpace(string(out))
}
