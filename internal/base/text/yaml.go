package text

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"gopkg.in/yaml.v3"
)

// Limits on one YAML document.
const (
	MaxDepth = 200
	// MaxAliasNodes bounds the nodes that aliases add to a document.
	MaxAliasNodes = 1_000_000
)

// ErrLimit matches the fault of a document that is past one of the limits.
var ErrLimit = errors.New("past a limit")

// LineError is a fault at a known line.
type LineError struct {
	Line  int
	Cause string

	limit bool
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

// Is matches ErrLimit.
func (e *LineError) Is(target error) bool { return e.limit && target == ErrLimit }

func pastLimit(line int, format string, limit int) error {
	return &LineError{Line: line, Cause: fmt.Sprintf(format, limit), limit: true}
}

var (
	yamlLine = regexp.MustCompile(`(?s)^(?:error converting YAML to JSON: )?yaml: (?:unmarshal errors:\s*)?(?:line (\d+): )?(.*)`)
	// These messages quote the document, which may be a Secret.
	quotesValue = regexp.MustCompile("map key|cannot unmarshal|cannot decode|unsupported value|`")
	quotesAlias = regexp.MustCompile(`(?s)^(?:yaml: )?(?:unknown )?anchor '(.*)'`)
)

const unknownAlias = "an alias (*) names no anchor above it in its document; quote a value that starts with *"

// AtLine turns the error of a YAML parser, on a document that starts at the given line, into a LineError. That quotes
// no value.
func AtLine(err error, start int) *LineError {
	if known, ok := errors.AsType[*LineError](err); ok {
		return &LineError{Line: known.Line + start - 1, Cause: known.Cause, limit: known.limit}
	}

	line := 1
	cause := err.Error()
	if match := yamlLine.FindStringSubmatch(cause); match != nil {
		line, _ = strconv.Atoi(match[1])
		cause = match[2]
	}
	switch {
	case quotesAlias.MatchString(cause):
		cause = unknownAlias
	case quotesValue.MatchString(cause):
		cause = "a key or value has the wrong form, or does not fit its tag"
	}
	return &LineError{Line: max(line, 1) + start - 1, Cause: cause}
}

// Explain is AtLine for a text that is at hand, in which it looks for the causes that a parser does not name.
func Explain(err error, data []byte, start int) *LineError {
	fault := AtLine(err, start)
	if _, worded := errors.AsType[*LineError](err); worded {
		return fault
	}

	if alias := quotesAlias.FindStringSubmatch(err.Error()); alias != nil {
		before, _, _ := bytes.Cut(data, []byte("*"+alias[1]))
		fault.Line = start + bytes.Count(before, []byte("\n"))
	}
	if tab := blameTab(fault, data, start); tab != fault {
		return tab
	}
	return BlameSpace(fault, data, start)
}

// Where words an error about a file, with the line if the error has one.
func Where(file string, err error) string {
	if known, ok := errors.AsType[*LineError](err); ok {
		return fmt.Sprintf("%s:%d: %s", file, known.Line, known.Cause)
	}
	return fmt.Sprintf("%s: %v", file, err)
}

// CheckYAML refuses a document that is nested too deeply, or whose aliases expand too far, without expanding it.
// It also refuses one that an invisible space has given another shape than it seems to have.
func CheckYAML(root *yaml.Node) error {
	m := measurer{anchors: map[*yaml.Node]extent{}}
	if _, err := m.measure(root, 0); err != nil {
		return err
	}
	return checkKeys(root)
}

type extent struct{ nodes, depth int }

type measurer struct {
	anchors map[*yaml.Node]extent
	aliased int
}

func (m *measurer) measure(n *yaml.Node, depth int) (extent, error) {
	size := extent{nodes: 1 + len(n.Value)/256}
	if n.Kind == yaml.AliasNode {
		var done bool
		if size, done = m.anchors[n.Alias]; !done {
			return size, &LineError{Line: n.Line, Cause: "an alias refers to a node that contains it, or to another document", limit: true}
		}
		if m.aliased += size.nodes; m.aliased > MaxAliasNodes {
			return size, pastLimit(n.Line, "aliases expand past the limit of %d nodes", MaxAliasNodes)
		}
	}
	if depth+size.depth > MaxDepth {
		return size, pastLimit(n.Line, "nesting is deeper than the limit of %d levels", MaxDepth)
	}
	for _, child := range n.Content {
		below, err := m.measure(child, depth+1)
		if err != nil {
			return size, err
		}
		size = extent{size.nodes + below.nodes, max(size.depth, below.depth+1)}
	}
	if n.Anchor != "" {
		m.anchors[n] = size
	}
	return size, nil
}
