package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/config"
	"github.com/belay/belay/orchestrator"
	"github.com/belay/belay/orchestrator/embedded"
	"github.com/belay/belay/orchestrator/result"
)

// verb is what a command does to one stack.
type verb = func(*orchestrator.Orchestrator, context.Context) (*result.Report, error)

// stackCommand is what the commands that act on stacks have in common.
type stackCommand struct {
	use, short, long, example string
	run                       verb
	// changes says whether the command, with its flags as given, changes something and so must be confirmed.
	changes func() bool
	order   orchestrator.Order
	// allByDefault lets STACK be left out.
	allByDefault bool
	// rest, if set, takes the arguments after STACK.
	rest *[]string
	// oneStack names the flags that make no sense for several stacks.
	oneStack []string
	shards   bool
	waits    bool
	policies bool
}

func always() bool { return true }

type stackOptions struct {
	all, yes bool
	parallel int
	shard    string
	library  orchestrator.Options
}

func (s stackCommand) build(a *app) *cobra.Command {
	var options stackOptions
	command := &cobra.Command{Use: s.use, Short: s.short, Long: strings.TrimSpace(s.short + ".\n\n" + s.long), Example: s.example,
		RunE: func(command *cobra.Command, args []string) error { return s.execute(command, a, options, args) },
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if cfg, err := config.Load(a.file); err == nil && len(args) == 0 {
				return slices.Sorted(maps.Keys(cfg.Stacks)), cobra.ShellCompDirectiveNoFileComp
			}
			return nil, cobra.ShellCompDirectiveNoFileComp
		},
	}
	flags := command.Flags()
	flags.BoolVar(&options.all, "all", false, "every stack, in the order that after and their StackReferences give")
	flags.IntVar(&options.parallel, "parallel", 1, "with --all, run `N` stacks at once")
	flags.DurationVar(&options.library.PreflightTimeout, "preflight-timeout", time.Minute, "how long to wait for the cluster")
	flags.DurationVar(&options.library.LockTimeout, "lock-timeout", 0, "how long to wait for another run on the stack")
	flags.BoolVarP(&options.yes, "yes", "y", false, "do not ask; this overrides no guard")
	addVars(a, command, &options.library.Vars)
	if s.changes == nil {
		// They are accepted, so that a script can pass one set of flags to every command.
		cobra.CheckErr(errors.Join(flags.MarkHidden("yes"), flags.MarkHidden("lock-timeout")))
	}
	if s.shards {
		flags.StringVar(&options.shard, "shard", "", "with --all, only this share of the stacks, as `I/N` with I from 0")
	}
	if s.policies {
		flags.StringArrayVar(&options.library.PolicyPacks, "policy-pack", nil,
			"hold a program to the policy pack in this `folder`, from the program's own; repeatable")
		flags.StringArrayVar(&options.library.PolicyPackConfigs, "policy-pack-config", nil,
			"the settings `file` of each policy pack, in their order; repeatable")
	}
	if s.waits {
		flags.DurationVar(&options.library.WaitTimeout, "timeout", 0,
			"how long to wait for each workload, program's object and delete, in place of timeout")
	}
	return command
}

func (s stackCommand) execute(command *cobra.Command, a *app, options stackOptions, args []string) error {
	if s.allByDefault && len(args) == 0 {
		options.all = true
	}
	fleet, err := s.check(command, options, args)
	if err != nil {
		return err
	}
	cfg, err := config.Load(a.file)
	if err != nil {
		return err
	}
	a.document.Project = cfg.Project
	a.reports = true
	if !options.all {
		if _, err := cfg.Stack(args[0]); err != nil {
			return err
		}
	}
	screen := newScreen(a.stderr, a.debug)
	defer screen.close()
	library := options.library
	library.Engine = embedded.Engine()
	library.Progress = screen.event
	library.Logger = screen.logger
	library.PreflightTimeout = max(library.PreflightTimeout, time.Nanosecond) // To the library, zero means the default.
	changes := s.changes != nil && s.changes()
	if changes && !options.yes {
		if library.Confirm, err = a.asker(command, screen); err != nil {
			return err
		}
	}
	if options.all {
		a.document.Stacks, err = fleet.Run(command.Context(), cfg, library, s.run)
		foundNone := len(a.document.Stacks) == 0 && fleet.Shards == 0
		if err == nil && foundNone {
			a.document.Summary = "the config has only patterns, and the backend has no stack of them"
		}
		return err
	}
	if s.rest != nil {
		*s.rest = args[1:]
	}
	o, err := orchestrator.New(cfg, args[0], library)
	if err != nil {
		return err
	}
	report, _ := s.run(o, command.Context()) // The report holds the error.
	a.document.Stacks = []*result.Report{report}
	return nil
}

// asker returns what shows a plan on the terminal, and asks whether to go on.
func (a *app) asker(command *cobra.Command, screen *screen) (func(*result.Report) bool, error) {
	if !isTerminal(a.stdin) || !isTerminal(a.stderr) {
		hint := "Run it again with --yes, which overrides no guard."
		if command.Name() == "rollback" {
			hint = "It changes only the state: to take a deploy back, use `belay undo`.\n" + hint
		}
		return nil, &result.Error{
			Reason:  result.ReasonInput,
			Message: command.Name() + " changes things, and there is no terminal to ask on",
			Hint:    hint,
		}
	}
	if isTerminal(a.stdout) {
		a.shown = screen.shown
	}
	return func(r *result.Report) bool { return screen.confirm(command.Context(), a.stdin, r, a.full) }, nil
}

func (s stackCommand) check(command *cobra.Command, options stackOptions, args []string) (fleet orchestrator.Fleet, err error) {
	fleet = orchestrator.Fleet{Order: s.order, Parallel: options.parallel}
	forOne := slices.IndexFunc(s.oneStack, command.Flags().Changed)
	switch library := options.library; {
	case options.all && len(args) > 0:
		return fleet, errors.New("give a stack's name or --all, not both")
	case !options.all && len(args) == 0:
		return fleet, errors.New("give a stack's name, or --all")
	case len(args) > 1 && s.rest == nil:
		return fleet, fmt.Errorf("%s takes one stack, and got %d", command.Name(), len(args))
	case options.all && forOne >= 0:
		return fleet, fmt.Errorf("--%s is for one stack, not --all", s.oneStack[forOne])
	case command.Flags().Changed("only") && command.Flag("only").Value.String() == "[]":
		return fleet, errors.New("--only names no workload")
	case options.parallel < 1:
		return fleet, errors.New("--parallel must be at least 1")
	case min(library.PreflightTimeout, library.LockTimeout, library.WaitTimeout) < 0:
		return fleet, errors.New("a timeout must not be negative")
	case !command.Flags().Changed("shard"):
		return fleet, nil
	}
	index, count, _ := strings.Cut(options.shard, "/")
	var indexErr, countErr error
	fleet.Shard, indexErr = strconv.Atoi(index)
	fleet.Shards, countErr = strconv.Atoi(count)
	isShard := errors.Join(indexErr, countErr) == nil && fleet.Shards >= 1
	if !isShard || !options.all {
		return fleet, fmt.Errorf("--shard goes with --all, and takes I/N such as 0/4, not %q", options.shard)
	}
	return fleet, nil
}
