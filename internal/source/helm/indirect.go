package helm

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/internal/model/object"
)

// A field is indirect if it depends on a draw that no object shows, as a checksum or a hashed salt does. No replay gives its
// deployed value, so that is put back by hand. The field's basis, which is what stand-ins make of it, says whether anything
// else that goes into it has changed since.

// keepIndirect edits the final rendering.
func (g *generation) keepIndirect(ctx context.Context, final outcome, k *keeper) error {
	g.past().current = final.docs
	fields, err := g.indirectFields(ctx, final, k)
	if err != nil {
		return err
	}
	formerly, err := g.formerlyIndirect(ctx, final)
	if err != nil {
		return err
	}

	// Data comes first, since whether pods restart depends on it.
	final.Bases = map[string]string{}
	final.Frames = map[string]string{}
	keeping := indirectKeeper{generation: g, final: final, kept: map[*document][]object.Field{}}
	for _, notes := range []bool{false, true} {
		for _, f := range slices.Concat(formerly, fields) {
			if f.isNote() != notes {
				continue
			}
			if err := keeping.keep(ctx, f); err != nil {
				return err
			}
		}
	}

	for doc, fields := range keeping.kept {
		if err := final.overwrite(doc, fields); err != nil {
			return err
		}
	}
	return nil
}

type indirectField struct {
	generatedField
	// basis and frame are empty if they are not known.
	basis, frame string
	// lookedUp is set if the field was generated on the first install, and now comes from the release's own objects.
	lookedUp bool
}

func (f indirectField) key() string { return f.in.ref.String() + " " + f.path }

func (f indirectField) hasDeployedFrame() bool {
	if f.frame == "" || f.deployed.rendering == nil {
		return false
	}
	return f.deployed.rendering.Frames[f.key()] == f.frame
}

func (g *generation) indirectFields(ctx context.Context, final outcome, k *keeper) ([]indirectField, error) {
	if len(k.landed) == len(final.draws) && !g.drawsInText {
		return nil, nil
	}
	other, exact, err := g.contrast(ctx, func(rest chooser) chooser { return k.onlyShown(final.draws, rest) })
	if err != nil {
		return nil, err
	}
	generated, err := g.generatedFields(ctx, final, other)

	var fields []indirectField
	for _, f := range generated {
		field := indirectField{generatedField: f}
		if exact {
			field.basis = basisOf(f.other.text(f.path), f.text())
			field.frame = object.Digest(f.other.text(f.path))
		}
		fields = append(fields, field)
	}
	return fields, err
}

// formerlyIndirect is for a chart that draws only while a lookup of its own Secret finds none. A checksum of that Secret is
// then one of values that were never deployed, and would change with the next rendering although the Secret does not.
func (g *generation) formerlyIndirect(ctx context.Context, final outcome) ([]indirectField, error) {
	own, err := g.past().ownLookups(ctx, final.Questions())
	if err != nil || len(own) == 0 {
		return nil, err
	}
	if !g.past().areAsDeployed(own) {
		return nil, nil
	}

	var installs [2]outcome
	for seed := range installs {
		install := g.trial(standIns(seed))
		install.revision = Revision{Number: 1}
		install.hides = func(ref object.Ref) bool { return own[ref] != nil }
		if installs[seed], err = g.run(ctx, install); err != nil {
			return nil, ctx.Err() // It cannot have been installed that way.
		}
	}

	var fields []indirectField
	asInstalled, others := pair(final.docs, installs[0].docs), pair(installs[0].docs, installs[1].docs)
	for _, doc := range final.docs {
		install := asInstalled[doc]
		if install == nil || install.ref != doc.ref {
			continue
		}
		for _, path := range install.differing(others[install]) {
			f := generatedField{in: doc, path: path, other: install, renewed: g.deployed.renews(doc.ref, g.Ref)}
			if f.deployed, err = g.past().of(ctx, doc, false); err != nil {
				return nil, err
			}
			basis := basisOf(install.text(path), others[install].text(path))
			fields = append(fields, indirectField{generatedField: f, basis: basis, lookedUp: true})
		}
	}
	return slices.DeleteFunc(fields, func(f indirectField) bool { return !f.isOfPods() }), nil
}

type indirectKeeper struct {
	*generation
	final outcome
	kept  map[*document][]object.Field
}

func (k indirectKeeper) keep(ctx context.Context, f indirectField) error {
	if _, settled := k.final.Bases[f.key()]; settled {
		return nil
	}
	deployed := f.deployed.text(f.path)
	if !f.lookedUp {
		k.final.Bases[f.key()] = f.basis
		k.final.Frames[f.key()] = f.frame
	}
	if deployed == "" || f.renewed {
		return nil
	}
	if f.isNote() {
		return k.keepNote(ctx, f)
	}

	if f.hasDeployedFrame() {
		k.set(f, f.deployed.fields[f.path].Value)
		return nil
	}
	if k.basisHas(f) == changed {
		return (&lostValue{f.in.ref, f.path + " is computed from it together with something that has changed"}).refusal()
	}
	spliced, found := splice(f.text(), f.other.text(f.path), deployed)
	switch {
	case found && spliced != deployed:
		k.set(f, spliced)
	case found, k.isOfSameInputs(f):
		k.set(f, f.deployed.fields[f.path].Value)
	default:
		return (&lostValue{f.in.ref, "the text around it in " + f.path + " has changed too much to find it"}).refusal()
	}
	return nil
}

// keepNote lets the field change, which loses nothing, if pods would otherwise go on with settings that have changed.
func (k indirectKeeper) keepNote(ctx context.Context, f indirectField) error {
	basis, deployed := k.basisHas(f), f.deployed.text(f.path)
	if basis == changed {
		return nil
	}
	if !k.isOfSameInputs(f) && !f.lookedUp {
		if spliced, _ := splice(f.text(), f.other.text(f.path), deployed); spliced != deployed {
			return nil
		}
	}

	matters := func(object.Ref) bool { return true }
	if pod := object.PodSpecOf(f.in.object); pod != nil && basis == unchanged {
		used := object.UsedBy(pod)
		matters = func(config object.Ref) bool {
			return slices.Contains(used, object.Ref{Kind: config.Kind, Name: config.Name})
		}
	}
	if stale, err := k.configChanges(ctx, matters); stale || err != nil {
		return err
	}

	k.final.Bases[f.key()] = f.basis
	k.set(f, f.deployed.fields[f.path].Value)
	return nil
}

func (k indirectKeeper) set(f indirectField, value any) {
	field := object.Field{Path: f.in.fields[f.path].Path, Value: value}
	k.kept[f.in] = append(k.kept[f.in], field)
	object.Overwrite(f.in.object.Object, f.in.ref, []object.Field{field})
}

func (k indirectKeeper) isOfSameInputs(f indirectField) bool {
	return f.deployed.rendering.IsOf(k.Chart)
}

// verdict is what has become of a field's basis. The zero value is that it is not known, as in Helm's own records.
type verdict int

const (
	unknown verdict = iota
	unchanged
	changed
)

func (k indirectKeeper) basisHas(f indirectField) verdict {
	if f.deployed.rendering == nil {
		return unknown
	}
	recorded, wasIndirect := f.deployed.rendering.Bases[f.key()]
	wasDirect := f.deployed.rendering.Examined && !wasIndirect
	switch {
	case wasDirect && f.lookedUp:
		return changed
	case recorded == "" || f.basis == "":
		return unknown
	case recorded == f.basis:
		return unchanged
	default:
		return changed
	}
}

// configChanges reports whether the rendering changes the data of any ConfigMap or Secret that matters.
func (k indirectKeeper) configChanges(ctx context.Context, matters func(object.Ref) bool) (bool, error) {
	for _, doc := range k.final.docs {
		if !doc.ref.IsConfig() || !matters(doc.ref) {
			continue
		}
		if doc.hook {
			continue
		}
		deployed, err := k.past().of(ctx, doc, false)
		if err != nil {
			return false, err
		}
		if deployed.document == nil || dataOf(deployed.object) != dataOf(doc.object) {
			return true, nil
		}
	}
	return false, nil
}

func dataOf(config *object.Object) string {
	var data []object.Field
	for _, name := range []string{"data", "binaryData"} {
		data = slices.AppendSeq(data, object.Fields(nil, config.Object[name]))
	}
	return object.Digest(data)
}

// word matches the characters of base64 in both its alphabets, which takes in hexadecimal digits and UUIDs.
var word = regexp.MustCompile(`[A-Za-z0-9+/_-]+=*`)

// wordsOnlyIn returns the words of a text that another lacks.
func wordsOnlyIn(text, other string) []string {
	shared := map[string]bool{}
	for _, w := range word.FindAllString(other, -1) {
		shared[w] = true
	}
	return slices.DeleteFunc(word.FindAllString(text, -1), func(w string) bool { return shared[w] })
}

// asText takes a Secret's base64 off the versions of a field, if all of them are text inside.
func asText(versions ...string) (_ []string, wereEncoded bool) {
	var plain []string
	for _, version := range versions {
		text, isEncoded := decode(version)
		if !isEncoded || !utf8.ValidString(text) {
			return versions, false
		}
		plain = append(plain, text)
	}
	return plain, true
}

// basisOf identifies the generated words of a field under stand-ins. other is the field under any other draws.
func basisOf(standIn, other string) string {
	texts, _ := asText(standIn, other)
	return object.Digest(wordsOnlyIn(texts[0], texts[1]))
}

// splice returns a field with the deployed words in the place of its generated ones, which are those that other lacks.
func splice(field, other, deployed string) (_ string, found bool) {
	texts, wereEncoded := asText(field, other, deployed)
	generated := wordsOnlyIn(texts[0], texts[1])
	if hasSameFrame(texts[0], generated, texts[2]) {
		return deployed, true
	}

	spliced, taken := texts[0], map[string]bool{}
	for _, w := range slices.Compact(generated) {
		matches := slices.DeleteFunc(counterparts(w, texts[0], texts[2]), func(m match) bool { return taken[m.text] })
		if len(matches) == 0 {
			return "", false
		}
		taken[matches[0].text] = true
		spliced = strings.ReplaceAll(spliced, w, matches[0].text)
	}

	if wereEncoded {
		spliced = encode(spliced)
	}
	return spliced, true
}

// hasSameFrame reports whether the deployed text is the field but for its generated words.
func hasSameFrame(field string, generated []string, deployed string) bool {
	frame := func(text string, variable []string) string {
		marked := word.ReplaceAllStringFunc(text, func(w string) string {
			if slices.Contains(variable, w) {
				return "\x00"
			}
			return w
		})
		return runOfMarks.ReplaceAllString(marked, "\x00")
	}
	ours := frame(field, generated)
	return ours == "\x00" || ours == frame(deployed, wordsOnlyIn(deployed, ours))
}

// runOfMarks takes generated words that follow each other for one, since a key has no fixed number of lines.
var runOfMarks = regexp.MustCompile(`\x00([^A-Za-z0-9]*\x00)+`)
