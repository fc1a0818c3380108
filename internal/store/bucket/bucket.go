// Package bucket is what belay needs of a backend, apart from the drivers, which take long to compile.
package bucket

import (
	"context"
	"errors"
	"time"
)

// ErrNotFound is returned for a key that does not exist, and for nothing else.
var ErrNotFound = errors.New("not found")

// Item is a key and the time of its last write, by the backend's clock.
type Item struct {
	Key     string
	Written time.Time
}

// Reader reads a backend.
type Reader interface {
	Read(ctx context.Context, key string) ([]byte, error)
	// ReadHead returns at most the first n bytes of a key's content.
	ReadHead(ctx context.Context, key string, n int64) ([]byte, error)
	// List returns the keys that start with prefix, in order. In a folder that includes writes under way.
	List(ctx context.Context, prefix string) ([]Item, error)
}

// Bucket is an open backend.
type Bucket interface {
	Reader
	// Write replaces a key whole or not at all, and returns once that would survive a loss of power.
	Write(ctx context.Context, key string, data []byte) error
	// Delete removes a key if it exists.
	Delete(ctx context.Context, key string) error
	// Sync makes what another process has written to a key as durable as a Write.
	Sync(ctx context.Context, key string) error
}
