package program

import (
	"context"
	"os"
	"slices"
	"sync"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/replay"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/internal/source/releases"
)

// Record returns what a stack has, with the local charts and assets that can be shown to be the deployed ones.
func (s *Source) Record(ctx context.Context, stack stored.Stack, earlier func() *replay.Program) (*replay.Program, error) {
	recorded, err := replay.Record(ctx, stack.State, stack.Key)
	if err != nil {
		return nil, err
	}
	recorded.Project = s.Project
	recorded.Files = map[string][]replay.File{}

	r := &recording{Source: s, stack: stack, program: &recorded}
	r.known = sync.OnceValue(func() (known []*replay.Program) {
		if s.Earlier != nil {
			known = append(known, s.Earlier.Program)
		}
		return slices.DeleteFunc(append(known, earlier()), func(p *replay.Program) bool { return p == nil })
	})
	for i := range recorded.Resources {
		resource := &recorded.Resources[i]
		r.addOwnOptions(resource)
		for _, asset := range resource.Assets() {
			r.addAsset(asset)
		}
		if resource.LocalChart() != "" {
			r.addChart(ctx, resource)
		}
	}
	return &recorded, ctx.Err()
}

// recording is a revision in the making. What it cannot get, it does without, and an undo that needs it says so.
type recording struct {
	*Source
	stack   stored.Stack
	program *replay.Program
	// known returns the revisions that may have the same files.
	known func() []*replay.Program
}

// addOwnOptions goes by what the program has registered: the state lacks one option, and has belay's own timeouts.
func (r *recording) addOwnOptions(resource *replay.Resource) {
	if r.planned == nil {
		return
	}
	if own, wasSeen := r.planned.running.unstored[resource.URN]; wasSeen {
		resource.DeleteBeforeReplace = own.deleteFirst
		resource.Timeouts = own.withoutGiven(resource.Timeouts)
	}
}

func (r *recording) addAsset(asset replay.Asset) {
	if r.program.Files[asset.Hash] != nil || r.takeKnown(asset.Hash) {
		return
	}
	if files := folder(r.Dir).readAsset(asset); files != nil {
		r.program.Files[asset.Hash] = files
	}
}

func (r *recording) takeKnown(key string) bool {
	for _, known := range r.known() {
		if files := known.Files[key]; files != nil {
			r.program.Files[key] = files
			return true
		}
	}
	return false
}

// addChart trusts a folder only as far as something shows that it is what Helm has. It may have been edited since.
func (r *recording) addChart(ctx context.Context, release *replay.Resource) {
	inFolder, _ := r.load(ctx, *release, release.LocalChart(), nil) // It may be gone, or broken.
	if digest := r.deployedChart(*release); digest != "" {
		if inFolder != nil && inFolder.Files() == digest {
			r.program.Files[digest] = filesOf(inFolder.Raw())
		}
		if r.program.Files[digest] != nil || r.takeKnown(digest) {
			release.Release.Chart = digest
			return
		}
	}

	if client := r.Target.ClientOfProvider(release.Provider); client != nil {
		if deployed := r.chartInCluster(ctx, client, *release, inFolder); deployed != nil {
			release.Release.Chart = deployed.Files()
			r.program.Files[deployed.Files()] = filesOf(deployed.Raw())
		}
	}
}

// deployedChart returns the digest of a Release's chart, or "" if belay has not seen that revision of Helm's yet.
func (r *recording) deployedChart(release replay.Resource) string {
	item := r.Target.OfProvider(release.Provider).View(r.stack).Baseline.Items[release.Ref]
	if item.ChartFiles != "" && item.Revision == release.Release.Revision {
		return item.ChartFiles
	}
	for _, known := range r.known() {
		same, found := known.Find(release.URN)
		isSameRevision := found && same.IsRevisionOf(release)
		if isSameRevision && same.HasInputsOf(release) {
			return same.Release.Chart
		}
	}
	return ""
}

// chartInCluster is for a Release that plain Pulumi or an earlier belay has deployed. inFolder may be nil.
func (r *recording) chartInCluster(
	ctx context.Context, client *cluster.Client, release replay.Resource, inFolder *helm.Chart,
) *helm.Chart {
	found, allRecords, err := releases.Read(ctx, client, []object.Ref{release.Ref})
	records := allRecords[release.Ref]
	isInstalled := err == nil && records.Exists()
	if !isInstalled || records.Revision() != release.Release.Revision {
		return nil
	}
	isDeployed := func(candidate *helm.Chart) bool {
		if !candidate.HasSubcharts() && !records.LastChart().MayHaveSubcharts() {
			return true
		}
		same, err := rendersAsRecorded(ctx, client, candidate, records, found[release.Ref])
		return same && err == nil
	}
	hasSameFiles := inFolder != nil && records.LastChart().HasFilesOf(inFolder)
	if hasSameFiles && isDeployed(inFolder) {
		return inFolder
	}

	files, err := records.LastChart().Files(inFolder)
	if err != nil {
		return nil
	}
	path, err := r.stage(object.Digest(files), "chart", filesOf(files))
	if err != nil {
		return nil
	}
	if recovered, err := r.load(ctx, release, path, records.LastValues()); err == nil && isDeployed(recovered) {
		return recovered
	}
	return nil
}

// load fetches nothing: a path that is not there may pass for a chart in a repository.
func (r *recording) load(ctx context.Context, release replay.Resource, path string, values helm.Values) (*helm.Chart, error) {
	if _, err := os.Stat(folder(r.Dir).path(path)); err != nil {
		return nil, err
	}
	if values == nil {
		values, _ = replay.Plain(release.Release.Values).(helm.Values)
	}
	return helm.Load(ctx, helm.Source{Chart: folder(r.Dir).path(path)}, release.Ref, values)
}

func filesOf(raw []*chart.File) (files []replay.File) {
	for _, file := range raw {
		files = append(files, replay.File{Name: file.Name, Data: file.Data})
	}
	return files
}

// unstored is what a program gives a resource, and its entry does not tell.
type unstored struct {
	deleteFirst                        *bool
	hasCreateTimeout, hasUpdateTimeout bool
}

func unstoredOf(r *engine.Registration) unstored {
	timeouts := r.Options.GetCustomTimeouts()
	return unstored{deleteFirst: r.Options.DeleteBeforeReplace,
		hasCreateTimeout: timeouts.GetCreate() != "", hasUpdateTimeout: timeouts.GetUpdate() != ""}
}

// withoutGiven takes out the timeouts that were the run's.
func (u unstored) withoutGiven(timeouts replay.Timeouts) replay.Timeouts {
	if !u.hasCreateTimeout {
		timeouts.Create = 0
	}
	if !u.hasUpdateTimeout {
		timeouts.Update = 0
	}
	return timeouts
}
