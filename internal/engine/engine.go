// Package engine runs the Pulumi engine through the Automation API, as a child process that belay controls.
package engine

import (
	"context"
	"errors"
	"log/slog"
	"os"

	"github.com/blang/semver"
	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/events"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optdestroy"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optpreview"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optrefresh"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/belay/belay/internal/backend"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/ledger"
	"github.com/belay/belay/internal/relay"
	"github.com/belay/belay/internal/seal"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/version"
)

// Settings is what all of a run's operations have in common.
type Settings struct {
	// Find is asked only once the engine is needed.
	Find    func() (Binary, error)
	Name    state.Name
	Backend string
	// Namespace is for objects that name none.
	Namespace string
	Config    map[string]string
	// Environ is belay's environment, of which the engine gets an allow-listed part, and what PassEnv names.
	Environ, PassEnv []string
	// TempDir gets the work folder. Plugins is the folder that keeps downloaded plugins between runs, if there is one.
	TempDir, Plugins string
	Parallel, QPS    int
	// OtherPlugins lets the engine download what it lacks. DefaultProviders lets it use Kubernetes' default provider.
	OtherPlugins, DefaultProviders bool
	// Kill stops the engine at once. Cancelling the context lets it record its work first.
	Kill   <-chan struct{}
	Logger *slog.Logger
}

// Operation is what one start of the engine works on.
type Operation struct {
	Key     *seal.Key
	Program pulumi.RunFunc
	// Routes lead to the clusters, each through a relay with the Policy.
	Routes []Route
	Policy relay.Policy
	// Scratch, if set, is a state to work on in place of the stack's own. Writing the stack's own takes a Loan.
	Scratch *state.State
	Loan    ledger.Loan

	SkipCheckpoints, ForceApply bool
	Progress                    func(string)
}

// Route is one context in the engine's kubeconfig.
type Route struct {
	Context string
	Client  *kube.Client
	// Current is set for the context that a provider gets if it names none.
	Current bool
}

// Outcome is what the engine has told of an operation, whether or not that failed.
type Outcome struct {
	// Steps is what a preview has found.
	Steps []apitype.StepEventMetadata
	// Done and Failed hold URNs.
	Done, Failed map[string]bool
	// Scratch is that state as the engine has left it, or nil if the engine did not write it.
	Scratch *state.State
}

// Engine runs one operation at a time.
type Engine struct {
	settings Settings
	work     *workDir
}

// New starts nothing yet. The Engine must be closed.
func New(settings Settings) *Engine { return &Engine{settings: settings} }

// Close removes the work folder.
func (e *Engine) Close() {
	if e.work != nil {
		e.work.remove()
	}
}

// Dir returns the engine's working directory.
func (e *Engine) Dir() (string, error) {
	if e.work == nil {
		work, err := newWorkDir(e.settings.TempDir)
		if err != nil {
			return "", err
		}
		e.work = work
	}
	return e.work.path, nil
}

// Check refuses a state that the engine could damage.
func (e *Engine) Check(s *state.State) error {
	binary, err := e.settings.Find()
	if err != nil || s == nil || !binary.Embedded {
		return err
	}

	if writer, err := semver.ParseTolerant(s.Writer); err == nil && writer.GT(semver.MustParse(version.Engine)) {
		return fault.New(fault.NewerState, "Pulumi %s wrote this state, and the embedded engine, %s, might drop what it does not know",
			writer, version.Engine).
			WithHint("Set engine.pulumi in the config to the path of that Pulumi or a later one, then run %s.", fault.Retry())
	}
	return nil
}

// Refresh reads every resource, and writes what it finds to the state.
func (e *Engine) Refresh(ctx context.Context, op Operation) error {
	_, err := e.run(ctx, op, func(s *auto.Stack, stream chan<- events.EngineEvent) error {
		_, err := s.Refresh(ctx, optrefresh.Parallel(e.settings.Parallel), optrefresh.Message(op.Loan.Message),
			optrefresh.EventStreams(stream), optrefresh.SuppressProgress())
		return err
	})
	return err
}

const planFile = "plan.json"

// Preview finds the steps that Up would take, and saves them as the plan that UpAsPreviewed holds to.
func (e *Engine) Preview(ctx context.Context, op Operation, refresh bool) (Outcome, error) {
	return e.run(ctx, op, func(s *auto.Stack, stream chan<- events.EngineEvent) error {
		options := []optpreview.Option{optpreview.Parallel(e.settings.Parallel), optpreview.Plan(e.work.join(planFile)),
			optpreview.EventStreams(stream), optpreview.SuppressProgress()}
		if refresh {
			options = append(options, optpreview.Refresh())
		}
		_, err := s.Preview(ctx, options...)
		return err
	})
}

// UpAsPreviewed runs the program, and stops at any step that the last Preview did not have.
func (e *Engine) UpAsPreviewed(ctx context.Context, op Operation) (Outcome, error) {
	if err := loosen(e.work.join(planFile)); err != nil {
		return Outcome{}, err
	}
	return e.up(ctx, op, optup.Plan(e.work.join(planFile)))
}

// Up runs the program, and replaces the given resources.
func (e *Engine) Up(ctx context.Context, op Operation, replace []string) (Outcome, error) {
	return e.up(ctx, op, optup.Replace(replace))
}

func (e *Engine) up(ctx context.Context, op Operation, option optup.Option) (Outcome, error) {
	return e.run(ctx, op, func(s *auto.Stack, stream chan<- events.EngineEvent) error {
		_, err := s.Up(ctx, option, optup.Parallel(e.settings.Parallel), optup.Message(op.Loan.Message),
			optup.EventStreams(stream), optup.SuppressProgress())
		return err
	})
}

// Destroy deletes every resource.
func (e *Engine) Destroy(ctx context.Context, op Operation) (Outcome, error) {
	return e.run(ctx, op, func(s *auto.Stack, stream chan<- events.EngineEvent) error {
		_, err := s.Destroy(ctx, optdestroy.Parallel(e.settings.Parallel), optdestroy.Message(op.Loan.Message),
			optdestroy.EventStreams(stream), optdestroy.SuppressProgress())
		return err
	})
}

// run has a relay to each cluster for as long as the operation takes.
func (e *Engine) run(ctx context.Context, op Operation, operation call) (_ Outcome, err error) {
	j := job{Settings: e.settings, Operation: op, kubeconfig: clientcmdapi.NewConfig()}
	if j.binary, err = e.settings.Find(); err != nil {
		return Outcome{}, err
	}
	if _, err := e.Dir(); err != nil {
		return Outcome{}, err
	}

	for _, route := range op.Routes {
		started, err := relay.Start(route.Client, op.Policy)
		if err != nil {
			return Outcome{}, err
		}
		defer started.Close()

		started.AddContext(j.kubeconfig, route.Context, e.settings.Namespace)
		if route.Current {
			j.kubeconfig.CurrentContext = route.Context
		}
	}

	if op.Scratch == nil {
		return e.work.run(ctx, j, operation)
	}
	return e.runOnScratch(ctx, j, operation)
}

// runOnScratch puts the state in a backend of its own, inside the work folder.
func (e *Engine) runOnScratch(ctx context.Context, j job, operation call) (Outcome, error) {
	j.Backend = backend.FileURL(e.work.join("scratch"))
	folder, err := backend.Open(ctx, j.Backend, true)
	if err != nil {
		return Outcome{}, err
	}
	defer folder.Close()

	scratch := ledger.StateFile{Bucket: folder, Name: j.Name}
	if err := errors.Join(os.RemoveAll(e.work.join("scratch", ".pulumi")), scratch.Write(ctx, j.Scratch)); err != nil {
		return Outcome{}, err
	}

	outcome, err := e.work.run(ctx, j, operation)
	if left, readErr := scratch.Read(context.WithoutCancel(ctx)); readErr == nil && left.Digest() != j.Scratch.Digest() {
		outcome.Scratch = left
	}
	return outcome, err
}
