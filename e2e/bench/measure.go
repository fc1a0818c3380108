package main

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"
)

type sample struct {
	wall            time.Duration
	memory, written int64
	requests        int
}

func (b *bench) measure(ctx context.Context, s *site, c contender, operation string) (sample, error) {
	var args []string
	for _, arg := range c.commands[operation] {
		args = append(args, strings.ReplaceAll(arg, "$NS", s.namespace))
	}
	command := exec.CommandContext(ctx, args[0], args[1:]...)
	var output bytes.Buffer
	command.Dir, command.Stdout, command.Stderr = s.dir, &output, &output
	command.Env = append([]string{
		"PATH=" + b.dir + ":" + b.bin + ":/usr/bin:/bin", "HOME=" + b.dir, "USER=bench", "NS=" + s.namespace,
		"KUBECONFIG=" + filepath.Join(b.dir, "kubeconfig"), "PULUMI_CONFIG_PASSPHRASE=bench",
		"PULUMI_BACKEND_URL=file://" + filepath.Join(s.dir, "state"),
		"PULUMI_SKIP_UPDATE_CHECK=true", "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true",
		"PULUMI_DISABLE_REGISTRY_RESOLVE=true",
	}, c.env...)
	written, err := countWrites(filepath.Join(s.dir, "state"))
	if err != nil {
		return sample{}, err
	}
	b.front.Take()
	started := time.Now()
	if err := command.Start(); err != nil {
		return sample{}, err
	}
	done := make(chan error)
	go func() { done <- command.Wait() }()
	var result sample
	for running := true; running; {
		select {
		case err = <-done:
			running = false
		case <-time.After(50 * time.Millisecond):
			result.memory = max(result.memory, resident(strconv.Itoa(command.Process.Pid)))
		}
	}
	result.wall, result.requests, result.written = time.Since(started), len(b.front.Take()), written()
	if err != nil {
		return result, fmt.Errorf("%w\n%s", err, output.Bytes()[max(output.Len()-3000, 0):])
	}
	return result, nil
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

// countWrites adds up the sizes of the files that are put in place below dir, until the function that it returns is called.
func countWrites(dir string) (func() int64, error) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	add := func(root string) (size int64) {
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return nil // It has been renamed or removed since.
			}
			if info, err := entry.Info(); entry.IsDir() {
				_ = watcher.Add(path)
			} else if err == nil && !strings.HasSuffix(path, ".tmp") {
				size += info.Size()
			}
			return nil
		})
		return size
	}
	add(dir)
	total := make(chan int64)
	go func() {
		var size int64
		for event := range watcher.Events {
			if event.Has(fsnotify.Create) {
				size += add(event.Name)
			}
		}
		total <- size
	}()
	return func() int64 {
		time.Sleep(50 * time.Millisecond)
		_ = watcher.Close()
		return <-total
	}, nil
}
