// Package report writes reports for people, scripts, pull requests, Prometheus and GitHub Actions.
// Names and values come from a cluster, so every writer here treats them as untrusted text.
package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/orchestrator/result"
)

// SchemaVersion is the version of the JSON documents. Fields are added without changing it.
const SchemaVersion = 1

// Document is the result of one command.
type Document struct {
	SchemaVersion int    `json:"schemaVersion"`
	Command       string `json:"command"`
	Project       string `json:"project,omitempty"`
	ExitCode      int    `json:"exitCode"`
	// Summary is set by a command that is about no stack.
	Summary string `json:"summary,omitempty"`
	// Error is set if the command failed before it got to any stack.
	Error  *result.Error    `json:"error,omitempty"`
	Stacks []*result.Report `json:"stacks"`
}

// Outcome is the gravest of the stacks' outcomes.
func (d Document) Outcome() result.Outcome {
	if d.Error != nil {
		return d.Error.Outcome()
	}
	for _, outcome := range byGravity() {
		if slices.ContainsFunc(d.Stacks, func(r *result.Report) bool { return r.Outcome == outcome }) {
			return outcome
		}
	}
	return result.OK
}

func byGravity() []result.Outcome {
	return []result.Outcome{result.Interrupted, result.RolledBack, result.Failed, result.Refused, result.PreflightFailed,
		result.Invalid, result.Locked, result.Drifted, result.HasChanges, result.OK, result.Skipped}
}

// JSON writes d as one document.
func JSON(w io.Writer, d Document) error {
	if d.SchemaVersion = SchemaVersion; d.Stacks == nil {
		d.Stacks = []*result.Report{}
	}
	data, err := json.MarshalIndent(d, "", "  ")
	if err != nil {
		return err
	}
	_, err = w.Write(append(inertJSON(data), '\n'))
	return err
}

// runnerCommand matches what GitHub's runner or Azure's takes for a command, anywhere in a line.
var runnerCommand = regexp.MustCompile(`##((?:vso)?\[)`)

// inertJSON escapes what JSON allows in a string but a terminal or a CI runner would act on.
func inertJSON(data []byte) []byte {
	var b bytes.Buffer
	for _, r := range string(data) {
		needsEscape := r <= 0xFFFF && hidden(r)
		if r != '\n' && needsEscape {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return runnerCommand.ReplaceAll(b.Bytes(), []byte(`#\u0023$1`))
}

// hidden reports whether r moves the cursor, starts an escape, breaks the line or reorders the text.
func hidden(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Plain makes s one line that a terminal or a CI runner only shows.
func Plain(s string) string {
	var b strings.Builder
	for _, r := range s {
		if hidden(r) {
			quoted := fmt.Sprintf("%+q", r)
			b.WriteString(quoted[1 : len(quoted)-1])
		} else {
			b.WriteRune(r)
		}
	}
	line := runnerCommand.ReplaceAllString(b.String(), `#\#$1`)
	// A runner takes a line for a command if it starts with two colons, however far it is indented.
	if rest := strings.TrimLeftFunc(line, unicode.IsSpace); strings.HasPrefix(rest, "::") {
		line = line[:len(line)-len(rest)] + `\` + rest
	}
	return line
}

// plainLines is Plain for each line of s, behind an indent.
func plainLines(s, indent string) string {
	var b strings.Builder
	for line := range strings.SplitSeq(strings.TrimRight(s, "\n"), "\n") {
		b.WriteString(indent + Plain(strings.ReplaceAll(line, "\t", "  ")) + "\n")
	}
	return b.String()
}

// ErrorOf words the failure of a command that has no stack, and so no command to suggest. It returns nil for nil.
func ErrorOf(err error) error {
	known, isKnown := errors.AsType[*fault.Error](err)
	if !isKnown {
		return err
	}
	again := func(fault.Command) string { return "the command again" }
	return &result.Error{Reason: result.Reason(known.Reason), Message: err.Error(), Hint: known.Hint(again)}
}
