package orchestrator

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/belay/belay/internal/backend"
	"github.com/belay/belay/internal/journal"
	"github.com/belay/belay/internal/lease"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/orchestrator/result"
)

const (
	localDir       = ".belay"
	defaultBackend = "file://" + localDir + "/state"
)

func (o *Orchestrator) isLocal() bool {
	return cmp.Or(o.config.Backend, defaultBackend) == defaultBackend
}

var variable = regexp.MustCompile(`\$\{\w+\}`)

func (r *run) resolveBackend() (address string, err error) {
	address = variable.ReplaceAllStringFunc(cmp.Or(r.config.Backend, defaultBackend), func(reference string) string {
		value := r.getenv(reference[2 : len(reference)-1])
		if value == "" {
			err = result.Errorf(result.ReasonInput, "%s: %s is not set", r.config.Where("backend"), reference)
		}
		return value
	})
	r.redactor.AddURL(address)
	dir, isFile := backend.Dir(address)
	if err != nil || !isFile {
		return address, err
	}
	if rest, ok := strings.CutPrefix(dir, "~"); ok {
		dir = filepath.Join(r.getenv("HOME"), rest)
	}
	dir, err = filepath.Abs(r.config.Path(dir))
	return backend.FileURL(dir), err
}

// open connects to the backend. Only a run that will write may create it.
func (r *run) open(ctx context.Context, write bool) (err error) {
	if r.backendURL, err = r.resolveBackend(); err != nil {
		return err
	}
	if r.isLocal() && write {
		if err := r.makeLocalDir(); err != nil {
			return result.Errorf(result.ReasonBackend, "cannot make the local backend: %v", err)
		}
	}
	if ci := r.getenv("CI"); r.isLocal() && ci != "" && ci != "false" {
		r.warn("the state is in the local folder %s, and will vanish with this CI runner; set backend in belay.yaml", r.config.Path(localDir))
	}
	if r.bucket, err = backend.Open(ctx, r.backendURL, write); err != nil {
		return err
	}
	r.store = state.Store{Bucket: r.bucket, Name: r.name}
	r.journal = journal.Journal{Bucket: r.bucket, Name: r.name, Keyring: r.keyring}
	r.shelf = snapshot.Shelf{Bucket: r.bucket, Dir: r.journal.Key("snapshots"), Keyring: r.keyring}
	r.desk = lease.Desk{Bucket: r.bucket, Dir: r.journal.Key("lease"), Timing: lease.DefaultTiming()}
	return nil
}

func (r *run) makeLocalDir() error {
	ignore := r.config.Path(filepath.Join(localDir, ".gitignore"))
	if info, err := os.Stat(ignore); err == nil && info.Size() > 0 {
		return nil
	}
	return errors.Join(os.MkdirAll(filepath.Dir(ignore), 0o700), os.WriteFile(ignore, []byte("*\n"), 0o600))
}

// passphrase goes by Pulumi's variables, and then by the key file of the local backend.
func (r *run) passphrase(create bool) (passphrase string, err error) {
	passphrase, set := r.lookupEnv("PULUMI_CONFIG_PASSPHRASE")
	if passphrase != "" {
		return passphrase, nil
	}
	if file := r.getenv("PULUMI_CONFIG_PASSPHRASE_FILE"); file != "" {
		content, err := os.ReadFile(file)
		if err != nil {
			return "", result.Errorf(result.ReasonPassphrase, "cannot read PULUMI_CONFIG_PASSPHRASE_FILE: %v", err)
		}
		return strings.TrimSpace(string(content)), nil
	}
	if r.isLocal() {
		if passphrase, err = r.localKey(create); !errors.Is(err, fs.ErrNotExist) {
			return passphrase, err
		}
	}
	// A CI secret that is missing arrives as an empty string, so an empty passphrase opens a stack but never starts one.
	if set && !create {
		return "", nil
	}
	return "", result.Errorf(result.ReasonPassphrase, "the stack's secrets need a passphrase, and none is set").
		WithHint("Set PULUMI_CONFIG_PASSPHRASE or PULUMI_CONFIG_PASSPHRASE_FILE, then run %s.", r.retry())
}

func (r *run) localKey(create bool) (string, error) {
	file := r.config.Path(filepath.Join(localDir, "key"))
	if _, err := os.Stat(file); create && errors.Is(err, fs.ErrNotExist) {
		// A link, unlike a rename, fails if a stack that runs beside this one has made the key first.
		temporary := file + "." + rand.Text()
		err := errors.Join(r.makeLocalDir(), os.WriteFile(temporary, []byte(rand.Text()+rand.Text()+"\n"), 0o600))
		if err == nil {
			err = os.Link(temporary, file)
		}
		if _ = os.Remove(temporary); err == nil {
			r.warn("made the key %s, which git ignores; the state cannot be read without it", file)
		} else if !errors.Is(err, fs.ErrExist) {
			return "", fmt.Errorf("cannot make a key: %s", err.Error())
		}
	}
	content, err := os.ReadFile(file)
	return strings.TrimSpace(string(content)), err
}
