package helm

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/sprig/v3"

	"github.com/belay/belay/internal/model/object"
)

// draw is one call of a template function that gives another result each time.
type draw struct {
	function string
	args     []any
	// result is a text, a number, a time, or Sprig's certificate.
	result any
}

// chooser gives the result of the n-th draw of a rendering.
type chooser func(n int, asked draw) (result any, err error)

// drawing serves the draws of one rendering, and takes note of them.
type drawing struct {
	choose chooser
	draws  []draw
}

// function returns what a template calls in the place of one of Sprig's. It has that one's type, and so takes the same arguments.
func (d *drawing) function(name string) any {
	signature := reflect.TypeOf(sprigFunction(name))
	return reflect.MakeFunc(signature, func(in []reflect.Value) []reflect.Value {
		asked := draw{function: name}
		for _, arg := range in {
			asked.args = append(asked.args, arg.Interface())
		}

		var err error
		if asked.result, err = d.choose(len(d.draws), asked); err != nil {
			panic(err) // The template turns it back into an error. Few of these functions can return one.
		}
		d.draws = append(d.draws, asked)

		out := []reflect.Value{reflect.ValueOf(asked.result)}
		if signature.NumOut() == 2 {
			out = append(out, reflect.Zero(signature.Out(1)))
		}
		return out
	}).Interface()
}

func sprigFunction(name string) any { return sprig.TxtFuncMap()[name] }

// atRandom draws as Helm does.
func atRandom(_ int, asked draw) (any, error) {
	var in []reflect.Value
	for _, arg := range asked.args {
		in = append(in, reflect.ValueOf(arg))
	}

	out := reflect.ValueOf(sprigFunction(asked.function)).Call(in)
	if len(out) == 2 && !out[1].IsNil() {
		return nil, out[1].Interface().(error)
	}
	return out[0].Interface(), nil
}

// standIns gives results that no real draw does, and the same ones each time. A field that differs under them is generated,
// and what they make of it says whether anything else that goes into it has changed.
func standIns(seed int) chooser {
	return func(_ int, asked draw) (any, error) {
		text := object.Digest([]any{seed, asked.args})
		switch {
		case asked.function == "now":
			return time.Date(2001+seed, time.Month(2+seed), 3+seed, 4+seed, 5+seed, 6+seed, 0, time.UTC), nil
		case asked.function == "randInt":
			return asked.args[1].(int) + seed, nil
		case asked.isCertificate():
			return asked.with([]string{"certificate" + text, "key" + text}), nil
		case strings.HasPrefix(asked.function, "rand"):
			return object.Digest(seed), nil // A chart that comes to ask for a longer password means the same one.
		default:
			return text, nil
		}
	}
}

func (d draw) isCertificate() bool {
	return strings.HasPrefix(d.function, "gen") && d.function != "genPrivateKey"
}

func (d draw) isAuthority() bool { return strings.HasPrefix(d.function, "genCA") }

// parts returns the texts of the result: of a certificate, that and its key. A number or a time has none.
func (d draw) parts() []string { return partsOf(d.result) }

func partsOf(result any) []string {
	if text, isText := result.(string); isText {
		return []string{text}
	}
	value := reflect.ValueOf(result)
	if value.Kind() != reflect.Struct || !value.FieldByName("Cert").IsValid() {
		return nil
	}
	return []string{value.FieldByName("Cert").String(), value.FieldByName("Key").String()}
}

// with returns a result of the draw's type that has the given parts. Sprig does not export the type of a certificate.
func (d draw) with(parts []string) any {
	if !d.isCertificate() {
		return parts[0]
	}
	certificate := reflect.New(reflect.TypeOf(sprigFunction(d.function)).Out(0)).Elem()
	certificate.FieldByName("Cert").SetString(parts[0])
	certificate.FieldByName("Key").SetString(parts[1])
	return certificate.Interface()
}

// signer returns the parts of the authority that a certificate is asked of, or nil.
func (d draw) signer() []string {
	i := slices.IndexFunc(d.args, func(arg any) bool { return len(partsOf(arg)) == 2 })
	if i < 0 {
		return nil
	}
	return partsOf(d.args[i])
}
