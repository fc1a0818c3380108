package run

import (
	"context"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/store"
)

// WithDropped returns the records with dropped entries back in the state, for the proof alone. A refresh against the wrong
// cluster may have left no other entry to prove a provider by.
func WithDropped(records stored.Stack, drops []store.Drop) stored.Stack {
	var entries []checkpoint.Entry
	for _, drop := range drops {
		entries = append(entries, drop.Entry)
	}
	if len(entries) > 0 {
		records.State = records.State.With(entries...)
	}
	return records
}

// Lost returns the drops whose objects are still in the cluster. The target must have been proved WithDropped.
func (p Pipeline) Lost(ctx context.Context, storage *store.Reader, drops []store.Drop) ([]store.Drop, error) {
	var lost []store.Drop
	for _, drop := range drops {
		if !p.Target.Knows(drop.Entry) {
			continue
		}

		lives, err := p.Target.Lives(ctx, drop.Entry)
		if err != nil {
			return nil, err
		}
		if lives {
			lost = append(lost, drop)
		}
	}
	return storage.Unmended(ctx, lost)
}
