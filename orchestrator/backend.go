package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/pulumi/service"
	"github.com/belay/belay/internal/store"
	driver "github.com/belay/belay/internal/store/backend"
	"github.com/belay/belay/internal/store/bucket"
	"github.com/belay/belay/internal/store/lease"
)

const (
	localDir       = ".belay"
	defaultBackend = "file://" + localDir + "/state"
	defaultKeep    = 30
)

// backend is where a session finds its stack. It is the run.Store.
type backend struct {
	*session
	keyring seal.Keyring
	// writer is set once the verb holds the lease.
	writer *store.Writer

	// cloud is for a backend that is Pulumi Cloud.
	connecting sync.Once
	cloud      *service.Stack
	cloudErr   error
}

func newBackend(s *session) *backend {
	b := &backend{session: s}
	b.keyring = keyringOf(b)
	return b
}

// Open is how a verb starts that takes no lease.
func (b *backend) Open(ctx context.Context) (*store.Reader, error) { return b.open(ctx, false) }

// Lease holds the lease until the verb ends. Losing it stops the verb.
func (b *backend) Lease(ctx context.Context) (*store.Writer, error) {
	if b.writer != nil {
		return b.writer, nil
	}
	b.Phase("lease")
	reader, err := b.open(ctx, true)
	if err != nil {
		return nil, err
	}
	if err := makeOnService(ctx, b); err != nil {
		return nil, err
	}

	claim := store.Claim{Who: b.who(), Command: b.Command.Verb, Wait: b.options.LockTimeout, Lost: b.loseLease}
	if b.writer, err = reader.Acquire(ctx, claim); b.writer != nil {
		b.atEnd(b.release)
	}
	return b.writer, err
}

// release tidies up and gives the lease back. What fails here does not change the outcome.
func (b *backend) release(ctx context.Context) {
	b.Phase("release")
	ended := b.describe(ctx)
	ended.Outcome = string(b.Report.Outcome)
	if err := b.writer.Release(ctx, ended); err != nil {
		b.Warn("could not tidy up the backend: %v", err)
	}
	b.Report.Snapshot = cmp.Or(b.Report.Snapshot, b.writer.Before())
}

// Require leaves it to Pulumi to make a project's stack, since that also chooses its secrets provider. So a backend or
// a name that is misspelt never passes for a new stack. Only those of a pattern are belay's to make.
func (b *backend) Require(ctx context.Context, stack stored.Stack) (stored.Stack, error) {
	switch {
	case !b.isProject():
		return stack, nil
	case b.Command.Verb == "destroy" && stack.State == nil:
		return stack, noStackToDestroy(b.name)
	case b.isOfPattern():
		return withStackFile(ctx, b, stack)
	case stack.State != nil:
		return stack, nil
	}
	return stack, fault.New(fault.Input, "the backend has no stack %s in the project %s", b.name.Stack, b.name.Project).
		WithHint("Check backend in the config. For a new stack, run `pulumi stack init %s` in %s.", b.name.Stack, b.dir())
}

// IsLocal reports whether it is the default folder.
func (b *backend) IsLocal() bool { return cmp.Or(b.config.Backend, defaultBackend) == defaultBackend }

func (b *backend) open(ctx context.Context, create bool) (*store.Reader, error) {
	if err := b.requireStack(); err != nil {
		return nil, err
	}
	opened, err := b.connect(ctx, create)
	if err != nil {
		return nil, err
	}
	return store.Open(opened, b.keyring, store.Settings{
		Name:            b.name,
		SecretsProvider: b.config.SecretsProvider,
		Given:           b.givenKey(ctx),
		Former:          b.formerKeyring(),
		KeepsKey:        !b.stack.External,
		Keep:            cmp.Or(b.config.Snapshots.Keep, defaultKeep),
		External:        b.traits().SharesState,
		Timing:          lease.DefaultTiming(),
	}, b.Builder), nil
}

// givenKey returns the key that Pulumi would give a state that has none yet, or the zero value if that is belay's to choose.
func (b *backend) givenKey(ctx context.Context) (key seal.Provider) {
	if project, _ := b.loadProject(); project != nil { // A verb that needs no program works without one.
		key = project.Key(b.name.Stack)
	}
	if key.Type == "" && b.config.Records != "" {
		stack, _ := b.service(ctx) // The backend has opened.
		key = stack.Provider()
	}
	return key
}

var variable = regexp.MustCompile(`\$\{\w+\}`)

// url returns the backend's address, with variables filled in and a folder made absolute.
func (b *backend) url() (string, error) {
	// Whatever a verb does with a backend or a cluster starts here.
	if err := b.vars.require(func(setting string) bool { return !isRendered(setting) && !isOfChecks(setting) }); err != nil {
		return "", err
	}
	address, err := b.resolveURL("backend", cmp.Or(b.config.Backend, defaultBackend), b.Redactor)
	if err == nil && service.Serves(address) != (b.config.Records != "") {
		err = fault.New(fault.Input, "%s: set records if the backend is Pulumi Cloud, and only then", b.config.Where("backend"))
	}
	return address, err
}

func (s *settings) resolveURL(setting, written string, redactor *redact.Redactor) (address string, err error) {
	address = variable.ReplaceAllStringFunc(written, func(reference string) string {
		value := s.getenv(reference[2 : len(reference)-1])
		if value == "" {
			err = fault.New(fault.Input, "%s: %s is not set", s.config.Where(setting), reference)
		}
		return value
	})
	redactor.AddURL(address)

	dir, isFile := driver.Dir(address)
	if err != nil || !isFile {
		return driver.Normalize(address), err
	}
	if rest, ok := strings.CutPrefix(dir, "~"); ok {
		dir = filepath.Join(s.getenv("HOME"), rest)
	}
	dir, err = filepath.Abs(s.config.Path(dir))
	return driver.FileURL(dir), err
}

// service connects to Pulumi Cloud, once for the run.
func (b *backend) service(ctx context.Context) (*service.Stack, error) {
	b.connecting.Do(func() {
		var address string
		if address, b.cloudErr = b.url(); b.cloudErr != nil {
			return
		}
		login := service.Login{Environ: b.options.Env, Home: engine.Home(b.getenv), Learn: b.Redactor.Add}
		if cli, err := b.findCLI(); err == nil { // Most logins need none.
			login.CLI = cli.Path
		}
		b.cloud, b.cloudErr = service.Connect(ctx, address, b.name, login)
	})
	return b.cloud, b.cloudErr
}

// connect opens the bucket. Only a run that will write may create it.
func (b *backend) connect(ctx context.Context, create bool) (bucket.Bucket, error) {
	if _, err := b.url(); err != nil {
		return nil, err
	}
	if fake := b.options.fakes.backend; fake != nil {
		return fake, nil
	}
	if b.config.Records == "" {
		opened, err := b.openBucket(ctx, "backend", cmp.Or(b.config.Backend, defaultBackend), create)
		return bucket.Logged(opened, b.Logger), err
	}

	stack, err := b.service(ctx)
	if err != nil {
		return nil, err
	}
	records, err := b.openBucket(ctx, "records", b.config.Records, create)
	return bucket.Logged(stack.Over(records), b.Logger), err
}

func (b *backend) openBucket(ctx context.Context, setting, written string, create bool) (bucket.Bucket, error) {
	address, err := b.resolveURL(setting, written, b.Redactor)
	if err != nil {
		return nil, err
	}

	local := written == defaultBackend || written == "file://"+localDir+"/records"
	if local && create {
		if err := b.makeLocalDir(); err != nil {
			return nil, fault.New(fault.Backend, "cannot make the local backend: %w", err)
		}
	}
	inCI := !slices.Contains([]string{"", "false"}, b.getenv("CI"))
	if local && inCI {
		what := map[string]string{"backend": "the state is", "records": "the snapshots are"}[setting]
		b.Warn("%s in the local folder %s, and will vanish with this CI runner; set %s in belay.yaml",
			what, b.config.Path(localDir), setting)
	}

	opened, err := driver.Open(ctx, address, create)
	if err != nil {
		return nil, err
	}
	b.atEnd(func(context.Context) { opened.Close() })
	return opened, nil
}

func (b *backend) makeLocalDir() error {
	ignore := b.config.Path(filepath.Join(localDir, ".gitignore"))
	if info, err := os.Stat(ignore); err == nil && info.Size() > 0 {
		return nil
	}
	return errors.Join(os.MkdirAll(filepath.Dir(ignore), 0o700), os.WriteFile(ignore, []byte("*\n"), 0o600))
}
