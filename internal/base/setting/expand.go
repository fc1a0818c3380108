// Package setting has what package config and belay's runs both need to know of settings, and users do not: how variables
// are filled in, what a budget comes to, and how mistakes are listed. A setting is a path such as stacks.prod.namespace.
package setting

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// reference is a use of a variable, or with one more dollar sign, the very text of one.
var reference = regexp.MustCompile(`\$?\$\{var\.([^}]*)\}`)

// Use is a setting that has a variable in it.
type Use struct {
	Setting, Var string
	// Whole is set if the variable is all of a value that may be of any type.
	Whole bool
}

// Value is that of a variable.
type Value struct {
	Text string
	// Typed, if set, is the boolean or the number that stands where the variable is a whole value that may be of any type.
	Typed any
}

// Number returns the int64 or float64 that prints as a text.
func Number(text string) (_ any, isNumber bool) {
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		return whole, strconv.FormatInt(whole, 10) == text
	}
	number, err := strconv.ParseFloat(text, 64)
	isFinite := !math.IsInf(number, 0) && !math.IsNaN(number)
	return number, err == nil && isFinite && fmt.Sprint(number) == text
}

// Expand fills variables into a struct that has been decoded from YAML, so that no value is ever read as YAML. A variable
// that has no value is left as it is written. The faults do not say where they are.
func Expand[T any](written T, values map[string]Value) (T, []Use, Faults) {
	e := expander{values: values}
	expanded := e.expand(reflect.ValueOf(written), "").Interface().(T)
	return expanded, e.uses, e.faults
}

type expander struct {
	values map[string]Value
	// name, if set, is filled in, and no variable.
	name *strings.Replacer

	uses   []Use
	faults Faults
}

// expand returns a copy that shares nothing which it has changed.
func (e *expander) expand(v reflect.Value, setting string) reflect.Value {
	out := reflect.New(v.Type()).Elem()
	out.Set(v)

	switch kind := v.Kind(); {
	case kind == reflect.String && e.name != nil:
		out.SetString(e.name.Replace(v.String()))
	case kind == reflect.String:
		out.SetString(e.text(v.String(), setting))
	case kind == reflect.Struct:
		e.expandFields(out, setting)
	case v.IsZero():
	case kind == reflect.Interface:
		out.Set(e.expand(v.Elem(), setting))
		if written, isText := v.Interface().(string); isText && e.name == nil {
			if typed := e.typed(written, setting); typed != nil {
				out.Set(reflect.ValueOf(typed))
			}
		}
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
		switch key := v.Type().Field(i).Tag.Get("yaml"); {
		case key == "", key == "-":
		case key == "vars" && e.name == nil:
		case key == "patch" && e.name == nil:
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
			e.faults = append(e.faults, Fault{Setting: at, Message: "a key takes no variable"})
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

// typed returns nil unless a text is one variable and nothing else, and that has a type.
func (e *expander) typed(written, setting string) any {
	match := reference.FindStringSubmatch(written)
	if match == nil || match[0] != written || strings.HasPrefix(written, "$$") {
		return nil
	}

	e.uses = append(e.uses, Use{Setting: setting, Var: match[1], Whole: true})
	return e.values[match[1]].Typed
}

// patch is for a text that is YAML itself. A variable goes into one of its strings.
func (e *expander) patch(written, setting string) string {
	if !reference.MatchString(written) {
		return written
	}

	var out bytes.Buffer
	documents := yaml.NewDecoder(strings.NewReader(written))
	encoder := yaml.NewEncoder(&out)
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
			const message = "the patch is not YAML; inside braces, put a variable in quotes"
			e.faults = append(e.faults, Fault{Setting: setting, Message: message})
			return written
		}
	}
}

func (e *expander) expandNode(n *yaml.Node, setting string) {
	if n.Kind == yaml.ScalarNode && reference.MatchString(n.Value) {
		e.expandScalar(n, setting)
	}
	for _, child := range n.Content {
		e.expandNode(child, setting)
	}
}

func (e *expander) expandScalar(n *yaml.Node, setting string) {
	var typed any
	if isMarkedAsText := n.Style&yaml.TaggedStyle != 0; !isMarkedAsText {
		typed = e.typed(n.Value, setting)
	}

	text := e.text(n.Value, setting)
	*n = yaml.Node{Kind: yaml.ScalarNode, Value: text, Tag: "!!str", Style: yaml.DoubleQuotedStyle}
	if typed != nil {
		*n = yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(typed)}
	}
}
