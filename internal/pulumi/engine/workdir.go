package engine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

const (
	workPrefix = "belay-run-"
	ownerFile  = "owner"
)

// workDir is a run's private folder: the engine's working directory, home and TMPDIR.
type workDir struct {
	path  string
	owner *os.File
}

// newWorkDir makes a folder under parent, and removes those that killed runs have left there.
func newWorkDir(parent string) (*workDir, error) {
	sweep(parent)
	path, err := os.MkdirTemp(parent, workPrefix)
	if err != nil {
		return nil, fmt.Errorf("cannot make a work folder; set TMPDIR to a writable one: %w", err)
	}
	w := &workDir{}
	if w.path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	// The kernel drops the lock when the process dies, however it dies. The name comes only once it is held.
	if w.owner, err = os.CreateTemp(path, ""); err == nil {
		err = errors.Join(syscall.Flock(int(w.owner.Fd()), syscall.LOCK_EX), os.Rename(w.owner.Name(), w.join(ownerFile)),
			os.Mkdir(w.join("tmp"), 0o700), os.Mkdir(w.join("home"), 0o700))
	}
	if err != nil {
		w.remove()
		return nil, fmt.Errorf("cannot set up the work folder: %w", err)
	}
	return w, nil
}

func (w *workDir) join(parts ...string) string { return filepath.Join(w.path, filepath.Join(parts...)) }

// remove deletes the folder.
func (w *workDir) remove() {
	_ = os.RemoveAll(w.path) // What is left goes in a later sweep.
	_ = w.owner.Close()
}

func sweep(parent string) {
	entries, _ := os.ReadDir(parent) // MkdirTemp reports a bad parent.
	for _, entry := range entries {
		if matched, _ := filepath.Match(workPrefix+"*", entry.Name()); !matched || !entry.IsDir() {
			continue
		}
		owner, err := os.Open(filepath.Join(parent, entry.Name(), ownerFile))
		if err != nil {
			continue
		}
		if syscall.Flock(int(owner.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
			_ = os.RemoveAll(filepath.Join(parent, entry.Name()))
		}
		_ = owner.Close()
	}
}
