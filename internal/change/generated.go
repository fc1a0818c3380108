package change

import (
	"regexp"

	"github.com/belay/belay/internal/object"
)

var (
	// kustomizeHash has the letters that kustomize puts in a hash, which no word is made of.
	kustomizeHash = regexp.MustCompile(`-[24-9bcdfghkmt]{10}$`)
	// chartHash is a digest as templates cut it. An ID looks the same.
	chartHash = regexp.MustCompile(`-[0-9a-f]{7,64}$`)
)

// stem returns a ConfigMap or Secret without the hash in its name, or the zero Ref.
func stem(ref object.Ref, hash *regexp.Regexp) object.Ref {
	if !ref.IsSecret() && !ref.Is("", "ConfigMap") || !hash.MatchString(ref.Name) {
		return object.Ref{}
	}
	ref.Name = hash.ReplaceAllString(ref.Name, "")
	return ref
}

// spareSuperseded takes out of the budget each ConfigMap or Secret that gives way to one with another hash in its name. Where
// the hash might be an ID, each new object stands for only one that goes, so that a list which has shrunk still counts.
func (s Set) spareSuperseded() {
	generated, arriving := map[object.Ref]bool{}, map[object.Ref]int{}
	for ref := range s.Declared {
		generated[stem(ref, kustomizeHash)] = true
	}
	for _, c := range s.Changes {
		if c.Op == Create {
			arriving[stem(c.Ref, chartHash)]++
		}
	}
	delete(generated, object.Ref{})
	delete(arriving, object.Ref{})

	for _, c := range s.Changes {
		switch name := stem(c.Ref, chartHash); {
		case c.Op != Delete:
		case generated[stem(c.Ref, kustomizeHash)]:
			c.Uncounted, c.Note = true, "superseded"
		case arriving[name] > 0:
			arriving[name]--
			c.Uncounted, c.Note = true, "superseded"
		}
	}
}
