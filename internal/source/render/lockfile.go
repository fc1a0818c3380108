package render

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/durable"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/source/helm"
)

func lockFormat() seal.Format { return seal.Format{Name: "belay-lock", Version: 1} }

// LockFile is the pins of each stack's remote charts.
type LockFile struct {
	Format  string                `yaml:"format"`
	Version int                   `yaml:"version"`
	Stacks  map[string][]helm.Pin `yaml:"stacks"`
}

// LockPath returns the lock file that goes with a config: belay.lock for belay.yaml.
func LockPath(cfg *config.Config) string {
	name := cmp.Or(cfg.File, "belay.yaml")
	return strings.TrimSuffix(name, filepath.Ext(name)) + ".lock"
}

// ReadLock returns nil if there is no such file.
func ReadLock(path string) (*LockFile, error) {
	data, err := text.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}

	file := &LockFile{}
	if err == nil {
		if err = yaml.Unmarshal(data, file); err != nil {
			err = text.Explain(err, data, 1)
		}
	}
	if err == nil {
		err = lockFormat().Check(seal.Format{Name: file.Format, Version: file.Version})
	}
	if err != nil {
		return nil, fault.New(fault.Input, "%s", text.Where(path, err)).
			WithHint("Restore it, or delete it and run %s.", fault.Run("lock"))
	}
	return file, nil
}

// WriteLock replaces the file whole or not at all.
func WriteLock(path string, stacks map[string][]helm.Pin) error {
	content := bytes.NewBufferString("# Written by `belay lock`. Keep it in version control.\n")
	encoder := yaml.NewEncoder(content)
	encoder.SetIndent(2)
	err := encoder.Encode(LockFile{Format: lockFormat().Name, Version: lockFormat().Version, Stacks: stacks})

	temporary := path + ".new"
	if err == nil {
		err = durable.WriteFile(temporary, content.Bytes(), 0o644)
	}
	if err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		return fault.New(fault.Failed, "cannot write %s: %w", path, err)
	}
	return nil
}

// FetchCharts fetches a stack's charts, so that the input's Lock learns of them. It reads no values. deployed
// gives the version at which to leave each workload's chart if that has none.
func FetchCharts(ctx context.Context, in Input, deployed func(workload string) (string, error)) error {
	workloads := in.Config.Stacks[in.Stack].Workloads
	for _, name := range slices.Sorted(maps.Keys(workloads)) {
		if workloads[name].Helm == nil {
			continue
		}

		setting := settingOf(in.Stack, name) + ".helm"
		source, err := renderer{in}.source(*workloads[name].Helm, setting)
		if err != nil {
			return classify(err)
		}
		if source.NeedsVersion() {
			if source.Deployed, err = deployed(name); err != nil {
				return err
			}
		}
		if err := helm.Fetch(ctx, source); err != nil {
			return classify(fmt.Errorf("%s: %w", in.Config.Where(setting+".chart"), err))
		}
	}
	return nil
}
