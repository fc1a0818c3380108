// Package snapshot keeps sealed copies of a stack's state in its backend.
package snapshot

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/backend"
	"github.com/belay/belay/internal/secrets"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/orchestrator/result"
)

const suffix = ".snapshot"

func format() secrets.Format { return secrets.Format{Name: "belay-snapshot", Version: 1} }

// Info describes a snapshot. It is stored in clear.
type Info struct {
	// ID counts up from 1, so that the order does not depend on anyone's clock.
	ID       string    `json:"-"`
	Time     time.Time `json:"time"`
	Reason   string    `json:"reason"`
	Entries  int       `json:"entries"`
	Digest   string    `json:"digest"`
	Cluster  string    `json:"cluster,omitempty"`
	Rejected bool      `json:"rejected,omitempty"`
}

// Shelf is one stack's snapshots.
type Shelf struct {
	Bucket  *backend.Bucket
	Dir     string
	Keyring *secrets.Keyring
}

func (s Shelf) key(id string) string {
	n, _ := strconv.Atoi(id) // What is no number names no snapshot, and neither does 0.
	return path.Join(s.Dir, fmt.Sprintf("%08d%s", n, suffix))
}

// ids returns the newest first.
func (s Shelf) ids(ctx context.Context) ([]int, error) {
	items, err := s.Bucket.List(ctx, s.Dir+"/")
	var ids []int
	for _, item := range slices.Backward(items) {
		if id, err := strconv.Atoi(strings.TrimSuffix(path.Base(item.Key), suffix)); err == nil {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// Save stores a state file, and returns its ID once it has been read back. The caller holds the lease.
func (s Shelf) Save(ctx context.Context, key *secrets.Key, info Info, content []byte) (string, error) {
	ids, err := s.ids(ctx)
	if err != nil {
		return "", err
	}
	id := strconv.Itoa(append(ids, 0)[0] + 1)
	info.Time = time.Now().UTC().Truncate(time.Second)
	sealed, err := secrets.Seal(ctx, key, format(), info, content)
	if err != nil {
		return "", err
	}
	if err := s.Bucket.Write(ctx, s.key(id), sealed); err != nil {
		return "", err
	}
	if stored, err := s.Bucket.Read(ctx, s.key(id)); err != nil || !slices.Equal(stored, sealed) {
		return "", result.Errorf(result.ReasonBackend, "snapshot %s could not be read back as it was written", id)
	}
	return id, nil
}

// List returns the snapshots, newest first. One whose header does not read is listed as rejected.
func (s Shelf) List(ctx context.Context) ([]Info, error) {
	ids, err := s.ids(ctx)
	if err != nil {
		return nil, err
	}
	infos := make([]Info, len(ids))
	var group errgroup.Group
	group.SetLimit(8)
	for i, id := range ids {
		group.Go(func() error {
			info := &infos[i]
			info.ID = strconv.Itoa(id)
			head, err := s.Bucket.ReadHead(ctx, s.key(info.ID), 8<<10)
			if err != nil && !errors.Is(err, backend.ErrNotFound) {
				return err
			}
			if err := secrets.ReadMeta(head, format(), info); err != nil {
				info.Rejected, info.Reason = true, "unreadable: "+err.Error()
			}
			return nil
		})
	}
	return infos, group.Wait()
}

// Load opens a snapshot.
func (s Shelf) Load(ctx context.Context, id string) (*state.State, Info, error) {
	info := Info{ID: id}
	sealed, err := s.Bucket.Read(ctx, s.key(id))
	if errors.Is(err, backend.ErrNotFound) {
		return nil, info, result.Errorf(result.ReasonInput, "there is no snapshot %q", id)
	} else if err != nil {
		return nil, info, err
	}
	content, err := s.Keyring.Unseal(ctx, sealed, format())
	var saved *state.State
	if err == nil {
		saved, err = state.Parse(content)
	}
	if err != nil {
		return nil, info, fmt.Errorf("snapshot %s: %w", id, err)
	}
	return saved, info, secrets.ReadMeta(sealed, format(), &info)
}

// Prune keeps the newest snapshots, the last good one whatever its age, and those named.
func (s Shelf) Prune(ctx context.Context, keep int, named ...string) error {
	if ids, err := s.ids(ctx); err != nil || len(ids) <= keep {
		return err
	}
	infos, err := s.List(ctx)
	if err != nil {
		return err
	}
	lastGood := slices.IndexFunc(infos, func(i Info) bool { return !i.Rejected })
	for i, info := range infos {
		if i >= keep && i != lastGood && !slices.Contains(named, info.ID) {
			if err := s.Bucket.Delete(ctx, s.key(info.ID)); err != nil {
				return err
			}
		}
	}
	return nil
}
