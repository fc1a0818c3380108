package helm

import (
	"encoding/json"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
)

// uneditedFile is where a record's chart has the Unedited of its manifest. Helm itself never reads it.
const uneditedFile = ".belay/unedited.json"

// Unedited is what a chart rendered before patches and images, where that differs. With it, values that the chart drew at
// random outlast a change of those.
type Unedited struct {
	// Documents has texts by their place in the manifest.
	Documents map[int]string `json:"documents,omitempty"`
	Hooks     []Hook         `json:"hooks,omitempty"`
}

// Edit returns what is to take the place of a document. That is empty if its object is to go.
type Edit func(File) (string, error)

// Edited returns a copy of a rendering that has had no edits yet, with one made to each document and hook.
func (r *Rendering) Edited(edit Edit) (*Rendering, error) {
	out, unedited, files := *r, Unedited{Documents: map[int]string{}}, r.Files()
	for i, file := range files {
		text, err := edit(file)
		if err != nil {
			return nil, err
		}
		if text != file.Text {
			unedited.Documents[i] = file.Text
			files[i].Text = text
		}
	}

	out.Hooks = nil
	for _, hook := range r.Hooks {
		text, err := edit(hook.File())
		if err != nil && !hook.IsTest() {
			return nil, err
		}
		if err == nil && text != hook.File().Text {
			unedited.Hooks = r.Hooks
			hook.Manifest = strings.TrimSuffix(text, "\n")
		}
		if hook.Manifest != "" {
			out.Hooks = append(out.Hooks, hook)
		}
	}

	if len(unedited.Documents)+len(unedited.Hooks) > 0 {
		out.Manifest = manifestOf(files)
		out.Unedited = &unedited
	}
	return &out, nil
}

// Original returns the rendering as it was before any edit.
func (r *Rendering) Original() *Rendering {
	if r == nil || r.Unedited == nil {
		return r
	}

	out, files := *r, r.Files()
	for i := range files {
		if text, edited := r.Unedited.Documents[i]; edited {
			files[i].Text = text
		}
	}
	if r.Unedited.Hooks != nil {
		out.Hooks = r.Unedited.Hooks
	}
	out.Manifest = manifestOf(files)
	out.Unedited = nil
	return &out
}

// manifestOf is the reverse of Files.
func manifestOf(files []File) string {
	var manifest strings.Builder
	for _, file := range files {
		manifest.WriteString(sourceHeading + file.Name + "\n" + strings.TrimSuffix(file.Text, "\n") + "\n")
	}
	return manifest.String()
}

// forRecord returns the chart with what the record needs to give a rendering back as it was before its edits.
func (c *Chart) forRecord(unedited *Unedited) *chart.Chart {
	out := *c.loaded
	out.Files = slices.DeleteFunc(slices.Clone(out.Files), func(f *chart.File) bool { return f.Name == uneditedFile })
	if unedited != nil {
		data, _ := json.Marshal(unedited) // It holds only strings and numbers.
		out.Files = append(out.Files, &chart.File{Name: uneditedFile, Data: data})
	}
	return &out
}

func uneditedIn(recorded *chart.Chart) (unedited *Unedited) {
	if recorded == nil {
		return nil
	}
	for _, file := range recorded.Files {
		if file.Name == uneditedFile && json.Unmarshal(file.Data, &unedited) != nil {
			return nil
		}
	}
	return unedited
}
