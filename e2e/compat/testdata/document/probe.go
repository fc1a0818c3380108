// Command probe prints two sample reports, written as belay writes them: one with every value set, and one with the same
// objects but each value in them zero. It is laid into the module, where it can import internal packages.
package main

import (
	"bytes"
	"encoding/json"
	"log"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/belay/belay/internal/report"
)

func main() {
	samples := map[string]json.RawMessage{"Full": sample(setValue), "Bare": sample(func(reflect.Value) {})}
	if err := json.NewEncoder(os.Stdout).Encode(samples); err != nil {
		log.Fatal(err)
	}
}

func sample(leaf func(reflect.Value)) []byte {
	var document report.Document
	fill(reflect.ValueOf(&document).Elem(), leaf, nil)

	var written bytes.Buffer
	if err := report.JSON(&written, document); err != nil {
		log.Fatal(err)
	}
	return written.Bytes()
}

// fill gives each pointer, slice and map in v one element, and calls leaf for the rest. outer ends a recursive type.
func fill(v reflect.Value, leaf func(reflect.Value), outer []reflect.Type) {
	t := v.Type()
	if slices.Contains(outer, t) {
		return
	}
	outer = append(outer, t)

	switch {
	case t == reflect.TypeFor[time.Time](), t == reflect.TypeFor[json.RawMessage]():
		leaf(v)
	case t.Kind() == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		fill(v.Elem(), leaf, outer)
	case t.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(t, 1, 1))
		fill(v.Index(0), leaf, outer)
	case t.Kind() == reflect.Map:
		key, element := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		setValue(key)
		fill(element, leaf, outer)
		v.Set(reflect.MakeMap(t))
		v.SetMapIndex(key, element)
	case t.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			// The fields of an embedded struct are written even if its type is unexported.
			if field.IsExported() || field.Anonymous && field.Type.Kind() == reflect.Struct {
				fill(value, leaf, outer)
			}
		}
	default:
		leaf(v)
	}
}

func setValue(v reflect.Value) {
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(1, 0)))
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		v.SetBytes([]byte("{}"))
	case v.Kind() == reflect.String:
		v.SetString("*")
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt(), v.CanUint(), v.CanFloat():
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}
