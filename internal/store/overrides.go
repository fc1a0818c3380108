package store

import (
	"context"
	"errors"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/override"
	"github.com/belay/belay/internal/model/stored"
)

const overridesFile = "overrides"

// Overrides returns what flags have set. If that has been lost to damage or to a change of passphrase, the error matches
// seal.ErrDamaged.
func (r *Reader) Overrides(ctx context.Context) (override.Record, error) {
	return readSealed[override.Record](ctx, r, overridesFile)
}

// OverrideNames returns the overrides without their values, and so needs no key. It returns none if they cannot be read.
func (r *Reader) OverrideNames(ctx context.Context) (names []override.Line) {
	if sealed, err := r.bucket.Read(ctx, r.key(overridesFile)); err == nil {
		_ = seal.ReadMeta(sealed, formatOf(overridesFile), &names) // Overrides says why not.
	}
	return names
}

// WriteOverrides stores what flags have set, unless that is stored already.
func (w *Writer) WriteOverrides(ctx context.Context, stack stored.Stack, record override.Record) error {
	switch current, err := w.Overrides(ctx); {
	case err != nil && !errors.Is(err, seal.ErrDamaged):
		return err
	case err == nil && current.Equal(record):
		return nil
	}

	if err := w.lease.Verify(ctx); err != nil {
		return err
	}
	if record.Equal(override.Record{}) {
		return w.bucket.Delete(ctx, w.key(overridesFile))
	}

	names := record.Lines()
	for i := range names {
		names[i].Value = ""
	}
	return writeSealed(ctx, w, stack.Key, overridesFile, names, record)
}
