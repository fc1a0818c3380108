package text

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// nearestTo returns the candidate that is closest to word, or "" if there is none.
func nearestTo(word string, candidates []string) string {
	best, least := "", 0
	for _, candidate := range candidates {
		d := levenshtein.Distance(strings.ToLower(word), strings.ToLower(candidate), nil)
		if best == "" || d < least {
			best = candidate
			least = d
		}
	}
	return best
}

// DidYouMean returns a question to append to a message, or "" if no candidate is near enough to have been meant.
func DidYouMean(word string, candidates []string) string {
	lower := strings.ToLower(word)
	nearest := nearestTo(word, candidates)
	if nearest == "" || levenshtein.Distance(lower, strings.ToLower(nearest), nil) > min(max(2, len(word)/3), len(word)-1) {
		const shortest = 4
		i := slices.IndexFunc(candidates, func(candidate string) bool {
			other := strings.ToLower(candidate)
			startsAlike := strings.HasPrefix(other, lower) || strings.HasPrefix(lower, other)
			return startsAlike && min(len(lower), len(other)) >= shortest
		})
		if i < 0 {
			return ""
		}
		nearest = candidates[i]
	}
	return fmt.Sprintf("; did you mean %q?", nearest)
}

// Count returns "1 object" or "2 objects".
func Count(n int, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "y"):
		return fmt.Sprintf("%d %sies", n, strings.TrimSuffix(noun, "y"))
	default:
		return fmt.Sprintf("%d %ss", n, noun)
	}
}

// Bullets lists the first few items, each on an indented line of its own.
func Bullets[T any](items []T) string {
	const most = 20
	var b strings.Builder
	for _, item := range items[:min(len(items), most)] {
		b.WriteString("\n  - " + strings.ReplaceAll(fmt.Sprint(item), "\n", "\n    "))
	}
	if len(items) > most {
		fmt.Fprintf(&b, "\n  - and %d more", len(items)-most)
	}
	return b.String()
}

var shellSafe = regexp.MustCompile(`^[A-Za-z0-9_@%+=:,./-]+$`)

// ShellQuote makes s one word of a POSIX shell command.
func ShellQuote(s string) string {
	if shellSafe.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
