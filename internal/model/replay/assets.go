package replay

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/checkpoint"
)

const (
	assetSignature   = "c44067f5952c0a294b673a41bacd8c17"
	archiveSignature = "0def7320c3a5731c473e5ecbe6d01bc7"
)

// Asset is an asset or archive that is given by its path. The state has only its hash.
type Asset struct {
	Path, Hash string
	IsArchive  bool
}

// Assets returns those among the inputs.
func (r Resource) Assets() (assets []Asset) {
	if !r.IsManaged() {
		return nil
	}
	mapAssets(r.Inputs, func(a Asset) string {
		assets = append(assets, a)
		return a.Path
	})
	return assets
}

// WithAssetsAt returns r with other paths for some assets, by their hashes.
func (r Resource) WithAssetsAt(paths map[string]string) Resource {
	r.Inputs, _ = mapAssets(r.Inputs, func(a Asset) string {
		if path, isMoved := paths[a.Hash]; isMoved {
			return path
		}
		return a.Path
	}).(Properties)
	return r
}

func mapAssets(value any, pathOf func(Asset) string) any {
	switch value := value.(type) {
	case []any:
		mapped := make([]any, len(value))
		for i, element := range value {
			mapped[i] = mapAssets(element, pathOf)
		}
		return mapped
	case Properties:
		mapped := make(Properties, len(value))
		for _, name := range slices.Sorted(maps.Keys(value)) {
			mapped[name] = mapAssets(value[name], pathOf)
		}

		signature := checkpoint.Signature(value)
		path, _ := value["path"].(string)
		hash, _ := value["hash"].(string)
		isAsset := signature == assetSignature || signature == archiveSignature
		if isAsset && path != "" {
			mapped["path"] = pathOf(Asset{Path: path, Hash: hash, IsArchive: signature == archiveSignature})
		}
		return mapped
	default:
		return value
	}
}

// LocalChart returns the path of a Release's chart, or "" if that comes from a repository.
func (r Resource) LocalChart() string {
	chart, _ := at(r.Inputs, []string{"chart"}).(string)
	repository, _ := at(r.Inputs, []string{"repositoryOpts", "repo"}).(string)
	isRemote := repository != "" || strings.Contains(chart, "://")
	if r.Release == nil || isRemote {
		return ""
	}
	return chart
}

// ReusesValues reports whether an upgrade of a Release would keep those that it has. Helm does so too if it is given none.
func (r Resource) ReusesValues() bool {
	values, _ := unmarked(r.Inputs["values"]).(Properties)
	reuses := unmarked(r.Inputs["reuseValues"]) == true || len(values) == 0
	return r.Release != nil && reuses && unmarked(r.Inputs["resetValues"]) != true
}

// HasValuesOf reports whether a later version of a Release has the same values in all, or is none.
func (r Resource) HasValuesOf(later Resource) bool {
	values := func(of Resource) Properties {
		all, _ := Plain(of.Release.Values).(Properties)
		return all
	}
	if later.Release == nil {
		return true
	}
	return len(values(r))+len(values(later)) == 0 || reflect.DeepEqual(values(r), values(later))
}

// WithAllValues returns a Release so that Helm gives it just the values that it had, and none that it has now.
func (r Resource) WithAllValues() Resource {
	r.Inputs = With(r.Inputs, true, "resetValues")
	if r.Release.Values != nil {
		r.Inputs["values"] = r.Release.Values
	}
	return r
}

// Restore gives the inputs or outputs of an entry the paths and values that r has, in the place of what has stood in for those.
func (r Resource) Restore(part Properties, isInputs bool) {
	paths := map[string]string{}
	for _, asset := range r.Assets() {
		paths[asset.Hash] = asset.Path
	}
	maps.Copy(part, Resource{Inputs: part}.WithAssetsAt(paths).Inputs)
	if r.Release == nil {
		return
	}

	names := []string{"chart", "resetValues"}
	if isInputs && part["resetValues"] != r.Inputs["resetValues"] {
		names = append(names, "values")
	}
	for _, name := range names {
		delete(part, name)
		if value, isSet := r.Inputs[name]; isSet {
			part[name] = value
		}
	}
}
