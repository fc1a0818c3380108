package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/checkpoint"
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

// Share copies the state of a stack that a program refers to beside the scratch state of the running operation.
// If there is no such stack, the engine is the one to say so.
func (e *Engine) Share(ctx context.Context, reference string) error {
	parts := strings.Split(reference, "/")
	name := checkpoint.Name{Project: e.settings.Name.Project, Stack: parts[len(parts)-1]}
	if len(parts) == 3 {
		name.Project = parts[1]
	}
	if name == e.settings.Name || !tokens.IsName(name.Project) || !tokens.IsName(name.Stack) {
		return nil
	}

	from, err := backend.Open(ctx, e.settings.Backend, false)
	if err != nil {
		return err
	}
	defer from.Close()
	other, err := store.StateFile{Bucket: from, Name: name}.Read(ctx)
	if other == nil {
		return err
	}

	to, err := backend.Open(ctx, e.scratchURL(), true)
	if err != nil {
		return err
	}
	defer to.Close()
	return store.StateFile{Bucket: to, Name: name}.Write(ctx, other)
}

// ScratchKey makes a key from a passphrase that nobody keeps.
func (e *Engine) ScratchKey(ctx context.Context) (*seal.Key, error) {
	throwaway := &secrets.Keyring{Passphrase: func(bool) (string, error) { return rand.Text(), nil }}
	return throwaway.Create(ctx, "")
}
