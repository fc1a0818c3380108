package shim

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Plugins is the engine's view of a user's plugins, with shims in the place of some. It is folders of links, since the
// engine passes over a link to a folder.
type Plugins struct {
	// User is the folder that holds the user's plugins, and Private the one that the engine is given.
	User, Private string
	// Shimmed holds the names of the executables to stand in for, besides each provider's.
	Shimmed []string
}

// mirrorMark tells a folder of links from a plugin that has been downloaded.
const mirrorMark = ".belay"

// Mirror gives the private folder each of the user's plugins that it lacks.
func (p Plugins) Mirror() error {
	if err := os.MkdirAll(p.Private, 0o700); err != nil {
		return err
	}

	plugins, err := os.ReadDir(p.User)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}

	for _, plugin := range plugins {
		from, to := filepath.Join(p.User, plugin.Name()), filepath.Join(p.Private, plugin.Name())
		isPlugin := plugin.IsDir() && isInstalled(from)
		if !isPlugin || exists(to) {
			continue
		}
		if err := p.mirror(from, to); err != nil {
			return err
		}
	}
	return nil
}

func (p Plugins) mirror(from, to string) error {
	files, err := os.ReadDir(from)
	if err != nil {
		return err
	}

	err = errors.Join(os.Mkdir(to, 0o700), os.WriteFile(filepath.Join(to, mirrorMark), nil, 0o600))
	for _, file := range files {
		if slices.Contains(p.Shimmed, file.Name()) || isProviderIn(from, file) {
			err = errors.Join(err, Place(filepath.Join(from, file.Name()), to))
		} else {
			err = errors.Join(err, os.Symlink(filepath.Join(from, file.Name()), filepath.Join(to, file.Name())))
		}
	}

	// A plugin with no executable gets a shim too, which fails. The engine would have a language host run it from source.
	for _, name := range p.Shimmed {
		if strings.HasPrefix("pulumi-"+filepath.Base(from), name+"-v") {
			err = errors.Join(err, Place(filepath.Join(from, name), to))
		}
	}
	return err
}

// ProviderPrefix starts the name of each provider's executable.
const ProviderPrefix = "pulumi-resource-"

// isProviderIn tells a provider's executable from the files that come with it, which it may look for beside itself.
func isProviderIn(folder string, file fs.DirEntry) bool {
	isNamedSo := strings.HasPrefix("pulumi-"+filepath.Base(folder), file.Name()+"-v")
	return isNamedSo && strings.HasPrefix(file.Name(), ProviderPrefix) && !file.IsDir()
}

// Keep gives the user the plugins that have been downloaded into the private folder, as plain Pulumi would, and mirrors them.
func (p Plugins) Keep() error {
	plugins, err := os.ReadDir(p.Private)
	if err != nil {
		return err
	}

	for _, plugin := range plugins {
		downloaded := filepath.Join(p.Private, plugin.Name())
		if !plugin.IsDir() || !isInstalled(downloaded) {
			continue
		}
		if exists(filepath.Join(downloaded, mirrorMark)) {
			continue
		}
		if err := p.keep(downloaded); err != nil {
			return err
		}
	}
	return nil
}

func (p Plugins) keep(downloaded string) error {
	// Where the user's folder takes nothing, the plugin serves this run alone.
	aside := filepath.Join(filepath.Dir(p.Private), "downloads", filepath.Base(downloaded))
	if err := errors.Join(os.MkdirAll(filepath.Dir(aside), 0o700), os.Rename(downloaded, aside)); err != nil {
		return err
	}
	_ = install(aside, filepath.Join(p.User, filepath.Base(downloaded)))

	return p.mirror(aside, downloaded)
}

// install copies a plugin so that no other run sees a part of it.
func install(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}

	staging, err := os.MkdirTemp(filepath.Dir(to), filepath.Base(to)+".tmp")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(staging) }()

	if err := os.CopyFS(staging, os.DirFS(from)); err != nil {
		return err
	}
	return os.Rename(staging, to)
}

// Place puts a shim for a plugin in a folder, unless that has one.
func Place(plugin, folder string) error {
	shim := filepath.Join(folder, filepath.Base(plugin))
	if exists(shim) {
		return nil
	}

	self, err := os.Executable()
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(folder, 0o700), os.Symlink(plugin, shim+realSuffix), os.Symlink(self, shim))
}

// isInstalled goes by the engine's own signs of an install that has not finished.
func isInstalled(folder string) bool {
	return !exists(folder+".partial") && !strings.Contains(filepath.Base(folder), ".tmp")
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
