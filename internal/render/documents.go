package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"gopkg.in/yaml.v3"
	kjson "k8s.io/apimachinery/pkg/util/json"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/text"
)

// document is one YAML document or JSON value of a file.
type document struct {
	line int
	text []byte
}

var separator = regexp.MustCompile(`^(---|\.\.\.)(\s|$)`)

// split cuts a file into documents, as kubectl does: at lines that start with ---, or between JSON values.
func split(data []byte) []document {
	if values, ok := splitJSON(data); ok {
		return values
	}
	var documents []document
	start, offset, number := 0, 0, 0
	current := document{}
	for line := range bytes.Lines(data) {
		number++
		content := line
		if (line[0] == '-' || line[0] == '.') && separator.Match(line) {
			if current.line > 0 {
				documents = append(documents, document{current.line, data[start:offset]})
			}
			current, content = document{}, line[3:]
		}
		// A document starts at its first line of content, which is the line to name in messages.
		if trimmed := bytes.TrimSpace(content); current.line == 0 && len(trimmed) > 0 && trimmed[0] != '#' && line[0] != '%' {
			current.line, start = number, offset+len(line)-len(content)
		}
		offset += len(line)
	}
	if current.line > 0 {
		documents = append(documents, document{current.line, data[start:]})
	}
	return documents
}

func splitJSON(data []byte) ([]document, bool) {
	if trimmed := bytes.TrimSpace(data); len(trimmed) == 0 || trimmed[0] != '{' {
		return nil, false
	}
	var documents []document
	line, counted := 1, 0
	for decoder := json.NewDecoder(bytes.NewReader(data)); ; {
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return documents, errors.Is(err, io.EOF)
		}
		start := int(decoder.InputOffset()) - len(value)
		line, counted = line+bytes.Count(data[counted:start], []byte("\n")), start
		documents = append(documents, document{line, value})
	}
}

var (
	alias    = regexp.MustCompile(`[\s\[{,:]\*[^\s*]`)
	template = regexp.MustCompile(`\{\{|\$\{\w+\}`)
)

// decode gives the value that kubectl and Helm would see. It is nil for an empty document.
func (d document) decode() (any, error) {
	encoded := d.text
	if !json.Valid(encoded) {
		var err error
		if alias.Match(d.text) {
			_, err = d.node()
		}
		if err == nil {
			encoded, err = kubeyaml.YAMLToJSON(d.text)
		}
		if err != nil {
			return nil, d.explain(err)
		}
	}
	var value any
	if err := kjson.Unmarshal(encoded, &value); err != nil {
		return nil, d.fault("%v", err)
	}
	if tooDeep(value, text.MaxDepth) {
		return nil, d.fault("nesting is deeper than the limit of %d levels", text.MaxDepth)
	}
	return value, nil
}

// node is a second parse, for the few documents that need positions or have aliases to measure.
func (d document) node() (*yaml.Node, error) {
	var root yaml.Node
	if err := yaml.Unmarshal(d.text, &root); err != nil {
		return nil, err
	}
	return &root, text.CheckYAML(&root)
}

func (d document) explain(err error) error {
	fault := text.AtLine(err, d.line)
	if at := bytes.Index(d.text, []byte("{{")); at >= 0 {
		line := d.line + bytes.Count(d.text[:at], []byte("\n"))
		// A template further down, perhaps inside a string, does not explain an error that has a line above it.
		if fault.Line == d.line || line <= fault.Line+1 {
			const cause = "this is an unrendered template ({{ ... }}); render it first, or deploy its chart as a helm workload"
			return &text.LineError{Line: line, Cause: cause}
		}
	}
	return fault
}

func (d document) fault(format string, args ...any) error {
	return &text.LineError{Line: d.line, Cause: fmt.Sprintf(format, args...)}
}

func tooDeep(v any, levels int) bool {
	switch v := v.(type) {
	case map[string]any:
		for _, child := range v {
			if tooDeep(child, levels-1) {
				return true
			}
		}
	case []any:
		for _, child := range v {
			if tooDeep(child, levels-1) {
				return true
			}
		}
	}
	return levels < 0
}
