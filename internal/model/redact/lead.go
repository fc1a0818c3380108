package redact

import (
	"regexp"
	"strings"
)

// shortestTelling is the length from which a password is masked even inside a word.
const shortestTelling = 8

// lead is what comes before a value in a text.
type lead struct {
	// name is "" where the syntax alone says that a password follows.
	name string
	// startsLine is set if the value may take the rest of the line, and the lines below that are indented past column.
	startsLine bool
	column     int
	// last is the character right before the value.
	last byte
}

var (
	// notAValue starts a reference or a map. A password may yet be named inside it.
	notAValue = regexp.MustCompile(`^(\$[({]|\{\{|\{\s*["']?[\w.-]+["']?\s*[:=]|` +
		`os\.(environ|getenv)|process\.env|(System\.)?getenv\()`)
	scheme   = regexp.MustCompile(`^(Bearer|Basic) `)
	inQuotes = regexp.MustCompile(`^(?:` + quoted + `)`)
	// bareValue ends at a space or a quote, or where another setting follows, as in a connection string.
	bareValue = regexp.MustCompile(`^([^\s"']+?)(?:[;,&][\w .-]+=|[\s"']|$)`)
	flowList  = regexp.MustCompile(`^\[([^\[\]{}]*)\]`)
	listItem  = regexp.MustCompile(quoted + `|[^\s,]+`)
	// blockHeader is what YAML has on the line of a key whose text is below it.
	blockHeader = regexp.MustCompile(`^[|>][\d+-]{0,2}$`)
	// plainBelow is a line of YAML that is no key, element or comment.
	plainBelow = regexp.MustCompile(`^[ \t]+[^\s#{\[-](?:[^\n:]|:\S)*(?:\n|$)`)
	comment    = regexp.MustCompile(`(^|\s)#.*`)
)

// values returns the passwords at the start of the text that follows a lead, and how much of that they take.
func (l lead) values(text string) (found []string, length int) {
	if l.name != "" && !namesPassword(l.name) {
		return l.listed(text)
	}

	skipped := len(scheme.FindString(text))
	text = text[skipped:]
	isNextFlag := strings.HasPrefix(text, "--") && l.last != '=' && !l.startsLine
	if isNextFlag || notAValue.MatchString(text) {
		return nil, 0
	}
	if value := inQuotes.FindString(text); value != "" {
		return []string{scheme.ReplaceAllString(unquoted(value), "")}, skipped + len(value)
	}

	if l.startsLine {
		found, length = l.restOfLine(text)
		return found, skipped + length
	}
	value := firstValue(text)
	return l.forms(strings.TrimRight(value, ";,}]")), skipped + len(value)
}

// forms adds to a short password the word that it makes with a -p, since it is masked only where it stands alone.
func (l lead) forms(value string) []string {
	joinsFlag := l.last == 'p' && len(value) < shortestTelling
	if joinsFlag && !notAPassword.MatchString(value) {
		return []string{value, "p" + value}
	}
	return []string{value}
}

// listed returns the elements of a list with a name like passwords.
func (l lead) listed(text string) (found []string, length int) {
	if !strings.HasPrefix(text, "[") || !namesPasswords(l.name) {
		return nil, 0
	}
	list := flowList.FindString(text)
	for _, item := range listItem.FindAllString(strings.Trim(list, "[]"), -1) {
		found = append(found, unquoted(item))
	}
	return found, len(list)
}

func (l lead) restOfLine(text string) (found []string, length int) {
	line, below, _ := strings.Cut(text, "\n")
	value := strings.TrimRight(comment.ReplaceAllString(line, ""), " \t\r;,\\")
	first := firstValue(value)

	isBelow := value == "" && l.last != '=' && plainBelow.MatchString(below)
	switch {
	case isBelow || blockHeader.MatchString(value):
		found, length = indented(below, l.column)
		return found, len(line) + length
	case value == "" && l.last == '=': // With no space before it, a # starts no comment.
		return []string{strings.TrimSpace(line)}, len(line)
	case notAPassword.MatchString(value):
		return nil, 0
	case l.last == '=' && notAPassword.MatchString(first): // A shell's variable for the command that follows.
		return nil, 0
	}

	found = []string{value}
	if len(first) >= shortestTelling {
		found = append(found, first) // It may be the whole password, and be repeated elsewhere.
	}
	return found, len(value)
}

// indented returns the lines at the start of a text that are indented past a column, and their length.
func indented(text string, column int) (lines []string, length int) {
	for line := range strings.Lines(text) {
		content := strings.TrimSpace(line)
		if content != "" && len(line)-len(strings.TrimLeft(line, " \t")) <= column {
			break
		}
		lines = append(lines, content)
		length += len(line)
	}
	return lines, length
}

func firstValue(text string) string {
	if match := bareValue.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

func unquoted(value string) string {
	if value != "" && inQuotes.FindString(value) == value {
		return value[1 : len(value)-1]
	}
	return value
}
