// Command belay deploys to Kubernetes through Pulumi, and catches the fall.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"k8s.io/klog/v2"

	"github.com/belay/belay/internal/report"
	"github.com/belay/belay/orchestrator/result"
)

func main() {
	// Libraries log what belay has not redacted or escaped.
	log.SetOutput(io.Discard)
	klog.LogToStderr(false)
	klog.SetOutput(io.Discard)
	klog.SetLogger(klog.Logger{})

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A reader that goes away, as in `belay deploy | head`, must not kill a run halfway.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	code := run(ctx, &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}, os.Args[1:])
	stop()
	os.Exit(code)
}

func exitCode(outcome result.Outcome) int {
	switch outcome {
	case result.OK:
		return 0
	case result.HasChanges, result.Drifted:
		return 2
	case result.PreflightFailed:
		return 3
	case result.Refused:
		return 4
	case result.RolledBack:
		return 5
	case result.Locked:
		return 6
	case result.Invalid:
		return 7
	case result.Interrupted:
		return 130
	default:
		return 1
	}
}

// run takes one command line to its one report and its exit code.
func run(ctx context.Context, app *app, args []string) int {
	root := newRootCommand(app)
	refuseRepeats(root)
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if err == nil && !app.reports {
		return 0 // Help, completion and the like have printed themselves.
	}
	document := &app.document
	if command != root {
		document.Command = command.Name()
	}
	if err != nil {
		if !errors.As(err, &document.Error) {
			document.Error = &result.Error{Reason: result.ReasonInput, Message: usageError(command, err)}
			// A flag that does not parse hides the ones after it.
			app.output = outputOf(args)
		}
		if document.Error.Hint == "" {
			document.Error.Hint = fmt.Sprintf("See `%s --help`.", command.CommandPath())
		}
	}
	for _, stack := range document.Stacks {
		stack.Command = document.Command
	}
	document.ExitCode = exitCode(document.Outcome())
	if err := app.print(); err != nil {
		_, _ = fmt.Fprintln(app.stderr, "belay: cannot write the report:", err)
		return max(document.ExitCode, 1)
	}
	app.publish(context.WithoutCancel(ctx))
	return document.ExitCode
}

func outputOf(args []string) string {
	line := " " + strings.Join(args, " ") + " "
	for _, format := range formats() {
		for _, flag := range []string{"--output ", "--output=", "-o ", "-o=", "-o"} {
			if strings.Contains(line, " "+flag+format+" ") {
				return format
			}
		}
	}
	return "text"
}

func (a *app) print() (err error) {
	d := a.document
	switch {
	case a.output == "json":
		return report.JSON(a.stdout, d)
	case a.output == "markdown":
		_, err = io.WriteString(a.stdout, report.Markdown(d, report.Style{Full: a.full, Verbose: a.verbose}))
	case a.output == "html":
		return report.HTML(a.stdout, d)
	case d.Error != nil:
		report.TextError(a.stderr, d.Error)
	case d.Summary != "":
		_, err = fmt.Fprintln(a.stdout, d.Summary)
	case d.Command == "export" || d.Command == "render":
		return a.printData()
	default:
		report.Text(a.stdout, d.Stacks, report.Style{Color: colorful(a.stdout), Full: a.full, Verbose: a.verbose, Shown: a.shown})
	}
	return err
}

// printData lets nothing else go where a state or a manifest is expected.
func (a *app) printData() (err error) {
	for _, stack := range a.document.Stacks {
		if stack.Error != nil || len(stack.Warnings) > 0 {
			report.Text(a.stderr, []*result.Report{stack}, report.Style{})
		}
		if stack.Error == nil {
			_, writeErr := io.WriteString(a.stdout, string(stack.State)+stack.Manifest)
			err = errors.Join(err, writeErr)
		}
	}
	return err
}

// publish tells the CI system and the metrics collector. Neither can change the exit code.
func (a *app) publish(ctx context.Context) {
	err := report.GitHub(a.document, os.Getenv, a.stderr)
	if a.comment {
		err = errors.Join(err, report.Comment(ctx, a.document, a.file, os.Getenv))
	}
	if a.metricsFile != "" {
		err = errors.Join(err, report.WriteMetrics(a.metricsFile, a.document))
	}
	if err != nil {
		_, _ = fmt.Fprintln(a.stderr, "warning:", report.Plain(err.Error()))
	}
}
