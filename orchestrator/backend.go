package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/belay/belay/internal/backend"
	"github.com/belay/belay/internal/bucket"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/redact"
)

const (
	localDir       = ".belay"
	defaultBackend = "file://" + localDir + "/state"
)

func (o *Orchestrator) isLocal() bool {
	return cmp.Or(o.config.Backend, defaultBackend) == defaultBackend
}

var variable = regexp.MustCompile(`\$\{\w+\}`)

// backendURL returns the backend's address, with variables filled in and a folder made absolute.
func (o *Orchestrator) backendURL(redactor *redact.Redactor) (address string, err error) {
	address = variable.ReplaceAllStringFunc(cmp.Or(o.config.Backend, defaultBackend), func(reference string) string {
		value := o.getenv(reference[2 : len(reference)-1])
		if value == "" {
			err = fault.New(fault.Input, "%s: %s is not set", o.config.Where("backend"), reference)
		}
		return value
	})
	redactor.AddURL(address)

	dir, isFile := backend.Dir(address)
	if err != nil || !isFile {
		return address, err
	}
	if rest, ok := strings.CutPrefix(dir, "~"); ok {
		dir = filepath.Join(o.getenv("HOME"), rest)
	}
	dir, err = filepath.Abs(o.config.Path(dir))
	return backend.FileURL(dir), err
}

// openBackend connects to the backend. Only a run that will write may create it.
func (o *Orchestrator) openBackend(ctx context.Context, r *run, create bool) (bucket.Bucket, error) {
	address, err := o.backendURL(r.redactor)
	if err != nil {
		return nil, err
	}
	if o.isLocal() && create {
		if err := o.makeLocalDir(); err != nil {
			return nil, fault.New(fault.Backend, "cannot make the local backend: %w", err)
		}
	}
	if ci := o.getenv("CI"); o.isLocal() && ci != "" && ci != "false" {
		r.Warn("the state is in the local folder %s, and will vanish with this CI runner; set backend in belay.yaml",
			o.config.Path(localDir))
	}

	opened, err := backend.Open(ctx, address, create)
	if err != nil {
		return nil, err
	}
	r.atEnd(func(context.Context) { opened.Close() })
	return bucket.Logged(opened, r.logger), nil
}

func (o *Orchestrator) makeLocalDir() error {
	ignore := o.config.Path(filepath.Join(localDir, ".gitignore"))
	if info, err := os.Stat(ignore); err == nil && info.Size() > 0 {
		return nil
	}
	return errors.Join(os.MkdirAll(filepath.Dir(ignore), 0o700), os.WriteFile(ignore, []byte("*\n"), 0o600))
}
