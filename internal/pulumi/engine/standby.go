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

// standby is an embedded engine and its provider, started side by side and ahead of their work. Left to itself, the engine
// starts the provider only once it is up, and the two starts take longer than a small apply.
type standby struct {
	engine, provider *process
	// orders leads to the engine's input. The provider prints the port that it listens on.
	orders, port *os.File
	logger       *slog.Logger
}

// StandBy starts the processes for the next Up of a slice. If it cannot, that starts its own, and has the error to report.
func (e *Engine) StandBy(ctx context.Context) {
	j, err := e.newJob(Operation{Key: &seal.Key{}, SkipCheckpoints: true})
	if err != nil || !j.binary.Embedded || e.standby != nil {
		return
	}

	j.Backend = e.scratchURL()
	s := &standby{logger: j.Logger}
	// The operation's own context will interrupt the engine, which may then still need the provider.
	both := launch{path: j.binary.Path, dir: e.work.path, env: j.environment(e.work)}
	if err := s.start(context.WithoutCancel(ctx), both); err != nil {
		j.Logger.Debug("no standby", "error", err)
		s.close()
		return
	}
	e.standby = s
}

// takeStandby returns nil if there is none, or if it has died of waiting, which a question to the user can make long.
func (e *Engine) takeStandby() *standby {
	s := e.standby
	e.standby = nil
	if s == nil {
		return nil
	}
	if s.engine.hasEnded() || s.provider.hasEnded() {
		s.close()
		return nil
	}
	return s
}

func (s *standby) start(ctx context.Context, both launch) (err error) {
	var input, output *os.File
	// The processes get copies. With these closed, the death of either shows as the end of its pipe.
	defer func() { _, _ = input.Close(), output.Close() }()
	if input, s.orders, err = os.Pipe(); err != nil {
		return err
	}
	if s.port, output, err = os.Pipe(); err != nil {
		return err
	}

	engine, provider := both, both
	engine.role = EngineRole
	engine.stdin = input
	provider.role = ProviderRole
	provider.stdout = output
	if s.engine, err = engine.start(ctx); err != nil {
		return err
	}
	s.provider, err = provider.start(ctx)
	return err
}

// begin gives the engine its work, and the provider to attach to.
func (s *standby) begin(ctx context.Context, args, env []string) (*process, error) {
	defer context.AfterFunc(ctx, func() { _ = errors.Join(s.port.Close(), s.orders.Close()) })() // This ends the waits below.

	printed := bufio.NewReader(s.port)
	port, err := printed.ReadString('\n')
	if err == nil {
		go func() { _, _ = io.Copy(io.Discard, printed) }() // A full pipe would block the provider.
		env = append(env, "PULUMI_DEBUG_PROVIDERS=kubernetes:"+strings.TrimSpace(port))
		err = json.NewEncoder(s.orders).Encode(order{Args: convert[[]byte](args), Env: convert[[]byte](env)})
	}
	if err != nil {
		return nil, errors.Join(ctx.Err(), fmt.Errorf("it or its provider ended before it had begun: %w", err))
	}
	return s.engine, nil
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
