package helm

import (
	"slices"
	"strings"
	"unicode"
)

// endLike gives each document the blank lines that end it in a deployed rendering. Helm 4 keeps those and Helm 3 does not, and in
// a block such as `|+` they are part of a value.
func (r *Rendering) endLike(deployed *Rendering) {
	files, earlier := r.Files(), deployed.Original().Files()
	for i, file := range files {
		at := slices.IndexFunc(earlier, func(other File) bool {
			return other.Name == file.Name && lastLine(other.Text) == lastLine(file.Text)
		})
		if at < 0 {
			continue
		}

		_, ending := cutEnding(earlier[at].Text)
		content, _ := cutEnding(file.Text)
		files[i].Text = content + ending
		earlier = slices.Delete(earlier, at, at+1)
	}
	r.Manifest = manifestOf(files)
}

func cutEnding(text string) (content, ending string) {
	content = strings.TrimRightFunc(text, unicode.IsSpace)
	return content, text[len(content):]
}

func lastLine(text string) string {
	content, _ := cutEnding(text)
	return content[strings.LastIndex(content, "\n")+1:]
}
