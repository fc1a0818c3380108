package engine

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/blang/semver"
	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/events"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optdestroy"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optpreview"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optrefresh"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/base/version"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/pulumi/journal"
	"github.com/belay/belay/internal/pulumi/relay"
)

// Settings is what all of a run's operations have in common.
type Settings struct {
	// Find is asked only once the engine is needed.
	Find    func() (Binary, error)
	Name    checkpoint.Name
	Backend string
	// Account, if set, is asked for the way into a backend that is Pulumi Cloud.
	Account func(context.Context) (Account, error)
	// Project, if set, is what runs, in the place of an inline program.
	Project *Project
	// Namespace is for objects that name none.
	Namespace string
	// Dir is where the relative paths of a program start. The default is the work folder.
	Dir string
	// Environ is belay's environment, of which the engine gets an allow-listed part, and what PassEnv names.
	Environ, PassEnv []string
	// Getenv is for a project. It reads Environ with what the stack's ESC environment adds, as the engine opens that too.
	Getenv func(string) string
	// TempDir gets the work folder. Home is the user's PULUMI_HOME, if there is one.
	TempDir, Home string
	Parallel, QPS int
	// OtherPlugins lets the engine download what it lacks. DefaultProviders lets it use Kubernetes' default provider.
	OtherPlugins, DefaultProviders bool
	// Kill stops the engine at once. Cancelling the context lets it record its work first.
	Kill   <-chan struct{}
	Logger *slog.Logger
	// Events, if set, gets each of the engine's events.
	Events func(apitype.EngineEvent)
}

// Account is a login to Pulumi Cloud.
type Account struct {
	API, Organization, Token string
	// Logins is the folder with the user's, if their CLI renews the token by itself.
	Logins string
}

// Operation is what one start of the engine works on.
type Operation struct {
	Key     *seal.Key
	Program pulumi.RunFunc
	// Replay, if set, runs in the place of the program, also of a project's.
	Replay    *Replay
	Transform Transform
	// Invoking goes with Transform. It is told of each invocation before the provider is, and can stop it.
	Invoking func(context.Context, Invocation) error
	// Configured goes with it too. It is told of the secrets in the stack's configuration, before the program starts.
	Configured func(map[string]string)
	Config     Config
	Scope
	// Guard, if set, is asked before each step of an update. It hears of all that belay serves, and else of those that pass a shim.
	Guard journal.Guard

	// Routes lead to the clusters, each through a relay with the Policy.
	Routes []Route
	Policy relay.Policy
	// Redirect takes their place in a project.
	Redirect Redirect
	// Scratch, if set, is a state to work on in place of the stack's own. Writing the stack's own takes a Loan.
	Scratch *checkpoint.State
	Loan    stored.Loan
	// From is the state that a preview or a read starts from. An engine that belay does not serve takes the backend's.
	From *checkpoint.State
	// FindsIdle has a preview tell whether an update would be Idle.
	FindsIdle bool
	// Slice is set for a Scratch of workloads. That has a single provider, so that can be on standby too.
	Slice bool

	SkipCheckpoints, ForceApply bool
	// RunsProgram is for a Destroy, whose delete hooks are the program's functions, and for a dry run that reads resources, whose
	// providers then have the program's settings.
	RunsProgram bool
	// Progress is told of each step that has been made. Listener, if set, gets what the program and the providers log.
	Progress func(string)
	Listener runlog.Log
	// Starting is told of each step before it is made, but may hear of it only after its first request.
	Starting func(apitype.StepEventMetadata)
	// Ended is told of each that is over.
	Ended func(step apitype.StepEventMetadata, succeeded bool)

	previews, reads bool
	declared        *declared
}

// Scope holds the options of the same names in the Automation API.
type Scope struct {
	Targets, Excludes, Replace     []string
	TargetDependents               bool
	PolicyPacks, PolicyPackConfigs []string
}

// Route is one context in the engine's kubeconfig.
type Route struct {
	Context string
	Client  *cluster.Client
	// Current is set for the context that a provider gets if it names none.
	Current bool
}

// Outcome is what the engine has told of an operation, whether or not that failed.
type Outcome struct {
	// Steps holds those that a preview has found, or that an update has begun. A slice and a refresh have none: they are
	// known already, and each holds a copy of its object.
	Steps []apitype.StepEventMetadata
	// Done and Failed hold URNs.
	Done, Failed map[string]bool
	// Assigned holds the values that a preview's dry runs have given new objects. The update will get others.
	Assigned []string
	// Outputs is what a preview has found to change in the stack's. Secrets are encrypted.
	Outputs apitype.PlanDiffV1
	// Settings is what it has found to change in each provider that is made or updated in place, by URN, in the same form.
	Settings map[string]apitype.PlanDiffV1
	// Read holds the end of each step of a refresh or a read on another cloud's resource.
	Read []apitype.StepEventMetadata
	// Shimmed holds the types of the other clouds' providers that have run behind a shim.
	Shimmed map[string]bool
	// Idle is set if a preview has found that an update would leave even the state as it is.
	Idle bool
	// Scratch is that state as the engine has left it, or nil if the engine did not write it.
	Scratch *checkpoint.State

	// changes counts the steps by their operation, as the engine's history does.
	changes map[string]int
}

// Engine runs one operation at a time.
type Engine struct {
	settings Settings
	work     *workDir
	standby  *standby
	// version is that of a project's CLI, once that has been asked.
	version *semver.Version
	// installer is set once a project's plugins are in place.
	installer *installer
}

// New starts nothing yet. The Engine must be closed.
func New(settings Settings) *Engine { return &Engine{settings: settings} }

// Close ends what is on standby, and removes the work folder.
func (e *Engine) Close() {
	e.standby.close()
	if e.work != nil {
		e.work.remove()
	}
}

// Folder returns one for files that the providers are to read. It goes with Close.
func (e *Engine) Folder() (string, error) {
	if _, err := e.newJob(Operation{}); err != nil {
		return "", err
	}
	return e.work.join("files"), nil
}

// Check refuses a state that the engine could damage.
func (e *Engine) Check(s *checkpoint.State) error {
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
func (e *Engine) Refresh(ctx context.Context, op Operation) (Outcome, error) {
	op.reads = true
	return e.run(ctx, op, func(s *auto.Stack, stream chan<- events.EngineEvent) error {
		_, err := s.Refresh(ctx, optrefresh.Parallel(e.settings.Parallel), optrefresh.Message(op.Loan.Message),
			optrefresh.Exclude(op.Excludes), optrefresh.EventStreams(stream), optrefresh.SuppressProgress())
		return err
	})
}

// Read is a Refresh that writes nothing. A program that it runs sees a preview.
func (e *Engine) Read(ctx context.Context, op Operation) (Outcome, error) {
	op.reads = true
	op.previews = true
	return e.run(ctx, op, func(s *auto.Stack, stream chan<- events.EngineEvent) error {
		options := []optrefresh.Option{optrefresh.Parallel(e.settings.Parallel), optrefresh.EventStreams(stream),
			optrefresh.SuppressProgress()}
		if op.RunsProgram && e.readsWithProgram() {
			options = append(options, optrefresh.RunProgram(true))
		}
		_, err := s.PreviewRefresh(ctx, options...)
		return err
	})
}

// readsWithProgram is false for a project's CLI that is too old to. Its providers then have the settings in the state.
func (e *Engine) readsWithProgram() bool {
	return e.version == nil || e.version.GE(semver.Version{Major: 3, Minor: 181})
}

const planFile = "plan.json"

// Preview finds the steps that Up would take.
func (e *Engine) Preview(ctx context.Context, op Operation, refresh bool) (Outcome, error) {
	op.previews = true
	if op.FindsIdle {
		op.declared = &declared{options: map[string]*pulumirpc.TransformResourceOptions{}}
	}
	outcome, err := e.run(ctx, op, func(s *auto.Stack, stream chan<- events.EngineEvent) error {
		options := []optpreview.Option{optpreview.Parallel(e.settings.Parallel), optpreview.EventStreams(stream),
			optpreview.SuppressProgress(), optpreview.Plan(e.work.join(planFile)),
			optpreview.Target(op.Targets), optpreview.Exclude(op.Excludes), optpreview.Replace(op.Replace),
			optpreview.PolicyPacks(op.PolicyPacks...), optpreview.PolicyPackConfigs(op.PolicyPackConfigs...)}
		if op.TargetDependents {
			options = append(options, optpreview.TargetDependents())
		}
		if refresh {
			options = append(options, optpreview.Refresh())
		}
		if refresh && op.RunsProgram && e.readsWithProgram() {
			options = append(options, optpreview.RunProgram(true))
		}
		_, err := s.Preview(ctx, options...)
		return err
	})
	if err != nil {
		return outcome, err
	}

	plan, err := readPlan(e.work.join(planFile))
	outcome.Outputs = plannedOutputs(plan)
	outcome.Settings = plannedSettings(plan)
	outcome.Idle = op.FindsIdle && isIdle(op.From, plan, outcome.Steps, op.declared)
	return outcome, err
}

// Up runs the program.
func (e *Engine) Up(ctx context.Context, op Operation) (Outcome, error) {
	return e.run(ctx, op, func(s *auto.Stack, stream chan<- events.EngineEvent) error {
		options := []optup.Option{optup.Parallel(e.settings.Parallel), optup.EventStreams(stream), optup.Message(op.Loan.Message),
			optup.SuppressProgress(), optup.Target(op.Targets), optup.Exclude(op.Excludes), optup.Replace(op.Replace),
			optup.PolicyPacks(op.PolicyPacks...), optup.PolicyPackConfigs(op.PolicyPackConfigs...)}
		if op.TargetDependents {
			options = append(options, optup.TargetDependents())
		}
		_, err := s.Up(ctx, options...)
		return err
	})
}

// Destroy deletes every resource.
func (e *Engine) Destroy(ctx context.Context, op Operation) (Outcome, error) {
	return e.run(ctx, op, func(s *auto.Stack, stream chan<- events.EngineEvent) error {
		options := []optdestroy.Option{optdestroy.Parallel(e.settings.Parallel), optdestroy.Message(op.Loan.Message),
			optdestroy.EventStreams(stream), optdestroy.SuppressProgress()}
		if op.RunsProgram {
			options = append(options, optdestroy.RunProgram(true))
		}
		_, err := s.Destroy(ctx, options...)
		return err
	})
}

func (e *Engine) newJob(op Operation) (j job, err error) {
	j = job{Settings: e.settings, Operation: op, kubeconfig: clientcmdapi.NewConfig(), replayed: &atomic.Bool{}}
	if op.Replay != nil {
		j.Program = func(*pulumi.Context) error { return nil } // The Automation API takes a stack with none for a project.
	}
	if j.binary, err = e.settings.Find(); err == nil && e.work == nil {
		e.work, err = newWorkDir(e.settings.TempDir)
	}
	return j, err
}

func (e *Engine) run(ctx context.Context, op Operation, operation call) (Outcome, error) {
	j, err := e.newJob(op)
	if err != nil {
		return Outcome{}, err
	}
	j.standby = e.takeStandby(op)
	defer j.standby.close()

	if j.Account != nil {
		if j.account, err = j.Account(ctx); err != nil {
			return Outcome{}, err
		}
	}
	if j.Project != nil {
		j.clouds = newCloudShims(op.Guard)
	}
	if !e.isServed(op) {
		return e.runJob(ctx, j, operation)
	}

	if err := j.serve(); err != nil {
		return Outcome{}, err
	}
	outcome, err := e.runJob(ctx, j, operation)
	j.server.Close(outcome.changes)
	return outcome, j.servedVerdict(err)
}

// runJob has a relay to each cluster for as long as the operation takes.
func (e *Engine) runJob(ctx context.Context, j job, operation call) (Outcome, error) {
	if j.Project != nil {
		return e.runProject(ctx, j, operation)
	}

	for _, route := range j.Routes {
		started, err := relay.Start(route.Client, j.Policy)
		if err != nil {
			return Outcome{}, err
		}
		defer started.Close()

		started.AddContext(j.kubeconfig, route.Context, e.settings.Namespace)
		if route.Current {
			j.kubeconfig.CurrentContext = route.Context
		}
	}

	if j.Scratch == nil {
		return e.work.run(ctx, j, operation)
	}
	return e.runOnScratch(ctx, j, operation)
}
