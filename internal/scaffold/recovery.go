package scaffold

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/internal/source/render"
)

// Helm's record keeps values as JSON, which loses two things: whether a whole number was an int64 (--set) or a float64 (-f),
// and any bytes that are not UTF-8. A chart can tell both apart, so what it has rendered has to settle them.

// replacement is what the record has in the place of a byte that is not UTF-8.
const replacement = "\uFFFD"

// fields is a rendering, flattened: the text of each line of each scalar, by its object and path.
type fields map[string]string

func fieldsOf(rendering *helm.Rendering) (fields, error) {
	files := []helm.File{{Name: "the manifest", Text: rendering.Manifest}}
	for _, hook := range rendering.Hooks {
		files = append(files, hook.File())
	}
	objects, err := render.ReleaseObjects(files)
	if err != nil {
		return nil, err
	}

	flat := fields{}
	for _, o := range objects {
		name := object.RefOf(o.Object).String()
		helm.MapScalars(o.Object.Object, func(path string, scalar any) any {
			for i, line := range strings.Split(fmt.Sprint(scalar), "\n") {
				flat[fmt.Sprint(name, path, ":", i)] = line
			}
			return scalar
		})
		// What a Secret holds is evidence too, and is in base64 above.
		if inSecret := redact.AllInSecret(o.Object); len(inSecret) > 0 {
			flat[name] = strings.Join(slices.Sorted(slices.Values(inSecret)), "\n")
		}
	}
	return flat, nil
}

// differences returns the keys at which two renderings differ.
func (f fields) differences(other fields) map[string]bool {
	keys := map[string]bool{}
	for key, line := range f {
		if otherLine, has := other[key]; !has || otherLine != line {
			keys[key] = true
		}
	}
	for key := range other {
		if _, has := f[key]; !has {
			keys[key] = true
		}
	}
	return keys
}

// mentions reports whether a number is written anywhere, and not as a part of a longer one.
func (f fields) mentions(number string) bool {
	pattern := regexp.MustCompile(`(^|\D)` + regexp.QuoteMeta(number) + `(\D|$)`)
	return slices.ContainsFunc(slices.Collect(maps.Values(f)), pattern.MatchString)
}

// integers holds the paths of the numbers that are taken for int64s.
type integers map[string]bool

// recovery finds the values that a release was rendered with.
type recovery struct {
	release helm.Installed
	// recorded has each number as a json.Number, and deployed is what the chart made of them.
	recorded helm.Values
	deployed fields
	// render is nil if the chart is not at hand.
	render func(helm.Values) (fields, error)

	// whole holds the numbers that could have had either type, and garbled the strings that may have lost bytes.
	whole   map[string]int64
	garbled []string
	// random holds the fields that differ between two renderings of the same values.
	random map[string]bool
}

func newRecovery(release helm.Installed, recorded helm.Values, deployed fields) *recovery {
	r := &recovery{release: release, recorded: recorded, deployed: deployed, whole: map[string]int64{}}
	helm.MapScalars(recorded, func(path string, scalar any) any {
		switch scalar := scalar.(type) {
		case json.Number:
			if number, isWhole := wholeNumber(scalar); isWhole && fitsFloat(number) {
				r.whole[path] = number
			}
		case string:
			if strings.Contains(scalar, replacement) {
				r.garbled = append(r.garbled, path)
			}
		}
		return scalar
	})
	return r
}

func wholeNumber(written json.Number) (int64, bool) {
	number, err := written.Int64()
	return number, err == nil && written != "-0"
}

// fitsFloat reports whether some float64 is recorded with the digits of a number.
func fitsFloat(number int64) bool {
	return strconv.FormatFloat(float64(number), 'f', -1, 64) == strconv.FormatInt(number, 10)
}

// hasDoubts reports whether the record leaves anything open.
func (r *recovery) hasDoubts() bool { return len(r.whole)+len(r.garbled) > 0 }

func (r *recovery) valuesWith(chosen integers) helm.Values {
	return helm.MapScalars(r.recorded, func(path string, scalar any) any {
		written, isNumber := scalar.(json.Number)
		if !isNumber {
			return scalar
		}
		number, isWhole := wholeNumber(written)
		mustBeInteger := isWhole && !fitsFloat(number)
		if chosen[path] || mustBeInteger {
			return helm.Int64(number)
		}
		float, _ := written.Float64() // Helm has read it as one.
		return float
	})
}

// values returns ones that render what is deployed. Without a chart that renders, isChecked is false: then only the
// numbers that print differently are settled.
func (r *recovery) values() (_ helm.Values, isChecked bool, _ error) {
	if !r.hasDoubts() {
		return r.valuesWith(nil), true, nil
	}

	guess, open := r.guess()
	if start := r.start(guess); start != nil {
		values, err := r.narrow(start)
		return values, true, err
	}

	if open = append(open, r.garbled...); len(open) > 0 {
		return nil, false, r.refuse(open, "its chart is not at hand, or does not render").
			WithHint("Say where the chart is with --repo %s=URL, or put it in a folder here. Or else %s", r.release.Chart, byHand)
	}
	return r.valuesWith(guess), false, nil
}

const byHand = "write the workload by hand, with the files and values that the release was installed with."

func (r *recovery) refuse(paths []string, why string) *fault.Error {
	return fault.New(fault.Input, "nothing was written: Helm's record does not say exactly what the release %s got for %s, and %s",
		r.release.Name, strings.Join(paths, ", "), why)
}

// guess goes by how each large number is printed in what is deployed. open holds those for which that does not tell.
func (r *recovery) guess() (chosen integers, open []string) {
	uses := map[int64]int{}
	for _, number := range r.whole {
		uses[number]++
	}

	chosen = integers{}
	for _, path := range r.wholePaths() {
		number := r.whole[path]
		digits, exponent := fmt.Sprint(number), fmt.Sprint(float64(number))
		if digits == exponent {
			continue
		}

		// Only a float64 prints with an exponent. Either type can be made to print its digits.
		hasDigits := r.deployed.mentions(digits)
		hasExponent := r.deployed.mentions(exponent)
		chosen[path] = hasDigits && !hasExponent

		isUnseen := !hasDigits && !hasExponent
		hasBoth := hasDigits && hasExponent
		isMixed := hasBoth && uses[number] > 1
		if isUnseen || isMixed {
			open = append(open, path)
		}
	}
	return chosen, open
}
