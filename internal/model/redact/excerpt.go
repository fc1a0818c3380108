package redact

import "strings"

const (
	// ExcerptLines is how much of a log is shown, and excerptWidth how much of one line.
	ExcerptLines = 15
	excerptWidth = 400
)

// Excerpt returns the end of a log. It masks that before it cuts its lines, since half of a secret would not be recognised.
func Excerpt(log string, secrets []string) []string {
	var mask Redactor
	mask.Add(Printed(secrets)...)

	lines := strings.Split(strings.TrimRight(mask.Redact(strings.ToValidUTF8(log, "?")), "\r\n"), "\n")
	lines = lines[max(len(lines)-ExcerptLines, 0):]
	for i, line := range lines {
		line = strings.TrimRight(line, "\r")
		if len(line) > excerptWidth {
			// A cut at a space leaves whole the secrets that only the run as a whole knows of.
			line = line[:strings.LastIndexAny(line[:excerptWidth], " \t,")+1] + "(cut short)"
		}
		lines[i] = "| " + line
	}
	return lines
}
