package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// row is the samples of one operation in one case: belay's, and those of its peer.
type row struct {
	name, operation, peer string
	ours, theirs          []sample
}

type results []*row

func (all *results) add(c benchCase, tool, operation string, s sample) {
	i := slices.IndexFunc(*all, func(r *row) bool { return r.name == c.name && r.operation == operation })
	if i < 0 {
		i = len(*all)
		*all = append(*all, &row{name: c.name, operation: operation})
	}

	if r := (*all)[i]; tool == "belay" {
		r.ours = append(r.ours, s)
	} else {
		r.peer = tool
		r.theirs = append(r.theirs, s)
	}
}

// spread is the sorted values of some samples.
type spread []float64

func spreadOf(samples []sample, value func(sample) float64) spread {
	var values spread
	for _, s := range samples {
		values = append(values, value(s))
	}
	slices.Sort(values)
	return values
}

func (s spread) median() float64 { return (s[(len(s)-1)/2] + s[len(s)/2]) / 2 }

func (s spread) String() string {
	return fmt.Sprintf("%.2f (%.2f to %.2f)", s.median(), s[0], s[len(s)-1])
}

func seconds(s sample) float64 { return s.wall.Seconds() }

func (r *row) ratio() float64 {
	return spreadOf(r.ours, seconds).median() / spreadOf(r.theirs, seconds).median()
}

func (r *row) label() string { return r.name + ": " + r.operation }

func (all results) compared() results {
	return slices.DeleteFunc(slices.Clone(all), func(r *row) bool { return len(r.theirs) == 0 })
}

func (all results) ratios() string {
	table := "| Work | belay, s | Peer | Peer, s | belay / peer |\n| --- | --- | --- | --- | --- |\n"
	for _, r := range all.compared() {
		table += fmt.Sprintf("| %s | %s | %s | %s | %.2f |\n",
			r.label(), spreadOf(r.ours, seconds), r.peer, spreadOf(r.theirs, seconds), r.ratio())
	}
	return table
}

// costs has belay's own figures, which show how they grow.
func (all results) costs() string {
	table := "| Work | Wall, s | CPU, s | Memory, MB | Requests |\n| --- | --- | --- | --- | --- |\n"
	for _, r := range all {
		median := func(value func(sample) float64) float64 { return spreadOf(r.ours, value).median() }
		table += fmt.Sprintf("| %s: %s | %.2f | %.2f | %.0f | %.0f |\n", r.name, r.operation,
			median(seconds), median(func(s sample) float64 { return s.cpu.Seconds() }),
			median(func(s sample) float64 { return float64(s.memory) / 1e6 }),
			median(func(s sample) float64 { return float64(s.requests) }))
	}
	return table
}

// chart draws each ratio as a bar from the line of equal time, on a logarithmic scale.
func (all results) chart() string {
	const equal, perDoubling = 680.0, 50.0
	var bars strings.Builder
	y := 40
	for _, r := range all.compared() {
		y += 20
		end, color := equal+perDoubling*math.Log2(r.ratio()), "#1f6feb"
		if r.ratio() > 1 {
			color = "#bc4c00"
		}
		fmt.Fprintf(&bars, `<text x="10" y="%d">%s (%s)</text><rect x="%.1f" y="%d" width="%.1f" height="14" fill="%s"/>`+
			`<text x="%.1f" y="%[1]d">%.2[9]f</text>`+"\n",
			y, r.label(), r.peer, min(end, equal), y-12, math.Abs(end-equal), color, max(end, equal)+6, r.ratio())
	}

	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="900" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="white"/>
<text x="10" y="22" font-size="15">belay's time as a multiple of the peer's. Left of the line, belay is faster.</text>
<line x1="%.0f" x2="%.0[2]f" y1="40" y2="%d" stroke="black"/>
%s</svg>
`, y+20, equal, y+10, bars.String())
}
