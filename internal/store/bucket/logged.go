package bucket

import (
	"context"
	"errors"
	"log/slog"
	"time"
)

// Logged returns b with each request logged at the level Debug: its key, and never its content.
func Logged(b Bucket, logger *slog.Logger) Bucket { return logged{b, logger} }

type logged struct {
	Bucket
	logger *slog.Logger
}

// log leaves out the error's text, which may quote the backend's address.
func (l logged) log(request, key string, started time.Time, err error) {
	outcome := "ok"
	if errors.Is(err, ErrNotFound) {
		outcome = "not found"
	} else if err != nil {
		outcome = "failed"
	}
	l.logger.Debug("backend", "request", request, "key", key, "took", time.Since(started), "outcome", outcome)
}

func (l logged) Read(ctx context.Context, key string) ([]byte, error) {
	started := time.Now()
	data, err := l.Bucket.Read(ctx, key)
	l.log("read", key, started, err)
	return data, err
}

func (l logged) ReadHead(ctx context.Context, key string, n int64) ([]byte, error) {
	started := time.Now()
	data, err := l.Bucket.ReadHead(ctx, key, n)
	l.log("read", key, started, err)
	return data, err
}

func (l logged) List(ctx context.Context, prefix string) ([]Item, error) {
	started := time.Now()
	items, err := l.Bucket.List(ctx, prefix)
	l.log("list", prefix, started, err)
	return items, err
}

func (l logged) Write(ctx context.Context, key string, data []byte) error {
	started := time.Now()
	err := l.Bucket.Write(ctx, key, data)
	l.log("write", key, started, err)
	return err
}

func (l logged) Delete(ctx context.Context, key string) error {
	started := time.Now()
	err := l.Bucket.Delete(ctx, key)
	l.log("delete", key, started, err)
	return err
}
