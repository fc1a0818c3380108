package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"os"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/backend"
	"github.com/belay/belay/internal/store/secrets"
)

func (e *Engine) scratchURL() string { return backend.FileURL(e.work.join("scratch")) }

// runOnScratch puts the state in a backend of its own, inside the work folder.
func (e *Engine) runOnScratch(ctx context.Context, j job, operation call) (Outcome, error) {
	j.Backend = e.scratchURL()
	folder, err := backend.Open(ctx, j.Backend, true)
	if err != nil {
		return Outcome{}, err
	}
	defer folder.Close()

	scratch := store.StateFile{Bucket: folder, Name: j.Name}
	if err := errors.Join(os.RemoveAll(e.work.join("scratch", ".pulumi")), scratch.Write(ctx, j.Scratch)); err != nil {
		return Outcome{}, err
	}

	outcome, err := e.work.run(ctx, j, operation)
	if left, readErr := scratch.Read(context.WithoutCancel(ctx)); readErr == nil && left.Digest() != j.Scratch.Digest() {
		outcome.Scratch = left
	}
	return outcome, err
}

// ScratchKey makes a key from a passphrase that nobody keeps.
func (e *Engine) ScratchKey(ctx context.Context) (*seal.Key, error) {
	throwaway := &secrets.Keyring{Passphrase: func(bool) (string, error) { return rand.Text(), nil }}
	return throwaway.Create(ctx, "")
}
