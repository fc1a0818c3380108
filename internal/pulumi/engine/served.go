package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/pulumi/journal"
	"github.com/belay/belay/internal/pulumi/shim"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/backend"
)

// WhyNotServed says why the engine must write to the backend itself, so that belay sees no step before it is taken. It returns ""
// if belay can serve it.
func (e *Engine) WhyNotServed() string {
	switch {
	case e.settings.Account != nil:
		return "the stack is in Pulumi Cloud"
	case e.settings.Project != nil:
		return e.settings.Project.whyNotServed(e.settings.Name.Stack)
	default:
		return ""
	}
}

// isServed reports whether belay stands in for the backend in an operation.
func (e *Engine) isServed(op Operation) bool {
	if op.Loan.Journal != nil {
		return true
	}
	return op.From != nil && e.WhyNotServed() == ""
}

// serve starts the server for an operation, and has the engine log in to that.
func (j *job) serve() (err error) {
	settings := journal.Settings{Name: j.Name, Base: j.From, StateOf: j.stateOf}
	if len(j.PolicyPacks) > 0 {
		settings.Tags = j.tags
	}

	if stores := j.Loan.Journal; stores != nil {
		guard := j.Guard
		if j.clouds != nil && guard != nil {
			guard = j.clouds
		}
		settings.Base = stores.Base()
		settings.Session = journal.NewSession(stores, guard)
	}
	if j.Project != nil {
		// Under another key each secret is encrypted anew, and entries would have only those that change.
		settings.WholeStates = !j.Project.Key(j.Name.Stack).Equal(settings.Base.Secrets)
	}

	j.server, err = journal.Serve(settings)
	return err
}

func (s Settings) stateOf(ctx context.Context, name checkpoint.Name) (*checkpoint.State, error) {
	opened, err := backend.Open(ctx, s.Backend, false)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	return store.StateFile{Bucket: opened, Name: name}.Read(ctx)
}

func (s Settings) tags(ctx context.Context) (map[string]string, error) {
	opened, err := backend.Open(ctx, s.Backend, false)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	return store.StateFile{Bucket: opened, Name: s.Name}.Tags(ctx)
}

// loggedIn returns the engine's environment with the server for its backend. What the engine starts gets the one from before,
// since a program or a provider may use the user's own login.
func (j job) loggedIn(env []string, w *workDir) []string {
	if j.server == nil {
		return env
	}

	login := map[string]string{
		"PULUMI_BACKEND_URL":          j.server.URL(),
		"PULUMI_API":                  j.server.URL(),
		"PULUMI_ACCESS_TOKEN":         j.server.Token(),
		"PULUMI_DEFAULT_ORGANIZATION": journal.Organization,
		"PULUMI_CREDENTIALS_PATH":     w.join("login"),
	}
	names := slices.Sorted(maps.Keys(login))
	env = append(env, shim.Restoring(env, names)...)
	for _, name := range names {
		env = append(env, name+"="+login[name])
	}
	// A step waits up to that many milliseconds for its batch to leave. Each batch costs the engine a new compressor.
	return append(env, "PULUMI_JOURNALING_BATCH_PERIOD=10", "PULUMI_JOURNALING_BATCH_SIZE=1000")
}

// servedVerdict returns the error of an operation. The engine has only the text of a refusal, and may not have heard of it.
func (j job) servedVerdict(err error) error {
	refusal := j.server.Refused()
	if errors.Is(refusal, stored.ErrUnknownEntry) {
		return fault.New(fault.Failed, "%w. No step has begun since", refusal).
			WithHint("%s may be newer than belay. Upgrade belay, or set %s=true, which is slower. Then run %s.",
				j.binary.Path, noJournal, fault.Retry())
	}
	return cmp.Or(refusal, err)
}

// noJournal has the engine send whole states, as one before 3.225 does.
const noJournal = "PULUMI_DISABLE_JOURNALING"
