package render

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/kustomize/api/resource"

	"github.com/belay/belay/internal/base/https"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/object"
)

// kustomize fetches a URL with a client of its own, past the file system that it is given. So belay fetches each URL that a
// kustomization or a built-in plugin's configuration names, and puts in its place the name of a file that only kustomizeFS has.

const downloadTimeout = 5 * time.Minute

// download is what a URL has given.
type download struct {
	url  string
	data []byte
	use  use
	// notAFile, if set, says why the URL is left to git.
	notAFile error
}

// use is what kustomize does with a path.
type use int

const (
	asNothing use = iota
	// asFile is parsed, and asData is put in a ConfigMap or Secret as it is.
	asFile
	asData
	// asFileOrBase is parsed, or else taken for a folder or a git repository.
	asFileOrBase
	// asParent holds other fields that have paths.
	asParent
)

// useOf ignores case, as kustomize does. A component is always a folder or a repository, whose files are read from disk.
func useOf(field string) use {
	switch strings.ToLower(field) {
	case "resources", "bases", "generators", "transformers", "validators":
		return asFileOrBase
	case "crds", "configurations", "patchesstrategicmerge", "path", "paths", "targetfilepath":
		return asFile
	case "files", "envs", "env":
		return asData
	case "patches", "patchesjson6902", "replacements", "configmapgenerator", "secretgenerator", "openapi":
		return asParent
	default:
		return asNothing
	}
}

// downloads holds those of one build, by the names that stand for their URLs.
type downloads struct {
	client *http.Client
	byName map[string]*download
	// seen is told of each URL, which may hold a password.
	seen func(string)
	// replaced counts the URLs that have been given a name, each time that they occur.
	replaced int
}

func newDownloads(seen func(string)) *downloads {
	client := &http.Client{Transport: https.NewTransport(), Timeout: downloadTimeout}
	return &downloads{client: client, byName: map[string]*download{}, seen: seen}
}

// at returns the download that a path stands for, or nil. kustomize has joined the name to some kustomization's folder.
func (d *downloads) at(file string) *download {
	for name, found := range d.byName {
		if strings.HasSuffix(file, string(filepath.Separator)+filepath.Clean(name)) {
			return found
		}
	}
	return nil
}

// localize returns the text of documents with names in the place of their URLs, or nil if they have none.
func (d *downloads) localize(documents []document, isKustomization bool) ([]byte, error) {
	documents = slices.Clone(documents)
	atStart := d.replaced
	for i, written := range documents {
		if !isKustomization && !strings.Contains(string(written.text), builtinVersion) {
			continue
		}
		value, err := written.decode()
		if err != nil {
			continue // kustomize reports what does not parse.
		}

		before := d.replaced
		for _, settings := range settingsIn(value, isKustomization) {
			if _, err := d.replaceIn(settings, asParent); err != nil {
				return nil, err
			}
		}
		if d.replaced == before {
			continue
		}
		encoded, err := encodeYAML(value)
		if err != nil {
			return nil, err
		}
		documents[i] = document{text: encoded}
	}

	if d.replaced == atStart {
		return nil, nil
	}
	return rejoin(documents), nil
}

// builtinVersion is the apiVersion of the configuration of one of kustomize's own generators and transformers.
const builtinVersion = "builtin"

// settingsIn returns the parts of a document that kustomize takes paths from.
func settingsIn(value any, isKustomization bool) []any {
	fields, _ := value.(map[string]any)
	if isKustomization || fields["apiVersion"] == builtinVersion {
		return []any{fields}
	}

	var settings []any
	items, _ := fields["items"].([]any)
	for _, item := range items {
		settings = append(settings, settingsIn(item, false)...)
	}
	return settings
}

// replaceIn edits maps and lists in place.
func (d *downloads) replaceIn(value any, as use) (_ any, err error) {
	switch value := value.(type) {
	case string:
		return d.replace(value, as)
	case []any:
		for i := range value {
			if value[i], err = d.replaceIn(value[i], as); err != nil {
				return nil, err
			}
		}
	case map[string]any:
		if as != asParent {
			break
		}
		for _, field := range slices.Sorted(maps.Keys(value)) {
			if value[field], err = d.replaceIn(value[field], useOf(field)); err != nil {
				return nil, err
			}
		}
	}
	return value, nil
}

func (d *downloads) replace(written string, as use) (string, error) {
	switch {
	case as == asNothing || as == asParent:
		return written, nil
	case isURL(written):
		return d.nameFor(written, as)
	case as == asData:
		key, source, _ := strings.Cut(written, "=")
		if !isURL(source) {
			return written, nil
		}
		name, err := d.nameFor(source, as)
		return key + "=" + name, err
	case as == asFileOrBase:
		inline, _ := split([]byte(written)) // A plugin's configuration may stand in the place of its path.
		localized, err := d.localize(inline, false)
		if localized == nil {
			return written, err
		}
		return string(localized), nil
	default:
		return written, nil
	}
}

// isURL is kustomize's own test.
func isURL(written string) bool {
	u, err := url.Parse(written)
	if err != nil {
		return false
	}
	return u.Scheme == "http" || u.Scheme == "https"
}

// nameFor fetches a URL, once for each use.
func (d *downloads) nameFor(address string, as use) (string, error) {
	d.seen(address)
	d.replaced++
	for name, known := range d.byName {
		if known.url == address && known.use == as {
			return name, nil
		}
	}

	data, err := d.fetch(address)
	if err == nil && as == asFileOrBase {
		err = checkHoldsObjects(data)
	}
	isFinal := errors.Is(err, https.ErrDowngrade) || errors.Is(err, text.ErrLimit)
	folder := ".belay-url-" + object.Digest([]any{address, as})[:16]

	var name string
	switch {
	case err == nil && as == asData:
		name = path.Join(folder, path.Base(address)) // A generator takes the last part for the key.
	case err == nil:
		name = path.Join(folder, "download.yaml")
	case as == asFileOrBase && !isFinal:
		name = onlyForGit(address)
	default:
		return "", &fileError{file: address, cause: err}
	}
	d.byName[name] = &download{url: address, data: data, use: as, notAFile: err}
	return name, nil
}

// onlyForGit returns the same repository in a form that kustomize does not try to fetch as a file, which might now succeed.
// With a tab it is no URL, while in the query of a repository that is only an unknown parameter.
func onlyForGit(address string) string {
	address, _, _ = strings.Cut(address, "#")
	repository, query, _ := strings.Cut(address, "?")
	return repository + "?\t&" + query
}

func (d *downloads) fetch(address string) ([]byte, error) {
	response, err := d.client.Get(address)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()

	// 204 and 206 would pass for a file with fewer objects.
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answered %s", response.Status)
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, text.MaxFileSize+1))
	if len(data) > text.MaxFileSize {
		return nil, fmt.Errorf("the file is %w: it has more than %d MiB", text.ErrLimit, text.MaxFileSize>>20)
	}
	return data, err
}

// checkHoldsObjects tells a manifest, however faulty after its first object, from the web page of a repository.
func checkHoldsObjects(data []byte) error {
	decoded, err := text.Decode(data)
	if err != nil {
		return err
	}
	documents, err := split(decoded)
	if holdsObjects(documents) {
		return nil
	}
	if err == nil && len(withContent(documents)) > 0 {
		return errors.New("it holds no Kubernetes objects")
	}
	return err
}

// withURLs puts the URLs back in one of kustomize's messages.
func (d *downloads) withURLs(message string) string {
	for name, found := range d.byName {
		message = strings.ReplaceAll(message, name, found.url)
	}
	return message
}

// restoreOrigin gives a resource the annotation that buildMetadata would have made of its URL.
func (d *downloads) restoreOrigin(r *resource.Resource) error {
	origin, err := r.GetOrigin()
	if origin == nil || err != nil {
		return nil // It has none, or one of the user's own.
	}

	for name, found := range d.byName {
		if folder, isFrom := strings.CutSuffix(origin.Path, name); isFrom {
			origin.Path = folder
			return r.SetOrigin(origin.Append(found.url))
		}
	}
	return nil
}
