package engine

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"runtime"

	"github.com/belay/belay/internal/base/grace"
)

// launch is how an engine or a provider is started.
type launch struct {
	path string
	// role, if set, is the name that the executable is started under.
	role      string
	dir       string
	args, env []string
	stdin     io.Reader
	stdout    io.Writer
}

// process is one that has been launched.
type process struct {
	*os.Process
	// interrupt asks it to end, and kills it if it has not after the engine's grace.
	interrupt context.CancelFunc

	// ended is closed once the fields below it are set.
	ended          chan struct{}
	stdout, stderr bytes.Buffer
	code           int
	err            error
}

// start returns a process that is interrupted when ctx ends.
func (l launch) start(ctx context.Context) (*process, error) {
	ctx, interrupt := context.WithCancel(ctx)
	p := &process{interrupt: interrupt, ended: make(chan struct{})}

	cmd := exec.CommandContext(ctx, l.path, l.args...)
	if l.role != "" {
		cmd.Args[0] = l.role
	}
	cmd.Dir = l.dir
	cmd.Env = l.env
	cmd.SysProcAttr = processAttributes()
	cmd.Stdin = l.stdin
	cmd.Stdout = l.stdout
	cmd.Stderr = &p.stderr
	if l.stdout == nil {
		cmd.Stdout = &p.stdout
	}
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = grace.Period(ctx, grace.Engine)

	started := make(chan error)
	go func() {
		// On Linux the parent's death signal comes when the thread that started the child ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer interrupt()
		defer close(p.ended)

		err := cmd.Start()
		p.Process = cmd.Process
		if started <- err; err == nil {
			p.err = cmd.Wait()
			p.code = cmd.ProcessState.ExitCode()
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// stop kills the process, and returns once it has gone.
func (p *process) stop() {
	_ = p.Kill() // It may have ended.
	<-p.ended
}
