package report

import (
	"regexp"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
)

const (
	// separators are where a line that is too long to read, such as a file of JSON, is compared piece by piece.
	separators = ",; "
	// contextPieces is how many lines or pieces stand on each side of a change.
	contextPieces = 2
)

var piece = regexp.MustCompile(`[^` + separators + `]*[` + separators + `]+\n?|[^` + separators + `]+`)

// diffLines returns each place in which two texts differ.
func diffLines(before, after string, style Style) []line {
	if before == after {
		return nil
	}

	var diff []line
	old, next := pieces(before), pieces(after)
	show := func(mark string, tone tone, parts []string) {
		if len(parts) == 0 {
			return
		}
		for s := range strings.SplitSeq(strings.TrimSuffix(strings.Join(parts, ""), "\n"), "\n") {
			diff = append(diff, line{Text: mark + " " + clip(s, style), Tone: tone})
		}
	}

	for i, hunk := range difflib.NewMatcher(old, next).GetGroupedOpCodes(contextPieces) {
		if i > 0 {
			diff = append(diff, line{Text: "  ..."})
		}
		for _, op := range hunk {
			if op.Tag == 'e' {
				show(" ", "", old[op.I1:op.I2])
			} else {
				show("-", removed, old[op.I1:op.I2])
				show("+", added, next[op.J1:op.J2])
			}
		}
	}

	if before != "" && after != "" && strings.HasSuffix(before, "\n") != strings.HasSuffix(after, "\n") {
		diff = append(diff, line{Text: "  (only one of the two ends with a newline)"})
	}
	return diff
}

// pieces splits a text so that joining gives it back.
func pieces(s string) []string {
	var all []string
	for line := range strings.Lines(s) {
		if len(line) > maxValue {
			all = append(all, piece.FindAllString(line, -1)...)
		} else {
			all = append(all, line)
		}
	}
	return all
}
