// Package command runs a program of the user's, within a time limit.
package command

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/belay/belay/internal/base/environ"
)

// keptBytes bounds what is kept of a program's output.
const keptBytes = 1 << 20

// Command is a program with its arguments.
type Command struct {
	Args []string
	// Dir is where it runs, and where a relative path to it starts. It is absolute.
	Dir     string
	Env     []string
	Timeout time.Duration
}

// Path finds the program as a shell would, by the PATH in Env.
func (c Command) Path() (string, error) {
	name := c.Args[0]
	if strings.Contains(name, "/") {
		return exec.LookPath(c.inDir(name))
	}
	for _, folder := range filepath.SplitList(environ.Get(c.Env, "PATH")) {
		if path, err := exec.LookPath(c.inDir(filepath.Join(folder, name))); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("there is no program %q on PATH", name)
}

func (c Command) inDir(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.Dir, path)
}

// Run returns the end of what the program has printed, and an error unless it has exited 0 in time. What it has started ends
// with it.
func (c Command) Run(ctx context.Context) (output string, _ error) {
	path, err := c.Path()
	if err != nil {
		return "", err
	}
	limited, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()

	var printed tail
	process := exec.CommandContext(limited, path, c.Args[1:]...)
	process.Dir = c.Dir
	process.Env = c.Env
	process.Stdout = &printed
	process.Stderr = &printed
	process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	process.WaitDelay = time.Second // A port-forward that it leaves running keeps the output open.
	if err := process.Start(); err != nil {
		return "", err
	}

	err = process.Wait()
	_ = syscall.Kill(-process.Process.Pid, syscall.SIGKILL) // Most often nothing is left.
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return printed.String(), nil
	case ctx.Err() == nil && limited.Err() != nil:
		return printed.String(), fmt.Errorf("it has not ended after %s", c.Timeout)
	default:
		return printed.String(), err
	}
}

// tail keeps the last lines that are written to it.
type tail struct {
	kept  []byte
	isCut bool
}

func (t *tail) Write(data []byte) (int, error) {
	t.kept = append(t.kept, data...)
	if len(t.kept) > 2*keptBytes {
		t.kept = slices.Clone(t.kept[len(t.kept)-keptBytes:])
		t.isCut = true
	}
	return len(data), nil
}

// String leaves out a line whose start is lost, since half of a secret would not be recognised.
func (t *tail) String() string {
	if !t.isCut {
		return string(t.kept)
	}
	_, whole, _ := bytes.Cut(t.kept, []byte("\n"))
	return string(whole)
}
