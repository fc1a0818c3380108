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

	"github.com/belay/belay/internal/base/text"
)

// kustomizeFS gives kustomize the same reading of files as manifests get.
type kustomizeFS struct {
	filesys.FileSystem
	renderer  renderer
	downloads *downloads
	// encryptedKinds stands in for tracing each object back to its file, through every transformer.
	encryptedKinds map[string]bool
	// generated holds the files that generators take as data, which may be anything.
	generated map[string]bool
	// fault is kept because kustomize takes a file that it cannot read for a folder, and reports that.
	fault error
	// suspect is what is wrong with the last file that was read, if that is meant as YAML.
	suspect error
}

// CleanedAbs is how kustomize finds out that a path is a file below its kustomization.
func (k *kustomizeFS) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	switch fetched := k.downloads.at(path); {
	case fetched == nil:
		return k.FileSystem.CleanedAbs(path)
	case fetched.notAFile != nil:
		return "", "", fetched.notAFile
	default:
		return filesys.ConfirmedDir(filepath.Dir(path)), filepath.Base(path), nil
	}
}

// input is a file that kustomize reads, from disk or from a URL.
type input struct {
	// name is the path or URL that the user knows it by.
	path, name string
	raw        []byte
	// isData is set if a generator puts its bytes in a ConfigMap or Secret.
	isData bool
}

func (k *kustomizeFS) ReadFile(path string) ([]byte, error) {
	in := input{path: path, name: path, isData: k.generated[path]}
	var err error
	switch fetched := k.downloads.at(path); {
	case fetched != nil:
		in = input{path: path, name: fetched.url, raw: fetched.data, isData: fetched.use == asData}
	case !k.Exists(path) || k.IsDir(path):
		return k.FileSystem.ReadFile(path)
	default:
		in.raw, err = text.ReadBytes(path)
	}

	var data []byte
	if err == nil {
		data, err = k.read(in)
	}
	if err == nil {
		return data, nil
	}

	k.fault = &fileError{file: in.name, cause: err}
	if ofURL, isOfURL := errors.AsType[*fileError](err); isOfURL {
		k.fault = ofURL // The fault is in a URL that this file names.
	}
	return nil, k.fault
}

func (k *kustomizeFS) read(in input) ([]byte, error) {
	k.suspect = nil
	decoded, err := text.Decode(in.raw)
	if err != nil && !IsManifest(in.path) {
		return in.raw, nil //nolint:nilerr // It is a binary file.
	}
	if err != nil {
		return nil, err
	}
	opened, err := k.renderer.open(in.path, decoded)
	if err != nil {
		return nil, err
	}

	documents, fault := split(opened.data)
	if errors.Is(fault, text.ErrLimit) {
		return nil, fault
	}
	if opened.encrypted {
		k.noteEncrypted(documents)
	}

	if !in.isData {
		if rewritten, err := k.rewrite(in, documents, fault); rewritten != nil || err != nil {
			return rewritten, err
		}
	}
	isUTF16 := IsManifest(in.path) && bytes.IndexByte(in.raw, 0) >= 0
	if opened.encrypted || isUTF16 {
		return opened.data, nil
	}
	return in.raw, nil
}

// rewrite returns the text in which kustomize finds each of a file's documents and no URL, or nil if that is the file's own.
// fault is the error that splitting the file has given.
func (k *kustomizeFS) rewrite(in input, documents []document, fault error) ([]byte, error) {
	for _, d := range documents {
		fault = cmp.Or(fault, d.checkRepeats())
	}

	if slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(in.path)) {
		if fault != nil {
			return nil, fault
		}
		return k.rewriteKustomization(filepath.Dir(in.path), withContent(documents))
	}

	if err := k.judge(in, documents, fault); err != nil {
		return nil, err
	}
	if localized, err := k.downloads.localize(documents, false); localized != nil || err != nil {
		return localized, err
	}
	if len(documents) < 2 || !holdsObjects(documents) {
		return nil, nil
	}
	if slices.ContainsFunc(documents, document.hasUnusualStart) || unusualBreak.Match(in.raw) {
		return rejoin(documents), nil
	}
	return nil, nil
}

func (k *kustomizeFS) rewriteKustomization(dir string, documents []document) ([]byte, error) {
	if len(documents) == 0 {
		return nil, nil
	}
	if len(documents) > 1 {
		return nil, documents[1].fault("a second document starts here, which kustomize would pass over; merge it into the first")
	}
	if err := checkInline(documents); err != nil {
		return nil, err
	}
	k.noteGenerators(dir, documents[0].text)
	return k.downloads.localize(documents, true)
}

func withContent(documents []document) []document {
	return slices.DeleteFunc(slices.Clone(documents), func(d document) bool { return d.root != nil && d.root.Tag == "!!null" })
}

func holdsObjects(documents []document) bool {
	return slices.ContainsFunc(documents, func(d document) bool { return d.count("kind") > 0 })
}

// judge refuses a file of objects with a fault after its first document, since kustomize may stop reading there. Other
// faults are left for kustomize to find, since it reads files of many sorts.
func (k *kustomizeFS) judge(in input, documents []document, fault error) error {
	if fault == nil || holdsObjects(documents) {
		return fault
	}
	if IsManifest(in.path) {
		k.suspect = &fileError{file: in.name, cause: fault}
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

// inlineStart is a --- with content on its line. kustomize refuses that, or drops the document if no newline follows.
var inlineStart = regexp.MustCompile(`(?m)^---[ \t]+([^\s#])`)

// hasUnusualStart reports whether a document needs a line of dashes before it for kustomize to find it.
func (d document) hasUnusualStart() bool { return d.root == nil || inlineStart.Match(d.text) }

func rejoin(documents []document) []byte {
	var joined []byte
	for _, d := range documents {
		if d.root == nil {
			joined = append(joined, "\n---\n"...)
		}
		joined = append(joined, d.text...)
	}
	return inlineStart.ReplaceAll(lineBreak.ReplaceAll(joined, []byte("\n")), []byte("---\n$1"))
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
