package shim

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

const (
	// serverVariable holds the address of the Server and its token.
	serverVariable = "BELAY_SHIM"
	// ownVariable holds the name of a plugin, and the variables for that alone, each on a line.
	ownVariable = "BELAY_SHIM_VARIABLE"
	// realSuffix makes the name of the link to the real plugin, which is beside the shim.
	realSuffix = ".real"
)

// A program that uses belay as a library has no main of belay's, so the role is taken before any main runs.
func init() {
	// The link alone makes a shim. A provider's envVarMappings can empty any variable, and belay's executable under this
	// name would then be a provider with no shim.
	if !strings.HasPrefix(filepath.Base(os.Args[0]), "pulumi-") {
		return
	}
	plugin, err := os.Readlink(os.Args[0] + realSuffix)
	if err != nil {
		return
	}

	code, err := launch(plugin, os.Getenv(serverVariable))
	if err != nil {
		fmt.Fprintf(os.Stderr, "belay cannot run the plugin %s: %v\n", plugin, err)
	}
	os.Exit(code)
}

// OnlyFor returns what the engine's environment must hold for one plugin to get some variables, and the program not to.
func OnlyFor(plugin string, variables []string) string {
	return ownVariable + "=" + plugin + "\n" + strings.Join(variables, "\n")
}

// launch runs a plugin until it ends, or belay does, and returns its exit code.
func launch(plugin, server string) (int, error) {
	if server == "" {
		return 1, errors.New(serverVariable + " does not reach it; take out what empties that variable, such as envVarMappings")
	}

	if err := Restore(); err != nil {
		return 1, err
	}

	// The engine signals the whole process group, and the plugin is the one to answer.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM)

	command := exec.Command(plugin, os.Args[1:]...)
	command.Stdin = os.Stdin
	command.Stderr = os.Stderr
	if variables, areOwn := strings.CutPrefix(os.Getenv(ownVariable), filepath.Base(plugin)+"\n"); areOwn {
		command.Env = append(os.Environ(), strings.Split(variables, "\n")...)
	}

	stdout, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		return 1, err
	}

	output := bufio.NewReader(stdout)
	if port, err := output.ReadString('\n'); err == nil {
		if err := announce(server, port, command); err != nil {
			return 1, errors.Join(err, command.Process.Kill())
		}
	}

	_, _ = io.Copy(os.Stdout, output) // The engine may have stopped reading.
	_ = command.Wait()                // The exit code says it.
	return command.ProcessState.ExitCode(), nil
}

// announcement is what a shim tells belay of its plugin.
type announcement struct {
	Token   string
	Name    string
	Port    int
	Environ []string
}

// announce tells belay the plugin's port and the engine the proxy's. It has the plugin killed once belay hangs up.
func announce(server, printed string, plugin *exec.Cmd) error {
	port, err := strconv.Atoi(strings.TrimSpace(printed))
	if err != nil {
		return fmt.Errorf("it has printed %q in place of its port", strings.TrimSpace(printed))
	}

	address, token, _ := strings.Cut(server, " ")
	connection, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	told := announcement{Token: token, Name: filepath.Base(plugin.Path), Port: port, Environ: os.Environ()}
	if err := json.NewEncoder(connection).Encode(told); err != nil {
		return err
	}

	var proxy int
	if _, err := fmt.Fscanln(connection, &proxy); err != nil {
		return fmt.Errorf("belay has not taken it on: %w", err)
	}
	go func() {
		_, _ = io.Copy(io.Discard, connection) // Any end of the connection means the same.
		_ = plugin.Process.Kill()              // It may have ended.
	}()
	_, err = fmt.Println(proxy)
	return err
}
