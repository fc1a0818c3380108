package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/belay/belay/internal/model/object"
)

var sensitiveKey = regexp.MustCompile(`(?i)pass|secret|token|key$|credential|auth`)

// Candidates returns the strings in a JSON value that could be secrets: the long ones, and those under a key
// that sounds like one. Short plain ones, such as image tags, stay readable in diffs.
func Candidates(v any, sensitive bool) []string {
	var found []string
	switch v := v.(type) {
	case string:
		isSensitiveEnough := sensitive && len(v) >= shortestAnywhere
		if isSensitiveEnough || len(v) >= 8 {
			found = append(found, v)
		}
	case []any:
		for _, element := range v {
			found = append(found, Candidates(element, sensitive)...)
		}
	case map[string]any:
		for name, value := range v {
			found = append(found, Candidates(value, sensitive || sensitiveKey.MatchString(name))...)
		}
	}
	return found
}

// Scalars returns every string, number and boolean in a JSON value, in each form that a template may print it in.
func Scalars(v any) []string {
	var found []string
	switch v := v.(type) {
	case nil:
	case string:
		found = []string{v}
	case int64:
		found = slices.Compact([]string{strconv.FormatInt(v, 10), fmt.Sprint(float64(v))})
	case float64:
		found = slices.Compact([]string{strconv.FormatFloat(v, 'f', -1, 64), fmt.Sprint(v)})
	case []any:
		for _, element := range v {
			found = append(found, Scalars(element)...)
		}
	case map[string]any:
		for _, value := range v {
			found = append(found, Scalars(value)...)
		}
	default:
		found = []string{fmt.Sprint(v)}
	}
	return found
}

// Printed returns secrets with the forms that templates and validators give them: escaped for JSON, YAML or a URL, with
// separators of thousands, and cut at any space, as by folding or indenting.
func Printed(secrets []string) []string {
	var forms []string
	for _, secret := range secrets {
		asJSON, _ := json.Marshal(secret) // A string cannot fail.
		quoted := strconv.Quote(secret)
		forms = append(forms, secret, string(asJSON[1:len(asJSON)-1]), url.QueryEscape(secret), strings.ReplaceAll(secret, "'", "''"),
			strings.NewReplacer(`\"`, `"`, "'", `\'`).Replace(quoted[1:len(quoted)-1]))

		if number, err := strconv.ParseFloat(secret, 64); err == nil && math.Abs(number) >= 1000 {
			printer := message.NewPrinter(language.English)
			forms = append(forms, printer.Sprint(number), printer.Sprint(int64(number)))
		}
		for _, piece := range strings.Fields(secret) {
			if len(piece) >= shortestAnywhere {
				forms = append(forms, piece)
			}
		}
	}
	slices.Sort(forms)
	return slices.Compact(forms)
}

// InSecret returns the values of a Secret that are long enough to be told from ordinary words in a message.
func InSecret(o *object.Object) []string {
	if !object.RefOf(o).IsSecret() {
		return nil
	}
	return Candidates([]any{o.Object["stringData"], decodedData(o)}, false)
}

// AllInSecret returns every value in a Secret, or in a patch of one.
func AllInSecret(o *object.Object) []string {
	return Scalars([]any{o.Object["stringData"], o.Object["data"], decodedData(o)})
}

func decodedData(o *object.Object) map[string]any {
	data, _ := o.Object["data"].(map[string]any)
	plain := map[string]any{}
	for key, value := range data {
		encoded, _ := value.(string)
		if decoded, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			plain[key] = string(decoded)
		}
	}
	return plain
}
