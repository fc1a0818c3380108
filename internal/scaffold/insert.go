package scaffold

import (
	"errors"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// withEntries lays one YAML document over another. more is a chain of mappings with one key each, down to the entries that
// are new. They go at the end of their mapping, and the rest of the text stays as it is, unless that mapping is in braces or
// is empty.
func withEntries(written, more string) (string, error) {
	var document, addition yaml.Node
	if err := errors.Join(yaml.Unmarshal([]byte(written), &document), yaml.Unmarshal([]byte(more), &addition)); err != nil {
		return "", err
	}

	var key *yaml.Node
	into, added := document.Content[0], addition.Content[0]
	for len(added.Content) == 2 && into.Kind == yaml.MappingNode {
		i := indexOfKey(into, added.Content[0].Value)
		if i < 0 {
			break
		}
		key = into.Content[i]
		into = into.Content[i+1]
		added = added.Content[1]
	}

	switch {
	case into.Kind == yaml.AliasNode, key == nil:
		return "", errors.New("the place for them is an alias, or comes from one")
	case into.Kind == yaml.MappingNode && into.Style&yaml.FlowStyle == 0:
		entries := slices.Collect(strings.Lines(more))[added.Line-1:]
		return insertBelow(written, key, reindented(entries, added.Column-1, into.Content[0].Column-1)), nil
	}

	into.Kind = yaml.MappingNode
	into.Tag = ""
	into.Content = append(into.Content, added.Content...)
	var encoded strings.Builder
	encoder := yaml.NewEncoder(&encoded)
	encoder.SetIndent(2)
	err := encoder.Encode(&document)
	return encoded.String(), err
}

func indexOfKey(mapping *yaml.Node, key string) int {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

func reindented(lines []string, from, to int) string {
	var b strings.Builder
	for _, line := range lines {
		b.WriteString(strings.Repeat(" ", to) + line[from:])
	}
	return b.String()
}

// insertBelow puts text after the last line that is indented below a key.
func insertBelow(written string, key *yaml.Node, text string) string {
	newline := "\n"
	if strings.Contains(written, "\r\n") {
		newline = "\r\n"
	}
	if !strings.HasSuffix(written, "\n") {
		written += newline
	}

	lines := slices.Collect(strings.Lines(written))
	end := key.Line
	for i := key.Line; i < len(lines); i++ {
		content := strings.TrimSpace(lines[i])
		indent := len(lines[i]) - len(strings.TrimLeft(lines[i], " "))
		if content != "" && indent >= key.Column {
			end = i + 1
		} else if content != "" && !strings.HasPrefix(content, "#") {
			break
		}
	}
	return strings.Join(slices.Insert(lines, end, strings.ReplaceAll(text, "\n", newline)), "")
}
