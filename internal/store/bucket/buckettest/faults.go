package buckettest

import (
	"context"
	"sync/atomic"

	"github.com/belay/belay/internal/store/bucket"
)

// Hooked is a bucket that calls Before ahead of each "read", "list", "write" and "delete". An error fails the request.
type Hooked struct {
	bucket.Bucket
	Before func(request, key string) error
}

// Read asks the hook first.
func (h Hooked) Read(ctx context.Context, key string) ([]byte, error) {
	if err := h.Before("read", key); err != nil {
		return nil, err
	}
	return h.Bucket.Read(ctx, key)
}

// List asks the hook first.
func (h Hooked) List(ctx context.Context, prefix string) ([]bucket.Item, error) {
	if err := h.Before("list", prefix); err != nil {
		return nil, err
	}
	return h.Bucket.List(ctx, prefix)
}

// Write asks the hook first.
func (h Hooked) Write(ctx context.Context, key string, data []byte) error {
	if err := h.Before("write", key); err != nil {
		return err
	}
	return h.Bucket.Write(ctx, key, data)
}

// Delete asks the hook first.
func (h Hooked) Delete(ctx context.Context, key string) error {
	if err := h.Before("delete", key); err != nil {
		return err
	}
	return h.Bucket.Delete(ctx, key)
}

// Cut is the bucket of a run that dies: each write and delete fails from the one numbered At on. The first is 1.
type Cut struct {
	bucket.Bucket
	At int64
	// Lands lets the first that fails take effect all the same.
	Lands bool

	writes atomic.Int64
}

// Reached reports whether any request has failed.
func (c *Cut) Reached() bool { return c.writes.Load() >= c.At }

// Write counts towards At.
func (c *Cut) Write(ctx context.Context, key string, data []byte) error {
	return c.attempt(func() error { return c.Bucket.Write(ctx, key, data) })
}

// Delete counts towards At.
func (c *Cut) Delete(ctx context.Context, key string) error {
	return c.attempt(func() error { return c.Bucket.Delete(ctx, key) })
}

func (c *Cut) attempt(request func() error) error {
	n := c.writes.Add(1)
	if n < c.At {
		return request()
	}

	if n == c.At && c.Lands {
		if err := request(); err != nil {
			return err
		}
	}
	return ErrDown
}
