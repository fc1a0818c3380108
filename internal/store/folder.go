package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/store/bucket"
	"github.com/belay/belay/internal/store/lease"
)

// folder is the place of one stack in a backend, and the keys that open what is sealed there.
type folder struct {
	layout
	settings Settings
	bucket   bucket.Bucket
	keyring  seal.Keyring
	keys     *recordKeys
	log      runlog.Log
}

func (f *folder) stateFile() StateFile { return StateFile{Bucket: f.bucket, Name: f.settings.Name} }

func (f *folder) leaseLock() lease.Lock {
	return lease.Lock{Bucket: f.bucket, Dir: f.key("lease"), Timing: f.settings.Timing}
}

func (f *folder) unseal(ctx context.Context, key string, format seal.Format) ([]byte, error) {
	sealed, err := f.bucket.Read(ctx, key)
	if errors.Is(err, bucket.ErrNotFound) {
		return nil, fmt.Errorf("%w: %s is missing", seal.ErrDamaged, key)
	}
	if err != nil {
		return nil, err
	}
	return f.open(ctx, sealed, format)
}

func (f *folder) open(ctx context.Context, sealed []byte, format seal.Format) ([]byte, error) {
	data, err := seal.Open(ctx, f.keys, sealed, format)
	if fault.Is(err, fault.Passphrase) && f.opensState(ctx) {
		return nil, fmt.Errorf("%w: it is sealed with a passphrase that the stack no longer has; "+
			"BELAY_OLD_PASSPHRASE can give that", seal.ErrDamaged)
	}
	return data, err
}

// opensState tells a passphrase that has been changed from one that is wrong.
func (f *folder) opensState(ctx context.Context) bool {
	state, err := f.stateFile().Read(ctx)
	if err != nil || state == nil {
		return false
	}
	_, err = f.keyring.Open(ctx, state.Secrets)
	return err == nil
}
