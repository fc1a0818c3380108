package config

import (
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/belay/belay/internal/base/text"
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
			seen[key.Value] = key
			out.Content = append(out.Content, key, value)
		}
	}
	for _, source := range merged {
		if source.Kind != yaml.MappingNode {
			d.fault(source, "<< takes a mapping")
			continue
		}
		for pair := range slices.Chunk(source.Content, 2) {
			if seen[pair[0].Value] == nil {
				seen[pair[0].Value] = pair[0]
				out.Content = append(out.Content, pair...)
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
		spellOutVars(lookup(stack[1], "vars"))
		name := lookup(stack[1], "extends")
		if name == nil || isNull(name) {
			continue
		}
		if template := lookup(templates, name.Value); template != nil {
			stack[1] = overlay(template, stack[1])
			d.turnOff(lookup(stack[1], "workloads"), lookup(template, "workloads"))
			continue
		}
		var known []string
		for _, template := range pairs(templates) {
			known = append(known, template[0].Value)
		}
		d.fault(name, "there is no template %q%s", name.Value, text.DidYouMean(name.Value, known))
	}
}

// turnOff takes out the template's workloads that a stack has set to null, and lets the others go without them. It edits
// only nodes that the overlay has made: the template's own are shared.
func (d *decoder) turnOff(workloads, inTemplate *yaml.Node) {
	var known []string
	for _, pair := range pairs(inTemplate) {
		known = append(known, pair[0].Value)
	}

	off := map[string]bool{}
	for _, pair := range pairs(workloads) {
		name, inherited := pair[0].Value, lookup(inTemplate, pair[0].Value)
		switch {
		case !isNull(pair[1]):
		case inherited == nil:
			d.fault(pair[0], "the template has no workload %q to turn off%s", name, text.DidYouMean(name, known))
		case !isNull(inherited):
			off[name] = true
		}
	}
	if len(off) == 0 {
		return
	}

	var kept []*yaml.Node
	for _, pair := range pairs(workloads) {
		if !off[pair[0].Value] {
			kept = append(kept, pair[0], withoutNeeds(pair[1], off))
		}
	}
	workloads.Content = kept
}

func withoutNeeds(workload *yaml.Node, off map[string]bool) *yaml.Node {
	out := *workload
	out.Content = slices.Clone(workload.Content)
	for _, pair := range pairs(&out) {
		if pair[0].Value == "dependsOn" {
			needs := *pair[1]
			needs.Content = slices.DeleteFunc(slices.Clone(needs.Content), func(n *yaml.Node) bool { return off[n.Value] })
			pair[1] = &needs
		}
	}
	return &out
}

func overlay(base, over *yaml.Node) *yaml.Node {
	isBaseMap := base != nil && base.Kind == yaml.MappingNode
	if !isBaseMap || over.Kind != yaml.MappingNode {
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

// spellOutVars writes each of a stack's short variables as a default, so that it keeps the template's env and secret.
func spellOutVars(vars *yaml.Node) {
	for _, pair := range pairs(vars) {
		if value := pair[1]; value.Kind == yaml.ScalarNode && !isNull(value) {
			key := &yaml.Node{Kind: yaml.ScalarNode, Value: "default", Line: value.Line, Column: value.Column}
			pair[1] = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, value}, Line: value.Line, Column: value.Column}
		}
	}
}
