package render

import (
	"fmt"
	"path/filepath"
	"regexp"
	"sync"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/belay/belay/internal/base/text"
)

//nolint:gochecknoglobals // It guards a global of kustomize's: the schema that a kustomization's openapi field sets.
var building sync.Mutex

// quotation is where kustomize's messages start to quote a file, which may be a Secret.
var quotation = regexp.MustCompile("(?s)(node contents|in object|literal sources?|cannot decode|cannot unmarshal|anchor|map key" +
	"|unable to parse SM or JSON patch)\\b.*")

func (k *kustomizeFS) build(dir string) (built resmap.ResMap, err error) {
	building.Lock()
	defer building.Unlock()
	openapi.ResetOpenAPI()
	defer openapi.ResetOpenAPI() // Patches go by the built-in one.
	defer func() {
		if cause := recover(); cause != nil { // That is its way with a schema that does not parse.
			err = fmt.Errorf("kustomize: %v", cause)
		}
	}()

	built, err = krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(k, dir)
	switch {
	case k.fault != nil:
		return nil, k.fault
	case err == nil:
		return built, nil
	case k.suspect != nil && aboutYAML.MatchString(err.Error()):
		return nil, k.suspect
	default:
		message := dumps.ReplaceAllString(k.downloads.withURLs(err.Error()), "")
		return nil, fmt.Errorf("kustomize: %s", quotation.ReplaceAllString(message, "$1 (the text is withheld)"))
	}
}

var (
	aboutYAML = regexp.MustCompile(`yaml: |YAML`)
	dumps     = regexp.MustCompile("(?s) with config: `.*`| \\[[0-9 ]+\\]|&\\{0x[^}]*\\}: ")
)

func (r renderer) kustomize(dir string) ([]Object, error) {
	if IsManifest(dir) {
		dir = filepath.Dir(dir)
	}
	files := &kustomizeFS{FileSystem: filesys.MakeFsOnDisk(), renderer: r, downloads: newDownloads(r.Redactor.AddURL),
		encryptedKinds: map[string]bool{}, generated: map[string]bool{}}
	defer files.downloads.client.CloseIdleConnections()
	built, err := files.build(dir)
	if err != nil {
		return nil, err
	}

	var objects []Object
	for _, resource := range built.Resources() {
		if err := files.downloads.restoreOrigin(resource); err != nil {
			return nil, fmt.Errorf("kustomize: %s: %w", resource.CurId(), err)
		}
		encoded, err := resource.MarshalJSON()
		if err != nil {
			return nil, fmt.Errorf("kustomize: %s is not valid; has it a repeated key, or an unrendered template?", resource.CurId())
		}
		parsed, err := Parse(dir, encoded)
		if err != nil {
			return nil, fmt.Errorf("kustomize: %s: %s", resource.CurId(), text.AtLine(err, 1).Cause)
		}
		for _, o := range parsed {
			objects = append(objects,
				Object{Object: o.Object, Source: "the kustomization in " + dir, Encrypted: files.encryptedKinds[o.GetKind()]})
		}
	}
	return objects, nil
}
