package helm

import (
	"cmp"
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
)

// These functions find, in the deployed value of a field, what stands in the place of a text that has just been drawn.

// shortestDraw is the length from which a drawn text is in no field by chance.
const shortestDraw = 4

// encodings bounds how often a field is taken for base64.
const encodings = 3

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func decode(text string) (string, bool) {
	plain, err := base64.StdEncoding.DecodeString(text)
	return string(plain), err == nil && text != ""
}

// match is a text that may be the deployed counterpart of a drawn one. score is how much of what surrounds the two agrees.
type match struct {
	text  string
	score int
}

// locate reports whether a field holds a drawn text, and returns what the deployed field may have in its place, best first.
func locate(drawn, field, deployed string) (matches []match, holds bool) {
	if len(drawn) < shortestDraw {
		return nil, false
	}

	for range encodings {
		if strings.Contains(field, drawn) {
			return counterparts(drawn, field, deployed), true
		}
		if plain, isEncoded := decode(field); isEncoded {
			field = plain
			if inner, wasEncoded := decode(deployed); wasEncoded {
				deployed = inner
			}
			continue
		}
		break
	}

	for _, form := range []string{strings.ToLower(drawn), strings.ToUpper(drawn)} {
		if strings.Contains(field, form) {
			return counterparts(form, field, deployed), true
		}
	}
	if !strings.Contains(field, encode(drawn)) {
		return nil, false
	}
	for _, m := range counterparts(encode(drawn), field, deployed) {
		if plain, isEncoded := decode(m.text); isEncoded {
			matches = append(matches, match{plain, m.score})
		}
	}
	return matches, true
}

// isWhole reports whether a field is a drawn text and nothing else.
func isWhole(drawn, field string) bool {
	for range encodings {
		if field == drawn {
			return true
		}
		field, _ = decode(field)
	}
	return false
}

// wholeField outranks any match by context.
const wholeField = 1 << 30

func counterparts(drawn, field, deployed string) []match {
	if deployed == "" {
		return nil
	}
	if drawn == field {
		return []match{{deployed, wholeField}}
	}

	before, after, _ := strings.Cut(field, drawn)
	spans := spansLike(drawn, before, after, deployed)
	if len(spans) == 0 {
		spans = spansInLine(before, after, deployed)
	}

	// What both have is the template's own.
	spans = slices.DeleteFunc(spans, func(span []int) bool { return strings.Contains(field, deployed[span[0]:span[1]]) })

	var matches []match
	for _, span := range inSameEntry(field, len(before), deployed, spans) {
		score := commonSuffix(before, deployed[:span[0]]) + commonPrefix(after, deployed[span[1]:])
		matches = append(matches, match{deployed[span[0]:span[1]], score})
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(b.score, a.score) })
	return matches
}

var (
	pemBlock     = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]+-----\n.*?-----END [A-Z ]+-----\n`)
	alphanumeric = regexp.MustCompile(`^[A-Za-z0-9]+$`)
)

// spansLike finds the texts of the same shape as a drawn one: PEM blocks of its type, or else texts of its length and alphabet
// between the same two characters.
func spansLike(drawn, before, after, deployed string) [][]int {
	if heading, _, isPEM := strings.Cut(drawn, "-----\n"); isPEM {
		return slices.DeleteFunc(pemBlock.FindAllStringIndex(deployed, -1), func(span []int) bool {
			return !strings.HasPrefix(deployed[span[0]:], heading)
		})
	}

	var spans [][]int
	for start := 0; start+len(drawn) <= len(deployed); start++ {
		end := start + len(drawn)
		if lastByte(deployed[:start]) != lastByte(before) || firstByte(deployed[end:]) != firstByte(after) {
			continue
		}
		text := deployed[start:end]
		if !strings.Contains(text, "\n") && alphanumeric.MatchString(text) == alphanumeric.MatchString(drawn) {
			spans = append(spans, []int{start, end})
		}
	}
	return spans
}

// spansInLine finds a text of any shape, in a line that is otherwise the same.
func spansInLine(before, after, deployed string) [][]int {
	before = before[strings.LastIndex(before, "\n")+1:]
	after, _, _ = strings.Cut(after, "\n")
	if strings.TrimSpace(before+after) == "" {
		return nil
	}

	var spans [][]int
	start := 0
	for line := range strings.SplitSeq(deployed, "\n") {
		surrounds := strings.HasPrefix(line, before) && strings.HasSuffix(line, after)
		if surrounds && len(line) > len(before)+len(after) {
			spans = append(spans, []int{start + len(before), start + len(line) - len(after)})
		}
		start += len(line) + 1
	}
	return spans
}

func firstByte(text string) string { return text[:min(len(text), 1)] }

func lastByte(text string) string { return text[max(len(text)-1, 0):] }

func commonPrefix(a, b string) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func commonSuffix(a, b string) int {
	n := 0
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}
