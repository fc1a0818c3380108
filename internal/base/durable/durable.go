// Package durable writes files so that they survive a loss of power, in the order in which they were written.
package durable

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// WriteFile replaces a file whole or not at all, and makes its folder if need be. The temporary file ends in .tmp,
// as the engine's own do.
func WriteFile(name string, data []byte, mode fs.FileMode) error {
	dir := filepath.Dir(name)
	if err := MkdirAll(dir); err != nil {
		return err
	}

	temporary, err := os.OpenFile(name+"."+rand.Text()+".tmp", os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = temporary.Write(data)
	err = errors.Join(err, temporary.Sync(), temporary.Close())
	if err == nil {
		err = os.Rename(temporary.Name(), name)
	}
	if err != nil {
		_ = os.Remove(temporary.Name()) // The first error is the one that matters.
		return err
	}
	return Sync(dir)
}

// MkdirAll is os.MkdirAll, with each new folder synced into its parent.
func MkdirAll(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}

	parent := filepath.Dir(dir)
	if err := MkdirAll(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return Sync(parent)
}

// Sync flushes a file, or a folder's entries, to the disk.
func Sync(name string) error {
	f, err := os.Open(name)
	if err != nil {
		return err
	}
	// Some network file systems cannot sync a folder.
	err = f.Sync()
	unsupported := errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL)
	if err != nil && !unsupported {
		return errors.Join(err, f.Close())
	}
	return f.Close()
}
