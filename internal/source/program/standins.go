package program

import (
	"context"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/replay"
	"github.com/belay/belay/internal/source/helm"
)

// standIns is what an undo gives the providers in the place of some inputs. The state gets the program's own back afterwards, or
// the next deploy of the earlier source would not find it as that has left it.
type standIns struct {
	source *Source
	// staged holds the paths of the charts and assets that the folder no longer has, by their keys among the files.
	staged map[string]string
	// charts holds such a path for each Release, by its URNs before and after the undo.
	charts map[string]string
	// own holds the resources that have any stand-in as the revision has them, and before what the stack had, by URN.
	own, before map[string]replay.Resource
}

func newStandIns(s *Source) *standIns {
	return &standIns{source: s, staged: map[string]string{}, charts: map[string]string{},
		own: map[string]replay.Resource{}, before: map[string]replay.Resource{}}
}

// stageFiles says what is neither in the folder nor in the revision, by the URN of the resource that needs it.
func (s *standIns) stageFiles(ctx context.Context, earlier replay.Program) (lacking map[string]string, _ error) {
	lacking = map[string]string{}
	for _, r := range earlier.Resources {
		for _, asset := range r.Assets() {
			if folder(s.source.Dir).has(asset) {
				continue
			}
			if earlier.Files[asset.Hash] == nil {
				lacking[r.URN] = "its file " + asset.Path + " has changed, and is not on record"
			} else if err := s.stage(asset.Hash, filepath.Base(asset.Path), earlier.Files); err != nil {
				return nil, err
			}
		}

		switch path := r.LocalChart(); {
		case path == "", s.isInFolder(ctx, r):
		case r.Release.Chart != "":
			if err := s.stage(r.Release.Chart, "chart", earlier.Files); err != nil {
				return nil, err
			}
		case !folder(s.source.Dir).sourceOf(chartInputs{Chart: path}).IsRemote():
			lacking[r.URN] = "its chart " + path + " is not on record"
		}
	}
	return lacking, nil
}

func (s *standIns) stage(key, name string, files map[string][]replay.File) (err error) {
	s.staged[key], err = s.source.stage(key, name, files[key])
	return err
}

func (s *standIns) isInFolder(ctx context.Context, release replay.Resource) bool {
	path := folder(s.source.Dir).path(release.LocalChart())
	if _, err := os.Stat(path); err != nil {
		return false
	}
	chart, err := helm.Load(ctx, helm.Source{Chart: path}, release.Ref, helm.Values{})
	return err == nil && chart.Files() == release.Release.Chart
}

// standInFor edits the resources of a replay. counterparts holds what they are now.
func (s *standIns) standInFor(planned plan.Replay, counterparts map[string]replay.Resource) {
	for i, own := range planned.Resources {
		if slices.Contains(planned.Kept, own.URN) {
			continue
		}

		given, later := own, counterparts[own.URN]
		if len(own.Assets()) > 0 {
			given = own.WithAssetsAt(s.staged)
		}
		if own.LocalChart() != "" && s.staged[own.Release.Chart] != "" {
			s.charts[own.URN] = s.staged[own.Release.Chart]
			s.charts[later.URN] = s.staged[own.Release.Chart]
			given.Inputs = replay.With(given.Inputs, s.staged[own.Release.Chart], "chart")
		}
		if own.ReusesValues() && !own.HasValuesOf(later) {
			given = given.WithAllValues()
		}

		if !reflect.DeepEqual(given.Inputs, own.Inputs) {
			planned.Resources[i] = given
			s.own[own.URN] = own
			s.before[own.URN] = later
			s.before[later.URN] = later
		}
	}
}

// takeOut returns a state with no stand-in. done holds the URNs of the resources that the engine has changed.
func (s *standIns) takeOut(
	ctx context.Context, state *checkpoint.State, key *seal.Key, done map[string]bool,
) (_ *checkpoint.State, err error) {
	return state.Map(func(e checkpoint.Entry) checkpoint.Entry {
		own, hasOwn := s.own[e.URN]
		before, hasAny := s.before[e.URN]
		if !hasAny || err != nil {
			return e
		}
		isAsBefore := !done[e.URN] && before.URN != ""
		if !hasOwn || isAsBefore {
			own = before
		}

		var restored checkpoint.Entry
		if restored, err = checkpoint.Rewritten(ctx, e, key, own.Restore); err != nil {
			return e
		}
		return restored
	}), err
}
