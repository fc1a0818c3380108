package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/belay/belay/internal/base/setting"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/orchestrator/result"
)

// Load reads and validates a belay.yaml. Its errors match result.ErrInvalid, and name file, line and column.
func Load(file string) (*Config, error) {
	data, err := text.ReadFileOrPipe(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, invalid(file+" does not exist", "Run `belay init` to write one, or name another with -f.")
	}
	if err != nil {
		return nil, invalid(text.Where(file, err), "")
	}
	return parse(file, data)
}

func parse(file string, data []byte) (*Config, error) {
	root, err := parseDocument(data)
	if err != nil {
		return nil, invalid(text.Where(file, text.Explain(err, data, 1)), "")
	}
	c := &Config{File: file, positions: map[string]position{"": {root.Line, root.Column}}}
	d := decoder{config: c}
	root = d.flatten(root)
	d.extend(root)
	d.decode(root, reflect.ValueOf(c).Elem(), "")
	if err := errorOf(d.faults); err != nil {
		return nil, err
	}
	if err := c.Validate(); err != nil {
		return nil, err
	}
	return c, nil
}

func parseDocument(data []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for documents := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the file is empty")
		case errors.Is(err, io.EOF):
			return root, new(text.Checker).Check(root)
		case err != nil:
			return nil, err
		case isNull(document.Content[0]):
		case root != nil:
			const cause = "a second YAML document starts here; the config must be one"
			return nil, &text.LineError{Line: document.Content[0].Line, Cause: cause}
		default:
			root = document.Content[0]
		}
	}
}

// Path resolves a path that the config gives.
func (c *Config) Path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(c.File), path)
}

type position struct{ line, column int }

// Where returns file:line:column for a setting such as "stacks.prod.workloads.web.manifests.0", or for the
// nearest setting above it that the file has. For a Config that was built in Go it returns the setting.
func (c *Config) Where(setting string) string {
	if c.positions == nil {
		return cmp.Or(setting, "config")
	}
	for {
		if at, ok := c.positions[setting]; ok {
			return fmt.Sprintf("%s:%d:%d", c.File, at.line, at.column)
		}
		setting = setting[:max(strings.LastIndex(setting, "."), 0)]
	}
}

func invalid(message, hint string) error {
	return &result.Error{Reason: result.ReasonInput, Message: message, Hint: hint}
}

// errorOf returns nil if there are no faults.
func errorOf(faults setting.Faults) error {
	if len(faults) == 0 {
		return nil
	}
	return &result.Error{Reason: result.ReasonInput, Message: faults.Error(), Cause: faults}
}

func keys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
