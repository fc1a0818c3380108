package bucket_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/store/bucket"
	"github.com/belay/belay/internal/store/bucket/buckettest"
)

func TestLoggedNamesEachRequestAndNoContent(t *testing.T) {
	var log strings.Builder
	withoutTimes := func(_ []string, a slog.Attr) slog.Attr {
		if slices.Contains([]string{slog.TimeKey, slog.LevelKey, slog.MessageKey, "took"}, a.Key) {
			return slog.Attr{}
		}
		return a
	}
	logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: withoutTimes}))
	b, ctx := bucket.Logged(&buckettest.Memory{}, logger), t.Context()

	require.NoError(t, b.Write(ctx, "dir/key", []byte("content")))
	head, err := b.ReadHead(ctx, "dir/key", 3)
	require.NoError(t, err)
	require.Equal(t, "con", string(head))
	items, err := b.List(ctx, "dir/")
	require.NoError(t, err)
	require.Len(t, items, 1)
	require.NoError(t, b.Delete(ctx, "dir/key"))
	_, err = b.Read(ctx, "dir/key")
	require.ErrorIs(t, err, bucket.ErrNotFound)
	require.ErrorContains(t, bucket.Logged(unreachable{}, logger).Delete(ctx, "other"), "hunter2")

	require.Equal(t, `request=write key=dir/key outcome=ok
request=read key=dir/key outcome=ok
request=list key=dir/ outcome=ok
request=delete key=dir/key outcome=ok
request=read key=dir/key outcome="not found"
request=delete key=other outcome=failed
`, log.String())
}

// unreachable fails a delete with an error that quotes the backend's address.
type unreachable struct{ bucket.Bucket }

func (unreachable) Delete(context.Context, string) error {
	return errors.New("cannot reach postgres://user:hunter2@db")
}
