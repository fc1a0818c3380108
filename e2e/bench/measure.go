package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

type sample struct {
	// cpu is that of the command and of all that it starts.
	wall, cpu time.Duration
	memory    int64
	requests  int
	// phases is the line of belay's report that times them.
	phases string
}

var phasesLine = regexp.MustCompile(`(?m)^(  took |.* \[\{).*\n`)

func (b *bench) measure(ctx context.Context, s *site, words []string) (sample, error) {
	var args []string
	for _, arg := range words {
		args = append(args, strings.ReplaceAll(arg, "$NS", s.namespace))
	}
	command := exec.CommandContext(ctx, args[0], args[1:]...)
	var output bytes.Buffer
	command.Dir = s.dir
	command.Stdout = &output
	command.Stderr = &output
	command.Env = []string{
		"PATH=" + strings.Join(append(s.path, b.dir, b.bin, b.bin+"/hosts", "/usr/bin", "/bin"), ":"),
		"HOME=" + b.dir, "USER=bench", "NS=" + s.namespace,
		"KUBECONFIG=" + filepath.Join(b.dir, "kubeconfig"), "PULUMI_CONFIG_PASSPHRASE=bench",
		"PULUMI_BACKEND_URL=" + s.backend,
		"AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy", "AWS_EC2_METADATA_DISABLED=true",
		"AWS_REQUEST_CHECKSUM_CALCULATION=when_required", "AWS_RESPONSE_CHECKSUM_VALIDATION=when_required",
		"PULUMI_SKIP_UPDATE_CHECK=true", "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true",
		"PULUMI_DISABLE_REGISTRY_RESOLVE=true", "HELMFILE_UPGRADE_NOTICE_DISABLED=true",
	}

	b.front.Take()
	started := time.Now()
	if err := command.Start(); err != nil {
		return sample{}, err
	}
	memory, err := watch(command)
	if err != nil {
		return sample{}, fmt.Errorf("%w\n%s", err, output.Bytes()[max(output.Len()-3000, 0):])
	}

	return sample{wall: time.Since(started), cpu: command.ProcessState.UserTime() + command.ProcessState.SystemTime(),
		memory: memory, requests: len(b.front.Take()), phases: phasesLine.FindString(output.String())}, nil
}

// watch waits for a command, and returns the most memory that it has had.
func watch(command *exec.Cmd) (memory int64, _ error) {
	done := make(chan error)
	go func() { done <- command.Wait() }()
	for {
		select {
		case err := <-done:
			return memory, err
		case <-time.After(50 * time.Millisecond):
			memory = max(memory, resident(strconv.Itoa(command.Process.Pid)))
		}
	}
}

// resident adds up the resident memory of a process and its descendants. Pages that they share count once for each.
func resident(pid string) int64 {
	var size, pages int64
	statm, _ := os.ReadFile("/proc/" + pid + "/statm") // A process may have ended.
	_, _ = fmt.Sscan(string(statm), &size, &pages)
	total := pages * int64(os.Getpagesize())
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			total += resident(child)
		}
	}
	return total
}
