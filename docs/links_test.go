package docs_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	codeBlock   = regexp.MustCompile("(?s)```.*?```")
	link        = regexp.MustCompile(`\]\(([^):]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w\- ]`)
)

func TestEachLinkLeadsToAFileAndItsHeading(t *testing.T) {
	manual, err := filepath.Glob("*.md")
	require.NoError(t, err)
	require.NotEmpty(t, manual)

	for _, page := range append(manual, "../README.md", "../CHANGELOG.md", "../SECURITY.md") {
		for _, match := range link.FindAllStringSubmatch(prose(t, page), -1) {
			file, anchor, _ := strings.Cut(match[1], "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}

			_, err := os.Stat(target)
			if assert.NoError(t, err, page) && anchor != "" {
				assert.Contains(t, anchors(t, target), anchor, "%s links to %s", page, match[1])
			}
		}
	}
}

func prose(t *testing.T, page string) string {
	content, err := os.ReadFile(page)
	require.NoError(t, err)
	return codeBlock.ReplaceAllString(string(content), "")
}

// anchors returns those that GitHub gives a page's headings.
func anchors(t *testing.T, page string) (all []string) {
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
		all = append(all, strings.ReplaceAll(words, " ", "-"))
	}
	return all
}
