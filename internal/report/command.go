package report

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
)

// Command is a verb as the user has typed it, or would have. Hints start from it, so that none suggests more than
// what was asked for.
type Command struct {
	Verb string
	// Args holds all that narrows or widens the verb. It is complete before anything can fail.
	Args []string
	// ReadOnly is set if the verb, with these arguments, changes nothing.
	ReadOnly bool

	File, Stack string
	// Vars holds the flags that any command needs to mean the same config.
	Vars []string
	// Asks is set if a verb that changes something asks first.
	Asks bool
	// Program is set if the stack has one, which the command line cannot plan or deploy.
	Program bool
}

// With adds arguments.
func (c Command) With(args ...string) Command {
	c.Args = slices.Concat(c.Args, args)
	return c
}

// WithFlag adds a flag that has a value, unless that is empty.
func (c Command) WithFlag(name, value string) Command {
	if value == "" {
		return c
	}
	return c.With(name, value)
}

// WithEach adds a flag once for each of some values.
func (c Command) WithEach(name string, values []string) Command {
	for _, value := range values {
		c = c.With(name, value)
	}
	return c
}

// WithSwitch adds a flag that has no value, if it is on.
func (c Command) WithSwitch(name string, on bool) Command {
	if !on {
		return c
	}
	return c.With(name)
}

// WithNumber adds a flag that has a number, unless that is 0.
func (c Command) WithNumber(name string, value int) Command {
	if value == 0 {
		return c
	}
	return c.With(name, strconv.Itoa(value))
}

// Word returns a command on this stack, ready to paste. If the command line cannot run it, it names the library's verb.
func (c Command) Word(command fault.Command) string {
	verb := command.Verb
	args := command.Flags
	if verb == "" {
		verb = c.Verb
		args = merge(c.Args, command.Flags)
	}

	runsProgram := c.Program && slices.Contains([]string{"plan", "deploy", "undo"}, verb)
	if c.File == "" || runsProgram {
		return inLibrary(verb, args)
	}

	words := []string{"belay"}
	if filepath.Clean(c.File) != "belay.yaml" {
		words = append(words, "-f", c.File)
	}
	words = slices.Concat(words, []string{verb, c.Stack}, c.Vars, args)
	if c.passesYesTo(command.Verb) {
		words = append(words, "--yes")
	}
	return quoted(words)
}

// inLibrary leaves it to docs/library.md to say which option a flag stands for.
func inLibrary(verb string, args []string) string {
	call := "`" + strings.ToUpper(verb[:1]) + verb[1:] + "`"
	if len(args) > 0 {
		call += " with the options for " + quoted(args)
	}
	return call
}

func quoted(words []string) string {
	var line []string
	for _, word := range words {
		line = append(line, text.ShellQuote(word))
	}
	return "`" + strings.Join(line, " ") + "`"
}

// passesYesTo reports whether a suggested verb gets --yes: only if this run has it, and never to destroy on its account.
func (c Command) passesYesTo(verb string) bool {
	if c.Asks || c.ReadOnly {
		return false
	}
	return !slices.Contains([]string{"destroy", "history", "lock", "plan", "snapshots", "status", "unfreeze"}, verb)
}

// merge adds flags to arguments. One that takes a single value, or none, replaces what was there.
func merge(args, flags []string) []string {
	args = slices.Clone(args)
	for _, flag := range flags {
		i := slices.Index(args, flag)
		switch {
		case i < 0:
		case slices.Contains([]string{"--max-shrink", "--max-deletes", "--to"}, flag):
			args = slices.Delete(args, i, i+2)
		case slices.Contains([]string{"--adopt", "--force-conflicts", "--rerun-failed", "--redeploy"}, flag):
			args = slices.Delete(args, i, i+1)
		}
	}
	return append(args, flags...)
}
