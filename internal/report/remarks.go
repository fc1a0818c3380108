package report

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/orchestrator/result"
)

func chartOf(changes []result.Change) string {
	for _, c := range changes {
		switch chart := c.Chart; {
		case chart == nil:
		case chart.From == "", chart.To == "", chart.From == chart.To:
			return "chart " + chart.Name + " " + cmp.Or(chart.To, chart.From)
		default:
			return "chart " + chart.Name + " " + chart.From + " -> " + chart.To
		}
	}
	return ""
}

// mostNamed is the number of images or hooks that a workload's row names.
const mostNamed = 3

func listed(names []string, style Style) string {
	if style.Full {
		return strings.Join(names, ", ")
	}
	return some(names, mostNamed)
}

// hooksOf names the hooks that run something.
func hooksOf(changes []result.Change, style Style) string {
	var hooks []string
	for _, c := range changes {
		runs := c.Kind == "Job" || c.Kind == "Pod"
		if c.Hook != "" && runs {
			images := imageChanges(nil, imagesIn("", c.Object), style)
			hooks = append(hooks, c.Name+" ("+strings.Join(append([]string{c.Hook}, images...), " ")+")")
		}
	}
	if len(hooks) == 0 {
		return ""
	}
	return "runs " + listed(hooks, style)
}

func imagesOf(changes []result.Change, style Style) string {
	var images []string
	for _, c := range changes {
		onlyQuotesImages := c.Kind == "CustomResourceDefinition" || c.Kind == "ConfigMap"
		if c.Hook != "" || onlyQuotesImages {
			continue
		}
		images = append(images, imageChanges(nil, imagesIn("", c.Object), style)...)
		for _, f := range c.Fields {
			images = append(images, imageChanges(imagesIn(f.Path, f.Old), imagesIn(f.Path, f.New), style)...)
		}
	}
	slices.Sort(images)
	return listed(slices.Compact(images), style)
}

// imageChanges words the images that come, or one that takes the place of another.
func imageChanges(before, after []string, style Style) (changes []string) {
	isPair := len(before) == 1 && len(after) == 1
	if isPair && before[0] != after[0] {
		return []string{imageChange(before[0], after[0], style)}
	}

	for _, image := range after {
		switch {
		case slices.Contains(before, image):
		case style.Full:
			changes = append(changes, image)
		default:
			changes = append(changes, path.Base(withoutDigest(image)))
		}
	}
	return changes
}

// imageChange leaves out as much as it can of two images, and never what tells them apart.
func imageChange(from, to string, style Style) string {
	if style.Full {
		return from + " -> " + to
	}

	shorten := withoutDigest
	if withoutDigest(from) == withoutDigest(to) {
		shorten = func(image string) string { return longDigest.ReplaceAllString(image, "@$1") }
	}
	if path.Dir(from) == path.Dir(to) {
		return path.Base(shorten(from)) + " -> " + path.Base(shorten(to))
	}
	return shorten(from) + " -> " + shorten(to)
}

// withoutDigest leaves the start of one that is all that an image has.
func withoutDigest(image string) string {
	tagged, _, _ := strings.Cut(image, "@")
	if strings.Contains(path.Base(tagged), ":") {
		return tagged
	}
	return longDigest.ReplaceAllString(image, "@$1")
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

// notesOf returns what the charts that a run has installed have to say.
func notesOf(r *result.Report) (all []string) {
	for _, c := range r.Changes {
		isInstalled := c.Chart != nil && c.Result == result.ResultApplied && !r.Undone
		if isInstalled && c.Chart.Notes != "" {
			all = append(all, Plain("notes of the chart "+c.Chart.Name+", in "+groupOf(c)+":"))
			all = append(all, lines(plainLines(c.Chart.Notes, "  "))...)
		}
	}
	return all
}
