package render

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/belay/belay/internal/base/limit"
	"github.com/belay/belay/internal/base/text"
)

//nolint:gochecknoglobals // It guards globals of kustomize's: the schema that a kustomization sets, and the limit on copies.
var building sync.Mutex

// maxCopied bounds what the copy operations of one JSON patch add to an object. Each may double it. The API server allows the
// same.
const maxCopied = 3 << 20

func lockKustomize() (unlock func()) {
	building.Lock()
	before := jsonpatch.AccumulatedCopySizeLimit
	jsonpatch.AccumulatedCopySizeLimit = maxCopied
	return func() {
		jsonpatch.AccumulatedCopySizeLimit = before
		building.Unlock()
	}
}

// explain words an error of kustomize's, without the text of any file.
func explain(message string) string {
	if strings.Contains(message, "accumulated size increase of copy") {
		return fmt.Sprintf("a patch copies more than the limit of %d MiB", maxCopied>>20)
	}
	return quotation.ReplaceAllString(dumps.ReplaceAllString(message, ""), "$1 (the text is withheld)")
}

// quotation is where kustomize's messages start to quote a file, which may be a Secret.
var quotation = regexp.MustCompile("(?s)(node contents|in object|literal sources?|cannot decode|cannot unmarshal|anchor|map key" +
	"|unable to parse SM or JSON patch)\\b.*")

func (k *kustomizeFS) build(dir string) (built resmap.ResMap, err error) {
	defer lockKustomize()()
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
		return nil, fmt.Errorf("kustomize: %s", explain(k.downloads.withURLs(err.Error())))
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
	built, err := limit.Run(context.Background(), func(context.Context) (resmap.ResMap, error) { return files.build(dir) })
	if errors.Is(err, limit.ErrPassed) {
		return nil, fmt.Errorf("the kustomization in %s: %w", dir, err)
	}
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
