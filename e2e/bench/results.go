package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// row is one tool's samples of one operation. It has none if it was left out.
type row struct {
	workload        workload
	tool, operation string
	samples         []sample
}

func (r *row) sorted() []sample {
	return slices.SortedFunc(slices.Values(r.samples), func(a, b sample) int { return cmp.Compare(a.wall, b.wall) })
}

func (r *row) median() time.Duration {
	s := r.sorted()
	return (s[(len(s)-1)/2].wall + s[len(s)/2].wall) / 2
}

func (r *row) memory() int64 {
	return slices.MaxFunc(r.samples, func(a, b sample) int { return cmp.Compare(a.memory, b.memory) }).memory
}

func (b *bench) find(workload, tool, operation string) *row {
	for _, r := range b.rows {
		if r.workload.name == workload && r.tool == tool && r.operation == operation {
			return r
		}
	}
	return nil
}

func ratio(a, b *row, of func(*row) float64) string {
	if a == nil || b == nil || len(a.samples) == 0 || len(b.samples) == 0 {
		return "not run"
	}
	return fmt.Sprintf("%.2f", of(a)/of(b))
}

func (b *bench) tables() string {
	var out strings.Builder
	wall, memory := func(r *row) float64 { return r.median().Seconds() }, func(r *row) float64 { return float64(r.memory()) }
	out.WriteString("| At " + headline + " | Pulumi's defaults / belay | belay / kubectl | " +
		"belay's time at 10,000 / at 1,000 | Its memory, likewise |\n" +
		"| --- | --- | --- | --- | --- |\n")
	for _, operation := range []string{drift, unchanged, first, changed} {
		ours, large := b.find(headline, "belay", operation), b.find("10,000 ConfigMaps", "belay", operation)
		fmt.Fprintf(&out, "| %s | %s | %s | %s | %s |\n", operation, ratio(b.find(headline, pulumiDefaults, operation), ours, wall),
			ratio(ours, b.find(headline, "kubectl", operation), wall), ratio(large, ours, wall), ratio(large, ours, memory))
	}
	for i, r := range b.rows {
		if i == 0 || r.workload != b.rows[i-1].workload {
			fmt.Fprintf(&out, "\n### %s\n\n", r.workload.name)
			out.WriteString("| Tool | Operation | Median, s | Spread, s | Runs | Peak memory, MB | API requests | Written, MB |\n" +
				"| --- | --- | --- | --- | --- | --- | --- | --- |\n")
		}
		if len(r.samples) == 0 {
			fmt.Fprintf(&out, "| %s | %s | left out | | | | | |\n", r.tool, r.operation)
			continue
		}
		s := r.sorted()
		fmt.Fprintf(&out, "| %s | %s | %.2f | %.2f to %.2f | %d | %d | %d | %.2f |\n", r.tool, r.operation, r.median().Seconds(),
			s[0].wall.Seconds(), s[len(s)-1].wall.Seconds(), len(s), r.memory()/1e6,
			s[len(s)/2].requests, float64(s[len(s)/2].written)/1e6)
	}
	return out.String()
}

// chart draws the headline case as bars, each operation on a scale of its own.
func (b *bench) chart() string {
	var bars strings.Builder
	y := 50
	for _, operation := range []string{drift, unchanged, changed, first} {
		rows := slices.DeleteFunc(slices.Clone(b.rows), func(r *row) bool {
			return r.workload.name != headline || r.operation != operation || len(r.samples) == 0
		})
		longest := 0.0
		for _, r := range rows {
			longest = math.Max(longest, r.median().Seconds())
		}
		fmt.Fprintf(&bars, "<text x=\"10\" y=\"%d\" font-weight=\"bold\">%s</text>\n", y, operation)
		for _, r := range rows {
			y += 20
			width, color := 480*r.median().Seconds()/longest, cmp.Or(map[string]string{"belay": "#1f6feb"}[r.tool], "#9aa4af")
			fmt.Fprintf(&bars, "<text x=\"20\" y=\"%d\">%s</text>"+
				"<rect x=\"140\" y=\"%d\" width=\"%.1f\" height=\"14\" fill=\"%s\"/>"+
				"<text x=\"%.1f\" y=\"%d\">%.1f s</text>\n",
				y, r.tool, y-12, width, color, 146+width, y, r.median().Seconds())
		}
		y += 30
	}
	return fmt.Sprintf(
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"700\" height=\"%d\" font-family=\"sans-serif\" font-size=\"13\">\n"+
			"<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n"+
			"<text x=\"10\" y=\"22\" font-size=\"15\">Median wall time at %s (shorter is better)</text>\n%s</svg>\n",
		y-10, headline, bars.String())
}
