package orchestrator

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/override"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/internal/source/render"
	"github.com/belay/belay/internal/source/workload"
)

// render reads the stack's workloads, once for the whole run, each with what flags have set for it. narrow, if set, edits the
// config first. only, if set, names those that the run needs: any other may turn out unread.
func (s *session) render(
	ctx context.Context, only []string, narrow func(*config.Config) *config.Config,
) ([]*render.Workload, error) {
	if narrow == nil {
		narrow = func(cfg *config.Config) *config.Config { return cfg }
	}
	names := slices.Sorted(maps.Keys(narrow(s.config).Stacks[s.key].Workloads))
	if len(names) == 0 {
		return nil, nil
	}

	s.Phase("render")
	lock, err := s.readLock()
	if err != nil {
		return nil, err
	}

	var workloads []*render.Workload
	for _, group := range byOverrides(s.overrides, names) {
		in, err := s.inputFor(group, only)
		if err != nil {
			return nil, err
		}
		in.Config = narrow(in.Config)
		in.Lock = lock
		rendered, err := render.Stack(ctx, in)
		if err != nil {
			return nil, err
		}
		workloads = append(workloads, rendered...)
	}

	slices.SortFunc(workloads, func(a, b *render.Workload) int { return strings.Compare(a.Name, b.Name) })
	s.takeIn(workloads)
	return workloads, nil
}

// byOverrides returns the workloads that have the stack's own set together, and each other by itself.
func byOverrides(record override.Record, workloads []string) (groups [][]string) {
	var usual []string
	for _, name := range workloads {
		if _, hasOwn := record.Workloads[name]; hasOwn {
			groups = append(groups, []string{name})
		} else {
			usual = append(usual, name)
		}
	}
	if len(usual) > 0 {
		groups = append(groups, usual)
	}
	return groups
}

// inputFor is for workloads that have the same overrides.
func (s *session) inputFor(workloads, only []string) (render.Input, error) {
	set := s.overrides.Of(workloads[0])
	own, err := s.resolved(s.vars.planned, set)
	if err != nil {
		return render.Input{}, fault.New(fault.Input, "%w", err)
	}
	own.vars.teach(s.Redactor)

	in := own.renderInput(s.Redactor)
	in.Only = workloads
	in.Overrides = set.Images
	if len(only) == 0 {
		return in, own.vars.require(neededToRender(workloads, own.stack.Images, set.Images))
	}

	// Only rendering tells which workload has an image.
	in.UnsetImages = map[string]error{}
	for name := range own.stack.Images {
		in.UnsetImages[object.ImageName(name)] = own.vars.require(func(setting string) bool { return setting == ".images."+name })
	}

	in.Optional = map[string]error{}
	var selected []string
	for _, name := range workloads {
		if slices.Contains(only, name) {
			selected = append(selected, name)
		} else {
			in.Optional[name] = own.vars.require(func(setting string) bool { return isOfWorkloads(setting, name) })
		}
	}
	return in, own.vars.require(func(setting string) bool { return isOfWorkloads(setting, selected...) })
}

// renderOffline also renders the charts, as for a first install.
func (s *session) renderOffline(ctx context.Context, asked request, at helm.Cluster) ([]workload.Rendered, error) {
	if err := s.setOverrides(override.Record{}, asked); err != nil {
		return nil, err
	}
	workloads, err := s.render(ctx, asked.only, nil)
	if err != nil {
		return nil, err
	}
	return workload.Render(ctx, workloads, at, s.choice(asked), s)
}

// takeIn makes workloads those of a run.
func (s *session) takeIn(workloads []*render.Workload) {
	s.Unmask(workload.Declares(workloads)...)
	for _, w := range workloads {
		w.Timeout = cmp.Or(s.options.WaitTimeout, w.Timeout)
		// Helm and the API server quote values in their errors.
		if w.Chart != nil {
			s.ChartValues.Add(redact.Candidates(w.Chart.Values, false)...)
		}
	}
}

func (s *settings) renderInput(redactor *redact.Redactor) render.Input {
	return render.Input{Config: s.config, Stack: s.key, Getenv: s.getenv, Redactor: redactor,
		Secrets: s.vars.secretsBySetting(), Indexes: &s.share().indexes, Cache: s.chartCache()}
}

// readLock returns nil if the config has no lock file.
func (s *settings) readLock() (*helm.Lock, error) {
	path := render.LockPath(s.config)
	file, err := render.ReadLock(path)
	if file == nil {
		return nil, err
	}
	return &helm.Lock{File: path, Pins: file.Stacks[s.declaredAs]}, nil
}

func (s *settings) chartCache() helm.Cache {
	dir := s.getenv("XDG_CACHE_HOME")
	if home := s.getenv("HOME"); dir == "" && home != "" {
		dir = filepath.Join(home, ".cache")
	}
	if dir == "" {
		dir = filepath.Join(cmp.Or(s.getenv("TMPDIR"), os.TempDir()), fmt.Sprint("cache-", os.Getuid()))
	}
	return helm.Cache(filepath.Join(dir, "belay", "charts"))
}
