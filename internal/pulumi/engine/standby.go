package engine

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/belay/belay/internal/base/seal"
)

// order is the work that an engine on standby waits for, on its standard input.
type order struct {
	// Args and Env are bytes, since JSON would alter a passphrase or a path that is not UTF-8.
	Args, Env [][]byte
}

// Arguments returns those of an embedded engine. One that was started without any is on standby: it waits for them, and
// takes on the environment that comes with them.
func Arguments() ([]string, error) {
	if len(os.Args) > 1 {
		return os.Args[1:], nil
	}

	var given order
	if err := json.NewDecoder(os.Stdin).Decode(&given); err != nil {
		return nil, fmt.Errorf("the engine was given no work: %w", err)
	}
	for _, variable := range given.Env {
		name, value, _ := strings.Cut(string(variable), "=")
		if err := os.Setenv(name, value); err != nil {
			return nil, err
		}
	}
	return convert[string](given.Args), nil
}

func convert[To, From string | []byte](texts []From) []To {
	converted := make([]To, len(texts))
	for i, text := range texts {
		converted[i] = To(text)
	}
	return converted
}

// sliceVariable is set for the processes that are to apply a slice.
const sliceVariable = "BELAY_SLICE"

// IsForSlice reports whether this process is an engine or a provider that is to apply one.
func IsForSlice() bool { return os.Getenv(sliceVariable) != "" }

// standby is an embedded engine that has been started ahead of its work. That of a slice has its provider beside it: left to
// itself, the engine starts the provider only once it is up, and the two starts take longer than a small apply.
type standby struct {
	engine, provider *process
	// orders leads to the engine's input. The provider prints the port that it listens on.
	orders, port *os.File
	logger       *slog.Logger
}

// StandBy starts the processes for the next Up of a slice. If it cannot, that starts its own, and has the error to report.
func (e *Engine) StandBy(ctx context.Context) { e.standBy(ctx, (*standby).startForSlice) }

// StandByForProgram is StandBy for an inline program's next operation. That may have many providers, so it starts none.
func (e *Engine) StandByForProgram(ctx context.Context) {
	if e.settings.Project == nil && e.WhyNotServed() == "" {
		e.standBy(ctx, (*standby).startEngine)
	}
}

func (e *Engine) standBy(ctx context.Context, start func(*standby, context.Context, launch) error) {
	j, err := e.newJob(Operation{Key: &seal.Key{}, SkipCheckpoints: true})
	if err != nil || !j.binary.Embedded || e.standby != nil {
		return
	}

	j.Backend = e.scratchURL()
	s := &standby{logger: j.Logger}
	// The operation's own context will interrupt the engine, which may then still need the provider.
	common := launch{path: j.binary.Path, dir: e.work.path, env: j.environment(e.work)}
	if err := start(s, context.WithoutCancel(ctx), common); err != nil {
		j.Logger.Debug("no standby", "error", err)
		s.close()
		return
	}
	e.standby = s
}

// takeStandby returns nil if there is none for an operation, or if it has died of waiting, which a question to the user can
// make long.
func (e *Engine) takeStandby(op Operation) *standby {
	s := e.standby
	if s == nil || !s.serves(op) {
		return nil
	}

	e.standby = nil
	if s.hasDied() {
		s.close()
		return nil
	}
	return s
}

// serves is false for an engine that takes its own lock, since that is held still from its start until it is on record.
func (s *standby) serves(op Operation) bool {
	isForSlice := s.provider != nil
	return isForSlice == op.Slice && op.Loan.Started == nil
}

func (s *standby) hasDied() bool {
	if s.engine.hasEnded() {
		return true
	}
	return s.provider != nil && s.provider.hasEnded()
}

func (s *standby) startForSlice(ctx context.Context, both launch) error {
	both.env = append(both.env, sliceVariable+"=true")
	if err := s.startEngine(ctx, both); err != nil {
		return err
	}
	return s.startProvider(ctx, both)
}

func (s *standby) startEngine(ctx context.Context, engine launch) (err error) {
	var input *os.File
	if input, s.orders, err = os.Pipe(); err != nil {
		return err
	}
	defer func() { _ = input.Close() }() // The process gets a copy. With this one closed, its death shows as the end of the pipe.

	engine.role = EngineRole
	engine.stdin = input
	s.engine, err = engine.start(ctx)
	return err
}

func (s *standby) startProvider(ctx context.Context, provider launch) (err error) {
	var output *os.File
	if s.port, output, err = os.Pipe(); err != nil {
		return err
	}
	defer func() { _ = output.Close() }() // As for the engine's input.

	provider.role = ProviderRole
	provider.stdout = output
	s.provider, err = provider.start(ctx)
	return err
}

// begin gives the engine its work, and the provider to attach to, if there is one.
func (s *standby) begin(ctx context.Context, args, env []string) (_ *process, err error) {
	defer context.AfterFunc(ctx, func() { _ = errors.Join(s.port.Close(), s.orders.Close()) })() // This ends the waits below.

	if s.provider != nil {
		env, err = s.withProvider(env)
	}
	if err == nil {
		err = json.NewEncoder(s.orders).Encode(order{Args: convert[[]byte](args), Env: convert[[]byte](env)})
	}
	if err != nil {
		return nil, errors.Join(ctx.Err(), fmt.Errorf("it or its provider ended before it had begun: %w", err))
	}
	return s.engine, nil
}

func (s *standby) withProvider(env []string) ([]string, error) {
	printed := bufio.NewReader(s.port)
	port, err := printed.ReadString('\n')
	if err != nil {
		return nil, err
	}
	go func() { _, _ = io.Copy(io.Discard, printed) }() // A full pipe would block the provider.
	return append(env, "PULUMI_DEBUG_PROVIDERS=kubernetes:"+strings.TrimSpace(port)), nil
}

func (s *standby) close() {
	if s == nil {
		return
	}
	if s.engine != nil {
		s.engine.stop()
	}
	if s.provider != nil {
		s.provider.stop()
		if s.provider.stderr.Len() > 0 {
			s.logger.Debug("provider", "message", s.provider.stderr.String())
		}
	}
	_, _ = s.orders.Close(), s.port.Close() // Nothing is left to write.
}
