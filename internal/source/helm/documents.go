package helm

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/object"
)

// document is one object of a rendering, or one of its hooks.
type document struct {
	// template is the file that it comes from, and place its index among the rendering's files and then its hooks.
	template string
	place    int
	hook     bool
	// ref has the release's namespace if the object names none and may need one.
	ref object.Ref
	// object is as the server would store it: a Secret has data alone.
	object *object.Object
	fields map[string]object.Field
}

func (r *Rendering) texts() []File {
	files := r.Files()
	for _, hook := range r.Hooks {
		files = append(files, hook.File())
	}
	return files
}

func parseDocument(text string) (content map[string]any, err error) {
	encoded, err := yaml.YAMLToJSON([]byte(text))
	if err == nil {
		err = json.Unmarshal(encoded, &content)
	}
	return content, err
}

// documents passes over what does not parse. Whoever deploys the rendering says what is wrong with that.
func (r *Rendering) documents(cluster Cluster, namespace string) []*document {
	var documents []*document
	texts := r.texts()
	for i, file := range texts {
		content, err := parseDocument(file.Text)
		if err != nil || content == nil {
			continue
		}

		d := documentOf(&object.Object{Object: content})
		d.template = file.Name
		d.place = i
		d.hook = i >= len(texts)-len(r.Hooks)
		d.ref.Namespace = cmp.Or(d.ref.Namespace, namespace)
		if cluster.isClusterScoped(d.ref) {
			d.ref.Namespace = ""
		}
		documents = append(documents, d)
	}
	return documents
}

func documentOf(o *object.Object) *document {
	object.Clean(o)
	return &document{ref: object.RefOf(o), object: o, fields: object.FieldsByPath(o.Object)}
}

// text returns a field as it is printed, or "" if the document, which may be nil, lacks it.
func (d *document) text(path string) string {
	if d == nil || d.fields[path].Value == nil {
		return ""
	}
	return fmt.Sprint(d.fields[path].Value)
}

// differing returns the paths of the fields that another document has too, with other values.
func (d *document) differing(other *document) []string {
	var paths []string
	for path := range d.fields {
		if other.text(path) != "" && other.text(path) != d.text(path) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

func (d *document) isNamedLike(other *document) bool {
	return d.ref == other.ref && d.hook == other.hook
}

func (d *document) isFromSameTemplate(other *document) bool {
	return d.template == other.template && d.ref.GroupKind() == other.ref.GroupKind()
}

// pair finds each document in another rendering: by its name, or else, among those of its template and kind whose names the
// other lacks, by its place.
func pair(documents, others []*document) map[*document]*document {
	pairs, left := map[*document]*document{}, slices.Clone(others)
	for _, same := range []func(*document, *document) bool{(*document).isNamedLike, (*document).isFromSameTemplate} {
		for _, d := range documents {
			i := slices.IndexFunc(left, func(other *document) bool { return same(d, other) })
			if pairs[d] == nil && i >= 0 {
				pairs[d] = left[i]
				left = slices.Delete(left, i, i+1)
			}
		}
	}
	return pairs
}

// sameObjects compares what two renderings hold, however it is written. Helm 3 and 4 space their manifests differently.
func (r *Rendering) sameObjects(other *Rendering) bool {
	ours, theirs := r.documents(Cluster{}, ""), other.documents(Cluster{}, "")
	if len(ours) != len(theirs) {
		return false
	}
	pairs := pair(ours, theirs)
	return !slices.ContainsFunc(ours, func(d *document) bool {
		return pairs[d] == nil || !reflect.DeepEqual(d.object.Object, pairs[d].object.Object)
	})
}

// overwrite gives fields of a document other values.
func (r *Rendering) overwrite(d *document, fields []object.Field) error {
	if len(fields) == 0 {
		return nil
	}

	content, err := parseDocument(r.texts()[d.place].Text)
	if err != nil {
		return err
	}
	object.Overwrite(content, d.ref, fields)
	encoded, err := text.ToYAML(content)
	if err != nil {
		return err
	}

	files := r.Files()
	if d.hook {
		r.Hooks[d.place-len(files)].Manifest = string(encoded)
		return nil
	}
	files[d.place].Text = string(encoded)
	r.Manifest = manifestOf(files)
	return nil
}
