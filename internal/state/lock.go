package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"
	"time"

	"github.com/belay/belay/internal/backend"
)

// Process names a process on some host, as the engine's locks do.
type Process struct {
	PID      int    `json:"pid"`
	Hostname string `json:"hostname"`
}

// Lock is one of the engine's locks on a stack. They never expire.
type Lock struct {
	Process
	Username  string    `json:"username"`
	Timestamp time.Time `json:"timestamp"`

	key string
}

func (l Lock) String() string {
	return fmt.Sprintf("%s@%s (pid %d) since %s", l.Username, l.Hostname, l.PID, l.Timestamp.UTC().Format(time.RFC3339))
}

// TakenByBelay reports whether belay itself took l, as opposed to an engine. It does so only while it holds the lease.
func (l Lock) TakenByBelay() bool { return strings.HasPrefix(path.Base(l.key), "belay-") }

// Unfinished reports whether l is what a process left on a file backend when it died while taking a lock.
func (l Lock) Unfinished() bool { return path.Ext(l.key) == ".tmp" }

func (s Store) lockDir() string {
	return path.Join(".pulumi/locks/organization", s.Name.Project, s.Name.Stack) + "/"
}

// Locks returns the locks on the stack.
func (s Store) Locks(ctx context.Context) ([]Lock, error) {
	items, err := s.Bucket.List(ctx, s.lockDir())
	var locks []Lock
	for _, item := range items {
		data, err := s.Bucket.Read(ctx, item.Key)
		if errors.Is(err, backend.ErrNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		lock := Lock{key: item.Key, Username: "unknown", Timestamp: item.Written}
		_ = json.Unmarshal(data, &lock) // Any file here blocks the engine, so any file counts.
		locks = append(locks, lock)
	}
	return locks, err
}

// Lock keeps plain pulumi off the stack. It returns its own lock, or else the one that is in the way.
func (s Store) Lock(ctx context.Context, run string) (lock Lock, ours bool, err error) {
	hostname, _ := os.Hostname() // Only for messages.
	lock = Lock{Process{os.Getpid(), hostname}, "belay", time.Now(), s.lockDir() + "belay-" + run + ".json"}
	if err := s.Bucket.Write(ctx, lock.key, mustJSON(lock)); err != nil {
		return lock, false, err
	}
	locks, err := s.Locks(ctx)
	for _, other := range locks {
		if other.key != lock.key {
			return other, false, s.Unlock(ctx, lock)
		}
	}
	if err != nil {
		return lock, false, errors.Join(err, s.Unlock(ctx, lock))
	}
	return lock, true, nil
}

// Unlock removes one lock.
func (s Store) Unlock(ctx context.Context, lock Lock) error { return s.Bucket.Delete(ctx, lock.key) }
