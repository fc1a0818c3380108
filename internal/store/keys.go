package store

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/store/bucket"
)

// recordKeys opens the keys of belay's records. After a change of passphrase, those are not the state's until a run has sealed
// the records anew.
type recordKeys struct {
	seal.Keyring
	// former, if set, has the passphrase from before.
	former seal.Keyring
	state  StateFile

	mu sync.Mutex
	// opened holds each that has been asked for, since a wrong passphrase is as slow to try as the right one.
	opened []openedKey
}

type openedKey struct {
	provider seal.Provider
	key      *seal.Key
	err      error
}

// Open tries the stack's own keyring, then the key that the state keeps, and then the former passphrase.
func (k *recordKeys) Open(ctx context.Context, p seal.Provider) (*seal.Key, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if i := slices.IndexFunc(k.opened, func(o openedKey) bool { return o.provider.Equal(p) }); i >= 0 {
		return k.opened[i].key, k.opened[i].err
	}

	key, err := k.Keyring.Open(ctx, p)
	if err != nil && !isShut(err) {
		return nil, err // A key service may answer the next time.
	}
	if err != nil {
		kept, keptErr := k.kept(ctx, p)
		if keptErr != nil {
			return nil, keptErr
		}
		if kept != nil {
			key = kept
			err = nil
		}
	}
	k.opened = append(k.opened, openedKey{provider: p, key: key, err: err})
	return key, err
}

// isShut reports whether an error says that the credentials at hand do not open a key.
func isShut(err error) bool { return fault.Is(err, fault.Passphrase) || errors.Is(err, seal.ErrNoKey) }

// kept returns nil if neither the state nor the former passphrase has the key.
func (k *recordKeys) kept(ctx context.Context, p seal.Provider) (*seal.Key, error) {
	if k.former != nil {
		if key, err := k.former.Open(ctx, p); err == nil {
			return key, nil
		}
	}

	state, err := k.state.Read(ctx)
	if _, isDamaged := errors.AsType[*DamagedError](err); isDamaged {
		return nil, nil
	}
	if state == nil || state.KeptKey == nil {
		return nil, err
	}
	own, err := k.Keyring.Open(ctx, state.Secrets)
	if err != nil {
		return nil, err
	}
	if material, err := state.KeptKey.Open(ctx, own); err == nil && material.Provider.Equal(p) {
		return k.Restore(p, material.Derived), nil
	}
	return nil, nil
}

// hasOpenedOtherThan reports whether any record has been read that is sealed with another key.
func (k *recordKeys) hasOpenedOtherThan(p seal.Provider) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.ContainsFunc(k.opened, func(o openedKey) bool { return o.err == nil && !o.provider.Equal(p) })
}

// keeper sees to it that a stack's records are sealed with its key, and that its state holds that.
type keeper struct {
	// sealedWith is the key that the records are known to have.
	sealedWith seal.Provider
	// kept is that key as the state is to hold it, and isStored is set while the one in the backend does.
	kept     *checkpoint.KeptKey
	isStored bool
}

// takeOver starts from a stack that has been read.
func (k *keeper) takeOver(ctx context.Context, w *Writer, stack stored.Stack) error {
	*k = keeper{}
	if stack.State == nil || stack.State.Secrets.Type == "" {
		return nil
	}
	key, err := w.KeyOf(ctx, stack.State, nil)
	if err != nil {
		return err
	}

	k.sealedWith = key.Provider
	if kept := stack.State.KeptKey; kept != nil {
		if material, err := kept.Open(ctx, key); err == nil && material.Provider.Equal(key.Provider) {
			k.kept = kept
			k.isStored = true
		}
	}
	if w.keys.hasOpenedOtherThan(key.Provider) {
		return w.reseal(ctx, key)
	}
	return nil
}

// forCommit returns the stack as it will be read, and the state to write for it. The latter is nil if the state needs no key.
func (k *keeper) forCommit(
	ctx context.Context, w *Writer, next stored.Stack,
) (_ stored.Stack, toStore *checkpoint.State, err error) {
	if next.State == nil || next.Key == nil {
		return next, nil, nil
	}
	// A project's engine goes by its stack file, which may name another key.
	if k.sealedWith.Type != "" && !k.sealedWith.Equal(next.Key.Provider) {
		if err := w.reseal(ctx, next.Key); err != nil {
			return next, nil, err
		}
		*k = keeper{}
	}
	k.sealedWith = next.Key.Provider

	if !w.settings.KeepsKey || next.Key.Derived == nil {
		return next, nil, nil
	}
	if k.isStored && next.State == w.stored.State {
		return next, nil, nil
	}
	if k.kept == nil {
		if k.kept, err = checkpoint.KeepKey(ctx, next.Key); err != nil {
			return next, nil, err
		}
	}

	toStore, asRead := checkpoint.WithKeptKey(next.State, *k.kept)
	if toStore == next.State {
		return next, nil, nil
	}
	if next.Baseline.State != "" && next.Baseline.State == next.State.Digest() {
		next.Baseline.State = asRead.Digest()
	}
	next.State = asRead
	return next, toStore, nil
}

// reseal puts each sealed record under a key. It goes by what is there, so that no kind of record can be left behind.
func (f *folder) reseal(ctx context.Context, key *seal.Key) error {
	root := f.key("") + "/"
	items, err := f.bucket.List(ctx, root)
	if err != nil {
		return err
	}
	for _, item := range items {
		file := strings.TrimPrefix(item.Key, root)
		isInClear := path.Ext(file) == ".json"
		if isInClear || file == baselineFile {
			continue
		}
		if err := f.resealFile(ctx, key, file); err != nil {
			return err
		}
	}
	return f.resealFile(ctx, key, baselineFile) // It goes last, since it shows the next run that there is more to do.
}

// resealFile leaves a file that does not open as it is, for whoever needs it to say so.
func (f *folder) resealFile(ctx context.Context, key *seal.Key, file string) error {
	sealed, err := f.bucket.Read(ctx, f.key(file))
	if errors.Is(err, bucket.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	format := formatOf(file)
	provider, err := seal.ProviderOf(sealed, format)
	if err != nil || provider.Equal(key.Provider) {
		return nil //nolint:nilerr // It is damaged.
	}

	payload, err := seal.Open(ctx, f.keys, sealed, format)
	if isShut(err) || errors.Is(err, seal.ErrDamaged) {
		return nil
	}
	if err != nil {
		return err
	}
	if format == snapshotFormat() || file == baselineFile {
		if payload, err = f.withSecretsUnder(ctx, key, provider, payload); err != nil {
			return err
		}
	}

	if sealed, err = seal.Reseal(ctx, key, sealed, payload); err != nil {
		return err
	}
	return f.bucket.Write(ctx, f.key(file), sealed)
}

// withSecretsUnder is for a payload that is a state, or has parts of one.
func (f *folder) withSecretsUnder(ctx context.Context, key *seal.Key, former seal.Provider, payload []byte) ([]byte, error) {
	from, err := f.keys.Open(ctx, former)
	if err != nil {
		return nil, err
	}
	if payload, err = checkpoint.Reencrypted(ctx, payload, from, key); err != nil {
		return nil, err
	}

	if state, err := checkpoint.Parse(payload); err == nil && state.Secrets.Equal(former) {
		state.Secrets = key.Provider
		return state.Bytes(), nil
	}
	return payload, nil
}
