package engine

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/blang/semver"

	"github.com/belay/belay/internal/base/version"
	"github.com/belay/belay/internal/model/stored"
)

// The names under which a binary with the embedded engine starts itself again.
const (
	EngineRole   = "belay-engine"
	ProviderRole = "pulumi-resource-kubernetes"
)

// KeyVariable gives the embedded engine the key that has been derived from the passphrase, in hex.
const KeyVariable = "BELAY_DERIVED_KEY"

const parentVariable = "BELAY_PARENT_PID"

// Binary is the executable of an engine.
type Binary struct {
	Path string
	// Embedded is set for a program that imports the package embedded, and is not for a Pulumi CLI.
	Embedded bool
}

// ExitWithParent ends this process as soon as the belay that started it, or its own parent, is gone.
func ExitWithParent() {
	parent := os.Getppid()
	belay, _ := strconv.Atoi(os.Getenv(parentVariable)) // It is not set for a provider under plain pulumi.
	go func() {
		belayHasEnded := func() bool { return belay != 0 && errors.Is(syscall.Kill(belay, 0), syscall.ESRCH) }
		for os.Getppid() == parent && !belayHasEnded() {
			time.Sleep(100 * time.Millisecond)
		}
		os.Exit(1)
	}()
}

// child is an auto.PulumiCommand. The stock one passes on the whole environment, and kills too soon after a cancel.
type child struct {
	job            job
	env            []string
	stdout, stderr string
	// version is set for a project, whose CLI may be older than any other that belay runs.
	version *semver.Version
}

// Version only selects how the Automation API passes events.
func (c *child) Version() semver.Version {
	if c.version != nil {
		return *c.version
	}
	return semver.MustParse(version.Engine)
}

func (c *child) Run(
	ctx context.Context, dir string, _ io.Reader, _, _ []io.Writer, _ []string, args ...string,
) (string, string, int, error) {
	// The Automation API starts four more engines around each operation, to select the stack and to fetch outputs
	// and history. belay reads the state itself, so they would only cost seconds.
	if args[0] == "stack" {
		if slices.Contains(args, "history") {
			return "[]", "", 0, nil
		}
		return "{}", "", 0, nil
	}

	// A Pulumi.yaml may ask for a refresh with each operation, which nobody would judge.
	refreshes := args[0] == "refresh" || slices.Contains(args, "--refresh")
	if c.job.Project != nil && !refreshes {
		args = append(args, "--refresh=false")
	}

	args, stop, err := c.job.interpose(args)
	if err != nil {
		return "", "", -1, err
	}
	defer stop()

	c.job.Logger.Debug("engine", "operation", args[0], "program", c.job.binary.Path)
	engine, err := c.start(ctx, dir, append(args, "--non-interactive"))
	if err != nil {
		return "", "", -1, err
	}
	defer context.AfterFunc(ctx, engine.interrupt)()

	err = c.announce(engine.Process)
	select {
	case <-c.job.Kill:
		engine.stop()
	case <-engine.ended:
	}
	c.stdout = engine.stdout.String()
	c.stderr = engine.stderr.String()
	return "", "", engine.code, errors.Join(err, engine.err)
}

// lastWords returns the end of what the engine has printed, for a failure that it has told of in no other way.
func (c *child) lastWords() string {
	lines := strings.Split(tidy(c.stdout), "\n")
	return strings.TrimRight("\n"+strings.Join(lines[max(len(lines)-maxPrinted, 0):], "\n"), "\n")
}

func (c *child) start(ctx context.Context, dir string, args []string) (*process, error) {
	if c.job.standby != nil {
		return c.job.standby.begin(ctx, args, c.env)
	}

	engine := launch{path: c.job.binary.Path, dir: dir, args: args, env: c.env}
	if c.job.binary.Embedded {
		engine.role = EngineRole
	}
	return engine.start(ctx)
}

// announce holds the engine still until its process is on record, so that no lock of its own can be there before.
func (c *child) announce(process *os.Process) error {
	if c.job.Loan.Started == nil {
		return nil
	}
	hostname, err := os.Hostname()
	if err = errors.Join(err, process.Signal(syscall.SIGSTOP)); err == nil {
		err = c.job.Loan.Started(stored.Process{PID: process.Pid, Hostname: hostname})
	}
	if err != nil {
		return errors.Join(err, process.Kill())
	}
	return process.Signal(syscall.SIGCONT)
}
