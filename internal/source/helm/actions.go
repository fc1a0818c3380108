package helm

import (
	"slices"
	"strconv"
	"strings"
)

// action is the words between a template's {{ and }}, with all that parts them. Joined, they are its text again.
type action []string

// rewriteActions returns a template with each action as edit gives it. Comments, and what does not parse, stay as they are.
func rewriteActions(template string, edit func(action) string) string {
	var out strings.Builder
	for {
		text, rest, found := strings.Cut(template, "{{")
		out.WriteString(text)
		if !found {
			return out.String()
		}

		if isComment(rest) {
			comment, after, _ := strings.Cut(rest, "*/")
			template = after
			out.WriteString("{{" + rest[:min(len(comment)+len("*/"), len(rest))])
			continue
		}
		words, after, isWhole := lexAction(rest)
		if !isWhole {
			return out.String() + "{{" + rest
		}
		out.WriteString(edit(words))
		template = after
	}
}

func isComment(inside string) bool {
	if strings.HasPrefix(inside, "-") {
		inside = strings.TrimLeft(inside[1:], spaces)
	}
	return strings.HasPrefix(inside, "/*")
}

const (
	spaces = " \t\r\n"
	quotes = "\"'`"
)

// lexAction reads up to the }} that ends an action.
func lexAction(text string) (words action, after string, isWhole bool) {
	for text != "" {
		if after, ends := strings.CutPrefix(text, "}}"); ends {
			return words, after, true
		}

		length := strings.IndexAny(text, spaces+quotes+"()|}=")
		if strings.ContainsRune(quotes, rune(text[0])) {
			literal, _ := strconv.QuotedPrefix(text) // Without one, Helm says what is wrong.
			length = len(literal)
		} else if length == 0 {
			length = 1
		}
		if length <= 0 {
			break
		}
		words = append(words, text[:length])
		text = text[length:]
	}
	return nil, "", false
}

func (a action) String() string { return "{{" + strings.Join(a, "") + "}}" }

func isSpace(word string) bool { return strings.Trim(word, spaces) == "" }

func (a action) trimsBefore() bool { return len(a) > 1 && a[0] == "-" && isSpace(a[1]) }

func (a action) trimsAfter() bool { return len(a) > 1 && a[len(a)-1] == "-" && isSpace(a[len(a)-2]) }

// between puts other actions around one, and has them trim the same space. Each is without its outer braces, or "".
func (a action) between(before, after string) string {
	text := a.String()
	switch {
	case before == "":
	case a.trimsBefore():
		text = "{{- " + before + "}}" + text
	default:
		text = "{{" + before + "}}" + text
	}

	switch {
	case after == "":
		return text
	case a.trimsAfter():
		return text + "{{" + after + " -}}"
	default:
		return text + "{{" + after + "}}"
	}
}

// reassigned returns the variable of an action such as $a = 1, or "".
func (a action) reassigned() string {
	if a.trimsBefore() {
		a = a[1:]
	}
	words := slices.DeleteFunc(slices.Clone(a), isSpace)
	if len(words) < 2 || words[1] != "=" {
		return ""
	}
	isDeclared := strings.HasSuffix(words[0], ":")
	if isDeclared || !strings.HasPrefix(words[0], "$") {
		return ""
	}
	return words[0]
}

// operandAfter returns the bounds of the operand that follows a word. They are the same if there is none.
func (a action) operandAfter(i int) (from, to int) {
	if a.trimsAfter() {
		a = a[:len(a)-1]
	}
	for from = i + 1; from < len(a) && isSpace(a[from]); {
		from++
	}

	depth := 0
	for to = from; to < len(a); to++ {
		word := a[to]
		parts := isSpace(word) || word == "|" || word == ")"
		switch {
		case parts && depth == 0:
			return from, to
		case word == "(":
			depth++
		case word == ")":
			depth--
		}
	}
	return from, to
}
