package orchestrator

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
)

// commandLine is a verb as the user has typed it, or would have. Hints start from it, so that none suggests more than
// what was asked for.
type commandLine struct {
	verb string
	// args holds all that narrows or widens the verb. It is complete before anything can fail.
	args []string
	// readOnly is set if the verb, with these arguments, changes nothing.
	readOnly bool

	file, stack string
	// vars holds the flags that any command needs to mean the same config.
	vars []string
	// asks is set if a verb that changes something asks first.
	asks bool
	// program is set if the stack has one, which the command line cannot plan or deploy, and scoped if a Scope narrows that.
	program, scoped bool
}

func (c commandLine) with(args ...string) commandLine {
	c.args = slices.Concat(c.args, args)
	return c
}

// withFlag adds a flag that has a value, unless that is empty.
func (c commandLine) withFlag(name, value string) commandLine {
	if value == "" {
		return c
	}
	return c.with(name, value)
}

func (c commandLine) withEach(name string, values []string) commandLine {
	for _, value := range values {
		c = c.with(name, value)
	}
	return c
}

func (c commandLine) withSwitch(name string, on bool) commandLine {
	if !on {
		return c
	}
	return c.with(name)
}

// withNumber adds a flag that has a number, unless that is 0.
func (c commandLine) withNumber(name string, value int) commandLine {
	if value == 0 {
		return c
	}
	return c.with(name, strconv.Itoa(value))
}

// word returns a command on this stack, ready to paste: for the command line if that can run it, or else in Go.
func (c commandLine) word(command fault.Command) string {
	verb, args := command.Verb, command.Flags
	if verb == "" {
		verb, args = c.verb, merge(c.args, command.Flags)
	}
	if inGo := callOf(verb, args); c.file == "" || c.program && inGo.hasAllow() {
		if c.scoped && inGo.hasAllow() {
			inGo.fields = append(inGo.fields, "Scope: scope")
		}
		return inGo.String()
	}

	words := []string{"belay"}
	if filepath.Clean(c.file) != "belay.yaml" {
		words = append(words, "-f", c.file)
	}
	words = slices.Concat(words, []string{verb, c.stack}, c.vars, args)
	if c.passesYesTo(command.Verb) {
		words = append(words, "--yes")
	}

	for i, word := range words {
		words[i] = text.ShellQuote(word)
	}
	return "`" + strings.Join(words, " ") + "`"
}

// passesYesTo reports whether a suggested verb gets --yes: only if this run has it, and never to destroy on its account.
func (c commandLine) passesYesTo(verb string) bool {
	if c.asks || c.readOnly {
		return false
	}
	return !slices.Contains([]string{"destroy", "history", "lock", "plan", "snapshots", "status"}, verb)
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
		case flag == "--adopt" || flag == "--force-conflicts" || flag == "--rerun-failed":
			args = slices.Delete(args, i, i+1)
		}
	}
	return append(args, flags...)
}
