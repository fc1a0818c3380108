package redact

import (
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/object"
)

// These rules are for objects, whose own fields are full of words like key and secret. So they are narrower than those for a
// chart's values: only the name right before a value counts, and only if it ends in what the value is.

const (
	passwordWords = `password|passwd|passphrase|pass|pwd|pw|secret|token|credentials?|authorization|auth|dsn|salt|` +
		`(api|access|secret|private|signing|encryption|license|master|session|app|auth|client|account) ?key( base)?|` +
		`webhook url|connection string`
	// trailingWords may follow without changing what the value is.
	trailingWords = `( (value|hash|b64|base64|plain|old|new|prod|production|\d+))*`
)

var (
	// passwordName is matched against a name in lower-case words. A few are often run together with the word before.
	passwordName  = regexp.MustCompile(`((^| )(` + passwordWords + `)|password|passwd|secret|token|apikey)\d*` + trailingWords + `$`)
	passwordsName = regexp.MustCompile(`(^| )(passwords|tokens|api keys)$`)
	// pointerName says where a password is, or what is done with one.
	pointerName = regexp.MustCompile(`^(existing|use|enable|disable|allow|require|automount|checksum|skip) |(^| )(tls|pull) secret$`)
	wordStart   = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	separators  = regexp.MustCompile(`[^a-z0-9]+`)

	// notAPassword matches a switch, a path, and a reference that something else fills in.
	notAPassword = regexp.MustCompile(
		`(?i)^(true|false|yes|no|on|off|none|null|enabled|disabled|\d{1,3}|[|>][+-]?|[{\[]+[}\]]?|\{\{.*|` +
			`\$[({].*|\$[A-Z_]+|/(run|etc|var|opt|mnt|srv|home|vault|secrets?)/[\w./-]+)$`)

	quotedOrBare = `("(?:[^"\\\n]|\\.)*"|'[^'\n]*'|[^\s"']+)`
	assignment   = regexp.MustCompile(`([\w.-]+)["']?[ \t]*(?:=>|[:=])[ \t]*(?:(?:Bearer|Basic) )?` + quotedOrBare)
	// spaced matches a flag, or a line of a file like redis.conf, that has a space before its value.
	spaced = regexp.MustCompile(`(?m)(?:(?:^|\s)--([\w-]+)|^[ \t]*(requirepass|masterauth)|\b(PASSWORD|IDENTIFIED BY))[ \t]+` +
		quotedOrBare)
	element  = regexp.MustCompile(`<([\w.-]+)>([^<\n]+)</`)
	variable = regexp.MustCompile(`name["']?:\s*["']?([\w.-]+)["']?,?\s*["']?value["']?:\s*` + quotedOrBare)
	// wellKnown matches private keys, and tokens that say what they are.
	wellKnown = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----(.*?)-----END|` +
		`\b((?:gh[pousr]_|github_pat_|glpat-|xox[abpr]-|sk_live_|AGE-SECRET-KEY-)[\w-]{10,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+)|` +
		`\bBearer ([\w.~+/=-]{8,})|hooks\.slack\.com/services/([\w/]+)|\w:([^\s:@/]+)@(?:tcp|unix)\(`)
)

func inWords(name string) string {
	return strings.TrimSpace(separators.ReplaceAllString(strings.ToLower(wordStart.ReplaceAllString(name, "$1 $2")), " "))
}

func namesPassword(name string) bool {
	words := inWords(name)
	return passwordName.MatchString(words) && !pointerName.MatchString(words)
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
	return found
}

func isUnderPasswordName(path object.Path) bool {
	last := len(path) - 1
	if last < 1 {
		return last == 0 && namesPassword(path[0].Field)
	}

	name, parent := path[last].Field, path[last-1]
	switch {
	case name == "value" && parent.Element: // An environment variable, or a header.
		return namesPassword(parent.Name())
	case name == "value":
		return namesPassword(parent.Field)
	case parent.Field == "labels" || parent.Field == "matchLabels":
		return false
	default:
		return namesPassword(name) || passwordsName.MatchString(inWords(parent.Field))
	}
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

func passwordsInText(text string) []string {
	found := inURLs(text)
	for _, match := range wellKnown.FindAllStringSubmatch(text, -1) {
		found = append(found, strings.Fields(strings.Join(match[1:], ""))...)
	}

	note := func(value string) {
		if value = bare(value); !notAPassword.MatchString(value) {
			found = append(found, value)
		}
	}
	for _, pattern := range []*regexp.Regexp{assignment, element, variable} {
		eachPair(pattern, text, func(name, value string) {
			if namesPassword(name) {
				note(value)
			}
		})
	}
	for _, match := range spaced.FindAllStringSubmatch(text, -1) {
		isFlag := strings.HasPrefix(match[4], "--")
		if named := match[1] == "" || namesPassword(match[1]); named && !isFlag {
			note(match[4])
		}
	}
	return found
}

// eachPair looks inside each value too, since one assignment may hold others, as a connection string does.
func eachPair(pattern *regexp.Regexp, text string, visit func(name, value string)) {
	for {
		at := pattern.FindStringSubmatchIndex(text)
		if at == nil {
			return
		}
		visit(text[at[2]:at[3]], text[at[4]:at[5]])
		text = text[at[4]:]
	}
}

// nextSetting is where a value that has no quotes ends, if other settings follow it with no space.
var nextSetting = regexp.MustCompile(`[;,&][\w .-]+=.*|[;,}\]]+$`)

func bare(value string) string {
	if strings.HasPrefix(value, `"`) || strings.HasPrefix(value, "'") {
		return value[1 : len(value)-1]
	}
	return nextSetting.ReplaceAllString(value, "")
}
