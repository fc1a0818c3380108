package render

import (
	"regexp"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/belay/belay/internal/model/object"
)

// sieve rules out most objects that a patch does not select, at a small part of what it costs to ask kustomize. It lets through
// all that it cannot judge.
type sieve struct {
	name, kind          func(string) bool
	labels, annotations labels.Selector
}

func sieveOf(target *types.Selector) sieve {
	return sieve{name: matcherOf(target.Name), kind: matcherOf(target.Kind),
		labels: selecting(target.LabelSelector), annotations: selecting(target.AnnotationSelector)}
}

func matcherOf(pattern string) func(string) bool {
	unanchored, err := regexp.Compile(pattern)
	whole, wholeErr := regexp.Compile("^(?:" + pattern + ")$")
	isMalformed := err != nil || wholeErr != nil
	if pattern == "" || isMalformed {
		return func(string) bool { return true }
	}
	if literal, isAll := unanchored.LiteralPrefix(); isAll {
		return func(text string) bool { return text == literal }
	}
	return whole.MatchString
}

func selecting(selector string) labels.Selector {
	parsed, err := labels.Parse(selector)
	if err != nil {
		return labels.Everything()
	}
	return parsed
}

// traits is what a sieve goes by.
type traits struct {
	name, kind          string
	labels, annotations labels.Set
}

func traitsOf(o *object.Object) traits {
	return traits{o.GetName(), o.GetKind(), o.GetLabels(), o.GetAnnotations()}
}

func (s sieve) passes(t traits) bool {
	if !s.name(t.name) || !s.kind(t.kind) {
		return false
	}
	return s.labels.Matches(t.labels) && s.annotations.Matches(t.annotations)
}
