// Package buckettest has a backend in memory, for tests that must not link the drivers.
package buckettest

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/store/bucket"
)

// ErrDown is the error of a request that a test has made fail.
var ErrDown = errors.New("the backend is down")

// Memory is a bucket. Its zero value is empty, and ready for use.
type Memory struct {
	mu    sync.Mutex
	files map[string]file
}

type file struct {
	data    []byte
	written time.Time
}

// Read returns a key's content.
func (m *Memory) Read(_ context.Context, key string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()

	f, found := m.files[key]
	if !found {
		return nil, bucket.ErrNotFound
	}
	return slices.Clone(f.data), nil
}

// ReadHead returns at most the first n bytes of a key's content.
func (m *Memory) ReadHead(ctx context.Context, key string, n int64) ([]byte, error) {
	data, err := m.Read(ctx, key)
	return data[:min(int(n), len(data))], err
}

// List returns the keys that start with prefix, in order.
func (m *Memory) List(_ context.Context, prefix string) ([]bucket.Item, error) {
	m.mu.Lock()
	defer m.mu.Unlock()

	var items []bucket.Item
	for _, key := range slices.Sorted(maps.Keys(m.files)) {
		if strings.HasPrefix(key, prefix) {
			items = append(items, bucket.Item{Key: key, Written: m.files[key].written})
		}
	}
	return items, nil
}

// Write replaces a key.
func (m *Memory) Write(_ context.Context, key string, data []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()

	if m.files == nil {
		m.files = map[string]file{}
	}
	m.files[key] = file{slices.Clone(data), time.Now()}
	return nil
}

// Delete removes a key if it exists.
func (m *Memory) Delete(_ context.Context, key string) error {
	m.mu.Lock()
	defer m.mu.Unlock()

	delete(m.files, key)
	return nil
}

// Sync has nothing to do.
func (m *Memory) Sync(context.Context, string) error { return nil }

// Contents returns what each key that starts with prefix holds.
func (m *Memory) Contents(prefix string) map[string]string {
	m.mu.Lock()
	defer m.mu.Unlock()

	contents := map[string]string{}
	for key, f := range m.files {
		if strings.HasPrefix(key, prefix) {
			contents[key] = string(f.data)
		}
	}
	return contents
}
