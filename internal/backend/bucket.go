package backend

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"

	"github.com/belay/belay/orchestrator/result"
)

// ErrNotFound is returned for a key that does not exist, and for nothing else.
var ErrNotFound = errors.New("not found")

// Bucket is an open backend. Each write replaces a key whole, or not at all.
type Bucket struct {
	blob  *blob.Bucket
	close func() error
}

// Item is a key and the time of its last write, by the backend's clock.
type Item struct {
	Key     string
	Written time.Time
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
		return nil, ErrNotFound
	}
	return data, failure("read from", err)
}

// Write sets a key's content.
func (b *Bucket) Write(ctx context.Context, key string, data []byte) error {
	return failure("write to", retry(ctx, func(ctx context.Context) error {
		return b.blob.WriteAll(ctx, key, data, &blob.WriterOptions{ContentType: "application/octet-stream"})
	}))
}

// Delete removes a key if it exists.
func (b *Bucket) Delete(ctx context.Context, key string) error {
	return failure("delete from", retry(ctx, func(ctx context.Context) error {
		err := b.blob.Delete(ctx, key)
		if err == nil {
			return nil
		}
		// The Postgres driver has no error code for a missing key here.
		if exists, existsErr := b.blob.Exists(ctx, key); existsErr == nil && !exists {
			return nil
		}
		return err
	}))
}

// List returns the keys that start with prefix, in order. On a file backend that includes writes under way.
func (b *Bucket) List(ctx context.Context, prefix string) ([]Item, error) {
	var items []Item
	err := retry(ctx, func(ctx context.Context) error {
		items = nil
		for it := b.blob.List(&blob.ListOptions{Prefix: prefix}); ; {
			o, err := it.Next(ctx)
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil {
				// The Postgres driver fails a list with NotFound when a key goes meanwhile; that must be retried.
				return errors.New(err.Error())
			}
			// To that driver, an underscore in the prefix is a wildcard.
			if strings.HasPrefix(o.Key, prefix) {
				items = append(items, Item{o.Key, o.ModTime})
			}
		}
	})
	slices.SortFunc(items, func(a, b Item) int { return strings.Compare(a.Key, b.Key) })
	return items, failure("list", err)
}

// retry gives an operation a few tries within one bound, since the cloud clients by themselves may retry forever.
func retry(ctx context.Context, op func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for delay := 50 * time.Millisecond; ; delay *= 4 {
		err := op(ctx)
		if code := gcerrors.Code(err); code == gcerrors.OK || code == gcerrors.NotFound || delay > time.Second || ctx.Err() != nil {
			return err
		}
		time.Sleep(delay)
	}
}

func failure(verb string, err error) error {
	if err == nil {
		return nil
	}
	return result.Errorf(result.ReasonBackend, "cannot %s the backend: %v", verb, err).
		WithHint("Check that the backend is reachable and has room, then run the command again.")
}
