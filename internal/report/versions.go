package report

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/orchestrator/result"
)

func versionLines(images, charts []string) (lines []string) {
	for _, image := range images {
		lines = append(lines, "runs "+image)
	}
	for _, chart := range charts {
		lines = append(lines, "chart "+chart)
	}
	return lines
}

// mostColumns is the number of stacks that one table sets side by side.
const mostColumns = 6

// sideBySide returns tables with a row for each image and chart, and a column for each stack that has any.
func sideBySide(reports []*result.Report) []string {
	if len(reports) < 2 {
		return nil
	}
	stacks := slices.DeleteFunc(slices.Clone(reports), func(r *result.Report) bool { return len(r.LiveImages)+len(r.Charts) == 0 })

	var b strings.Builder
	for some := range slices.Chunk(stacks, mostColumns) {
		table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
		for _, cells := range versionRows(some) {
			for i := range cells {
				cells[i] = Plain(cells[i])
			}
			_, _ = fmt.Fprintln(table, strings.Join(cells, "\t")) // A strings.Builder does not fail.
		}
		_ = table.Flush()
		b.WriteString("\n")
	}
	return lines(b.String())
}

// chartVersion takes the first hyphen that a version follows, since that may have more of them.
var chartVersion = regexp.MustCompile(`^(.*?)-(v?\d+\.\d+.*|[^-]*)$`)

func versionRows(stacks []*result.Report) [][]string {
	heading := []string{"IMAGE OR CHART"}
	cells := map[string][]string{}
	add := func(column int, name, version string) {
		if cells[name] == nil {
			cells[name] = make([]string, len(stacks))
		}
		cells[name][column] = strings.TrimPrefix(cells[name][column]+", "+version, ", ")
	}

	for i, r := range stacks {
		heading = append(heading, r.Name)
		for _, image := range r.LiveImages {
			name := object.ImageName(image)
			_, version, _ := strings.Cut(longDigest.ReplaceAllString(image, "@$1"), name)
			add(i, name, cmp.Or(strings.TrimPrefix(version, ":"), "latest"))
		}
		for _, chart := range r.Charts {
			if match := chartVersion.FindStringSubmatch(chart); match != nil {
				add(i, "chart "+match[1], match[2])
			}
		}
	}

	rows := [][]string{heading}
	for _, name := range slices.Sorted(maps.Keys(cells)) {
		row := []string{name}
		for _, cell := range cells[name] {
			row = append(row, cmp.Or(cell, "-"))
		}
		rows = append(rows, row)
	}
	return rows
}
