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
)

// Mask stands in for a secret.
const Mask = "[secret]"

// shortestAnywhere is the length from which a secret is masked even inside a word. Masking every "1" would hide the
// message, not the secret.
const shortestAnywhere = 4

// Redactor masks the secrets that it has been told about. Its zero value is ready for use.
type Redactor struct {
	mu sync.Mutex
	// known are masked anywhere, words where they stand alone, and echoes where the API server quotes a value.
	known, words, echoes set
	public               set
	replacer             *strings.Replacer
}

type set map[string]bool

func (s *set) add(value string) {
	if *s == nil {
		*s = set{}
	}
	(*s)[value] = true
}

// Add registers secrets. Very short ones count as words.
func (r *Redactor) Add(values ...string) { r.add(shortestAnywhere, values) }

// AddWords registers secrets that may be common words, to be masked only where they stand alone.
func (r *Redactor) AddWords(values ...string) { r.add(8, values) }

func (r *Redactor) add(anywhereFrom int, values []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, value := range values {
		value = strings.TrimSpace(value)
		encoded := base64.StdEncoding.EncodeToString([]byte(value))
		switch {
		case value == "":
		case len(value) >= anywhereFrom || word.FindString(value) != value && len(value) >= shortestAnywhere:
			quoted := strconv.Quote(value)
			r.known.add(value)
			r.known.add(quoted[1 : len(quoted)-1])
			r.known.add(encoded)
			r.replacer = nil
		default:
			r.words.add(value)
			r.words.add(encoded)
			r.echoes.add(value)
		}
	}
}

// AddEchoes registers secrets that are masked only where a message quotes them as a field's value.
func (r *Redactor) AddEchoes(values ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, value := range values {
		r.echoes.add(value)
	}
}

// Exempt registers names that stay readable even if a secret is part of them.
func (r *Redactor) Exempt(names ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range names {
		if !r.public[name] {
			r.public.add(name)
			r.replacer = nil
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

var (
	word = regexp.MustCompile(`[\pL\pN]+`)
	echo = regexp.MustCompile(`([Vv]alue: ?)("(?:[^"\\]|\\.)*"|[\w.+-]+)`)
)

// Redact masks the known secrets in a message. Words of one or two characters are masked only as echoes.
func (r *Redactor) Redact(s string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.echoes) > 0 {
		s = echo.ReplaceAllStringFunc(s, r.maskEcho)
	}
	return r.maskWords(r.maskKnown(s), 3)
}

func (r *Redactor) maskEcho(found string) string {
	parts := echo.FindStringSubmatch(found)
	if unquoted, err := strconv.Unquote(parts[2]); r.echoes[parts[2]] || err == nil && r.echoes[unquoted] {
		return parts[1] + Mask
	}
	return found
}

func (r *Redactor) maskWords(s string, shortest int) string {
	if len(r.words) == 0 {
		return s
	}
	parts := strings.Split(s, Mask)
	for i, part := range parts {
		parts[i] = word.ReplaceAllStringFunc(part, func(found string) string {
			if r.words[found] && len(found) >= shortest {
				return Mask
			}
			return found
		})
	}
	return strings.Join(parts, Mask)
}

func (r *Redactor) maskScalar(s string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.words[s] {
		return Mask
	}
	return r.maskWords(r.maskKnown(s), 1)
}

func (r *Redactor) maskKnown(s string) string {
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
func longestFirst(texts set) []string {
	return slices.SortedFunc(maps.Keys(texts), func(a, b string) int { return len(b) - len(a) })
}

// RedactValue masks the known secrets in each scalar of a JSON value, and returns a copy.
func (r *Redactor) RedactValue(v any) any {
	switch v := v.(type) {
	case string:
		return r.maskScalar(v)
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
		if slices.ContainsFunc(Scalars(v), func(form string) bool { return r.maskScalar(form) == Mask }) {
			return Mask
		}
		return v
	}
}
