package config

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"gopkg.in/yaml.v3"
	helmyaml "sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/base/setting"
)

// decoder fills a Config from YAML nodes. yaml.v3's own strict mode gives neither columns nor suggestions.
type decoder struct {
	config *Config
	faults setting.Faults
}

func (d *decoder) fault(n *yaml.Node, format string, args ...any) {
	where := fmt.Sprintf("%s:%d:%d", d.config.File, n.Line, n.Column)
	d.faults = append(d.faults, setting.Fault{Where: where, Message: fmt.Sprintf(format, args...)})
}

func (d *decoder) decode(n *yaml.Node, into reflect.Value, setting string) {
	if isNull(n) {
		return
	}
	if into.Type() == reflect.TypeFor[Var]() && n.Kind == yaml.ScalarNode {
		into.Set(reflect.ValueOf(Var{Default: &n.Value, Type: typeOf(n)}))
		return
	}
	if wanted := shapeOf(into.Type()); wanted.kind != n.Kind {
		d.mismatch(n, into, setting)
		return
	}
	switch {
	case into.Type() == reflect.TypeFor[Values]():
		d.decodeValues(n, into)
	case into.Kind() == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		d.decode(n, into.Elem(), setting)
	case into.Kind() == reflect.Struct:
		d.decodeStruct(n, into, setting)
	case into.Kind() == reflect.Map:
		into.Set(reflect.MakeMap(into.Type()))
		for _, pair := range pairs(n) {
			value := reflect.New(into.Type().Elem()).Elem()
			d.decode(pair[1], value, d.below(setting, pair[0].Value, pair[0]))
			into.SetMapIndex(reflect.ValueOf(pair[0].Value), value)
		}
	case into.Kind() == reflect.Slice:
		into.Set(reflect.MakeSlice(into.Type(), len(n.Content), len(n.Content)))
		for i, element := range n.Content {
			d.decode(element, into.Index(i), d.below(setting, strconv.Itoa(i), element))
		}
	case into.Kind() == reflect.String:
		into.SetString(n.Value) // The text as written: 1.10 is not 1.1.
	case n.Tag == "!!float" || n.Decode(into.Addr().Interface()) != nil:
		d.mismatch(n, into, setting)
	}
}

func (d *decoder) decodeStruct(n *yaml.Node, into reflect.Value, setting string) {
	fields := map[string]reflect.Value{}
	for i := range into.NumField() {
		if name := into.Type().Field(i).Tag.Get("yaml"); name != "" && name != "-" {
			fields[name] = into.Field(i)
		}
	}
	for _, pair := range pairs(n) {
		key := pair[0].Value
		if field, ok := fields[key]; ok {
			d.decode(pair[1], field, d.below(setting, key, pair[0]))
			if v, isVar := into.Addr().Interface().(*Var); isVar && key == "default" {
				v.Type = typeOf(pair[1])
			}
		} else if setting != "" || !strings.HasPrefix(key, "x-") { // Top-level x- keys are a place for anchors.
			d.fault(pair[0], "unknown key %q%s", key, suggestKey(key, into.Type(), keys(fields)))
		}
	}
}

// typeOf takes a number for text if it would not print as it is written, as the version 1.10 would not.
func typeOf(n *yaml.Node) VarType {
	_, isNumber := setting.Number(n.Value)
	switch tag := n.ShortTag(); {
	case tag == "!!bool":
		return Boolean
	case isNumber && tag != "!!str":
		return Number
	default:
		return ""
	}
}

// decodeValues goes through Helm's parser, whose scalars differ from yaml.v3's: to Helm, yes is true.
func (d *decoder) decodeValues(n *yaml.Node, into reflect.Value) {
	spellNulls(n)
	encoded, err := yaml.Marshal(n)
	if err == nil {
		err = helmyaml.Unmarshal(encoded, into.Addr().Interface())
	}
	if err != nil {
		d.fault(n, "Helm cannot read these values; is there an unrendered template in them?")
	}
}

// spellNulls is needed because yaml.v3 writes an empty value inside braces as an empty string.
func spellNulls(n *yaml.Node) {
	if isNull(n) {
		n.Value = "null"
	}
	n.Style &^= yaml.FlowStyle
	for _, child := range n.Content {
		spellNulls(child)
	}
}

func (d *decoder) below(setting, key string, at *yaml.Node) string {
	if setting != "" {
		key = setting + "." + key
	}
	d.config.positions[key] = position{at.Line, at.Column}
	return key
}

func (d *decoder) mismatch(n *yaml.Node, into reflect.Value, setting string) {
	if setting == "" {
		setting = "the config"
	}
	d.fault(n, "%s must be %s", setting, shapeOf(into.Type()).name)
}

type shape struct {
	kind yaml.Kind
	name string
}

func shapeOf(t reflect.Type) shape {
	if t == reflect.TypeFor[time.Duration]() {
		return shape{yaml.ScalarNode, "a duration such as 90s or 5m"}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return shapeOf(t.Elem())
	case reflect.Struct, reflect.Map:
		return shape{yaml.MappingNode, "a mapping"}
	case reflect.Slice:
		return shape{yaml.SequenceNode, "a list"}
	case reflect.Bool:
		return shape{yaml.ScalarNode, "true or false"}
	case reflect.Int:
		return shape{yaml.ScalarNode, "a whole number"}
	default:
		return shape{yaml.ScalarNode, "a single value"}
	}
}
