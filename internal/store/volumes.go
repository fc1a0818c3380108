package store

import (
	"context"
	"errors"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/plan"
)

const volumesFile = "volumes.json"

// Volumes returns those that are kept, oldest first. It needs no key.
func Volumes(ctx context.Context, r *Reader) ([]plan.KeptVolume, error) {
	volumes, err := readRecord[[]plan.KeptVolume](ctx, r, volumesFile)
	if errors.Is(err, seal.ErrDamaged) {
		r.log.Warn("%s is damaged, so no undo binds a kept volume again. `kubectl get pv` shows them as Released", r.key(volumesFile))
		return nil, nil
	}
	return volumes, err
}

// WriteVolumes stores the list of those that are kept.
func (w *Writer) WriteVolumes(ctx context.Context, volumes []plan.KeptVolume) error {
	if len(volumes) == 0 {
		return w.bucket.Delete(ctx, w.key(volumesFile))
	}
	return writeRecord(ctx, w, volumesFile, volumes)
}
