package orchestrator

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/internal/source/render"
	"github.com/belay/belay/internal/source/workload"
)

// render reads the stack's workloads in a config, once for the whole run. images goes over the stack's own.
func (s *session) render(ctx context.Context, cfg *config.Config, images map[string]string) ([]*render.Workload, error) {
	if len(cfg.Stacks[s.name.Stack].Workloads) == 0 {
		return nil, nil
	}

	s.Phase("render")
	if err := s.vars.require(neededToRender(images)); err != nil {
		return nil, err
	}
	if err := object.CheckImages(images); err != nil {
		return nil, fault.New(fault.Input, "--image: %w", err)
	}
	in := s.renderInput()
	in.Config = cfg
	in.Images = overlaid(s.stack.Images, images)
	var err error
	if in.Lock, err = s.readLock(); err != nil {
		return nil, err
	}

	workloads, err := render.Stack(ctx, in)
	if err != nil {
		return nil, err
	}
	for _, w := range workloads {
		if w.Floats {
			s.Warn("%s: the chart %s has no version, so each run takes the latest, now %s. Set helm.version, or run %s",
				w.Source, w.Chart.Name, w.Chart.Version, fault.Run("lock"))
		}
	}
	s.takeIn(workloads)
	return workloads, nil
}

// renderOffline also renders the charts, as for a first install.
func (s *session) renderOffline(ctx context.Context, asked request, at helm.Cluster) ([]workload.Rendered, error) {
	workloads, err := s.render(ctx, s.config, asked.images)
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

func (s *session) renderInput() render.Input {
	return render.Input{Config: s.config, Stack: s.name.Stack, Getenv: s.getenv, Redactor: s.Redactor,
		Secrets: s.vars.secretsBySetting(), Indexes: &s.share().indexes, Cache: s.chartCache()}
}

// readLock returns nil if the config has no lock file.
func (s *settings) readLock() (*helm.Lock, error) {
	path := render.LockPath(s.config)
	file, err := render.ReadLock(path)
	if file == nil {
		return nil, err
	}
	return &helm.Lock{File: path, Pins: file.Stacks[s.name.Stack]}, nil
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
