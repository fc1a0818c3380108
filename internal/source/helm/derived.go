package helm

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
)

// noteDerived finds what the chart makes of its secrets, whatever it wraps them in: the words of a rendering that change when the
// secret values, the Secrets that it looks up and its draws do.
func (g *generation) noteDerived(ctx context.Context, final outcome) error {
	var objects []*object.Object
	for _, doc := range final.docs {
		objects = append(objects, doc.object)
	}
	secrets := g.Telltale(objects)
	readsSecrets := slices.ContainsFunc(final.Questions().Lookups, func(l Lookup) bool { return l.Ref.IsSecret() })
	if len(secrets)+len(final.Generated) == 0 && !readsSecrets {
		final.MaskedNotes = final.Notes
		return nil
	}

	others := g.scrambledRenderings(ctx, secrets)
	final.MaskedNotes = maskVarying(final.Notes, others)
	for _, other := range others {
		for doc, contrast := range pair(final.docs, other.docs) {
			final.Derived = append(final.Derived, derivedIn(doc, contrast, secrets)...)
		}
	}
	final.Derived = sorted(final.Derived)
	return ctx.Err()
}

var nonSpace = regexp.MustCompile(`\S+`)

// maskVarying masks from space to space, since a secret may have punctuation in it. With no other rendering, nothing is known
// to be free to show.
func maskVarying(notes string, others []outcome) string {
	if len(others) == 0 {
		return ""
	}
	for _, other := range others {
		shared := sets.New(strings.Fields(other.Notes)...)
		notes = nonSpace.ReplaceAllStringFunc(notes, func(word string) string {
			if shared.Has(word) {
				return word
			}
			return redact.Mask
		})
	}
	return notes
}

// scrambledRenderings returns one with all secrets changed. If the chart refuses that, as it may for a value that must be one of
// a few, it returns one for each secret that the chart lets change.
func (g *generation) scrambledRenderings(ctx context.Context, secrets []string) []outcome {
	scrambled := func(choose chooser, lookups bool, secrets ...string) []outcome {
		t := g.trial(choose)
		t.values = MapScalars(g.Values, func(_ string, scalar any) any { return scramble(scalar, secrets) })
		t.scrambles = lookups
		if other, err := g.run(ctx, t); err == nil {
			return []outcome{other}
		}
		return nil
	}
	if all := scrambled(standIns(0), true, secrets...); all != nil {
		return all
	}

	others := slices.Concat(scrambled(atRandom, false), scrambled(atRandom, true))
	for _, value := range sorted(redact.Scalars(g.Values)) {
		if holdsAny(value, secrets) {
			others = append(others, scrambled(atRandom, false, value)...)
		}
	}
	return others
}

// derivedIn passes over a Secret, which is withheld whole, and over a word that only has a secret in it as it is.
func derivedIn(doc, other *document, secrets []string) []string {
	var derived []string
	for _, path := range doc.differing(other) {
		if doc.ref.IsSecret() && object.Confidential(doc.fields[path].Path[0].Field) {
			continue
		}
		for _, w := range wordsOnlyIn(doc.text(path), other.text(path)) {
			if len(w) >= shortestDraw && !holdsAny(w, secrets) {
				derived = append(derived, w)
			}
		}
	}
	return slices.DeleteFunc(append(derived, partsIn(doc, other, secrets)...), func(w string) bool { return w == doc.ref.Name })
}

// partsIn returns the fields that are a part of a secret, and that go missing when it changes, as one that fromJson has
// taken out.
func partsIn(doc, other *document, secrets []string) []string {
	var parts []string
	for path := range doc.fields {
		text := doc.text(path)
		if len(text) < shortestDraw || text == other.text(path) {
			continue
		}
		if slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(secret, text) }) {
			parts = append(parts, text)
		}
	}
	return parts
}

func holdsAny(text string, secrets []string) bool {
	return slices.ContainsFunc(secrets, func(secret string) bool {
		if len(secret) < shortestDraw {
			return text == secret
		}
		return strings.Contains(text, secret)
	})
}

// scramble returns a scalar that holds a secret as another of the same shape, and any other as it is.
func scramble(v any, secrets []string) any {
	if !slices.ContainsFunc(redact.Scalars(v), func(form string) bool { return holdsAny(form, secrets) }) {
		return v
	}
	switch v := v.(type) {
	case string:
		return scrambleWithin(v, secrets)
	case float64:
		return v + 1
	case int64:
		return v + 1
	default:
		return v
	}
}

// scrambleWithin leaves the rest of a text as it is, which may be a whole file of settings.
func scrambleWithin(text string, secrets []string) string {
	if slices.Contains(secrets, text) {
		return scrambleText(text)
	}
	for _, secret := range secrets {
		if len(secret) >= shortestDraw {
			text = strings.ReplaceAll(text, secret, scrambleText(secret))
		}
	}
	return text
}

// scrambleText swaps each letter and digit for its neighbour, so that most texts stay valid for what they were.
func scrambleText(text string) string {
	return strings.Map(func(r rune) rune {
		for _, alphabet := range []string{"0123456789", "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"} {
			if i := strings.IndexRune(alphabet, r); i >= 0 {
				return rune(alphabet[i^1])
			}
		}
		return r
	}, text)
}

func scrambleSecret(secret *object.Object) {
	data := keysOf(secret)
	for key, value := range data {
		encoded, _ := value.(string)
		if plain, isEncoded := decode(encoded); isEncoded {
			data[key] = encode(scrambleText(plain))
		}
	}
}
