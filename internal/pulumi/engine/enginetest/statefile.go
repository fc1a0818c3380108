package enginetest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"path"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/pulumi/journal"
	"github.com/belay/belay/internal/store"
)

// stateFile is where an operation finds its state, and leaves its checkpoints.
type stateFile interface {
	open(context.Context) (*checkpoint.State, error)
	// write returns the state that it has written, if that is how it stores.
	write(context.Context, *snapshot) (*checkpoint.State, error)
	close(ctx context.Context, succeeded bool) error
	// refused returns the cause if belay has refused a step.
	refused() error
}

// scratchFile stores nothing: the outcome carries the last checkpoint.
type scratchFile struct{ state *checkpoint.State }

func (f scratchFile) open(context.Context) (*checkpoint.State, error) { return f.state, nil }

func (scratchFile) write(ctx context.Context, s *snapshot) (*checkpoint.State, error) {
	state, err := s.state(ctx)
	if err != nil {
		return nil, err
	}
	return state, state.Verify()
}

func (scratchFile) refused() error { return nil }

func (scratchFile) close(context.Context, bool) error { return nil }

// stackFile is the stack's own state, with the engine's lock and history beside it.
type stackFile struct {
	store.StateFile
	kind kind
	loan stored.Loan

	lockKey string
	started time.Time
}

func (f *stackFile) open(ctx context.Context) (*checkpoint.State, error) {
	f.started = time.Now()
	if err := f.lock(ctx); err != nil {
		return nil, errors.Join(err, f.unlock(ctx))
	}

	state, err := f.Read(ctx)
	if err == nil && state == nil {
		err = fmt.Errorf("no stack named %q found", f.Name.Stack)
	}
	if err != nil {
		return nil, errors.Join(err, f.unlock(ctx))
	}
	return state, nil
}

func (f *stackFile) lock(ctx context.Context) error {
	if f.kind == previewing {
		return nil
	}

	process := stored.Process{PID: 1 + rand.IntN(1<<30), Hostname: "enginetest"}
	if f.loan.Started != nil {
		if err := f.loan.Started(process); err != nil {
			return err
		}
	}

	dir := path.Join(".pulumi/locks/organization", f.Name.Project, f.Name.Stack) + "/"
	others, err := f.Bucket.List(ctx, dir)
	if err != nil {
		return err
	}
	if len(others) > 0 {
		return fmt.Errorf("the stack is currently locked by %d lock(s)", len(others))
	}

	f.lockKey = fmt.Sprintf("%s%d.json", dir, process.PID)
	return f.writeJSON(ctx, f.lockKey, store.Lock{Process: process, Username: "engine", Timestamp: f.started})
}

func (f *stackFile) unlock(ctx context.Context) error {
	if f.lockKey == "" {
		return nil
	}
	return f.Bucket.Delete(ctx, f.lockKey)
}

func (f *stackFile) write(ctx context.Context, s *snapshot) (*checkpoint.State, error) {
	state, err := s.state(ctx)
	if err != nil {
		return nil, err
	}
	return state, f.Write(ctx, state)
}

func (*stackFile) refused() error { return nil }

func (f *stackFile) close(ctx context.Context, succeeded bool) error {
	if f.kind == previewing {
		return nil
	}

	info := apitype.UpdateInfo{Kind: apitype.UpdateKind(f.kind), Message: f.loan.Message, Result: apitype.FailedResult,
		StartTime: f.started.Unix(), EndTime: time.Now().Unix()}
	if succeeded {
		info.Result = apitype.SucceededResult
	}
	name := fmt.Sprintf("%s-%d.history.json", f.Name.Stack, time.Now().UnixNano())
	err := f.writeJSON(ctx, path.Join(".pulumi/history", f.Name.Project, f.Name.Stack, name), info)

	_ = f.unlock(ctx) // Pulumi only logs that its lock has stayed.
	return err
}

func (f *stackFile) writeJSON(ctx context.Context, key string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return f.Bucket.Write(ctx, key, data)
}

// servedFile sends the entries of the journal, as the engine does that belay serves.
type servedFile struct {
	stored.EngineJournal
	session *journal.Session
	update  stored.Update
}

func newServedFile(op engine.Operation, kind kind) *servedFile {
	return &servedFile{EngineJournal: op.Loan.Journal, session: journal.NewSession(op.Loan.Journal, op.Guard),
		update: stored.Update{Kind: string(kind), Message: op.Loan.Message, StartTime: time.Now().Unix()}}
}

func (f *servedFile) open(context.Context) (*checkpoint.State, error) {
	f.Describe(f.update)
	return f.Base(), nil
}

func (f *servedFile) write(ctx context.Context, s *snapshot) (*checkpoint.State, error) {
	entries, err := s.takeEntries(ctx)
	if err != nil {
		return nil, err
	}
	return nil, f.session.Append(ctx, entries)
}

func (f *servedFile) close(_ context.Context, succeeded bool) error {
	if succeeded {
		f.update.Result = string(apitype.SucceededResult)
	}
	f.Describe(f.update)
	return nil
}

func (f *servedFile) refused() error { return f.session.Refused() }
