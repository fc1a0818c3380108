package render

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	kubectlyaml "go.yaml.in/yaml/v2"
	"gopkg.in/yaml.v3"
	kjson "k8s.io/apimachinery/pkg/util/json"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/base/text"
)

// document is one YAML document or JSON value of a file.
type document struct {
	// start is the line at which text starts, and line that of its first content, which is the one to name.
	start, line int
	text        []byte
	// root is nil for JSON. Its lines are the file's.
	root *yaml.Node
}

var (
	// The parser knows only YAML 1.1, in which a document needs a --- even after one that ends with dots.
	versionDirective = regexp.MustCompile(`(?m)^%YAML `)
	documentEnd      = regexp.MustCompile(`(?m)^\.\.\.([ \t]|$)`)
	// lineBreak is what the parser counts as one.
	lineBreak = regexp.MustCompile(`\r\n|[\n\r\x{85}\x{2028}\x{2029}]`)
)

// split cuts a file into documents where the YAML parser finds them, or between JSON values. It refuses those that are
// past a limit.
func split(data []byte) ([]document, error) {
	if values, ok := splitJSON(data); ok {
		return values, nil
	}

	data = documentEnd.ReplaceAll(versionDirective.ReplaceAll(data, []byte("#YAML ")), []byte("---$1"))
	offsets := []int{0}
	for _, at := range lineBreak.FindAllIndex(data, -1) {
		offsets = append(offsets, at[1])
	}

	var documents []document
	var checker text.Checker
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); len(documents) <= MaxObjects; {
		var node yaml.Node
		err := decoder.Decode(&node)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return documents, document{start: 1, text: data}.explain(cmp.Or(syntaxError(data), err))
		}
		if err := checker.Check(&node); err != nil {
			return documents, err
		}

		rest := data[offsets[node.Line-1]:]
		if n := len(documents); n > 0 {
			last := &documents[n-1]
			last.text = last.text[:len(last.text)-len(rest)]
		}
		documents = append(documents, document{start: node.Line, line: node.Content[0].Line, text: rest, root: node.Content[0]})
	}
	return nil, documents[MaxObjects].fault("the file holds more than the limit of %d objects", MaxObjects)
}

// syntaxError asks kubectl's parser, which names the line of a fault. The other names that of the block around it.
func syntaxError(data []byte) error {
	for decoder := kubectlyaml.NewDecoder(bytes.NewReader(data)); ; {
		if err := decoder.Decode(&unread{}); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

type unread struct{}

func (*unread) UnmarshalYAML(func(any) error) error { return nil }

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
		line += bytes.Count(data[counted:start], []byte("\n"))
		counted = start
		documents = append(documents, document{start: line, line: line, text: value})
	}
}

// decode gives the value that kubectl and Helm would see. It is nil for an empty document.
func (d document) decode() (any, error) {
	encoded := d.text
	if d.root != nil {
		// The parser that found the document reads scalars as YAML 1.2 does, and Kubernetes does not.
		var err error
		if encoded, err = kubeyaml.YAMLToJSON(d.text); err != nil {
			return nil, d.explain(err)
		}
	}

	var value any
	if err := kjson.Unmarshal(encoded, &value); err != nil {
		return nil, d.fault("a number in this document is out of range")
	}
	if tooDeep(value, text.MaxDepth) {
		return nil, d.fault("nesting is deeper than the limit of %d levels", text.MaxDepth)
	}
	return value, nil
}

// key is a top-level key of a document.
type key struct {
	name string
	line int
}

func (d document) keys() []key {
	var keys []key
	if d.root != nil {
		for i := 0; d.root.Kind == yaml.MappingNode && i < len(d.root.Content); i += 2 {
			keys = append(keys, key{d.root.Content[i].Value, d.root.Content[i].Line})
		}
		return keys
	}

	// The text is valid JSON, so the decoder can only run out.
	decoder := json.NewDecoder(bytes.NewReader(d.text))
	if first, _ := decoder.Token(); first != json.Delim('{') {
		return nil
	}
	for decoder.More() {
		name, _ := decoder.Token()
		keys = append(keys, key{fmt.Sprint(name), d.start + bytes.Count(d.text[:decoder.InputOffset()], []byte("\n"))})
		_ = decoder.Decode(&json.RawMessage{})
	}
	return keys
}

// checkRepeats refuses a top-level key that comes twice. Parsers keep only the last, so that two objects with no ---
// between them would read as one.
func (d document) checkRepeats() error {
	first := map[string]int{}
	for _, k := range d.keys() {
		if line, seen := first[k.name]; seen && k.name != "<<" {
			const cause = "the key %q is also at line %d, and only the last would count; merge the two, or put --- between two documents"
			return &text.LineError{Line: k.line, Cause: fmt.Sprintf(cause, k.name, line)}
		}
		first[k.name] = k.line
	}
	return nil
}

// checkOneObject is checkRepeats for charts, which often repeat a key by mistake and which their users cannot mend.
func (d document) checkOneObject() error {
	if d.count("kind") > 1 && d.count("metadata") > 1 {
		return d.checkRepeats()
	}
	return nil
}

func (d document) count(name string) int {
	return len(slices.DeleteFunc(d.keys(), func(k key) bool { return k.name != name }))
}

func (d document) explain(err error) error {
	fault := text.Explain(err, d.text, d.start)
	number := d.start
	for line := range bytes.Lines(d.text) {
		// A template elsewhere, perhaps inside a string, does not explain an error that has a line.
		isBeside := number >= fault.Line-1 && number <= fault.Line+1
		near := fault.Line == d.start || isBeside
		if near && bytes.Contains(line, []byte("{{")) {
			const cause = "this is an unrendered template ({{ ... }}); render it first, or deploy its chart as a helm workload"
			return &text.LineError{Line: number, Cause: cause}
		}
		number++
	}
	return fault
}

func (d document) fault(format string, args ...any) error {
	return text.BlameSpace(&text.LineError{Line: d.line, Cause: fmt.Sprintf(format, args...)}, d.text, d.start)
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
