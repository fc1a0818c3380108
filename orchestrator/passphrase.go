package orchestrator

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/belay/belay/internal/base/durable"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/store"
	driver "github.com/belay/belay/internal/store/backend"
	"github.com/belay/belay/internal/store/secrets"
)

func keyringOf(b *backend) seal.Keyring {
	if fake := b.options.fakes.keyring; fake != nil {
		return fake
	}

	keyring := &secrets.Keyring{Passphrase: b.passphrase}
	if b.config.Records == "" {
		return keyring
	}
	keyring.Service = func(ctx context.Context) (*seal.Key, error) {
		stack, err := b.service(ctx)
		if err != nil {
			return nil, err
		}
		return stack.Key(), nil
	}
	return keyring
}

// formerKeyring returns nil unless the user has given the passphrase that the stack had before.
func (b *backend) formerKeyring() seal.Keyring {
	passphrase, isGiven := b.lookupEnv("BELAY_OLD_PASSPHRASE")
	if !isGiven {
		return nil
	}
	return &secrets.Keyring{Passphrase: func(bool) (string, error) { return passphrase, nil }}
}

// deriveAhead has the key derived from the passphrase while the workloads are read. It only fills the keyring: what goes wrong
// is met again, and reported, by the load. It asks no backend but a folder, since the input has yet to be checked.
func (b *backend) deriveAhead(ctx context.Context) {
	address, err := b.url()
	if _, isFolder := driver.Dir(address); err != nil || !isFolder {
		return
	}

	keyring, derives := b.keyring.(*secrets.Keyring)
	if !derives {
		return
	}

	name := b.name
	mayCreate := !b.Command.ReadOnly && b.config.SecretsProvider == ""
	go func() {
		folder, err := driver.Open(ctx, address, false)
		if err != nil {
			return
		}
		defer folder.Close()

		switch provider, err := store.BaselineKey(ctx, folder, name); {
		case err != nil:
		case provider.Type == secrets.TypePassphrase:
			_, _ = keyring.Open(ctx, provider)
		case provider.Type == "" && mayCreate:
			keyring.Prepare(ctx)
		}
	}()
}

// passphraseFile is read once for all stacks, since a pipe would give the passphrase to the first alone.
type passphraseFile struct {
	once    sync.Once
	content []byte
	err     error
}

func (f *passphraseFile) read(name string) (string, error) {
	f.once.Do(func() { f.content, f.err = os.ReadFile(name) })
	if f.err != nil {
		return "", fault.New(fault.Passphrase, "cannot read PULUMI_CONFIG_PASSPHRASE_FILE: %w", f.err)
	}
	return strings.TrimSpace(string(f.content)), nil
}

// passphrase goes by Pulumi's variables, and then by the key file of the local backend.
func (b *backend) passphrase(create bool) (string, error) {
	passphrase, set := b.lookupEnv("PULUMI_CONFIG_PASSPHRASE")
	if passphrase != "" {
		return passphrase, nil
	}

	if file := b.getenv("PULUMI_CONFIG_PASSPHRASE_FILE"); file != "" {
		passphrase, err := b.share().passphraseFile.read(file)
		isEmpty := err == nil && passphrase == ""
		if isEmpty && create {
			err = fault.New(fault.Passphrase, "PULUMI_CONFIG_PASSPHRASE_FILE is empty, and a new stack's secrets need a passphrase").
				WithHint("Put one in %s, then run %s.", file, fault.Retry())
		}
		return passphrase, err
	}

	if b.IsLocal() {
		if passphrase, err := b.localKey(create); !errors.Is(err, fs.ErrNotExist) {
			return passphrase, err
		}
	}

	// A CI secret that is missing arrives as an empty string, so an empty passphrase opens a stack but never starts one.
	if set && !create {
		return "", nil
	}
	return "", fault.New(fault.Passphrase, "the stack's secrets need a passphrase, and none is set").
		WithHint("Set PULUMI_CONFIG_PASSPHRASE or PULUMI_CONFIG_PASSPHRASE_FILE, then run %s.", fault.Retry())
}

func (b *backend) localKey(create bool) (string, error) {
	file := b.config.Path(filepath.Join(localDir, "key"))
	if _, err := os.Stat(file); create && errors.Is(err, fs.ErrNotExist) {
		if err := b.makeLocalKey(file); err != nil {
			return "", err
		}
	}

	content, err := os.ReadFile(file)
	return strings.TrimSpace(string(content)), err
}

func (b *backend) makeLocalKey(file string) error {
	temporary := file + "." + rand.Text()
	defer func() { _ = os.Remove(temporary) }()
	err := errors.Join(b.makeLocalDir(), durable.WriteFile(temporary, []byte(rand.Text()+rand.Text()+"\n"), 0o600))

	// A link, unlike a rename, fails if a stack that runs beside this one has made the key first.
	if err == nil {
		err = errors.Join(os.Link(temporary, file), durable.Sync(filepath.Dir(file)))
	}
	switch {
	case errors.Is(err, fs.ErrExist):
		return nil
	case err != nil:
		return fault.New(fault.Failed, "cannot make a key: %w", err)
	}

	b.Warn("made the key %s, which git ignores; the state cannot be read without it", file)
	return nil
}
