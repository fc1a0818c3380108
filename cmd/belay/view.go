package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"
)

// view is the rows at the foot of a terminal that are drawn again and again.
type view struct {
	out *os.File
	// escapes is unset under NO_COLOR, which leaves no escape code at all. The view is then one row.
	escapes bool
	// rows is what it shows now.
	rows []string
}

// draw shows some lines. Where it has one row only, they take turns, and turn says whose it is.
func (v *view) draw(lines []string, turn int) {
	columns, height, _ := term.GetSize(int(v.out.Fd())) // They are 0 if unknown.
	rows := wrap(lines, cmp.Or(max(columns, 0), 80)-1, cmp.Or(max(height, 0), 24)/2)
	if !v.escapes && len(rows) > 0 {
		rows = []string{rows[turn%len(rows)]}
	}
	if len(v.rows)+len(rows) > 0 {
		_, _ = v.out.WriteString(v.erasure() + strings.Join(rows, "\r\n") + "\r")
	}
	v.rows = rows
}

// erasure takes the cursor from the start of the last row to that of the first, and clears them all.
func (v *view) erasure() string {
	switch {
	case len(v.rows) == 0:
		return ""
	case !v.escapes:
		return strings.Repeat(" ", len([]rune(v.rows[0]))) + "\r"
	default:
		return strings.Repeat("\x1b[A", len(v.rows)-1) + "\x1b[J"
	}
}

// wrap breaks lines into rows, since a cause is at the end of its line, and counts the lines that find no room.
func wrap(lines []string, width, height int) []string {
	var rows []string
	for i, line := range lines {
		if len(rows) >= max(height, 1) {
			return append(rows, fmt.Sprintf("  and %d more", len(lines)-i))
		}

		const mostRows = 4
		for n, row := range slices.Collect(slices.Chunk([]rune(line), max(width, 1))) {
			if n < mostRows {
				rows = append(rows, string(row))
			}
		}
	}
	return rows
}
