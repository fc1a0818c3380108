package render

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/builtins" //nolint:staticcheck // It is the one way to patch without a whole build.
	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
)

// patch is one document of a workload's patches, with a target.
type patch struct {
	plugin *builtins.PatchTransformerPlugin
	sieve  sieve
	// source is its place in the config.
	source  string
	secrets []string
}

// maxPatched is more than the API server takes for one object. Without it, patch after patch could add its copies.
const maxPatched = 4 << 20

func resources() *resource.Factory { return provider.NewDefaultDepProvider().GetResourceFactory() }

// patches reads one entry of the config, whose text may have several documents.
func (r renderer) patches(written config.Patch, setting string) ([]patch, error) {
	source, content, secrets := r.Config.Where(setting), []byte(written.Patch), r.secretsIn(setting)
	if written.Path != "" {
		opened, err := r.read(r.Config.Path(written.Path))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source, &fileError{file: r.Config.Path(written.Path), cause: err})
		}
		content = opened.data
		secrets = opened.secrets
	}

	documents, err := split(content)
	var patches []patch
	for _, d := range documents {
		var plugin *builtins.PatchTransformerPlugin
		if plugin, err = pluginFor(d, written.Target); err != nil {
			break
		}
		if plugin != nil {
			patches = append(patches, patch{plugin: plugin, sieve: sieveOf(plugin.Target), source: source, secrets: secrets})
		}
	}

	if err == nil && len(patches) == 0 {
		err = errors.New("it is empty")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %s", source, text.Where(cmp.Or(written.Path, "the patch"), err))
	}
	return patches, nil
}

// pluginFor returns nil for a document that is empty.
func pluginFor(d document, target *config.Target) (*builtins.PatchTransformerPlugin, error) {
	value, err := d.decode()
	if err = cmp.Or(err, d.checkRepeats()); err != nil || value == nil {
		return nil, err
	}

	fields, isMerge := value.(map[string]any)
	named := &object.Object{Object: fields}
	namesObject := isMerge && named.GetKind() != "" && named.GetName() != ""
	switch {
	case target == nil && !namesObject:
		return nil, d.fault("it needs a target, or else the kind and metadata.name of one object")
	case target == nil:
		target = &config.Target{Group: regexp.QuoteMeta(named.GroupVersionKind().Group), Kind: regexp.QuoteMeta(named.GetKind()),
			Namespace: regexp.QuoteMeta(named.GetNamespace()), Name: regexp.QuoteMeta(named.GetName())}
	case isMerge:
		// kustomize wants these, and then takes the target's.
		named.SetKind(cmp.Or(named.GetKind(), "Any"))
		named.SetName(cmp.Or(named.GetName(), "any"))
	}

	written, _ := text.ToYAML(value) // Both were parsed from YAML.
	settings, _ := json.Marshal(types.Patch{Patch: string(written), Target: selectorOf(*target)})
	plugin := &builtins.PatchTransformerPlugin{}
	if plugin.Config(resmap.NewPluginHelpers(nil, nil, resmap.NewFactory(resources()), nil), settings) != nil {
		return nil, d.fault("it is neither a strategic merge patch nor a list of JSON patch operations")
	}
	return plugin, nil
}

func selectorOf(t config.Target) *types.Selector {
	return &types.Selector{LabelSelector: t.LabelSelector, AnnotationSelector: t.AnnotationSelector,
		ResId: resid.ResId{Gvk: resid.Gvk{Group: t.Group, Version: t.Version, Kind: t.Kind}, Name: t.Name, Namespace: t.Namespace}}
}

// apply returns no object if the patch deletes it. namespace is where one that names none will be, and is selected by.
func (p patch) apply(o Object, namespace string) (_ Object, matched bool, _ error) {
	placed := o.DeepCopy()
	placed.SetNamespace(cmp.Or(o.GetNamespace(), namespace))
	encoded, matched, err := p.transform(placed)
	if err != nil {
		return o, matched, fmt.Errorf("%s: cannot patch %s: %s", p.source, object.RefOf(o.Object), explain(err.Error()))
	}
	if !matched {
		return o, false, nil
	}
	if encoded == nil {
		return Object{}, true, nil
	}
	if len(encoded) > maxPatched {
		return o, true, fmt.Errorf("%s: the patch leaves %s larger than the limit of %d MiB",
			p.source, object.RefOf(o.Object), maxPatched>>20)
	}

	parsed, err := Parse(o.Source, encoded)
	if err != nil || len(parsed) != 1 {
		return o, true, fmt.Errorf("%s: the patch spoils %s: %s", p.source, object.RefOf(o.Object),
			text.AtLine(cmp.Or(err, errors.New("it is no longer one object")), 1).Cause)
	}
	next := parsed[0].Object
	if reflect.DeepEqual(next.Object, placed.Object) {
		return o, true, nil
	}

	if next.GetNamespace() == placed.GetNamespace() {
		next.SetNamespace(o.GetNamespace())
	}
	o.Object = next
	o.Encrypted = o.Encrypted || len(p.secrets) > 0
	return o, true, p.checkMetadata(next)
}

// checkMetadata keeps a secret from where the state and reports have everything in clear.
func (p patch) checkMetadata(o *object.Object) error {
	for _, value := range redact.Scalars(o.Object["metadata"]) {
		if slices.ContainsFunc(p.secrets, func(secret string) bool { return len(secret) >= 8 && strings.Contains(value, secret) }) {
			return fmt.Errorf("%s: the patch puts a secret into the metadata of a %s, which is never encrypted", p.source, o.GetKind())
		}
	}
	return nil
}

// transform gives kustomize one object at a time, since a hook may have the name of another.
func (p patch) transform(o *object.Object) (encoded []byte, matched bool, err error) {
	defer lockKustomize()()
	defer func() {
		if cause := recover(); cause != nil { // That is its way with some patches of the wrong shape.
			err = errors.New("it does not fit the object")
		}
	}()

	one, err := resources().FromMap(o.Object)
	if err != nil {
		return nil, false, err
	}
	all := resmap.NewFactory(resources()).FromResource(one)
	if selected, err := all.Select(*p.plugin.Target); len(selected) == 0 {
		return nil, false, err
	}

	if err := p.plugin.Transform(all); err != nil || all.Size() == 0 {
		return nil, true, err
	}
	all.RemoveBuildAnnotations()
	encoded, err = all.GetByIndex(0).MarshalJSON()
	return encoded, true, err
}
