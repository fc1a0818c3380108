package backend

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gocloud.dev/blob"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/base/durable"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/store/bucket"
)

// blobs is a backend behind one of gocloud's drivers.
type blobs struct {
	blob   *blob.Bucket
	close  func() error
	absent absence
	pacer  pacer
	// dir is set for a folder. Its driver never syncs, so belay does the writing.
	dir string
}

func (b *blobs) Close() { _ = b.close() }

// Read returns a key's content.
func (b *blobs) Read(ctx context.Context, key string) ([]byte, error) {
	return b.ReadHead(ctx, key, -1)
}

// ReadHead returns at most the first n bytes of a key's content.
func (b *blobs) ReadHead(ctx context.Context, key string, n int64) ([]byte, error) {
	var data []byte
	err := retry(ctx, b.absent, func(ctx context.Context) error {
		r, err := b.blob.NewRangeReader(ctx, key, 0, n, nil)
		if err != nil {
			return err
		}
		data, err = io.ReadAll(r)
		return errors.Join(err, r.Close())
	})
	if b.absent(err) {
		return nil, bucket.ErrNotFound
	}
	return data, failure("read from", err)
}

// Write sets a key's content.
func (b *blobs) Write(ctx context.Context, key string, data []byte) error {
	if b.dir != "" {
		return failure("write to", durable.WriteFile(filepath.Join(b.dir, key), data, 0o666))
	}
	return failure("write to", retry(ctx, never, func(ctx context.Context) error {
		if err := b.pacer.wait(ctx, key); err != nil {
			return err
		}
		return b.blob.WriteAll(ctx, key, data, &blob.WriterOptions{ContentType: "application/octet-stream"})
	}))
}

// Delete removes a key if it exists.
func (b *blobs) Delete(ctx context.Context, key string) error {
	return failure("delete from", retry(ctx, never, func(ctx context.Context) error {
		if err := b.pacer.wait(ctx, key); err != nil {
			return err
		}
		err := b.blob.Delete(ctx, key)
		if err == nil {
			return b.syncFolderOf(key)
		}
		// The Postgres driver has no error code for a missing key here.
		if _, readErr := b.blob.Attributes(ctx, key); b.absent(readErr) {
			return nil
		}
		return err
	}))
}

// Sync flushes a file that the engine has written. Other backends have done so by the time they answer.
func (b *blobs) Sync(_ context.Context, key string) error {
	if b.dir == "" {
		return nil
	}
	err := durable.Sync(filepath.Join(b.dir, key))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return failure("write to", errors.Join(err, b.syncFolderOf(key)))
}

func (b *blobs) syncFolderOf(key string) error {
	if b.dir == "" {
		return nil
	}
	return durable.Sync(filepath.Dir(filepath.Join(b.dir, key)))
}

// List returns the keys that start with prefix, in order. On a file backend that includes writes under way.
func (b *blobs) List(ctx context.Context, prefix string) ([]bucket.Item, error) {
	var items []bucket.Item
	// No error is an answer: the Postgres driver fails a list with NotFound when a key goes meanwhile.
	err := retry(ctx, never, func(ctx context.Context) error {
		items = nil
		for it := b.blob.List(&blob.ListOptions{Prefix: prefix}); ; {
			o, err := it.Next(ctx)
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil {
				return err
			}
			// To that driver, an underscore in the prefix is a wildcard.
			if strings.HasPrefix(o.Key, prefix) {
				items = append(items, bucket.Item{Key: o.Key, Written: o.ModTime})
			}
		}
	})
	slices.SortFunc(items, byKey)
	return items, failure("list", err)
}

func byKey(a, b bucket.Item) int { return strings.Compare(a.Key, b.Key) }

// retry gives an operation a few tries within one bound, since the cloud clients by themselves may retry forever.
func retry(ctx context.Context, absent absence, op func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()

	// The caller gets the last try's error, which says more than that the tries have run out.
	var err error
	_ = wait.ExponentialBackoff(wait.Backoff{Duration: 50 * time.Millisecond, Factor: 4, Steps: 4}, func() (bool, error) {
		err = op(ctx)
		return err == nil || absent(err), ctx.Err()
	})
	return err
}

func failure(verb string, err error) error {
	if err == nil {
		return nil
	}
	return fault.New(fault.Backend, "cannot %s the backend: %w", verb, err).
		WithHint("Check that the backend is reachable and has room, then run the command again.")
}
