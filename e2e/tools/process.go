package tools

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// Server is a running program that dies with this process.
type Server struct {
	command *exec.Cmd
	log     string
	exited  chan struct{}
}

// Command returns a command for a program that Find finds, with none of this process's credentials in its environment.
func Command(ctx context.Context, program string, args ...string) (*exec.Cmd, error) {
	path, err := Find(ctx, program)
	if err != nil {
		return nil, err
	}
	command := exec.CommandContext(context.WithoutCancel(ctx), path, args...)
	command.Env = []string{"PATH=" + os.Getenv("PATH")}
	command.SysProcAttr = attributes(program == "postgres" || program == "initdb")
	return command, nil
}

// Start runs a program with its output in dir, and returns once ready gives nil.
func Start(ctx context.Context, dir string, ready func() error, program string, args ...string) (*Server, error) {
	command, err := Command(ctx, program, args...)
	if err != nil {
		return nil, err
	}
	s := &Server{command: command, log: filepath.Join(dir, program+".log"), exited: make(chan struct{})}
	log, err := os.Create(s.log)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	command.Stdout = log
	command.Stderr = log
	command.Dir = dir
	if err := command.Start(); err != nil {
		return nil, err
	}
	go func() { _ = command.Wait(); close(s.exited) }()
	for deadline := time.Now().Add(3 * time.Minute); ; {
		if err = ready(); err == nil {
			return s, nil
		}
		select {
		case <-time.After(100 * time.Millisecond):
			if time.Now().Before(deadline) && ctx.Err() == nil {
				continue
			}
		case <-s.exited:
		}
		s.Stop()
		output, _ := os.ReadFile(s.log)
		return nil, fmt.Errorf("%s did not start: %w\n%s", program, err, output[max(len(output)-3000, 0):])
	}
}

// Stop kills the program.
func (s *Server) Stop() {
	_ = s.command.Process.Kill()
	<-s.exited
}

// FreePort returns a loopback port that nothing listens on.
func FreePort() int {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		panic(err)
	}
	defer func() { _ = listener.Close() }()
	return listener.Addr().(*net.TCPAddr).Port
}

// Listening is a readiness check on a loopback port.
func Listening(port int) func() error {
	return func() error {
		connection, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
		if err != nil {
			return err
		}
		return connection.Close()
	}
}
