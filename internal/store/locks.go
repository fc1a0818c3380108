package store

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/belay/belay/internal/store/bucket"
	"github.com/belay/belay/internal/store/lease"
)

// Locks tells who holds a stack: belay's lease, and the engine's locks.
type Locks struct{ *folder }

// Holder returns who holds the lease, or nil. It cannot tell that a lease has expired; Running can.
func (l Locks) Holder(ctx context.Context) (*lease.Holder, error) { return l.leaseLock().Holder(ctx) }

// Running returns the holder of the lease, if that is alive and runs one of the commands. It may take some heartbeats.
func (l Locks) Running(ctx context.Context, commands ...string) (*lease.Holder, error) {
	holder, err := l.Holder(ctx)
	if holder == nil || !slices.Contains(commands, holder.Command) {
		return nil, err
	}

	alive, err := l.leaseLock().Alive(ctx, *holder)
	if !alive {
		return nil, err
	}
	return holder, err
}

// BreakLease takes the lease from whoever holds it.
func (l Locks) BreakLease(ctx context.Context) error { return l.leaseLock().Break(ctx) }

// OfEngine returns the engine's locks on the stack.
func (l Locks) OfEngine(ctx context.Context) ([]Lock, error) { return l.ofEngineBut(ctx, "") }

func (l Locks) ofEngineBut(ctx context.Context, key string) ([]Lock, error) {
	items, err := l.bucket.List(ctx, l.stateFile().lockDir())
	var locks []Lock
	for _, item := range items {
		if item.Key == key {
			continue
		}
		data, err := l.bucket.Read(ctx, item.Key)
		if errors.Is(err, bucket.ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}

		lock := Lock{key: item.Key, Username: "unknown", Timestamp: item.Written}
		_ = json.Unmarshal(data, &lock) // Any file here blocks the engine, so any file counts.
		locks = append(locks, lock)
	}
	return locks, err
}

// Unlock removes one of the engine's locks.
func (l Locks) Unlock(ctx context.Context, lock Lock) error { return l.bucket.Delete(ctx, lock.key) }
