package redact

import (
	"regexp"
	"slices"
	"strings"
)

// These rules find passwords in the files and scripts that objects carry. Each pattern matches only what comes before a value.
// The value is read only after a password's name, and then passed over, so that the time is linear in the text.

const (
	namePattern = `(?P<name>[\w./-]+)`
	// startsLine is before a name whose value may have spaces in it.
	startsLine = `(?P<starts>^[ \t]*(?:- |export |ENV )?["']?)`
	quoted     = `"(?:[^"\\\n]|\\.)*"|'[^'\n]*'`
	// sameCommand goes over a command's other arguments.
	sameCommand = `(?:[ \t](?:\\\n|&[^&\s]|[^\n|;&])*?)?[ \t]`
)

var (
	assignment = regexp.MustCompile(`(?m)` + startsLine + `?` + namePattern + `["']?\]?[ \t]*(?:=>|:=|[:=])[ \t]*`)
	variable   = regexp.MustCompile(`(?m)(?:name|key)["']?:\s*["']?` + namePattern +
		`["']?,?\s*?(?:(?P<starts>^[ \t]*)|[ \t]*)["']?value["']?:[ \t]*`)
	longFlag = regexp.MustCompile(`(?:^|\s)(?P<name>--[\w.-]+)[ \t]+`)
	call     = regexp.MustCompile(`(?i)\b(?:define|put|putenv|getenv|environ\.get|set\w*)\(\s*["']` + namePattern + `["']\s*,\s*`)
	// header is how nginx, Apache, HAProxy and a Dockerfile set a header or a variable.
	header = regexp.MustCompile(`\b(?:\w+[_-](?:header|param)|\w*Header (?:set|add)|SetEnv|ENV)[ \t]+["']?` + namePattern +
		`["']?[ \t]+`)
	attribute = regexp.MustCompile(`\b(?:name|key)=["']` + namePattern + `["']\s+(?:[\w:]+="[^"<]*"\s+)?value=`)
	keyword   = regexp.MustCompile(`(?m)(?:^[ \t]*(?:requirepass|masterauth)|\bPASSWORD|\bIDENTIFIED (?:WITH \w+ )?BY)[ \t]+`)
	netrc     = regexp.MustCompile(`\b(?:machine\s+\S+|(?:machine\s+\S+|default)\s+login\s+\S+)\s+(?:account\s+\S+\s+)?password\s+`)

	curlUser      = regexp.MustCompile(`\bcurl` + sameCommand + `(?:-[a-zA-Z]*[uU][ \t]*|--(?:proxy-)?user[ \t=]+)["']?[^\s:"']*:`)
	mysqlPassword = regexp.MustCompile(`\b(?:mysql|mariadb)[\w-]*` + sameCommand + `-p`)
	redisPassword = regexp.MustCompile(`\b(?:redis|valkey)-cli` + sameCommand + `-a[ \t]+`)
	loginPassword = regexp.MustCompile(`\b(?:sshpass[ \t]+|(?:docker|podman|registry) login` + sameCommand + `)-p[ \t]*`)
)

// These match the value too, which has an end of its own.
var (
	element = regexp.MustCompile(`<(?P<name>[\w.:-]+)(?: [^<>]*)?>` + elementText)
	entry   = regexp.MustCompile(`\b(?:name|key)=["']` + namePattern + `["']>` + elementText)
	// property is Hadoop's.
	property   = regexp.MustCompile(`<(?:name|key)>\s*` + namePattern + `\s*</\w+>\s*<(?:value|string)>` + elementText)
	valueFirst = regexp.MustCompile(`\bvalue="(?P<value>[^"<]*)"\s+(?:name|key)="` + namePattern + `"`)
	// directive is a line of a name and one value. Fewer names count here, since nginx has proxy_pass and PAM has auth.
	directive = regexp.MustCompile(`(?im)^[ \t]*(?P<name>[\w.-]*(?:password|passwd|passphrase|secret|token|key|auth_pass))[ \t]+` +
		`(?P<value>` + quoted + `|[^\s=:]\S*?);?[ \t\r]*$`)
	// phrase is such a line that reads as prose: "Token expired".
	phrase = regexp.MustCompile(`^\s*[A-Z][a-z]+ [A-Za-z][a-z]*[.!?]?\s*$`)

	// wellKnown matches private keys, and tokens that say what they are.
	wellKnown = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY-----((?:-?[^-])*)-----END|` +
		`\b((?:gh[pousr]_|github_pat_|glpat-|xox[abpr]-|sk_live_|AGE-SECRET-KEY-)[\w-]{10,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+)|` +
		`\bBearer ([\w.~+/=-]{8,})|hooks\.slack\.com/services/([\w/]+)|\w:([^\s:@/]+)@(?:tcp|unix)\(`)
)

const elementText = `\s*(?:<!\[CDATA\[)?(?P<value>[^<]+?)(?:\]\]>)?\s*</`

func passwordsInText(text string) []string {
	found := inURLs(text)
	for _, match := range wellKnown.FindAllStringSubmatch(text, -1) {
		found = append(found, strings.Fields(strings.Join(match[1:], ""))...)
	}
	if !strings.ContainsAny(text, " \t\n:=<(") {
		return found // Most fields are one word.
	}

	found = append(found, after(text, assignment, longFlag)...)
	found = append(found, inCommands(text)...)
	found = append(found, within(text, directive)...)
	found = append(found, after(text, ifHas(text, variable, "value"), ifHas(text, attribute, "value="), ifHas(text, call, "("),
		ifHas(text, header, "eader", "param", "Env", "ENV"), ifHas(text, netrc, "password"),
		ifHas(text, keyword, "requirepass", "masterauth", "PASSWORD", "IDENTIFIED"))...)
	if strings.Contains(text, "<") {
		found = append(found, within(text, element, entry, property, valueFirst)...)
	}
	return found
}

func inCommands(text string) []string {
	return after(text, ifHas(text, curlUser, "curl"), ifHas(text, mysqlPassword, "mysql", "mariadb"),
		ifHas(text, redisPassword, "-cli"), ifHas(text, loginPassword, "sshpass", " login"))
}

// ifHas returns nil for a pattern that cannot match, since a search for a word is far quicker than one for a pattern.
func ifHas(text string, pattern *regexp.Regexp, words ...string) *regexp.Regexp {
	if slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) }) {
		return pattern
	}
	return nil
}

// within returns the values that some patterns match together with a password's name.
func within(text string, patterns ...*regexp.Regexp) []string {
	var found []string
	for _, pattern := range patterns {
		for _, match := range pattern.FindAllStringSubmatch(text, -1) {
			if namesPassword(match[pattern.SubexpIndex("name")]) && !phrase.MatchString(match[0]) {
				found = append(found, unquoted(match[pattern.SubexpIndex("value")]))
			}
		}
	}
	return slices.DeleteFunc(found, notAPassword.MatchString)
}

// after returns the passwords that follow the matches of some patterns. It passes over a pattern that is nil.
func after(text string, patterns ...*regexp.Regexp) []string {
	var found []string
	for _, pattern := range patterns {
		if pattern == nil {
			continue
		}
		read := 0
		for _, at := range pattern.FindAllStringSubmatchIndex(text, -1) {
			if at[1] <= read {
				continue
			}
			values, length := leadOf(pattern, text, at).values(text[at[1]:])
			found = append(found, values...)
			read = at[1] + length
		}
	}
	return slices.DeleteFunc(found, notAPassword.MatchString)
}

func leadOf(pattern *regexp.Regexp, text string, at []int) lead {
	group := func(name string) (string, bool) {
		i := pattern.SubexpIndex(name)
		if i < 0 || at[2*i] < 0 {
			return "", false
		}
		return text[at[2*i]:at[2*i+1]], true
	}

	name, _ := group("name")
	indent, starts := group("starts")
	isFlag := strings.HasPrefix(name, "-") // Other flags may follow on its line.
	return lead{name: name, startsLine: starts && !isFlag, column: len(strings.TrimRight(indent, `"'`)), last: text[at[1]-1]}
}
