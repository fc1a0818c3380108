package report

import (
	"regexp"
	"strings"

	"github.com/belay/belay/orchestrator/result"
)

// objectName matches Kind/[namespace/]name in a message.
var objectName = regexp.MustCompile(`\b[A-Z][A-Za-z0-9.]*/[\w./:@-]*\w`)

// warningsOf says once what several warnings say of one object each.
func warningsOf(r *result.Report, style Style) []string {
	var shown []string
	others := map[int][]string{}
	places := map[string]int{}
	for _, warning := range r.Warnings {
		if style.Shown.has(r, warning) {
			continue
		}

		shape := warning
		names := objectName.FindAllString(warning, -1)
		if len(names) == 1 {
			shape = objectName.ReplaceAllString(warning, "\x00")
		}
		if place, isRepeat := places[shape]; isRepeat && len(names) == 1 {
			others[place] = append(others[place], names[0])
			continue
		}
		places[shape] = len(shown)
		shown = append(shown, warning)
	}

	for place, names := range others {
		shown[place] += "\nThe same for " + listed(names, style) + "."
	}
	return shown
}

// blamed returns the objects that a report's error is about. Any further one in a line is only what that one leads to.
func blamed(r *result.Report) map[string]bool {
	names := map[string]bool{}
	if r.Error != nil {
		for line := range strings.Lines(r.Error.Message) {
			names[objectName.FindString(line)] = true
		}
	}
	return names
}

// Shown is what a terminal has had already, before a question. The nil value has nothing.
type Shown map[string]bool

// Add takes in a report's changes and warnings.
func (s Shown) Add(r *result.Report) {
	for _, c := range r.Changes {
		s[r.Name+"\n"+identityOf(c)] = true
	}
	for _, warning := range r.Warnings {
		s[r.Name+"\n"+warning] = true
	}
}

func (s Shown) has(r *result.Report, what string) bool { return s[r.Name+"\n"+what] }

// hasChange is false of a change that has not gone as it was shown.
func (s Shown) hasChange(r *result.Report, c result.Change) bool {
	hasGoneWrong := c.Result == result.ResultFailed || c.Result == result.ResultSkipped
	return !hasGoneWrong && s.has(r, identityOf(c))
}

func identityOf(c result.Change) string {
	return string(c.Op) + " " + refOf(c).String() + " " + c.Cluster
}
