package text

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
	kubeyaml "sigs.k8s.io/yaml"
)

// Limits on YAML.
const (
	MaxDepth = 200
	// MaxAliasNodes bounds the nodes that aliases add to a file. Each bytesInNode of a long text count as one more.
	MaxAliasNodes = 1_000_000
	bytesInNode   = 32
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

// Checker holds the documents of one file to the limits. Its zero value is ready.
type Checker struct{ aliased int }

// Check refuses a document that is past a limit, or has a key that JSON cannot.
func (c *Checker) Check(root *yaml.Node) error {
	m := measurer{Checker: c, anchors: map[*yaml.Node]extent{}}
	if _, err := m.measure(root, 0); err != nil {
		return err
	}
	return checkKeys(root)
}

// CheckAliases is for a file that another parser is to read. It returns only what matches ErrLimit.
func CheckAliases(data []byte) error {
	if !mayHaveAnchor(data) {
		return nil
	}

	var checker Checker
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if decoder.Decode(&document) != nil {
			return nil //nolint:nilerr // The other parser says what is wrong.
		}
		if err := checker.Check(&document); errors.Is(err, ErrLimit) {
			return err
		}
	}
}

// mayHaveAnchor spares most files the parser.
func mayHaveAnchor(data []byte) bool {
	for after := range bytes.SplitSeq(data[bytes.IndexByte(data, '&')+1:], []byte("&")) {
		if len(after) > 0 && after[0] > ' ' {
			return bytes.ContainsRune(data, '&') && bytes.ContainsRune(data, '*')
		}
	}
	return false
}

// EscapeForYAML returns JSON that means the same to a parser of YAML. That refuses some control characters which JSON leaves as
// they are, and takes U+0085 for a line break.
func EscapeForYAML(encoded []byte) []byte {
	isForbidden := func(r rune) bool {
		isControl := r >= 0x7F && r <= 0x9F
		return isControl || strings.ContainsRune("\uFEFF\uFFFE\uFFFF", r)
	}
	if !bytes.ContainsFunc(encoded, isForbidden) {
		return encoded
	}

	var escaped []byte
	for _, r := range string(encoded) {
		if isForbidden(r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	return escaped
}

// ToYAML is the Marshal of Kubernetes' YAML, for any text.
func ToYAML(value any) ([]byte, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return kubeyaml.JSONToYAML(EscapeForYAML(encoded))
}

type extent struct{ nodes, depth int }

type measurer struct {
	*Checker
	anchors map[*yaml.Node]extent
}

func (m *measurer) measure(n *yaml.Node, depth int) (extent, error) {
	size := extent{nodes: 1 + len(n.Value)/bytesInNode}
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
