package render

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"gopkg.in/yaml.v3"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/belay/belay/internal/text"
)

// kustomizeFS gives kustomize the same reading of files as manifests get. It cannot tell a resource from a generator's
// input, which may be anything, so it refuses only what is past a limit or cannot be decrypted.
type kustomizeFS struct {
	filesys.FileSystem
	renderer renderer
	// encryptedKinds stands in for tracing each object back to its file, through every transformer.
	encryptedKinds map[string]bool
	// fault is kept because kustomize takes a file that it cannot read for a folder, and reports that.
	fault error
	// suspect is what is wrong with the last file that was read, if that is meant as YAML.
	suspect error
}

func (k *kustomizeFS) ReadFile(path string) ([]byte, error) {
	if !k.Exists(path) || k.IsDir(path) {
		return k.FileSystem.ReadFile(path)
	}
	data, err := k.read(path)
	if err != nil {
		k.fault = &fileError{file: path, cause: err}
		return nil, k.fault
	}
	return data, nil
}

func (k *kustomizeFS) read(path string) ([]byte, error) {
	k.suspect = nil
	raw, err := text.ReadBytes(path)
	if err != nil {
		return nil, err
	}
	decoded, err := text.Decode(raw)
	if err != nil && !IsManifest(path) {
		return raw, nil //nolint:nilerr // It is a binary file.
	}
	if err != nil {
		return nil, err
	}
	opened, err := k.renderer.open(path, decoded)
	if err != nil {
		return nil, err
	}

	documents, err := split(opened.data)
	if err == nil && slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path)) {
		err = checkInline(documents)
	}
	if errors.Is(err, text.ErrLimit) {
		return nil, err
	}
	k.note(path, opened.encrypted, documents, err)

	// A generator puts a file's bytes in a ConfigMap, so they are left as they are wherever kustomize can read them.
	switch {
	case opened.encrypted:
		return opened.data, nil
	case len(documents) > 1 && documents[1].root != nil && unusualBreak.Match(raw):
		return rejoin(documents), nil
	case IsManifest(path) && bytes.IndexByte(raw, 0) >= 0:
		return decoded, nil
	default:
		return raw, nil
	}
}

// unusualBreak is what can end a document for YAML, but not for kustomize, which would drop all after it.
var unusualBreak = regexp.MustCompile(`(?m)^\.\.\.\s|[\r\x{85}\x{2028}\x{2029}](---|\.\.\.)`)

func rejoin(documents []document) []byte {
	var joined []byte
	for _, d := range documents {
		joined = append(joined, d.text...)
	}
	return lineBreak.ReplaceAll(joined, []byte("\n"))
}

// note keeps what a file says of the objects that come from it, and of a failure that may follow.
func (k *kustomizeFS) note(path string, encrypted bool, documents []document, fault error) {
	generates := true
	for _, d := range documents {
		if fault == nil {
			fault = d.checkRepeats(everyKey)
		}
		if !encrypted {
			continue
		}
		value, _ := d.decode() // kustomize reports what does not parse.
		fields, _ := value.(map[string]any)
		if kind, ok := fields["kind"].(string); ok {
			k.encryptedKinds[kind], generates = true, false
		}
	}

	if encrypted && generates {
		k.encryptedKinds["ConfigMap"] = true
	}
	if fault != nil && IsManifest(path) {
		k.suspect = &fileError{file: path, cause: fault}
	}
}

// checkInline holds the patches that a kustomization has as strings to the limits.
func checkInline(documents []document) error {
	var check func(*yaml.Node) error
	check = func(n *yaml.Node) error {
		if _, err := split([]byte(n.Value)); errors.Is(err, text.ErrLimit) {
			return text.AtLine(err, n.Line)
		}
		for _, child := range n.Content {
			if err := check(child); err != nil {
				return err
			}
		}
		return nil
	}

	for _, d := range documents {
		if d.root == nil {
			continue
		}
		if err := check(d.root); err != nil {
			return err
		}
	}
	return nil
}

//nolint:gochecknoglobals // It guards a global of kustomize's: the schema that a kustomization's openapi field sets.
var building sync.Mutex

// quotation is where kustomize's messages start to quote a file, which may be a Secret.
var quotation = regexp.MustCompile("(?s)(node contents|in object|literal sources?|cannot decode|cannot unmarshal|anchor|map key" +
	"|unable to parse SM or JSON patch|has invalid utf8 bytes)\\b.*")

func (k *kustomizeFS) build(dir string) (built resmap.ResMap, err error) {
	building.Lock()
	defer building.Unlock()
	openapi.ResetOpenAPI()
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
		message := pluginConfig.ReplaceAllString(err.Error(), "")
		return nil, fmt.Errorf("kustomize: %s", quotation.ReplaceAllString(message, "$1 (the text is withheld)"))
	}
}

var (
	aboutYAML    = regexp.MustCompile(`yaml: |YAML`)
	pluginConfig = regexp.MustCompile("(?s) with config: `.*`")
)

func (r renderer) kustomize(dir string) ([]Object, error) {
	if IsManifest(dir) {
		dir = filepath.Dir(dir)
	}
	files := &kustomizeFS{FileSystem: filesys.MakeFsOnDisk(), renderer: r, encryptedKinds: map[string]bool{}}
	built, err := files.build(dir)
	if err != nil {
		return nil, err
	}

	var objects []Object
	for _, resource := range built.Resources() {
		encoded, err := resource.MarshalJSON()
		if err != nil {
			return nil, fmt.Errorf("kustomize: %s is not valid; has it a repeated key, or an unrendered template?", resource.CurId())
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
