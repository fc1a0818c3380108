package redact

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/belay/belay/internal/object"
)

var sensitiveKey = regexp.MustCompile(`(?i)pass|secret|token|key$|credential|auth`)

// Candidates returns the strings in a JSON value that could be secrets: the long ones, and those under a key
// that sounds like one. Short plain ones, such as image tags, stay readable in diffs.
func Candidates(v any, sensitive bool) []string {
	var found []string
	switch v := v.(type) {
	case string:
		if sensitive && len(v) >= shortestAnywhere || len(v) >= 8 {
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
