package scaffold

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/source/render"
)

// candidate is something in the folder that could be a workload.
type candidate struct {
	path     string
	workload config.Workload
}

type finder struct {
	root, config                    string
	charts, kustomization, projects []string
	// used holds the paths that some kustomization builds on.
	used map[string]bool
	// manifests and others hold the YAML and JSON files that do and do not look like Kubernetes objects.
	manifests, others []string
}

func find(root, configFile string) (found []candidate, projects []string, err error) {
	f := &finder{root: root, config: configFile, used: map[string]bool{}}
	if err := fs.WalkDir(os.DirFS(root), ".", f.visit); err != nil {
		return nil, nil, err
	}

	for _, dir := range f.kustomization {
		if !f.used[dir] {
			found = append(found, candidate{dir, config.Workload{Kustomize: dir}})
		}
	}
	for _, dir := range f.charts {
		found = append(found, candidate{dir, config.Workload{Helm: &config.Helm{Chart: "./" + dir}}})
	}

	groups := map[string]int{}
	for _, file := range f.manifests {
		if f.used[file] || f.besideKustomization(file) {
			continue
		}

		dir, entry := f.widest(file)
		if _, ok := groups[dir]; !ok {
			groups[dir] = len(found)
			found = append(found, candidate{path: dir})
		}
		if w := &found[groups[dir]].workload; !slices.Contains(w.Manifests, entry) {
			w.Manifests = append(w.Manifests, entry)
		}
	}
	return found, f.projects, nil
}

// besideKustomization reports whether a file is in the folder of a kustomization or, except at the root, below it.
func (f *finder) besideKustomization(file string) bool {
	return slices.ContainsFunc(f.kustomization, func(dir string) bool {
		isBelow := dir != "." && under(file, dir)
		return filepath.Dir(file) == dir || isBelow
	})
}

// holdsNoWorkloads reports whether a folder's name shows it to be hidden, someone else's, or for tests.
func holdsNoWorkloads(name string) bool {
	return strings.HasPrefix(name, ".") || slices.Contains([]string{"node_modules", "vendor", "testdata"}, name)
}

// holdsObjects reports whether a file has Kubernetes objects, or was meant to and has a mistake.
func holdsObjects(path string, data []byte) bool {
	if objects, _ := render.Parse(path, data); len(objects) > 0 {
		return true
	}
	return looksLikeObject.Match(data) && strings.Contains(string(data), "metadata")
}

func under(path, dir string) bool { return path == dir || strings.HasPrefix(path, dir+"/") }

// widest names a file by its folder if that holds nothing but manifests, so that files added later are deployed too.
func (f *finder) widest(file string) (dir, entry string) {
	dir = filepath.Dir(file)
	inDir := func(path string) bool { return under(path, dir) }
	deeper := func(path string) bool { return under(path, dir) && filepath.Dir(path) != dir }

	mixed := slices.ContainsFunc(slices.Concat(f.others, f.charts, f.kustomization), inDir)
	if dir == "." || mixed || slices.ContainsFunc(f.manifests, deeper) {
		return dir, file
	}
	return dir, dir + "/"
}

var looksLikeObject = regexp.MustCompile(`(?m)(^|[{,]\s*|^\s*")"?apiVersion"?\s*:`)

func (f *finder) visit(path string, entry fs.DirEntry, err error) error {
	name := filepath.Base(path)
	switch {
	case err != nil:
		return nil // What cannot be read is not offered.
	case entry.IsDir() && path != "." && holdsNoWorkloads(name):
		return fs.SkipDir
	case entry.IsDir():
		if _, err := os.Stat(filepath.Join(f.root, path, "Chart.yaml")); err == nil {
			f.charts = append(f.charts, path)
			return fs.SkipDir
		}
		// What a project has below it is for its program to deploy.
		if _, err := engine.LoadProject(filepath.Join(f.root, path)); err == nil {
			f.projects = append(f.projects, path)
			return fs.SkipDir
		}
	case slices.Contains([]string{"kustomization.yaml", "kustomization.yml", "Kustomization"}, name):
		f.readKustomization(path)
	case render.IsManifest(name) && !strings.HasPrefix(name, ".") && path != f.config:
		data, _ := text.ReadFile(filepath.Join(f.root, path))
		if holdsObjects(path, data) {
			f.manifests = append(f.manifests, path)
		} else {
			f.others = append(f.others, path)
		}
	}
	return nil
}

func (f *finder) readKustomization(path string) {
	var kustomization struct {
		Kind                         string
		Resources, Bases, Components []string
	}
	dir := filepath.Dir(path)
	data, _ := text.ReadFile(filepath.Join(f.root, path))
	_ = yaml.Unmarshal(data, &kustomization) // Rendering it will say what is wrong.
	f.kustomization = append(f.kustomization, dir)
	f.used[dir] = f.used[dir] || kustomization.Kind == "Component"
	for _, base := range slices.Concat(kustomization.Resources, kustomization.Bases, kustomization.Components) {
		f.used[filepath.Join(dir, base)] = true
	}
}
