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
	"gocloud.dev/gcerrors"

	"github.com/belay/belay/internal/bucket"
	"github.com/belay/belay/internal/durable"
	"github.com/belay/belay/internal/fault"
)

// Bucket is an open backend. It implements bucket.Bucket.
type Bucket struct {
	blob  *blob.Bucket
	close func() error
	// dir is set for a folder. Its driver never syncs, so belay does the writing.
	dir string
}

// Close releases the connections.
func (b *Bucket) Close() { _ = b.close() }

// Read returns a key's content.
func (b *Bucket) Read(ctx context.Context, key string) ([]byte, error) {
	return b.ReadHead(ctx, key, -1)
}

// ReadHead returns at most the first n bytes of a key's content.
func (b *Bucket) ReadHead(ctx context.Context, key string, n int64) ([]byte, error) {
	var data []byte
	err := retry(ctx, func(ctx context.Context) error {
		r, err := b.blob.NewRangeReader(ctx, key, 0, n, nil)
		if err != nil {
			return err
		}
		data, err = io.ReadAll(r)
		return errors.Join(err, r.Close())
	})
	if gcerrors.Code(err) == gcerrors.NotFound {
		return nil, bucket.ErrNotFound
	}
	return data, failure("read from", err)
}

// Write sets a key's content.
func (b *Bucket) Write(ctx context.Context, key string, data []byte) error {
	if b.dir != "" {
		return failure("write to", durable.WriteFile(filepath.Join(b.dir, key), data, 0o666))
	}
	return failure("write to", retry(ctx, func(ctx context.Context) error {
		return b.blob.WriteAll(ctx, key, data, &blob.WriterOptions{ContentType: "application/octet-stream"})
	}))
}

// Delete removes a key if it exists.
func (b *Bucket) Delete(ctx context.Context, key string) error {
	return failure("delete from", retry(ctx, func(ctx context.Context) error {
		err := b.blob.Delete(ctx, key)
		if err == nil {
			return b.syncFolderOf(key)
		}
		// The Postgres driver has no error code for a missing key here.
		if exists, existsErr := b.blob.Exists(ctx, key); existsErr == nil && !exists {
			return nil
		}
		return err
	}))
}

// Sync flushes a file that the engine has written. Other backends have done so by the time they answer.
func (b *Bucket) Sync(_ context.Context, key string) error {
	if b.dir == "" {
		return nil
	}
	err := durable.Sync(filepath.Join(b.dir, key))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return failure("write to", errors.Join(err, b.syncFolderOf(key)))
}

func (b *Bucket) syncFolderOf(key string) error {
	if b.dir == "" {
		return nil
	}
	return durable.Sync(filepath.Dir(filepath.Join(b.dir, key)))
}

// List returns the keys that start with prefix, in order. On a file backend that includes writes under way.
func (b *Bucket) List(ctx context.Context, prefix string) ([]bucket.Item, error) {
	var items []bucket.Item
	err := retry(ctx, func(ctx context.Context) error {
		items = nil
		for it := b.blob.List(&blob.ListOptions{Prefix: prefix}); ; {
			o, err := it.Next(ctx)
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil {
				return listError{err}
			}
			// To that driver, an underscore in the prefix is a wildcard.
			if strings.HasPrefix(o.Key, prefix) {
				items = append(items, bucket.Item{Key: o.Key, Written: o.ModTime})
			}
		}
	})
	slices.SortFunc(items, func(a, b bucket.Item) int { return strings.Compare(a.Key, b.Key) })
	return items, failure("list", err)
}

// retry gives an operation a few tries within one bound, since the cloud clients by themselves may retry forever.
func retry(ctx context.Context, op func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for delay := 50 * time.Millisecond; ; delay *= 4 {
		err := op(ctx)
		if answered(err) || delay > time.Second || ctx.Err() != nil {
			return err
		}
		time.Sleep(delay)
	}
}

// listError is never an answer: the Postgres driver fails a list with NotFound when a key goes meanwhile.
type listError struct{ error }

func (e listError) Unwrap() error { return e.error }

func answered(err error) bool {
	_, listing := errors.AsType[listError](err)
	return err == nil || gcerrors.Code(err) == gcerrors.NotFound && !listing
}

func failure(verb string, err error) error {
	if err == nil {
		return nil
	}
	return fault.New(fault.Backend, "cannot %s the backend: %w", verb, err).
		WithHint("Check that the backend is reachable and has room, then run the command again.")
}
