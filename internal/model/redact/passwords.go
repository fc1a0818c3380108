package redact

import (
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/object"
)

// These rules are for objects, whose own fields are full of words like key and secret. So they are narrower than those for a
// chart's values: only the name right before a value counts, and only if it ends in what the value is.

const (
	passwordWords = `password|passwd|passphrase|pass|pwd|pw|secret|token|credentials?|authorization|auth|dsn|salt|` +
		`(api|access|secret|private|signing|encryption|license|master|session|app|auth|client|account) ?key( base)?|` +
		`webhook url|connection string|requirepass|masterauth`
	// trailingWords may follow without changing what the value is.
	trailingWords = `( (value|hash|b64|base64|plain|old|new|prod|production|\d+))*`
)

var (
	// passwordName is matched against a name in lower-case words. A few are often run together with the word before.
	passwordName  = regexp.MustCompile(`((^| )(` + passwordWords + `)|password|passwd|secret|token|apikey)\d*` + trailingWords + `$`)
	passwordsName = regexp.MustCompile(`(^| )(passwords|tokens|api keys)$`)
	// pointerName says where a password is, or what is done with one. A language model's tokens are counted.
	pointerName = regexp.MustCompile(`^(existing|use|enable|disable|allow|require|automount|checksum|skip) |` +
		`(^| )(tls|pull|from) secret$|(^| )(max|min|num|per)( (new|input|output))? tokens?$`)
	// pointerAnnotation names a Secret, or a path in Vault. With no domain before it, an AUTH_SECRET is a password.
	pointerAnnotation = regexp.MustCompile(`\.\w+/(([\w-]+-)?(auth|ssl|ca|cert|certificate)-secret$|agent-inject-(secret|file)-)`)
	// aboutSecrets is a key in a map called secrets that holds a setting, and not one of them.
	aboutSecrets = regexp.MustCompile(`(^| )(name|namespace|ref|path|dir|file|type|kind|mode|provider|backend|store|engine)$|^$`)
	wordStart    = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	separators   = regexp.MustCompile(`[^a-z0-9]+`)

	// notAPassword matches a switch, a path, and a reference that something else fills in.
	notAPassword = regexp.MustCompile(
		`(?i)^(true|false|yes|no|on|off|none|null|enabled|disabled|\d{1,3}|=*|[|>][+-]?|[{\[]+[}\]]?|\{\{.*|` +
			`\$[({].*|\$[A-Z_]+|/(run|etc|var|opt|mnt|srv|home|vault|secrets?)/[\w./-]+)$`)
)

func inWords(name string) string {
	return strings.TrimSpace(separators.ReplaceAllString(strings.ToLower(wordStart.ReplaceAllString(name, "$1 $2")), " "))
}

func namesPassword(name string) bool {
	words := inWords(name)
	if !passwordName.MatchString(words) {
		return false
	}
	return !pointerName.MatchString(words) && !pointerAnnotation.MatchString(name)
}

func namesPasswords(name string) bool {
	words := inWords(name)
	return passwordsName.MatchString(words) && !pointerName.MatchString(words)
}

// Passwords returns what gives itself away as a password in the JSON value that an object has at a path.
func Passwords(at object.Path, v any) []string {
	var found []string
	var previous object.Field
	for field := range object.Fields(at, v) {
		if isUnderPasswordName(field.Path) || followsPasswordFlag(field, previous) {
			found = append(found, slices.DeleteFunc(Scalars(field.Value), notAPassword.MatchString)...)
		}
		if text, isText := field.Value.(string); isText {
			found = append(found, passwordsInText(text)...)
		}
		previous = field
	}
	for _, line := range commandLines(v) {
		found = append(found, inCommands(line)...)
	}
	return found
}

func isUnderPasswordName(path object.Path) bool {
	last := len(path) - 1
	if last < 1 {
		return last == 0 && namesPassword(path[0].Field)
	}

	name, parent := path[last].Field, path[last-1]
	switch {
	case name == "value" && parent.Element:
		return isPasswordPair(path[:last])
	case name == "value":
		return namesPassword(parent.Field)
	case parent.Field == "labels" || parent.Field == "matchLabels":
		return false
	case parent.Field == "secrets":
		return !aboutSecrets.MatchString(inWords(name)) && !pointerName.MatchString(inWords(name))
	default:
		return namesPassword(name) || namesPasswords(parent.Field)
	}
}

// isPasswordPair reports whether an element of a list, such as a variable, a header or a parameter, has a password's name or key.
func isPasswordPair(path object.Path) bool {
	if slices.ContainsFunc(path, func(step object.Step) bool { return step.Field == "tolerations" || step.Field == "taints" }) {
		return false
	}
	element := path[len(path)-1]
	fields, _ := element.Value.(map[string]any)
	key, _ := fields["key"].(string)
	return namesPassword(element.Name()) || namesPassword(key)
}

func followsPasswordFlag(field, previous object.Field) bool {
	flag, _ := previous.Value.(string)
	if !strings.HasPrefix(flag, "-") || strings.ContainsAny(flag, "= ") {
		return false
	}
	value, _ := field.Value.(string)
	if strings.HasPrefix(value, "--") || !field.Path[len(field.Path)-1].Element {
		return false
	}
	return namesPassword(flag)
}

// commandLines returns each command in a JSON value with its arguments, since only the program says what a flag like -p is.
func commandLines(v any) []string {
	var lines []string
	switch v := v.(type) {
	case []any:
		for _, element := range v {
			lines = append(lines, commandLines(element)...)
		}
	case map[string]any:
		if words := slices.Concat(wordsOf(v["command"]), wordsOf(v["args"])); len(words) > 1 {
			lines = append(lines, strings.Join(words, " "))
		}
		for _, value := range v {
			lines = append(lines, commandLines(value)...)
		}
	}
	return lines
}

func wordsOf(v any) []string {
	list, _ := v.([]any)
	var words []string
	for _, element := range list {
		if text, isText := element.(string); isText {
			words = append(words, text)
		}
	}
	return words
}

// IsSecretVar reports whether the value of a variable holds a known secret, or gives itself away as a password.
func (r *Redactor) IsSecretVar(name, value string) bool {
	return r.Redact(value) != value || len(Passwords(object.Path{{Field: name}}, value)) > 0
}
