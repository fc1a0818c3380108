package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"gopkg.in/yaml.v3"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/orchestrator/result"
)

const (
	// maxValue is the most characters of one value or line, and maxInline those of a list or map that stays on its field's line.
	maxValue, maxInline = 300, 100
	// maxDiff is the most lines of one value's diff, and maxContent those of a new object where nothing else folds it.
	maxDiff, maxContent = 120, 12
)

func fieldLines(f result.Field, style Style) []line {
	switch {
	case f.Secret:
		return []line{{Text: f.Path + ": (secret value changed)" + remarks(f)}}
	case f.Old == nil && f.New == nil:
		return []line{{Text: f.Path + remarks(f)}}
	case !needsDiff(f.Old) && !needsDiff(f.New):
		before, after := value(f.Old), value(f.New)
		if !style.Full {
			before, after = shorten(before, after)
		}
		return []line{{Text: f.Path + ": " + before + " -> " + after + remarks(f), Edit: edit{f.Path, before, after, remarks(f)}}}
	}

	diff := diffLines(asText(decode(f.Old)), asText(decode(f.New)))
	if len(diff) == 0 {
		return []line{{Text: f.Path + ": (changed where it is masked)" + remarks(f)}}
	}
	if !style.Full && !style.foldable {
		diff = fold(diff, maxDiff)
	}
	return append([]line{{Text: f.Path + ":" + remarks(f)}}, diff...)
}

func needsDiff(raw json.RawMessage) bool {
	if s, isText := decode(raw).(string); isText {
		isLongList := len(s) > maxValue && strings.ContainsAny(s, separators)
		return strings.Contains(strings.TrimSuffix(s, "\n"), "\n") || isLongList
	}
	return len(raw) > maxInline
}

func remarks(f result.Field) (s string) {
	if f.ForcesReplace {
		s += " (forces replacement)"
	}
	isDeployer := object.StackOf(f.Manager) != "" || object.IsProvider(f.Manager)
	if f.Manager != "" && !isDeployer {
		s += " (by " + f.Manager
		if !f.Time.IsZero() {
			s += " at " + f.Time.Format(time.RFC3339)
		}
		s += ")"
	}
	return s
}

// contentLines shows a new object until it has been made, with its metadata last.
func contentLines(c result.Change, style Style) []line {
	fields, _ := decode(c.Object).(map[string]any)
	isUnfoldedHook := c.Hook != "" && !style.foldable
	routine := c.Result != "" || c.Kind == "CustomResourceDefinition" || isUnfoldedHook
	if routine && !style.Full {
		return nil
	}

	var content string
	metadata := fields["metadata"]
	if delete(fields, "metadata"); len(fields) > 0 {
		content = asText(fields)
	}
	if metadata != nil {
		content += asText(map[string]any{"metadata": metadata})
	}

	var shown []line
	for _, s := range lines(content) {
		shown = append(shown, line{Text: "+ " + clip(s, style), Tone: added})
	}
	if style.Full || style.foldable {
		return shown
	}
	return fold(shown, maxContent)
}

func fold(all []line, most int) []line {
	if len(all) <= most+1 {
		return all
	}
	return append(all[:most], line{Text: fmt.Sprintf("  ... %s; --full shows all", text.Count(len(all)-most, "more line"))})
}

func clip(s string, style Style) string {
	if runes := []rune(s); len(runes) > maxValue && !style.Full {
		return string(runes[:maxValue]) + "..."
	}
	return s
}

// decode returns nil for an absent value.
func decode(raw json.RawMessage) any {
	var v any
	_ = kjson.Unmarshal(raw, &v) // belay has encoded it.
	return v
}

// asText returns a string as it is, and any other value as YAML.
func asText(v any) string {
	if s, isText := v.(string); isText || v == nil {
		return s
	}

	var b strings.Builder
	encoder := yaml.NewEncoder(&b)
	encoder.SetIndent(2)
	_ = encoder.Encode(v) // It came from JSON.
	return b.String()
}

// value is JSON without the escapes that are only for HTML.
func value(raw json.RawMessage) string {
	var parsed any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	if decoder.UseNumber(); decoder.Decode(&parsed) != nil {
		return "(none)"
	}
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(parsed) // It has just been decoded.
	return strings.TrimSpace(b.String())
}

// shorten cuts two long values down to where they start to differ.
func shorten(before, after string) (string, string) {
	a, b := []rune(before), []rune(after)
	if len(a) <= maxValue && len(b) <= maxValue {
		return before, after
	}
	same := 0
	for same < len(a) && same < len(b) && a[same] == b[same] {
		same++
	}
	start := max(same-40, 0)
	cut := func(runes []rune) string {
		s := string(runes[start:min(start+maxValue, len(runes))])
		if start > 0 {
			s = "..." + s
		}
		if start+maxValue < len(runes) {
			s += "..."
		}
		return s
	}
	return cut(a), cut(b)
}
