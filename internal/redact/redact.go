// Package redact keeps known secrets out of text.
package redact

import (
	"encoding/base64"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/belay/belay/internal/object"
)

// Mask stands in for a secret.
const Mask = "[secret]"

// Redactor masks the secrets that it has been told about. Its zero value is ready for use.
type Redactor struct {
	mu       sync.Mutex
	known    map[string]bool
	public   map[string]bool
	replacer *strings.Replacer
}

// Add registers secrets. Very short ones are left out: masking every "1" would hide the message, not the secret.
func (r *Redactor) Add(values ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, value := range values {
		if value = strings.TrimSpace(value); len(value) < 4 {
			continue
		}
		if r.known == nil {
			r.known = map[string]bool{}
		}
		quoted := strconv.Quote(value)
		for _, form := range []string{value, quoted[1 : len(quoted)-1], base64.StdEncoding.EncodeToString([]byte(value))} {
			r.known[form] = true
		}
		r.replacer = nil
	}
}

// Spare registers names that stay readable even if a secret is part of them.
func (r *Redactor) Spare(names ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.public == nil {
		r.public = map[string]bool{}
	}
	for _, name := range names {
		if !r.public[name] {
			r.public[name], r.replacer = true, nil
		}
	}
}

var urlSecrets = regexp.MustCompile(`(?i)^[a-z0-9]+://[^:/]*:(.*)@|[?&](?:password|sig|sastoken|sslpassword)=([^&]*)`)

// AddURL registers the password in a URL. It does not parse the URL, since parse errors quote the password too.
func (r *Redactor) AddURL(address string) {
	for _, match := range urlSecrets.FindAllStringSubmatch(address, -1) {
		password := match[1] + match[2]
		decoded, _ := url.PathUnescape(password)
		r.Add(password, decoded)
	}
}

// Redact masks the known secrets in s.
func (r *Redactor) Redact(s string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.known) == 0 {
		return s
	}
	if r.replacer == nil {
		var pairs []string
		for _, name := range longestFirst(r.public) {
			pairs = append(pairs, name, name)
		}
		for _, value := range longestFirst(r.known) {
			pairs = append(pairs, value, Mask)
		}
		r.replacer = strings.NewReplacer(pairs...)
	}
	return r.replacer.Replace(s)
}

// longestFirst keeps a text from being cut short by one that it starts with.
func longestFirst(texts map[string]bool) []string {
	return slices.SortedFunc(maps.Keys(texts), func(a, b string) int { return len(b) - len(a) })
}

// RedactValue masks the known secrets in each string of a JSON value, and returns a copy.
func (r *Redactor) RedactValue(v any) any {
	switch v := v.(type) {
	case string:
		return r.Redact(v)
	case []any:
		out := make([]any, len(v))
		for i, element := range v {
			out[i] = r.RedactValue(element)
		}
		return out
	case map[string]any:
		out := make(map[string]any, len(v))
		for name, value := range v {
			out[name] = r.RedactValue(value)
		}
		return out
	default:
		return v
	}
}

var sensitiveKey = regexp.MustCompile(`(?i)pass|secret|token|key$|credential|auth`)

// Candidates returns the strings in a JSON value that could be secrets: the long ones, and those under a key
// that sounds like one. Short plain ones, such as image tags, stay readable in diffs.
func Candidates(v any, sensitive bool) []string {
	var found []string
	switch v := v.(type) {
	case string:
		if sensitive || len(v) >= 8 {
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

// InSecret returns the values of a Secret that are long enough to be told from ordinary words in a message.
func InSecret(o *object.Object) []string {
	if !object.RefOf(o).IsSecret() {
		return nil
	}
	data, _ := o.Object["data"].(map[string]any)
	values := Candidates(o.Object["stringData"], false)
	for key, value := range data {
		encoded, _ := value.(string)
		if decoded, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			values = append(values, Candidates(map[string]any{key: string(decoded)}, false)...)
		}
	}
	return values
}
