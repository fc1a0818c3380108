package config

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// expander fills variables into a config that has been decoded, so that no value is ever read as YAML. A variable that has
// no value is left as it is written.
type expander struct {
	values map[string]Value

	uses   []Use
	faults []settingFault
}

type settingFault struct{ setting, message string }

// config returns a copy with only one stack.
func (e *expander) config(c *Config, name string) *Config {
	narrowed := *c
	narrowed.Templates, narrowed.Stacks = nil, map[string]Stack{name: c.Stacks[name]}

	out := e.expand(reflect.ValueOf(narrowed), "").Interface().(Config)
	stack := out.Stacks[name]
	stack.After = nil // It names stacks that the copy lacks.
	out.Stacks[name], out.unset = stack, map[string]bool{}
	return &out
}

// expand returns a copy that shares nothing which it has changed.
func (e *expander) expand(v reflect.Value, setting string) reflect.Value {
	out := reflect.New(v.Type()).Elem()
	out.Set(v)

	switch kind := v.Kind(); {
	case kind == reflect.String:
		out.SetString(e.text(v.String(), setting))
	case kind == reflect.Struct:
		e.expandFields(out, setting)
	case v.IsZero():
	case kind == reflect.Interface:
		out.Set(e.expand(v.Elem(), setting))
	case kind == reflect.Pointer:
		out.Set(e.expand(v.Elem(), setting).Addr())
	case kind == reflect.Slice:
		out.Set(reflect.MakeSlice(v.Type(), v.Len(), v.Len()))
		for i := range v.Len() {
			out.Index(i).Set(e.expand(v.Index(i), below(setting, strconv.Itoa(i))))
		}
	case kind == reflect.Map && v.Type().Key().Kind() == reflect.String:
		out.Set(e.expandMap(v, setting))
	}
	return out
}

func below(setting, key string) string { return strings.TrimPrefix(setting+"."+key, ".") }

func (e *expander) expandFields(v reflect.Value, setting string) {
	for i := range v.NumField() {
		switch key := v.Type().Field(i).Tag.Get("yaml"); key {
		case "", "-", "vars":
		case "patch":
			v.Field(i).SetString(e.patch(v.Field(i).String(), below(setting, key)))
		default:
			v.Field(i).Set(e.expand(v.Field(i), below(setting, key)))
		}
	}
}

func (e *expander) expandMap(v reflect.Value, setting string) reflect.Value {
	names := v.MapKeys()
	slices.SortFunc(names, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })

	out := reflect.MakeMap(v.Type())
	for _, name := range names {
		at := below(setting, name.String())
		if reference.MatchString(name.String()) {
			e.faults = append(e.faults, settingFault{at, "a key takes no variable"})
		}
		out.SetMapIndex(name, e.expand(v.MapIndex(name), at))
	}
	return out
}

func (e *expander) text(written, setting string) string {
	return reference.ReplaceAllStringFunc(written, func(found string) string {
		if strings.HasPrefix(found, "$$") {
			return found[1:]
		}

		name := reference.FindStringSubmatch(found)[1]
		e.uses = append(e.uses, Use{Setting: setting, Var: name})
		if value, set := e.values[name]; set {
			return value.Text
		}
		return found
	})
}

// patch is for a text that is YAML itself. A variable goes into one of its strings.
func (e *expander) patch(written, setting string) string {
	if !reference.MatchString(written) {
		return written
	}

	var out bytes.Buffer
	documents, encoder := yaml.NewDecoder(strings.NewReader(written)), yaml.NewEncoder(&out)
	for {
		var document yaml.Node
		err := documents.Decode(&document)
		if errors.Is(err, io.EOF) {
			return out.String()
		}
		if err == nil {
			e.expandNode(&document, setting)
			err = encoder.Encode(&document)
		}
		if err != nil {
			e.faults = append(e.faults, settingFault{setting, "the patch is not YAML; inside braces, put a variable in quotes"})
			return written
		}
	}
}

func (e *expander) expandNode(n *yaml.Node, setting string) {
	if n.Kind == yaml.ScalarNode && reference.MatchString(n.Value) {
		n.Value, n.Tag, n.Style = e.text(n.Value, setting), "!!str", yaml.DoubleQuotedStyle
	}
	for _, child := range n.Content {
		e.expandNode(child, setting)
	}
}
