package store

import (
	"context"
	"errors"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/hold"
)

const (
	commitsFile = "commits.json"
	undoneFile  = "undone"
)

// Commits returns those that are deployed. It needs no key.
func Commits(ctx context.Context, r *Reader) (hold.Commits, error) {
	commits, err := readRecord[hold.Commits](ctx, r, commitsFile)
	if errors.Is(err, seal.ErrDamaged) {
		r.log.Warn("%s is damaged, so only the history tells which commit is deployed", r.key(commitsFile))
		return commits, nil
	}
	return commits, err
}

// WriteCommits stores those that are deployed.
func WriteCommits(ctx context.Context, w *Writer, commits hold.Commits) error {
	if commits.Equal(hold.Commits{}) {
		return w.bucket.Delete(ctx, w.key(commitsFile))
	}
	return writeRecord(ctx, w, commitsFile, commits)
}

// Undone returns what people have undone. If that has been lost, the error matches seal.ErrDamaged.
func Undone(ctx context.Context, r *Reader) (hold.Undone, error) {
	return readSealed[hold.Undone](ctx, r, undoneFile)
}

// WriteUndone seals even the digests, since a weak secret could be guessed from one.
func WriteUndone(ctx context.Context, w *Writer, key *seal.Key, undone hold.Undone) error {
	if len(undone) == 0 {
		return w.bucket.Delete(ctx, w.key(undoneFile))
	}
	return writeSealed(ctx, w, key, undoneFile, nil, undone)
}
