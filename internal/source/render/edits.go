package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/override"
	"github.com/belay/belay/internal/source/helm"
)

// Edits is what becomes of a workload's objects once they are rendered: its patches, the stack's images, and then those of flags.
type Edits struct {
	patches []patch
	// images goes by object.ImageName.
	images    map[string]string
	overrides map[string]override.Image
	// unset holds the error of each of the stack's images whose variable has no value.
	unset     map[string]error
	namespace string
}

func (r renderer) edits(spec config.Workload, namespace, setting string) (Edits, error) {
	edits := Edits{images: map[string]string{}, overrides: r.Overrides, unset: r.UnsetImages, namespace: namespace}
	for name, reference := range r.Config.Stacks[r.Stack].Images {
		edits.images[object.ImageName(name)] = reference
	}

	for i, written := range spec.Patches {
		patches, err := r.patches(written, fmt.Sprint(setting, ".patches.", i))
		if err != nil {
			return edits, err
		}
		edits.patches = append(edits.patches, patches...)
	}
	return edits, nil
}

func (e Edits) isEmpty() bool { return len(e.patches)+len(e.images)+len(e.overrides) == 0 }

func (e Edits) digest() string {
	images := maps.Clone(e.images)
	for name, image := range e.overrides {
		images[name] = image.Reference + strings.Join(image.Over, " ")
	}

	parts := []any{images}
	for _, p := range e.patches {
		parts = append(parts, p.plugin.Patch, p.plugin.Target)
	}
	return object.Digest(parts)
}

func (e Edits) secrets() (secrets []string) {
	for _, p := range e.patches {
		secrets = append(secrets, p.secrets...)
	}
	return secrets
}

// Editor makes edits to the objects of one rendering, and notes what it meets.
type Editor struct {
	edits   Edits
	matched []bool
	// Images holds those that the objects would have without any flag, if any is to be set.
	Images override.Seen
}

// Editor returns one that has met nothing yet.
func (e Edits) Editor() *Editor {
	return &Editor{edits: e, matched: make([]bool, len(e.patches)), Images: override.Seen{}}
}

// Edit returns the very same object if nothing changes, and none if a patch deletes it.
func (e *Editor) Edit(o Object) (_ Object, err error) {
	traits := traitsOf(o.Object)
	for i := range e.edits.patches {
		p := &e.edits.patches[i]
		if !p.sieve.passes(traits) {
			continue
		}

		var matched bool
		if o, matched, err = p.apply(o, e.edits.namespace); err != nil {
			return o, err
		}
		e.matched[i] = e.matched[i] || matched
		if o.Object == nil {
			return o, nil
		}
		traits = traitsOf(o.Object)
	}
	if len(e.edits.images)+len(e.edits.overrides) == 0 {
		return o, nil
	}

	edited := o.DeepCopy()
	object.EditImages(edited, func(reference string) string {
		next, unset := e.image(reference)
		if next != reference {
			o.Object = edited
		}
		if unset != nil {
			err = unset
		}
		return next
	})
	return o, err
}

func (e *Editor) image(reference string) (string, error) {
	name := object.ImageName(reference)
	own := cmp.Or(e.edits.images[name], reference)
	e.Images.Add(name, own)
	if set, isSet := e.edits.overrides[name]; isSet && set.Replaces(own) {
		return set.Reference, nil
	}
	return own, e.edits.unset[name]
}

// Rendering returns a chart's with the edits made, hooks included.
func (e *Editor) Rendering(rendering *helm.Rendering) (*helm.Rendering, error) {
	if e.edits.isEmpty() {
		return rendering, nil
	}
	edited, err := rendering.Edited(e.document)
	if err != nil {
		return nil, err
	}
	return edited, e.Unmatched()
}

// document keeps the chart's own text where nothing changes.
func (e *Editor) document(file helm.File) (string, error) {
	objects, err := ChartObjects([]helm.File{file})
	if err != nil {
		return "", err
	}

	var documents []string
	changed := false
	for _, o := range objects {
		edited, err := e.Edit(o)
		if err != nil {
			return "", err
		}
		changed = changed || edited.Object != o.Object
		if edited.Object != nil {
			document, _ := text.ToYAML(edited.Object.Object) // It was parsed from YAML.
			documents = append(documents, string(document))
		}
	}

	if !changed {
		return file.Text, nil
	}
	return strings.Join(documents, "---\n"), nil
}

// Unmatched returns an error for a patch that has met no object, which kustomize would pass over in silence.
func (e *Editor) Unmatched() error {
	if i := slices.Index(e.matched, false); i >= 0 {
		return fmt.Errorf("%s: the patch matches no object of the workload", e.edits.patches[i].source)
	}
	return nil
}
