package text

import (
	"bytes"
	"fmt"
	"regexp"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

// invisible matches what looks like a space, or like nothing, and is text to YAML. It comes with pasting from a web page.
const invisible = `[\x{A0}\x{1680}\x{2000}-\x{200D}\x{202F}\x{205F}\x{2060}\x{3000}\x{FEFF}]`

var (
	invisibleInKey    = regexp.MustCompile(`^-?(` + invisible + `)|(` + invisible + `)$`)
	invisibleInLayout = regexp.MustCompile(`(?m)^[ -]*(?:[\w./"'-]+: *)?(` + invisible + `)`)
	tabInIndentation  = regexp.MustCompile(`^ *\t\s*\S`)
)

func invisibleCause(space rune) string {
	return fmt.Sprintf("there is an invisible character (%U) that YAML does not take for a space; type a plain one there", space)
}

// BlameSpace returns the fault in a text that starts at the given line, or the invisible space that accounts for it.
func BlameSpace(fault *LineError, data []byte, start int) *LineError {
	at := invisibleInLayout.FindSubmatchIndex(data)
	if at == nil {
		return fault
	}
	space, _ := utf8.DecodeRune(data[at[2]:])
	line := start + bytes.Count(data[:at[2]], []byte("\n"))
	return &LineError{Line: line, Cause: fmt.Sprintf("%s (at line %d, %s)", invisibleCause(space), fault.Line, fault.Cause)}
}

// blameTab looks near the line that the parser names, which is often the one before.
func blameTab(fault *LineError, data []byte, start int) *LineError {
	number := start
	for line := range bytes.Lines(data) {
		isNear := number == fault.Line || number == fault.Line+1
		if isNear && tabInIndentation.Match(line) {
			return &LineError{Line: number, Cause: "there is a tab in the indentation, and YAML allows only spaces there"}
		}
		number++
	}
	return fault
}

// checkKeys finds a key that is indented with invisible spaces, which parses as a key of the level above.
func checkKeys(n *yaml.Node) error {
	for i, child := range n.Content {
		isKey := n.Kind == yaml.MappingNode && i%2 == 0
		isPlainKey := isKey && child.Style == 0
		if !isPlainKey {
			if err := checkKeys(child); err != nil {
				return err
			}
		} else if match := invisibleInKey.FindStringSubmatch(child.Value); match != nil {
			space, _ := utf8.DecodeRuneInString(match[1] + match[2])
			return &LineError{Line: child.Line, Cause: invisibleCause(space)}
		}
	}
	return nil
}
