package render

import (
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/source/helm"
)

// Edits is what becomes of a workload's objects once they are rendered: its patches, and then the stack's images.
type Edits struct {
	patches []patch
	// images goes by object.ImageName.
	images    map[string]string
	namespace string
}

func (r renderer) edits(spec config.Workload, namespace, setting string) (Edits, error) {
	edits := Edits{images: map[string]string{}, namespace: namespace}
	for name, reference := range r.Images {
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

func (e Edits) isEmpty() bool { return len(e.patches)+len(e.images) == 0 }

func (e Edits) digest() string {
	parts := []any{e.images}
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
	// Images holds the names of those that the objects had, if any is to be set.
	Images map[string]bool
}

// Editor returns one that has met nothing yet.
func (e Edits) Editor() *Editor {
	return &Editor{edits: e, matched: make([]bool, len(e.patches)), Images: map[string]bool{}}
}

// Edit returns the very same object if nothing changes, and none if a patch deletes it.
func (e *Editor) Edit(o Object) (_ Object, err error) {
	for i, p := range e.edits.patches {
		var matched bool
		if o, matched, err = p.apply(o, e.edits.namespace); err != nil {
			return o, err
		}
		e.matched[i] = e.matched[i] || matched
		if o.Object == nil {
			return o, nil
		}
	}
	if len(e.edits.images) == 0 {
		return o, nil
	}

	edited := o.DeepCopy()
	object.EditImages(edited, func(reference string) string {
		name := object.ImageName(reference)
		e.Images[name] = true
		if next := e.edits.images[name]; next != "" && next != reference {
			o.Object, reference = edited, next
		}
		return reference
	})
	return o, nil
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
			document, _ := yaml.Marshal(edited.Object.Object) // It was parsed from YAML.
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
