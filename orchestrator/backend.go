package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/pulumi/service"
	"github.com/belay/belay/internal/store/backend"
	"github.com/belay/belay/internal/store/bucket"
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
func (o *Orchestrator) backendURL(redactor *redact.Redactor) (string, error) {
	// Whatever a verb does with a backend or a cluster starts here.
	if err := o.requireVars(func(setting string) bool { return !o.isRendered(setting) }); err != nil {
		return "", err
	}

	address, err := o.resolveURL("backend", cmp.Or(o.config.Backend, defaultBackend), redactor)
	if err == nil && service.Serves(address) != (o.config.Records != "") {
		err = fault.New(fault.Input, "%s: set records if the backend is Pulumi Cloud, and only then", o.config.Where("backend"))
	}
	return address, err
}

func (o *Orchestrator) resolveURL(setting, written string, redactor *redact.Redactor) (address string, err error) {
	address = variable.ReplaceAllStringFunc(written, func(reference string) string {
		value := o.getenv(reference[2 : len(reference)-1])
		if value == "" {
			err = fault.New(fault.Input, "%s: %s is not set", o.config.Where(setting), reference)
		}
		return value
	})
	redactor.AddURL(address)

	dir, isFile := backend.Dir(address)
	if err != nil || !isFile {
		return backend.Normalize(address), err
	}
	if rest, ok := strings.CutPrefix(dir, "~"); ok {
		dir = filepath.Join(o.getenv("HOME"), rest)
	}
	dir, err = filepath.Abs(o.config.Path(dir))
	return backend.FileURL(dir), err
}

// serviceFor returns what connects to Pulumi Cloud, once for the run.
func (o *Orchestrator) serviceFor(r *session) func(context.Context) (*service.Stack, error) {
	var once sync.Once
	var stack *service.Stack
	var err error

	return func(ctx context.Context) (*service.Stack, error) {
		once.Do(func() {
			var address string
			if address, err = o.backendURL(r.redactor); err != nil {
				return
			}

			login := service.Login{Token: o.getenv("PULUMI_ACCESS_TOKEN"), Home: engine.Home(o.getenv)}
			if stack, err = service.Connect(ctx, address, o.name, login); err == nil {
				r.redactor.Add(stack.Token)
			}
		})
		return stack, err
	}
}

// openBackend connects to the backend. Only a run that will write may create it.
func (o *Orchestrator) openBackend(ctx context.Context, r *session, create bool) (bucket.Bucket, error) {
	if _, err := o.backendURL(r.redactor); err != nil {
		return nil, err
	}
	if fake := o.options.fakes.backend; fake != nil {
		return fake, nil
	}
	if o.config.Records == "" {
		opened, err := o.openBucket(ctx, r, "backend", cmp.Or(o.config.Backend, defaultBackend), create)
		return bucket.Logged(opened, r.logger), err
	}

	stack, err := r.service(ctx)
	if err != nil {
		return nil, err
	}
	records, err := o.openBucket(ctx, r, "records", o.config.Records, create)
	return bucket.Logged(stack.Over(records), r.logger), err
}

func (o *Orchestrator) openBucket(ctx context.Context, r *session, setting, written string, create bool) (bucket.Bucket, error) {
	address, err := o.resolveURL(setting, written, r.redactor)
	if err != nil {
		return nil, err
	}

	local := written == defaultBackend || written == "file://"+localDir+"/records"
	if local && create {
		if err := o.makeLocalDir(); err != nil {
			return nil, fault.New(fault.Backend, "cannot make the local backend: %w", err)
		}
	}
	if ci := o.getenv("CI"); local && ci != "" && ci != "false" {
		what := map[string]string{"backend": "the state is", "records": "the snapshots are"}[setting]
		r.Warn("%s in the local folder %s, and will vanish with this CI runner; set %s in belay.yaml",
			what, o.config.Path(localDir), setting)
	}

	opened, err := backend.Open(ctx, address, create)
	if err != nil {
		return nil, err
	}
	r.atEnd(func(context.Context) { opened.Close() })
	return opened, nil
}

func (o *Orchestrator) makeLocalDir() error {
	ignore := o.config.Path(filepath.Join(localDir, ".gitignore"))
	if info, err := os.Stat(ignore); err == nil && info.Size() > 0 {
		return nil
	}
	return errors.Join(os.MkdirAll(filepath.Dir(ignore), 0o700), os.WriteFile(ignore, []byte("*\n"), 0o600))
}
