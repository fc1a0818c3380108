package orchestrator

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"os/user"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/lease"
	"github.com/belay/belay/orchestrator/result"
)

const defaultKeep = 30

func (o *Orchestrator) openLedger(ctx context.Context, r *session, create bool) (*store.Reader, error) {
	opened, err := o.openBackend(ctx, r, create)
	if err != nil {
		return nil, err
	}

	return store.Open(opened, r.keyring, store.Settings{
		Name: o.name, SecretsProvider: o.config.SecretsProvider, Keep: cmp.Or(o.config.Snapshots.Keep, defaultKeep),
		External: o.isShared(), Given: o.givenKey(ctx, r), Timing: lease.DefaultTiming(),
	}, r), nil
}

// openToRead is how a verb starts that takes no lease.
func (o *Orchestrator) openToRead(ctx context.Context, r *session) (*store.Reader, error) {
	return o.openLedger(ctx, r, false)
}

// read opens the backend, and loads the stack's records.
func (o *Orchestrator) read(ctx context.Context, r *session) (*store.Reader, stored.Stack, error) {
	r.Phase("load")
	storage, err := o.openToRead(ctx, r)
	if err != nil {
		return nil, stored.Stack{}, err
	}

	records, err := storage.Load(ctx)
	r.spare(object.Sorted(records.State.Resources())...)
	if err == nil && records.State == nil && !o.isLocal() {
		err = storage.WarnIfUnused(ctx)
	}
	return storage, records, cmp.Or(err, o.requireStack(records))
}

// openToWrite opens the backend, and holds the lease until the verb ends. Losing it stops the verb.
func (o *Orchestrator) openToWrite(ctx context.Context, r *session) (*store.Writer, error) {
	r.Phase("lease")
	reader, err := o.openLedger(ctx, r, true)
	if err != nil {
		return nil, err
	}

	claim := store.Claim{Who: o.who(), Command: r.typed.verb, Wait: o.options.LockTimeout, Lost: r.loseLease}
	store, err := reader.Acquire(ctx, claim)
	if store != nil {
		r.store = store
		r.atEnd(func(ctx context.Context) { o.release(ctx, r, store) })
	}
	return store, err
}

// held is the steps on a stack whose lease the run holds.
type held struct {
	run   *session
	steps run.Pipeline
	store *store.Writer
	// recorder is for the verbs that change a cluster.
	recorder *run.Recorder
}

// acquire takes the lease, and loads the stack's records.
func (o *Orchestrator) acquire(ctx context.Context, r *session, steps run.Pipeline) (held, stored.Stack, error) {
	storage, err := o.openToWrite(ctx, r)
	if err != nil {
		return held{}, stored.Stack{}, err
	}

	r.Phase("load")
	records, err := storage.Load(ctx)
	r.spare(object.Sorted(records.State.Resources())...)
	return held{run: r, steps: steps, store: storage}, records, cmp.Or(err, o.requireStack(records))
}

// confirmAndProve asks whether to go on, and then proves the cluster again, since the answer may have taken any time.
func (s held) confirmAndProve(ctx context.Context, records stored.Stack, question string) error {
	if err := s.run.confirm(ctx, "%s", question); err != nil || s.run.ask == nil {
		return err
	}
	s.run.Phase("preflight")
	return s.steps.Target.Prove(ctx, records)
}

// commitEdit stores records that a verb has edited without touching the cluster, between two snapshots.
func (s held) commitEdit(ctx context.Context, next stored.Stack) error {
	s.run.Phase("snapshot")
	verb := s.run.typed.verb
	if _, err := s.store.Commit(ctx, store.Commit{Stack: next, Before: "before " + verb, After: "after " + verb}); err != nil {
		return err
	}
	s.run.resolve(result.ResultApplied)
	return nil
}

// release tidies up and gives the lease back. What fails here does not change the outcome.
func (o *Orchestrator) release(ctx context.Context, r *session, store *store.Writer) {
	r.Phase("release")
	ended := o.runOf(ctx, r)
	ended.Outcome = string(r.report.Outcome)
	err := store.Release(ctx, ended)
	if err != nil {
		r.Warn("could not tidy up the backend: %v", err)
	}
	r.report.Snapshot = cmp.Or(r.report.Snapshot, store.Before())
}

// runOf describes a run that has not ended yet.
func (o *Orchestrator) runOf(ctx context.Context, r *session) store.Run {
	if r.commit == nil {
		r.commit = ptr.To(o.commit(ctx))
	}
	return store.Run{Command: r.typed.verb, Who: o.who(), Time: r.report.Started.UTC().Truncate(time.Second), Commit: *r.commit}
}

func (o *Orchestrator) who() string {
	name := cmp.Or(o.getenv("GITHUB_ACTOR"), o.getenv("GITLAB_USER_LOGIN"), o.getenv("USER"))
	if current, err := user.Current(); name == "" && err == nil {
		name = current.Username
	}
	hostname, _ := os.Hostname() // It is only for people to read.
	return cmp.Or(name, "unknown") + "@" + hostname
}

func (o *Orchestrator) commit(ctx context.Context) string {
	if commit := cmp.Or(o.getenv("GITHUB_SHA"), o.getenv("CI_COMMIT_SHA")); commit != "" {
		return commit
	}

	git := exec.CommandContext(ctx, "git", "rev-parse", "--verify", "--quiet", "HEAD")
	git.Dir = o.config.Path(".")
	out, _ := git.Output() // There may be no git, or no repository.
	return strings.TrimSpace(string(out))
}
