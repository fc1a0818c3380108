package embedded

import (
	"context"
	"errors"
	"os"

	"github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/cmd"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/cmdutil"
	pulumiversion "github.com/pulumi/pulumi/sdk/v3/go/common/version"
	"github.com/spf13/pflag"

	"github.com/belay/belay/internal/base/version"
	"github.com/belay/belay/internal/pulumi/engine"
)

// command is what the Automation API asks of the engine, as far as belay uses that. Pulumi's own commands would bring two
// password dictionaries with them, whose loading was half of the start of every process.
type command struct {
	verb, stack, message                  string
	client, eventLog                      string
	execKind, execAgent                   string
	savePlan                              string
	targets, excludes, replace            []string
	policyPacks, policyPackFiles          []string
	parallel                              int32
	refresh, targetDependents, runProgram bool
	previewOnly                           bool
	flags                                 *pflag.FlagSet
}

// parseCommand refuses a flag that it does not know, so that no option is ever dropped in silence.
func parseCommand(args []string) (command, error) {
	c := command{flags: pflag.NewFlagSet("engine", pflag.ContinueOnError)}
	for name, value := range map[string]*string{
		"stack": &c.stack, "message": &c.message, "client": &c.client, "event-log": &c.eventLog,
		"exec-kind": &c.execKind, "exec-agent": &c.execAgent, "save-plan": &c.savePlan,
	} {
		c.flags.StringVar(value, name, "", "")
	}
	for name, values := range map[string]*[]string{
		"target": &c.targets, "exclude": &c.excludes, "replace": &c.replace,
		"policy-pack": &c.policyPacks, "policy-pack-config": &c.policyPackFiles,
	} {
		c.flags.StringArrayVar(values, name, nil, "")
	}
	c.flags.Int32Var(&c.parallel, "parallel", 1, "")
	c.flags.BoolVar(&c.refresh, "refresh", false, "")
	c.flags.BoolVar(&c.previewOnly, "preview-only", false, "")
	c.flags.BoolVar(&c.runProgram, "run-program", false, "")
	c.flags.BoolVar(&c.targetDependents, "target-dependents", false, "")
	for _, always := range []string{"yes", "skip-preview", "non-interactive", "suppress-progress"} {
		c.flags.Bool(always, true, "")
	}

	err := c.flags.Parse(args)
	c.verb = c.flags.Arg(0)
	return c, err
}

func runEngine() int {
	ctx := context.Background()
	pulumiversion.Version = version.Engine
	cmdutil.DisableInteractive = true
	args, err := engine.Arguments()
	err = errors.Join(err, cmdutil.SetGlobalColorization("never"))

	var c command
	if err == nil {
		c, err = parseCommand(args)
	}
	if err == nil {
		err = c.run(ctx)
	}
	if err != nil {
		cmd.DisplayErrorMessage(ctx, err, os.Stderr)
		return 1
	}
	return 0
}
