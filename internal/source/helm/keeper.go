package helm

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/belay/belay/internal/model/object"
)

// keeper gives each draw of a chart the result that is deployed. It knows a draw by the fields that it lands in, which outlast
// any change of the templates, and which Helm's own records have too.
type keeper struct {
	// first holds the draws of a rendering at random. The rest is by their index.
	first []draw
	// landed gives an object that shows a draw, if any does.
	landed map[int]object.Ref
	// kept holds the deployed parts of a draw. One that is not known is empty.
	kept map[int][]string

	// lost is set if a deployed value cannot stay. It names the object to ask for new values of.
	lost *lostValue
}

// lostValue is a generated value that is deployed, and that the next rendering would not have.
type lostValue struct {
	ref object.Ref
	why string
}

// candidate is a deployed text that one part of one draw may have been.
type candidate struct {
	match
	draw, part int
}

func newKeeper(first []draw, fields []generatedField, authorityKeys map[string]string) *keeper {
	k := &keeper{first: first, landed: map[int]object.Ref{}, kept: map[int][]string{}}
	var candidates []candidate
	for n := range first {
		candidates = append(candidates, k.trace(n, fields)...)
	}

	// Within a longer text, each deployed value goes to the one draw that it suits best.
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.score, a.score) })
	taken := map[string]bool{}
	for _, c := range candidates {
		if k.kept[c.draw] == nil {
			k.kept[c.draw] = make([]string, len(first[c.draw].parts()))
		}
		free := !taken[c.text] || c.score == wholeField
		if k.kept[c.draw][c.part] == "" && free {
			k.kept[c.draw][c.part] = c.text
			taken[c.text] = true
		}
	}

	for n, parts := range k.kept {
		if first[n].isAuthority() {
			parts[1] = cmp.Or(parts[1], authorityKeys[object.Digest(parts[0])])
		}
		if slices.Max(parts) == "" || hasExpired(parts[0]) {
			delete(k.kept, n)
		}
	}
	return k
}

// trace finds the fields that show a draw. It returns no candidates for one that is to be drawn anew.
func (k *keeper) trace(n int, fields []generatedField) []candidate {
	var candidates []candidate
	renewed := false
	for part, drawn := range k.first[n].parts() {
		for _, field := range fields {
			matches, holds := locate(drawn, field.text(), field.deployed.text(field.path))
			if !holds || field.isOfPods() {
				continue
			}
			// In a longer text, its punctuation may have been escaped in the deployed field, and by chance not in this one.
			if k.first[n].function == "randAscii" && !isWhole(drawn, field.text()) {
				continue
			}
			k.landed[n] = field.in.ref
			renewed = renewed || field.renewed
			for _, m := range matches {
				candidates = append(candidates, candidate{m, n, part})
			}
		}
	}

	if renewed {
		return nil
	}
	return candidates
}

// choose is the chooser of the rendering that is to be deployed.
func (k *keeper) choose(n int, asked draw) (any, error) {
	if n >= len(k.first) || k.first[n].function != asked.function {
		return atRandom(n, asked) // The template has taken another way, for what an earlier draw gave.
	}
	if _, shown := k.landed[n]; !shown {
		return k.first[n].result, nil
	}

	if parts := k.kept[n]; parts != nil && k.stays(n, asked) {
		return asked.with(parts), nil
	}
	if k.kept[n] != nil && asked.isAuthority() {
		k.lost = &lostValue{k.landed[n], "its certificate authority is now asked for with another name or lifetime"}
	}
	if signer := asked.signer(); signer != nil && signer[1] == "" {
		k.lost = &lostValue{k.landed[k.drawOf(signer[0])], "a new certificate is needed, and the chart has not kept the key " +
			"of the deployed authority to sign it with"}
		return k.first[n].result, nil
	}

	if reflect.DeepEqual(asked.args, k.first[n].args) {
		return k.first[n].result, nil
	}
	return atRandom(n, asked)
}

// stays reports whether the deployed result of a draw is still an answer to it.
func (k *keeper) stays(n int, asked draw) bool {
	kept := k.kept[n]
	if !asked.fits(kept, k.first[n].parts()) {
		return false
	}

	signer := asked.signer()
	if signer == nil || kept[0] == "" {
		return true
	}
	// Nobody can check a certificate against an authority that no object shows.
	authority := k.drawOf(signer[0])
	if _, shown := k.landed[authority]; authority >= 0 && !shown {
		return true
	}
	return isSignedBy(kept[0], signer[0])
}

// drawOf returns the index of the draw that has given a certificate, or -1.
func (k *keeper) drawOf(certificate string) int {
	for n, d := range k.first {
		if slices.Contains(d.parts(), certificate) || slices.Contains(k.kept[n], certificate) {
			return n
		}
	}
	return -1
}

// onlyShown is the chooser that repeats the draws which objects show, and leaves the others to another.
func (k *keeper) onlyShown(final []draw, other chooser) chooser {
	return func(n int, asked draw) (any, error) {
		_, shown := k.landed[n]
		if shown = shown && n < len(final); shown && final[n].function == asked.function {
			return final[n].result, nil
		}
		return other(n, asked)
	}
}

// noteCertificates gives a rendering what it must remember of those that its objects show.
func (k *keeper) noteCertificates(final []draw, r *Rendering) {
	r.AuthorityKeys = map[string]string{}
	for n, d := range final {
		ref, shown := k.landed[n]
		if !shown || !d.isCertificate() {
			continue
		}

		parts := d.parts()
		if d.isAuthority() && parts[1] != "" {
			r.AuthorityKeys[object.Digest(parts[0])] = parts[1]
		}
		if certificate := parseCertificate(parts[0]); certificate != nil {
			r.Expiries = append(r.Expiries, Expiry{Ref: ref, Time: certificate.NotAfter})
		}
	}
}

// Expiry is the end of a certificate that a chart has generated.
type Expiry struct {
	Ref  object.Ref `json:"ref"`
	Time time.Time  `json:"time"`
}
