package render

import (
	"bytes"
	"cmp"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/text"
)

// kustomizeFS gives kustomize the same reading of files as manifests get.
type kustomizeFS struct {
	filesys.FileSystem
	renderer renderer
	// encryptedKinds stands in for tracing each object back to its file, through every transformer.
	encryptedKinds map[string]bool
	// generated holds the files that generators take as data, which may be anything.
	generated map[string]bool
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
		k.noteGenerators(filepath.Dir(path), opened.data)
	}
	if errors.Is(err, text.ErrLimit) {
		return nil, err
	}
	if opened.encrypted {
		k.noteEncrypted(documents)
	}

	// A generator puts a file's bytes in a ConfigMap, so they are left as they are.
	if !k.generated[path] {
		if err := k.judge(path, documents, err); err != nil {
			return nil, err
		}
		if len(documents) > 1 && holdsObjects(documents) && (documents[1].root == nil || unusualBreak.Match(raw)) {
			return rejoin(documents), nil
		}
	}
	if opened.encrypted || IsManifest(path) && bytes.IndexByte(raw, 0) >= 0 {
		return opened.data, nil
	}
	return raw, nil
}

func holdsObjects(documents []document) bool {
	return slices.ContainsFunc(documents, func(d document) bool { return d.count("kind") > 0 })
}

// judge refuses a file of objects with a fault after its first document, since kustomize may stop reading there. Other
// faults are left for kustomize to find, since it reads files of many sorts.
func (k *kustomizeFS) judge(path string, documents []document, fault error) error {
	for _, d := range documents {
		fault = cmp.Or(fault, d.checkRepeats())
	}
	if fault == nil || holdsObjects(documents) {
		return fault
	}
	if IsManifest(path) {
		k.suspect = &fileError{file: path, cause: fault}
	}
	return nil
}

func (k *kustomizeFS) noteGenerators(dir string, kustomization []byte) {
	var declared struct{ ConfigMapGenerator, SecretGenerator []types.KvPairSources }
	_ = kubeyaml.Unmarshal(kustomization, &declared) // kustomize reports what does not parse.
	for _, generator := range slices.Concat(declared.ConfigMapGenerator, declared.SecretGenerator) {
		for _, source := range slices.Concat(generator.FileSources, generator.EnvSources) {
			file := filepath.Join(dir, source[strings.Index(source, "=")+1:])
			if resolved, err := filepath.EvalSymlinks(file); err == nil { // That is the name that kustomize reads it by.
				k.generated[resolved] = true
			}
		}
	}
}

// unusualBreak is what can end a document for YAML, but not for kustomize, which would drop all after it.
var unusualBreak = regexp.MustCompile(`(?m)^\.\.\.\s|[\r\x{85}\x{2028}\x{2029}](---|\.\.\.)`)

func rejoin(documents []document) []byte {
	var joined []byte
	for _, d := range documents {
		if d.root == nil {
			joined = append(joined, "\n---\n"...)
		}
		joined = append(joined, d.text...)
	}
	return lineBreak.ReplaceAll(joined, []byte("\n"))
}

func (k *kustomizeFS) noteEncrypted(documents []document) {
	if !holdsObjects(documents) {
		k.encryptedKinds["ConfigMap"] = true // It is the input of a generator.
	}
	for _, d := range documents {
		value, _ := d.decode() // kustomize reports what does not parse.
		fields, _ := value.(map[string]any)
		if kind, ok := fields["kind"].(string); ok {
			k.encryptedKinds[kind] = true
		}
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
