package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/blang/semver"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/relay"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/internal/version"
	"github.com/belay/belay/orchestrator/result"
)

const defaultParallel = 32

func (r *run) binary() (engine.Binary, error) {
	name := r.config.Engine.Pulumi
	if name == "" && r.options.Engine != nil {
		return r.options.Engine()
	}
	var candidates []string
	if strings.Contains(name, "/") {
		candidates = []string{r.config.Path(name)}
	} else {
		for _, dir := range filepath.SplitList(r.getenv("PATH")) {
			candidates = append(candidates, filepath.Join(dir, cmp.Or(name, "pulumi")))
		}
	}
	for _, candidate := range candidates {
		if path, err := filepath.Abs(candidate); err == nil {
			if _, err := exec.LookPath(path); err == nil {
				return engine.Binary{Path: path}, nil
			}
		}
	}
	return engine.Binary{}, result.Errorf(result.ReasonInput, "%s: there is no executable %s", r.config.Where("engine.pulumi"), cmp.Or(name, "pulumi on PATH")).
		WithHint("Install the Pulumi CLI, or use the embedded engine.")
}

// checkEngine refuses a state that the engine could damage, or would act on with a provider that belay has not proved.
func (r *run) checkEngine() error {
	binary, err := r.binary()
	if err != nil || r.state == nil {
		return err
	}
	if writer, err := semver.ParseTolerant(r.state.Writer); err == nil && binary.Embedded && writer.GT(semver.MustParse(version.Engine)) {
		return result.Errorf(result.ReasonNewerState, "Pulumi %s wrote this state, and the embedded engine, %s, might drop what it does not know", writer, version.Engine).
			WithHint("Set engine.pulumi in the config to the path of that Pulumi or a later one, then run %s.", r.retry())
	}
	if unpinned := r.state.Unpinned(r.name); len(unpinned) > 0 && !r.stack.External {
		return result.Errorf(result.ReasonNotAdopted, "belay did not make this stack: it has %s on other providers", text.Count(len(unpinned), "object")).
			WithHint("To move it onto belay's provider, run %s. To only guard it, set external: true.", r.command("adopt"))
	}
	return nil
}

// withEngine runs one operation, with a relay to each cluster for as long as it takes.
func (r *run) withEngine(policy relay.Policy, operation func(engine.Job) error) (err error) {
	job := engine.Job{
		Name: r.name, Backend: r.backendURL, Key: r.key, Kubeconfig: clientcmdapi.NewConfig(), Config: r.stack.Config,
		Environ: r.options.Env, PassEnv: r.config.Engine.Env, Kill: r.leaseLost, Progress: r.progress,
		Parallel: cmp.Or(r.config.Engine.Parallel, defaultParallel), QPS: cmp.Or(r.config.Engine.QPS, defaultQPS),
		OtherPlugins: !r.hasWorkloads(), DefaultProviders: r.stack.External,
	}
	if home := r.getenv("PULUMI_HOME"); home != "" {
		job.Plugins = filepath.Join(home, "plugins")
	} else if home := r.getenv("HOME"); home != "" {
		job.Plugins = filepath.Join(home, ".pulumi", "plugins")
	}
	if job.Binary, err = r.binary(); err != nil {
		return err
	}
	if r.work == nil {
		if r.work, err = engine.NewWorkDir(cmp.Or(r.getenv("TMPDIR"), os.TempDir())); err != nil {
			return err
		}
	}
	var relays []*relay.Relay
	for _, s := range r.sites {
		if s.context == "" {
			continue
		}
		started, err := relay.Start(s.client, policy)
		if err != nil {
			return err
		}
		defer started.Close()
		relays = append(relays, started)
		if started.AddContext(job.Kubeconfig, s.context, r.namespace()); s.context == defaultContext {
			job.Kubeconfig.CurrentContext = defaultContext
		}
	}
	err = operation(job)
	// Helm carries on after a delete that fails, so the engine may not have noticed.
	if i := slices.IndexFunc(relays, func(r *relay.Relay) bool { return len(r.Blocked()) > 0 }); i >= 0 {
		return result.Errorf(result.ReasonStalePlan, "the engine tried to delete what the plan keeps, and belay blocked it:%s", text.Bullets(relays[i].Blocked())).
			WithHint("The program or chart differs from one run to the next. See what it does now with %s.", r.command("plan"))
	}
	return err
}

// inBackend runs an operation in which the engine writes the stack's own state. The intent marker must be there.
// If it returns no error of its own, belay has the engine's lock again.
func (r *run) inBackend(ctx context.Context, policy relay.Policy, operation func(engine.Job) error) (engineErr, err error) {
	if err := r.unlockEngine(ctx); err != nil {
		return nil, err
	}
	engineErr = r.withEngine(policy, func(job engine.Job) error {
		job.Message = historyMessage(r.intent.Run)
		job.Started = func(process state.Process) error {
			intent := *r.intent
			intent.Engine = process
			return r.setIntent(ctx, &intent)
		}
		return operation(job)
	})
	ctx, done := windUp(ctx)
	defer done()
	if err := r.lease.Renew(ctx); err != nil {
		return engineErr, errors.Join(err, engineErr)
	}
	return engineErr, r.lockEngine(ctx)
}

func historyMessage(run string) string { return "belay run " + run }
