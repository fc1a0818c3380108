package orchestrator

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/belay/belay/internal/base/command"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/proof"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/source/render"
)

// checksOf returns those in the stack's verify. A command that cannot start is found before anything has changed.
func checksOf(s *session) (run.Checks, error) {
	verify := s.stack.Verify
	checks := run.Checks{HelmTests: verify.HelmTests, Soak: verify.Soak, Timeout: cmp.Or(verify.Timeout, defaultTimeout)}
	var err error
	if verify.Soak > 0 {
		if checks.ReadyWhen, err = render.Readiness(s.config, s.key); err != nil {
			return checks, err
		}
	}
	if len(verify.Command) == 0 {
		return checks, nil
	}

	dir, err := filepath.Abs(s.config.Path("."))
	if err != nil {
		return checks, err
	}
	own := ownCheck{session: s,
		command: command.Command{Args: verify.Command, Dir: dir, Env: s.options.Env, Timeout: checks.Timeout}}
	checks.Command = own
	if s.Command.ReadOnly {
		return checks, nil // A job that only plans need not have it.
	}

	if err := s.vars.require(isOfChecks); err != nil {
		return checks, err
	}
	if _, err := own.command.Path(); err != nil {
		return checks, fault.New(fault.Input, "%s: %w", s.where(".verify.command"), err)
	}
	return checks, nil
}

// ownCheck is the command in a stack's verify. It is the run.Command.
type ownCheck struct {
	session *session
	command command.Command
}

func (c ownCheck) String() string { return c.session.Redact(c.command.Args[0]) }

func (c ownCheck) Run(ctx context.Context, deployed stored.Stack, on proof.Cluster, revision int) error {
	s := c.session
	outputs, secrets, err := outputVariables(ctx, s, deployed)
	if err != nil {
		return err
	}
	kubeconfig, err := c.kubeconfig()
	if err != nil {
		return err
	}

	c.command.Env = slices.Concat(c.command.Env, outputs, kubeconfig, []string{
		"BELAY_PROJECT=" + s.name.Project,
		"BELAY_STACK=" + s.key,
		"BELAY_REVISION=" + strconv.Itoa(revision),
		"BELAY_NAMESPACE=" + cmp.Or(s.stack.Namespace, "default"),
		"BELAY_CONTEXT=" + s.stack.Cluster.Context,
		"BELAY_CLUSTER=" + on.Server,
		"BELAY_CLUSTER_UID=" + on.UID,
	})
	log, err := c.command.Run(ctx)
	if err == nil {
		return nil
	}

	if strings.TrimSpace(log) == "" {
		return fmt.Errorf("%s: %w", c, err)
	}
	secrets = slices.Concat(secrets, redact.InText(log), secretVariables(s.options.Env))
	return fmt.Errorf("%s: %w\nIts log ends with:\n%s", c, err, strings.Join(redact.Excerpt(s.Redact(log), secrets), "\n"))
}

// kubeconfig returns a KUBECONFIG in which the stack's context is the current one, so that a plain kubectl checks the right
// cluster. The file that says so has nothing else in it.
func (c ownCheck) kubeconfig() ([]string, error) {
	s := c.session
	if s.stack.Cluster.Context == "" {
		return nil, nil
	}

	files := cluster.AmbientKubeconfigs(s.getenv)
	if s.stack.Cluster.Kubeconfig != "" {
		files = []string{s.config.Path(s.stack.Cluster.Kubeconfig)}
	}
	for i := range files {
		files[i], _ = filepath.Abs(files[i]) // The command has been given its folder the same way.
	}

	dir, err := os.MkdirTemp(s.getenv("TMPDIR"), "belay-verify-")
	if err != nil {
		return nil, err
	}
	s.atEnd(func(context.Context) { _ = os.RemoveAll(dir) }) // It holds no secret.

	first := filepath.Join(dir, "kubeconfig")
	err = clientcmd.WriteToFile(clientcmdapi.Config{CurrentContext: s.stack.Cluster.Context}, first)
	return []string{"KUBECONFIG=" + strings.Join(append([]string{first}, files...), string(filepath.ListSeparator))}, err
}

var notInVariable = regexp.MustCompile(`\W`)

func variableOf(output string) string {
	return "BELAY_OUTPUT_" + strings.ToUpper(notInVariable.ReplaceAllString(output, "_"))
}

// longestVariable is below what Linux takes for one.
const longestVariable = 100 << 10

// outputVariables has one for each of a stack's outputs: text as it is, and any other value as JSON.
func outputVariables(ctx context.Context, log runlog.Log, stack stored.Stack) (variables, secrets []string, _ error) {
	masked := stack.State.Outputs()
	if len(masked) == 0 {
		return nil, nil, nil
	}
	outputs, err := stack.State.SecretOutputs(ctx, stack.Key)
	if err != nil {
		return nil, nil, err
	}

	names := slices.Sorted(maps.Keys(outputs))
	sharing := map[string][]string{}
	for _, name := range names {
		sharing[variableOf(name)] = append(sharing[variableOf(name)], name)
	}

	for _, name := range names {
		var value any
		_ = json.Unmarshal(outputs[name], &value) // It has been parsed before.
		if string(masked[name]) == strconv.Quote(redact.Mask) {
			secrets = append(secrets, redact.Scalars(value)...)
		}

		if others := sharing[variableOf(name)]; len(others) > 1 {
			if name == others[0] {
				log.Warn("%s is not set, since it would stand for each of the outputs %q", variableOf(name), others)
			}
			continue
		}

		text, isText := value.(string)
		if !isText {
			text = string(outputs[name])
		}
		if len(text) <= longestVariable && !strings.Contains(text, "\x00") {
			variables = append(variables, variableOf(name)+"="+text)
		}
	}
	return variables, secrets, nil
}

// secretVariables returns the values of those whose names say that they are secret.
func secretVariables(environ []string) (secrets []string) {
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		if redact.NamesSecret(name) || name == "PULUMI_CONFIG_PASSPHRASE" {
			secrets = append(secrets, value)
		}
	}
	return secrets
}
