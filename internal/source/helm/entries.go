package helm

import (
	"regexp"
	"slices"
	"strings"
)

// A file of settings may list users or tenants, each with a password. One that is new must not get that of one that has left.

var (
	entryStart = regexp.MustCompile(`(?m)^[ \t]*(- |\[|\{)`)
	lineStart  = regexp.MustCompile(`(?m)^`)
)

// entryAt returns the item of a list or the section that has a place in a text, or with neither, the line.
func entryAt(text string, at int) string {
	starts := entryStart.FindAllStringIndex(text, -1)
	if len(starts) == 0 {
		starts = lineStart.FindAllStringIndex(text, -1)
	}

	from, to := 0, len(text)
	for _, start := range starts {
		if start[0] > at {
			to = start[0]
			break
		}
		from = start[0]
	}
	return text[from:to]
}

// inSameEntry returns those of some spans of a deployed text whose entries have a word of their own, such as a name, in
// common with the entry at a place in the new text. Where no such word tells the entries apart, it returns all.
func inSameEntry(field string, at int, deployed string, spans [][]int) [][]int {
	var entries []string
	for _, span := range spans {
		entries = append(entries, entryAt(deployed, span[0]))
	}
	distinct := slices.Compact(slices.Clone(entries))
	if len(distinct) < 2 {
		return spans
	}

	counts := map[string]int{}
	for _, w := range word.FindAllString(strings.Join(distinct, "\n"), -1) {
		counts[w]++
	}
	isNamedIn := func(text, entry string) bool {
		words := word.FindAllString(text, -1)
		isName := func(w string) bool { return counts[w] == 1 && slices.Contains(words, w) }
		return slices.ContainsFunc(word.FindAllString(entry, -1), isName)
	}
	if !slices.ContainsFunc(distinct, func(entry string) bool { return isNamedIn(field, entry) }) {
		return spans
	}

	var same [][]int
	for i, span := range spans {
		if isNamedIn(entryAt(field, at), entries[i]) {
			same = append(same, span)
		}
	}
	return same
}
