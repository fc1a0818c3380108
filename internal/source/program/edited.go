package program

import (
	"context"
	"slices"
	"strings"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/internal/source/releases"
)

// noteEditedCharts finds the releases that need an upgrade although the provider sees no reason. It goes by a chart's version
// alone, and never looks at hooks.
func (w *clusterWork) noteEditedCharts(ctx context.Context, resources []*resource) error {
	for _, r := range resources {
		stays := !r.changes() && r.new != nil
		if !stays || !w.part.Inventory.Releases[r.new.ref].Exists {
			continue
		}
		ignoresChanges := len(w.part.Inventory.Entries[r.new.ref].IgnoreChanges) > 0
		spec, err := parseChartInputs(w.previewed.charts[r.urn])
		switch {
		case w.regenerates(r.new.ref):
			w.edited[r.urn] = true
		case err != nil, ignoresChanges:
		case spec.isLocal() && w.isEdited(ctx, r, spec):
			w.edited[r.urn] = true
		case !spec.DisableWebhooks && !spec.DisableCRDHooks:
			stale, err := w.staleHooks(ctx, r.new.ref)
			if err != nil {
				return err
			}
			w.edited[r.urn] = w.edited[r.urn] || len(stale) > 0
		}
	}
	return nil
}

func (w *clusterWork) regenerates(release object.Ref) bool {
	refs := append(object.Sorted(w.part.Inventory.Releases[release].Objects), release)
	return slices.ContainsFunc(refs, func(ref object.Ref) bool { return ref.Matches(w.Regenerate...) })
}

func (c chartInputs) isLocal() bool {
	return c.RepositoryOpts.Repo == "" && !strings.Contains(c.Chart, "://")
}

// isEdited reports whether any file of a Release's local chart has changed. A chart that belay cannot load is left to the
// provider.
func (w *clusterWork) isEdited(ctx context.Context, r *resource, spec chartInputs) bool {
	release := r.new.ref
	chart, _, err := w.releaseChart(ctx, release, w.previewed.charts[r.urn])
	if err != nil {
		return false
	}
	w.chartFiles[r.urn] = chart.Files()

	recorded := w.part.Inventory.Baseline.Items[release]
	switch {
	case recorded.ChartFiles != "" && recorded.Revision == w.records[release].Revision():
		return recorded.ChartFiles != chart.Files()
	case !w.records[release].LastChart().HasFilesOf(chart):
		return true
	case !chart.HasSubcharts(), spec.Postrender != "":
		return false
	default:
		same, err := rendersAsRecorded(ctx, w.cluster.Client, chart, w.records[release], w.part.Inventory.Releases[release])
		return !same && err == nil
	}
}

// rendersAsRecorded is for a release that plain Pulumi has deployed last. Helm's record holds no subcharts, only what they gave.
func rendersAsRecorded(
	ctx context.Context, client *cluster.Client, chart *helm.Chart, records *helm.Records, release inventory.Release,
) (bool, error) {
	last := records.Revision()
	deployed := helm.Deployed{Renderings: records.Renderings(chart)}
	rendered, err := generate(ctx, client, chart, helm.Revision{Number: last, Upgrade: last > 1}, deployed)
	if err != nil {
		return false, err
	}

	differs := func(o *object.Object) bool {
		earlier := release.Objects[object.RefOf(o)]
		return earlier == nil || len(diff.Between(earlier, o)) > 0
	}
	return len(rendered.objects) == len(release.Objects) && !slices.ContainsFunc(rendered.objects, differs), nil
}

func (w *clusterWork) staleHooks(ctx context.Context, release object.Ref) ([]object.Ref, error) {
	client := w.cluster.Client
	hooks, err := releases.Hooks(observe.Catalog{API: client.API()}, release, w.records[release].Hooks())
	if err != nil {
		return nil, err
	}
	return observe.StaleHooks(ctx, client, hooks, w.part.Rules)
}

// chartFilesOf returns the digest of each Release's chart among some resources.
func (w *work) chartFilesOf(resources []*resource) map[object.Ref]string {
	digests := map[object.Ref]string{}
	for _, r := range resources {
		isCovered := r.new != nil && w.covers(r.urn)
		if isCovered && w.chartFiles[r.urn] != "" {
			digests[r.new.ref] = w.chartFiles[r.urn]
		}
	}
	return digests
}
