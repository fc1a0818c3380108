package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/source/helm"
)

// int64Tag marks a number in a values file that is to reach the chart as `helm --set` gives it. Helm itself reads the
// number as a string, which prints the same.
const int64Tag = "!int64"

func parseValues(data []byte) (helm.Values, error) {
	documents, err := split(data)
	if err != nil {
		return nil, err
	}

	values := helm.Values{}
	for _, d := range documents {
		value, err := d.decode()
		if err != nil {
			return nil, err
		}
		if _, isMap := value.(map[string]any); value != nil && !isMap {
			return nil, d.fault("values must be a mapping")
		}
		if err := d.checkRepeats(); err != nil {
			return nil, err
		}

		// Helm's own reading differs from kubectl's in its numbers.
		parsed, err := chartutil.ReadValues(d.text)
		if err != nil {
			return nil, text.AtLine(err, d.start)
		}
		if _, err := withIntegers(d.root, helm.Values(parsed)); err != nil {
			return nil, err
		}
		values = helm.Merge(values, parsed)
	}
	return values, nil
}

// withIntegers returns what Helm has read from a node, with a helm.Int64 for each scalar that has the tag. It edits maps and
// lists in place.
func withIntegers(n *yaml.Node, value any) (_ any, err error) {
	switch {
	case n == nil:
	case n.Kind == yaml.AliasNode:
		return withIntegers(n.Alias, value)
	case n.Tag == int64Tag:
		number, err := strconv.ParseInt(n.Value, 10, 64)
		if err != nil {
			return nil, &text.LineError{Line: n.Line, Cause: int64Tag + " takes a whole number of at most 64 bits, in decimal"}
		}
		// Of two entries with one key, such as one that is merged in and one that overrides it, Helm has taken one.
		if value == n.Value {
			return helm.Int64(number), nil
		}
	case n.Kind == yaml.SequenceNode:
		list, _ := value.([]any)
		for i := range min(len(list), len(n.Content)) {
			if list[i], err = withIntegers(n.Content[i], list[i]); err != nil {
				return nil, err
			}
		}
	case n.Kind == yaml.MappingNode:
		fields, _ := value.(helm.Values)
		return value, markIntegers(n, fields)
	}
	return value, nil
}

func markIntegers(mapping *yaml.Node, fields helm.Values) error {
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, child := pair[0], pair[1]
		if key.Tag == "!!merge" {
			for _, merged := range mergedIn(child) {
				if _, err := withIntegers(merged, fields); err != nil {
					return err
				}
			}
			continue
		}

		value, isThere := fields[key.Value]
		if !isThere {
			continue
		}
		marked, err := withIntegers(child, value)
		if err != nil {
			return err
		}
		fields[key.Value] = marked
	}
	return nil
}

func mergedIn(n *yaml.Node) []*yaml.Node {
	if n.Kind == yaml.SequenceNode {
		return n.Content
	}
	return []*yaml.Node{n}
}

// EncodeValues returns the text of a values file. It fails unless belay would read the very same values from that.
func EncodeValues(values helm.Values) ([]byte, error) {
	encoded, err := encodeYAML(values)
	if err != nil {
		return nil, err
	}
	if sopsFormat("", encoded) != "" {
		return nil, errors.New("with their key sops, belay would take them for an encrypted file")
	}

	decoded, err := text.Decode(encoded)
	if err != nil {
		return nil, err
	}
	read, err := parseValues(decoded)
	if err != nil {
		return nil, err
	}
	if !reflect.DeepEqual(read, values) {
		return nil, errors.New("they would not read back the same from YAML")
	}
	return encoded, nil
}

// encodeYAML writes a value of JSON's types so that YAML 1.1 and 1.2 both read it back. The libraries' own choice of styles
// changes some strings, and the key <<.
func encodeYAML(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(nodeOf(value)), encoder.Close()); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

func nodeOf(value any) *yaml.Node {
	switch value := value.(type) {
	case map[string]any:
		n := &yaml.Node{Kind: yaml.MappingNode}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			n.Content = append(n.Content, nodeOf(name), nodeOf(value[name]))
		}
		return n
	case []any:
		n := &yaml.Node{Kind: yaml.SequenceNode}
		for _, element := range value {
			n.Content = append(n.Content, nodeOf(element))
		}
		return n
	case string:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: value, Style: styleOf(value)}
	case helm.Int64:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: int64Tag, Value: strconv.FormatInt(int64(value), 10)}
	default:
		encoded, _ := json.Marshal(value) // It is a number, a boolean or null.
		if string(encoded) == "-0" {
			encoded = []byte("-0.0") // An integer has no negative zero.
		}
		return &yaml.Node{Kind: yaml.ScalarNode, Value: string(encoded)}
	}
}

var (
	plainWord    = regexp.MustCompile(`^[A-Za-z][\w./-]*$`)
	reservedWord = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|true|false|null)$`)
	// A block that starts with a space or an empty line needs indicators, which the encoder gets wrong in a list.
	visibleLines = regexp.MustCompile(`^[\pL\pN\pP\pS][\pL\pM\pN\pP\pS \n]*$`)
)

func styleOf(s string) yaml.Style {
	switch {
	case plainWord.MatchString(s) && !reservedWord.MatchString(s):
		return 0
	case strings.Contains(s, "\n") && visibleLines.MatchString(s):
		return yaml.LiteralStyle
	default:
		return yaml.DoubleQuotedStyle
	}
}
