package text

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// Limits on one YAML document.
const (
	MaxDepth = 200
	// MaxAliasNodes bounds the nodes that aliases add to a document.
	MaxAliasNodes = 1_000_000
)

// LineError is a fault at a known line.
type LineError struct {
	Line  int
	Cause string
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

var yamlLine = regexp.MustCompile(`(?s)^(?:error converting YAML to JSON: )?yaml: (?:unmarshal errors:\s*)?(?:line (\d+): )?(.*)`)

// AtLine turns the error of a YAML parser, on a document that starts at the given line, into a LineError.
func AtLine(err error, start int) *LineError {
	if known, ok := errors.AsType[*LineError](err); ok {
		return &LineError{known.Line + start - 1, known.Cause}
	}
	match := yamlLine.FindStringSubmatch(err.Error())
	if match == nil {
		return &LineError{start, err.Error()}
	}
	line, _ := strconv.Atoi(match[1])
	cause := match[2]
	// These two quote the document, which may be a Secret.
	for _, quoting := range []string{"invalid map key", "cannot unmarshal"} {
		if strings.HasPrefix(cause, quoting) {
			cause = "a key or value has the wrong form"
		}
	}
	return &LineError{max(line, 1) + start - 1, cause}
}

// Where words an error about a file, with the line if the error has one.
func Where(file string, err error) string {
	if known, ok := errors.AsType[*LineError](err); ok {
		return fmt.Sprintf("%s:%d: %s", file, known.Line, known.Cause)
	}
	return fmt.Sprintf("%s: %v", file, err)
}

// CheckYAML refuses a document that is nested too deeply, or whose aliases expand too far, without expanding it.
func CheckYAML(root *yaml.Node) error {
	m := measurer{anchors: map[*yaml.Node]extent{}}
	_, err := m.measure(root, 0)
	return err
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
			return size, &LineError{n.Line, fmt.Sprintf("the alias *%s refers to a node that contains it", n.Value)}
		}
		if m.aliased += size.nodes; m.aliased > MaxAliasNodes {
			return size, &LineError{n.Line, fmt.Sprintf("aliases expand past the limit of %d nodes", MaxAliasNodes)}
		}
	}
	if depth+size.depth > MaxDepth {
		return size, &LineError{n.Line, fmt.Sprintf("nesting is deeper than the limit of %d levels", MaxDepth)}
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
