package orchestrator

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/report"
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/internal/source/render"
	"github.com/belay/belay/orchestrator/result"
)

// LockOptions tunes Lock.
type LockOptions struct {
	// Update takes the newest version that the config allows of every chart, not only of those that have no entry.
	Update bool
}

// Lock writes the version and digest of each of the stack's remote charts to the config's lock file, and caches the charts.
// A chart with no version gets the one that is deployed, for which Lock reads the backend.
// Where that file exists, every verb renders just those charts, or refuses.
func (o *Orchestrator) Lock(ctx context.Context, options LockOptions) (*result.Report, error) {
	typed := report.Command{Verb: "lock", ReadOnly: true}.WithSwitch("--update", options.Update)
	return o.do(ctx, typed, func(ctx context.Context, s *session) error { return lock(ctx, s, options.Update) })
}

// namesChart has the settings that say where a chart is.
var namesChart = regexp.MustCompile(`\.helm\.(chart|repo|version|caFile|usernameEnv|passwordEnv)$`)

func lock(ctx context.Context, s *session, update bool) error {
	if err := s.vars.require(namesChart.MatchString); err != nil {
		return err
	}
	share := s.share()
	share.lockFile.Lock()
	defer share.lockFile.Unlock()

	path := render.LockPath(s.config)
	stacks := map[string][]helm.Pin{}
	file, err := render.ReadLock(path)
	if err != nil {
		return err
	}
	if file != nil {
		maps.Copy(stacks, file.Stacks)
	}

	s.Phase("fetch")
	in := s.renderInput(s.Redactor)
	before := stacks[s.declaredAs]
	in.Lock = &helm.Lock{File: path, Open: true}
	deployed := func(string) (string, error) { return "", nil }
	if !update {
		in.Lock.Pins = before
		for _, name := range slices.Sorted(maps.Keys(stacks)) {
			in.Lock.Others = append(in.Lock.Others, stacks[name]...)
		}
	}
	if !update && !s.isPattern {
		deployed = deployedVersions(ctx, s)
	}
	if err := render.FetchCharts(ctx, in, deployed); err != nil {
		return err
	}

	stacks[s.declaredAs] = in.Lock.Used()
	maps.DeleteFunc(stacks, func(name string, pins []helm.Pin) bool {
		_, declared := s.file.Stacks[name]
		return !declared || len(pins) == 0
	})
	s.result.Summarize("%s in %s%s", text.Count(len(in.Lock.Used()), "remote chart"), path, newPins(before, in.Lock.Used()))
	return render.WriteLock(path, stacks)
}

// deployedVersions opens the backend only once it is asked, which it is of a chart that has no version and no pin.
func deployedVersions(ctx context.Context, s *session) func(workload string) (string, error) {
	load := sync.OnceValues(func() (stored.Stack, error) {
		reader, err := s.backend.Open(ctx)
		if err != nil {
			return stored.Stack{}, err
		}
		return reader.Load(ctx)
	})

	return func(workload string) (string, error) {
		const hint = "Set helm.version, or to take the newest, run %s."
		stack, err := load()
		if err != nil {
			return "", fault.New(fault.Of(err).Reason, "the chart of %s has no version, and belay cannot read which one is deployed: %w",
				workload, err).WithHint(hint, fault.Run("lock", "--update"))
		}

		for _, item := range stack.Baseline.Items {
			switch {
			case !item.Ref.IsRelease(), item.Workload != workload:
			case item.ChartVersion == "":
				return "", fault.New(fault.Input, "the chart of %s has no version, and no deploy has recorded which one is live yet",
					workload).WithHint("Deploy once, which keeps that version. "+hint, fault.Run("lock", "--update"))
			default:
				return item.ChartVersion, nil
			}
		}
		return "", nil
	}
}

func newPins(before, after []helm.Pin) string {
	var added []string
	for _, pin := range after {
		name := strings.TrimSpace(pin.Chart + " " + pin.Version)
		republished := func(old helm.Pin) bool {
			isSameChart := old.Chart == pin.Chart && old.Repo == pin.Repo
			isSameVersion := isSameChart && old.Version == pin.Version
			return isSameVersion && old.Digest != pin.Digest
		}
		if slices.ContainsFunc(before, republished) {
			name += " (other content under the same version)"
		}
		if !slices.Contains(before, pin) && !slices.Contains(added, name) {
			added = append(added, name)
		}
	}
	if len(added) == 0 {
		return ""
	}
	return "; new: " + strings.Join(added, ", ")
}
