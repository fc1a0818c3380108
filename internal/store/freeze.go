package store

import (
	"context"
	"errors"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/stored"
)

const freezeFile = "freeze.json"

// Freeze returns the stack's, or nil. It needs no key. A record that is damaged still counts.
func Freeze(ctx context.Context, r *Reader) (*stored.Freeze, error) {
	freeze, err := readRecord[*stored.Freeze](ctx, r, freezeFile)
	if errors.Is(err, seal.ErrDamaged) {
		return &stored.Freeze{Who: "unknown", Reason: r.key(freezeFile) + " is damaged"}, nil
	}
	return freeze, err
}

// WriteFreeze freezes the stack, or with nil ends that. It takes no lease, so that a queue of deploys cannot keep it waiting.
func WriteFreeze(ctx context.Context, r *Reader, freeze *stored.Freeze) error {
	if freeze == nil {
		return r.bucket.Delete(ctx, r.key(freezeFile))
	}
	data, err := encodeRecord(freezeFile, freeze)
	if err != nil {
		return err
	}
	return r.bucket.Write(ctx, r.key(freezeFile), data)
}
