package report

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sergi/go-diff/diffmatchpatch"
)

const (
	// separators are where a line that is too long to read, such as a file of JSON, is compared piece by piece.
	separators = ",; "
	// contextPieces is how many lines or pieces stand on each side of a change.
	contextPieces = 2
)

var piece = regexp.MustCompile(`[^` + separators + `]*[` + separators + `]+\n?|[^` + separators + `]+`)

// diffLines returns each place in which two texts differ.
func diffLines(before, after string) []line {
	if before == after {
		return nil
	}

	var diff []line
	runs := compare(pieces(before), pieces(after))
	for i, r := range runs {
		if r.tone != "" {
			diff = append(diff, r.lines()...)
			continue
		}

		leading, trailing := min(i, 1)*contextPieces, min(len(runs)-1-i, 1)*contextPieces
		if len(r.pieces) <= leading+trailing {
			diff = append(diff, r.lines()...)
			continue
		}

		diff = append(diff, run{pieces: r.pieces[:leading]}.lines()...)
		if leading > 0 && trailing > 0 {
			diff = append(diff, line{Text: "  ..."})
		}
		diff = append(diff, run{pieces: r.pieces[len(r.pieces)-trailing:]}.lines()...)
	}

	bothExist := before != "" && after != ""
	if bothExist && strings.HasSuffix(before, "\n") != strings.HasSuffix(after, "\n") {
		diff = append(diff, line{Text: "  (only one of the two ends with a newline)"})
	}
	return diff
}

// run is pieces in a row that are all added, all removed, or all the same.
type run struct {
	tone   tone
	pieces []string
}

// lines wraps what is long, since a cut might hide the very change.
func (r run) lines() (shown []line) {
	mark := map[tone]string{added: "+ ", removed: "- ", "": "  "}[r.tone]
	for s := range strings.Lines(strings.Join(r.pieces, "")) {
		if r.tone != "" {
			s = unseen.ReplaceAllStringFunc(s, spell)
		}
		if s = strings.TrimSuffix(s, "\n"); s == "" {
			shown = append(shown, line{Text: mark, Tone: r.tone})
		}
		for part := range slices.Chunk([]rune(s), maxValue) {
			shown = append(shown, line{Text: mark + string(part), Tone: r.tone})
		}
	}
	return shown
}

// unseen is what two lines may differ in and look the same: spaces at the end, other spaces, and characters with no width.
var unseen = regexp.MustCompile(` +\n|[\p{Cf}\x{a0}\x{2000}-\x{200a}\x{202f}]`)

func spell(s string) string {
	if spaces, atEnd := strings.CutSuffix(s, "\n"); atEnd {
		return strings.Repeat(`\x20`, len(spaces))
	}
	return strings.Trim(strconv.QuoteToASCII(s), `"`)
}

// compare has a character stand for each distinct piece, since those are what the library compares.
func compare(old, next []string) []run {
	const firstCode = 0x10000 // There is no gap from here on.

	codes, known := map[string]rune{}, []string{}
	encode := func(pieces []string) []rune {
		text := make([]rune, len(pieces))
		for i, piece := range pieces {
			if codes[piece] == 0 {
				codes[piece] = firstCode + rune(len(known))
				known = append(known, piece)
			}
			text[i] = codes[piece]
		}
		return text
	}

	var runs []run
	for _, d := range diffmatchpatch.New().DiffMainRunes(encode(old), encode(next), false) {
		r := run{tone: map[diffmatchpatch.Operation]tone{diffmatchpatch.DiffInsert: added, diffmatchpatch.DiffDelete: removed}[d.Type]}
		for _, code := range d.Text {
			r.pieces = append(r.pieces, known[code-firstCode])
		}
		runs = append(runs, r)
	}
	return runs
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
