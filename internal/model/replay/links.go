package replay

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/belay/belay/internal/model/checkpoint"
)

// The state has each input as a value, and says only on which resources it depends. A resource that is made again may get another
// ID, address or name. So a revision notes where such a value is in the inputs that depend on it, and an undo puts the new one
// there.

// Link is a value that a resource was assigned.
type Link struct {
	URN string `json:"urn"`
	// Path leads to it in the resource's outputs. It is empty for the ID.
	Path  []string `json:"path,omitempty"`
	Value any      `json:"value"`
}

// Registered is what the engine has answered for a resource.
type Registered struct {
	ID      string
	Outputs Properties
}

// Now returns what has taken the place of the link's value. One that is missing is not known in a preview, and else stays.
func (l Link) Now(answer Registered, isPreview bool) any {
	var now any = answer.ID
	if len(l.Path) > 0 {
		now = at(answer.Outputs, l.Path)
	}

	switch now.(type) {
	case string, float64:
		if now != "" {
			return now
		}
	}
	if isPreview {
		return Unknown
	}
	return l.Value
}

// FollowedInputs returns a copy of the inputs with the value that now gives in the place of each link's.
func (r Resource) FollowedInputs(now func(Link) any) Properties {
	inputs := Properties{}
	maps.Copy(inputs, r.Inputs)
	for name, links := range r.Links {
		if value, isSet := inputs[name]; isSet {
			inputs[name] = follow(value, links, now)
		}
	}
	return inputs
}

// FollowedOutputs does the same for the outputs.
func (r Resource) FollowedOutputs(now func(Link) any) Properties {
	outputs := Properties{}
	for name, value := range r.Outputs {
		outputs[name] = follow(value, r.OutputLinks, now)
	}
	return outputs
}

// follow takes links that have the longest value first, since one may hold another, as an ID does a name.
func follow(value any, links []Link, now func(Link) any) any {
	links = slices.DeleteFunc(slices.Clone(links), func(l Link) bool { return now(l) == l.Value })
	if len(links) == 0 {
		return value
	}

	return MapScalars(value, func(scalar any) any {
		if i := slices.IndexFunc(links, func(l Link) bool { return l.Value == scalar }); i >= 0 {
			return now(links[i])
		}
		text, isText := scalar.(string)
		if !isText {
			return scalar
		}

		if followed := followInText(text, links, now); followed != text {
			return followed
		}
		decoded := decodedOf(text)
		switch followed := followInText(decoded, links, now); followed {
		case decoded:
			return text
		case Unknown:
			return Unknown
		default:
			return base64.StdEncoding.EncodeToString([]byte(followed))
		}
	})
}

// followInText replaces no part twice, so that a new value is never taken for an old one.
func followInText(text string, links []Link, now func(Link) any) string {
	for i, link := range links {
		old, _ := link.Value.(string)
		start := indexOfWord(text, old)
		if start < 0 {
			continue
		}

		before := followInText(text[:start], links[i+1:], now)
		value := fmt.Sprint(now(link))
		after := followInText(text[start+len(old):], links[i:], now)
		if slices.Contains([]string{before, value, after}, Unknown) {
			return Unknown
		}
		return before + value + after
	}
	return text
}

// shortestPart is the length from which a value is looked for inside a text.
const shortestPart = 6

// indexOfWord returns -1 unless a word is in a text, and is no part of a longer one, as 10.0.0.1 is of 10.0.0.12.
func indexOfWord(text, word string) int {
	isTooShort := len(word) < shortestPart && text != word
	if isTooShort || word == "" {
		return -1
	}
	goesOn := func(i int) bool {
		isInside := i >= 0 && i < len(text)
		return isInside && unicode.In(rune(text[i]), unicode.Letter, unicode.Digit)
	}
	for from := 0; ; {
		i := strings.Index(text[from:], word)
		if i < 0 {
			return -1
		}
		if start := from + i; !goesOn(start-1) && !goesOn(start+len(word)) {
			return start
		}
		from += i + 1
	}
}

// decodedOf returns "" for a text that is not in base64, as a Secret's data is.
func decodedOf(text string) string {
	decoded, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return ""
	}
	return string(decoded)
}

// haystack is the texts and numbers of a value, ready to be searched.
type haystack struct {
	whole map[any]bool
	text  string
}

func haystackOf(value any) haystack {
	h := haystack{whole: map[any]bool{}}
	var texts []string
	for _, scalar := range scalars(value) {
		h.whole[scalar] = true
		if text, isText := scalar.(string); isText {
			h.whole[decodedOf(text)] = true
			texts = append(texts, text, decodedOf(text))
		}
	}
	h.text = strings.Join(texts, "\n")
	return h
}

func (h haystack) has(value any) bool {
	text, _ := value.(string)
	return h.whole[value] || indexOfWord(h.text, text) >= 0
}

// linker finds the links of resources that come in the state's order.
type linker struct {
	// assigned holds the values that could be linked to, and given those among each cloud resource's inputs, by URN.
	assigned map[string][]Link
	given    map[string]map[any]bool
	children map[string][]string
}

func newLinker() *linker {
	return &linker{assigned: map[string][]Link{}, given: map[string]map[any]bool{}, children: map[string][]string{}}
}

// add leaves out what is only read. An undo restores what was live, and not what that would give today.
func (l *linker) add(r Resource, outputs Properties) {
	l.children[r.Parent] = append(l.children[r.Parent], r.URN)
	if !r.IsManaged() {
		return
	}

	given := map[any]bool{"": true}
	for _, scalar := range scalars(r.Inputs) {
		given[scalar] = true
	}
	if r.Ref.IsCloud() {
		l.given[r.URN] = maps.Clone(given)
		delete(l.given[r.URN], "")
	}

	add := func(path []string, value any) {
		if !given[value] {
			given[value] = true
			l.assigned[r.URN] = append(l.assigned[r.URN], Link{URN: r.URN, Path: slices.Clone(path), Value: value})
		}
	}
	for path, value := range scalars(outputs) {
		isAssigned := looksAssigned(value) && !isBookkeeping(r, path)
		if value == r.DrawnName || isAssigned {
			add(path, value)
		}
	}
	if checkpoint.IsID(r.ID) {
		add(nil, r.ID)
	}
}

// looksAssigned is false for what an input is likely to have by chance, such as a count or a word.
func looksAssigned(value any) bool {
	if text, isText := value.(string); isText {
		if strings.ContainsFunc(text, unicode.IsDigit) {
			return len(text) >= shortestPart
		}
		return len(text) >= 16
	}
	number, _ := value.(float64)
	return number >= 10_000
}

func isBookkeeping(r Resource, path []string) bool {
	switch {
	case strings.HasPrefix(path[0], "__"):
		return true
	case r.Ref.IsRelease():
		return true // All of that follows from its inputs and its name.
	case !r.Ref.IsObject() || len(path) < 2:
		return false
	case path[0] == "metadata":
		return path[1] != "uid" && path[1] != "name"
	default:
		return path[0] == "status" && path[1] == "conditions"
	}
}

func (l *linker) linkInputs(r *Resource) {
	for _, name := range slices.Sorted(maps.Keys(r.PropertyDependencies)) {
		input := haystackOf(r.Inputs[name])
		for _, urn := range r.PropertyDependencies[name] {
			links := l.find(input, urn)
			if len(links) == 0 && l.isDerived(input, urn) {
				r.Derived = setOf(append(r.Derived, urn))
			}
			if len(links) == 0 {
				continue
			}
			if r.Links == nil {
				r.Links = map[string][]Link{}
			}
			r.Links[name] = longestFirst(append(r.Links[name], links...))
		}
	}
}

// linkOutputs has only the resources inside a component to go by, since outputs have no dependencies in the state.
func (l *linker) linkOutputs(r *Resource) {
	if len(r.Outputs) > 0 {
		r.OutputLinks = longestFirst(l.find(haystackOf(r.Outputs), r.URN))
	}
}

// find returns the values of a resource, and of those inside it, that something has.
func (l *linker) find(in haystack, urn string) (links []Link) {
	for _, link := range l.assigned[urn] {
		if in.has(link.Value) {
			links = append(links, link)
		}
	}
	for _, child := range l.children[urn] {
		links = append(links, l.find(in, child)...)
	}
	return links
}

// isDerived reports whether an input depends on a cloud's resource, and has not even one of that one's own inputs.
func (l *linker) isDerived(input haystack, urn string) bool {
	given, isInCloud := l.given[urn]
	return isInCloud && !slices.ContainsFunc(slices.Collect(maps.Keys(given)), input.has)
}

func longestFirst(links []Link) []Link {
	slices.SortStableFunc(links, func(a, b Link) int { return cmp.Compare(len(fmt.Sprint(b.Value)), len(fmt.Sprint(a.Value))) })
	return links
}
