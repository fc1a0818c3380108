package config

import (
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/belay/belay/internal/text"
)

// flatten returns n with its aliases and merge keys written out. Working on nodes keeps each value's position.
func (d *decoder) flatten(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return d.flatten(n.Alias)
	}
	out := &yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: n.Value, Line: n.Line, Column: n.Column}
	if n.Kind != yaml.MappingNode {
		for _, child := range n.Content {
			out.Content = append(out.Content, d.flatten(child))
		}
		return out
	}
	var merged []*yaml.Node
	seen := map[string]*yaml.Node{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := d.flatten(pair[0]), d.flatten(pair[1])
		switch {
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case seen[key.Value] != nil:
			d.fault(key, "%q is given twice; the first is on line %d", key.Value, seen[key.Value].Line)
		default:
			seen[key.Value], out.Content = key, append(out.Content, key, value)
		}
	}
	for _, source := range merged {
		if source.Kind != yaml.MappingNode {
			d.fault(source, "<< takes a mapping")
			continue
		}
		for pair := range slices.Chunk(source.Content, 2) {
			if seen[pair[0].Value] == nil {
				seen[pair[0].Value], out.Content = pair[0], append(out.Content, pair...)
			}
		}
	}
	return out
}

// extend lays each stack over the template that it names.
func (d *decoder) extend(root *yaml.Node) {
	stacks, templates := lookup(root, "stacks"), lookup(root, "templates")
	for _, template := range pairs(templates) {
		if nested := lookup(template[1], "extends"); nested != nil {
			d.fault(nested, "a template cannot extend another")
		}
	}
	for _, stack := range pairs(stacks) {
		name := lookup(stack[1], "extends")
		if name == nil || isNull(name) {
			continue
		}
		if template := lookup(templates, name.Value); template != nil {
			stack[1] = overlay(template, stack[1])
			continue
		}
		var known []string
		for _, template := range pairs(templates) {
			known = append(known, template[0].Value)
		}
		d.fault(name, "there is no template %q%s", name.Value, didYouMean(name.Value, known))
	}
}

func overlay(base, over *yaml.Node) *yaml.Node {
	if base == nil || base.Kind != yaml.MappingNode || over.Kind != yaml.MappingNode {
		return over
	}
	out := *over
	out.Content = nil
	for _, pair := range pairs(over) {
		out.Content = append(out.Content, pair[0], overlay(lookup(base, pair[0].Value), pair[1]))
	}
	for _, pair := range pairs(base) {
		if lookup(over, pair[0].Value) == nil {
			out.Content = append(out.Content, pair...)
		}
	}
	return &out
}

func pairs(n *yaml.Node) [][]*yaml.Node {
	if n == nil || n.Kind != yaml.MappingNode {
		return nil
	}
	return slices.Collect(slices.Chunk(n.Content, 2))
}

func lookup(n *yaml.Node, key string) *yaml.Node {
	for _, pair := range pairs(n) {
		if pair[0].Value == key {
			return pair[1]
		}
	}
	return nil
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

func didYouMean(word string, known []string) string {
	if len(known) == 0 {
		return ""
	}
	return "; did you mean \"" + text.Nearest(word, known) + "\"?"
}
