package render

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/belay/belay/internal/text"
)

// kustomizeFS gives kustomize the same reading of files as manifests get.
type kustomizeFS struct {
	filesys.FileSystem
	renderer renderer
	// encryptedKinds stands in for tracing each object back to its file, through every transformer.
	encryptedKinds map[string]bool
	// fault is kept because kustomize takes a file that it cannot read for a folder, and reports that.
	fault error
}

func (k *kustomizeFS) ReadFile(path string) ([]byte, error) {
	raw, err := k.FileSystem.ReadFile(path)
	if err != nil || !IsManifest(path) {
		return raw, err
	}
	data, encrypted, err := k.renderer.read(path)
	for _, d := range split(data) {
		if err == nil && alias.Match(d.text) {
			if _, nodeErr := d.node(); errors.As(nodeErr, new(*text.LineError)) {
				err = text.AtLine(nodeErr, d.line)
			}
		}
		if encrypted {
			value, _ := d.decode() // kustomize reports what does not parse.
			fields, _ := value.(map[string]any)
			kind, ok := fields["kind"].(string)
			if !ok {
				kind = "ConfigMap" // The input of a generator.
			}
			k.encryptedKinds[kind] = true
		}
	}
	if err != nil {
		k.fault = errors.New(text.Where(path, err))
		return nil, k.fault
	}
	// A generator puts a file's bytes in a ConfigMap, so line endings are left as kustomize would see them.
	if !encrypted && bytes.IndexByte(raw, 0) < 0 {
		return raw, nil
	}
	return data, nil
}

func (r renderer) kustomize(dir string) ([]Object, error) {
	if IsManifest(dir) {
		dir = filepath.Dir(dir)
	}
	files := &kustomizeFS{FileSystem: filesys.MakeFsOnDisk(), renderer: r, encryptedKinds: map[string]bool{}}
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, dir)
	if files.fault != nil {
		return nil, files.fault
	}
	if err != nil {
		return nil, fmt.Errorf("kustomize: %w", err)
	}
	var objects []Object
	for _, resource := range built.Resources() {
		encoded, err := resource.MarshalJSON()
		if err != nil {
			return nil, fmt.Errorf("kustomize: %s is not valid; is there an unrendered template in it?", resource.CurId())
		}
		parsed, err := Parse(dir, encoded)
		if err != nil {
			return nil, fmt.Errorf("kustomize: %s: %s", resource.CurId(), text.AtLine(err, 1).Cause)
		}
		for _, o := range parsed {
			objects = append(objects, Object{o.Object, "the kustomization in " + dir, files.encryptedKinds[o.GetKind()]})
		}
	}
	return objects, nil
}
