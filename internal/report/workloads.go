package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/orchestrator/result"
)

// workloadLines sums up each workload that changes. Those that go whole come first.
func workloadLines(r *result.Report, style Style) []string {
	byWorkload := map[string][]result.Change{}
	for _, c := range r.Changes {
		if c.Workload != "" && r.Command != "drift" {
			byWorkload[c.Workload] = append(byWorkload[c.Workload], c)
		}
	}

	var going, staying []string
	for _, name := range slices.Sorted(maps.Keys(byWorkload)) {
		changes := byWorkload[name]
		parts := []string{chartOf(changes), imagesOf(changes, style), countsOf(changes), hooksOf(changes)}
		summary := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")

		if slices.Contains(r.RemovedWorkloads, name) {
			going = append(going, Plain(name+": the whole workload goes; "+summary))
		} else {
			staying = append(staying, Plain(name+": "+summary))
		}
	}
	return append(going, staying...)
}

func chartOf(changes []result.Change) string {
	for _, c := range changes {
		switch chart := c.Chart; {
		case chart == nil:
		case chart.From == "" || chart.To == "" || chart.From == chart.To:
			return "chart " + chart.Name + " " + cmp.Or(chart.To, chart.From)
		default:
			return "chart " + chart.Name + " " + chart.From + " -> " + chart.To
		}
	}
	return ""
}

func countsOf(changes []result.Change) string {
	var parts []string
	for _, op := range []result.Op{result.Delete, result.Replace, result.Create, result.Adopt, result.Update, result.Drop} {
		if n := count(changes, func(c result.Change) bool { return c.Op == op && c.Hook == "" && c.Chart == nil }); n > 0 {
			parts = append(parts, fmt.Sprint(op, " ", n))
		}
	}
	if n := count(changes, func(c result.Change) bool { return c.Restarts }); n > 0 {
		parts = append(parts, fmt.Sprint("restart ", n))
	}
	return strings.Join(parts, ", ")
}

func count(changes []result.Change, counts func(result.Change) bool) (n int) {
	for _, c := range changes {
		if counts(c) {
			n++
		}
	}
	return n
}

// hooksOf names the hooks that run something, and counts those that only serve them.
func hooksOf(changes []result.Change) string {
	var hooks []string
	for _, c := range changes {
		runs := c.Kind == "Job" || c.Kind == "Pod"
		if c.Hook != "" && runs {
			hooks = append(hooks, c.Name+" ("+strings.Join(append([]string{c.Hook}, imagesIn("", c.Object)...), " ")+")")
		}
	}

	switch all := count(changes, func(c result.Change) bool { return c.Hook != "" }); {
	case all == 0:
		return ""
	case len(hooks) == 0:
		return text.Count(all, "hook")
	case all > len(hooks):
		return fmt.Sprintf("hooks %s and %d more", strings.Join(hooks, ", "), all-len(hooks))
	default:
		return "hooks " + strings.Join(hooks, ", ")
	}
}

func imagesOf(changes []result.Change, style Style) string {
	var images []string
	for _, c := range changes {
		if c.Hook != "" || c.Kind == "CustomResourceDefinition" || c.Kind == "ConfigMap" {
			continue
		}
		images = append(images, imagesIn("", c.Object)...)
		for _, f := range c.Fields {
			images = append(images, imageChanges(imagesIn(f.Path, f.Old), imagesIn(f.Path, f.New))...)
		}
	}

	slices.Sort(images)
	switch images = slices.Compact(images); {
	case len(images) == 0:
		return ""
	case style.Full:
		return "images " + strings.Join(images, ", ")
	default:
		return "images " + some(images, 8)
	}
}

// imageChanges leaves the registry and folder out of a pair that has them in common.
func imageChanges(before, after []string) []string {
	if len(before) != 1 || len(after) != 1 || before[0] == after[0] {
		return slices.DeleteFunc(after, func(image string) bool { return slices.Contains(before, image) })
	}
	if path.Dir(before[0]) == path.Dir(after[0]) {
		return []string{path.Base(before[0]) + " -> " + path.Base(after[0])}
	}
	return []string{before[0] + " -> " + after[0]}
}

// imagesIn returns the image references in the value of a field.
func imagesIn(field string, raw json.RawMessage) []string {
	var images []string
	var walk func(v any, isImage bool)
	walk = func(v any, isImage bool) {
		switch v := v.(type) {
		case string:
			if isImage {
				images = append(images, v)
			}
		case []any:
			for _, element := range v {
				walk(element, false)
			}
		case map[string]any:
			for _, name := range slices.Sorted(maps.Keys(v)) {
				walk(v[name], name == "image")
			}
		}
	}

	walk(decode(raw), strings.HasSuffix(field, ".image"))
	return images
}
