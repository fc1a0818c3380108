package program

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/internal/source/render"
)

// prepareReleases mends the releases that are to change, and spares what is no longer theirs to delete.
func (w *siteWork) prepareReleases(client *cluster.Client) error {
	inv, removals := w.proposal.Inventory, w.proposal.Removals()
	for _, c := range w.proposal.Changes {
		if w.records[c.Ref] == nil || c.Op == plan.Create || c.Op == plan.Drop {
			continue
		}

		stays := func(ref object.Ref) bool {
			if _, deleted := removals[ref]; c.Removes() && !deleted {
				return inv.Exists(ref) || w.proposal.Declared[ref]
			}
			return w.proposal.Declared[ref] || !inv.Owner(ref).Release.IsZero()
		}
		if err := prepareRelease(client, c.Ref, w.records[c.Ref], stays); err != nil {
			return err
		}
	}
	return nil
}

// prepareRelease puts a release's records in order before Helm works on them. Helm deletes whatever leaves a release,
// so each object that stays in the cluster without it leaves the records first.
func prepareRelease(client *cluster.Client, release object.Ref, records *helm.Records, stays func(object.Ref) bool) error {
	catalog := observe.Catalog{API: client.API()}
	leaving := func(document string) bool {
		objects, _ := render.ReleaseObjects([]helm.File{{Text: document}}) // It has parsed before.
		return slices.ContainsFunc(objects, func(o render.Object) bool {
			return stays(object.RefOf(catalog.Place(o.Object, release.Namespace)))
		})
	}

	if err := errors.Join(records.Mend(client), records.Disown(client, leaving)); err != nil {
		return fmt.Errorf("cannot prepare %s: %w", release, err)
	}
	return nil
}

// releaseTimeout is the provider's default.
const releaseTimeout = 300

// mend takes back the drift inside releases, and then waits as Helm would for each of them. It notes what is done.
func (w *siteWork) mend(ctx context.Context, client *cluster.Client, done map[*plan.Change]bool) error {
	mended := map[string]cluster.Targets{}
	for _, c := range w.proposal.Changes {
		urn, isMend := w.menders[c]
		if !isMend {
			continue
		}
		if err := w.mendObject(ctx, client, c); err != nil {
			return fmt.Errorf("cannot mend %s: %w", c.Ref, err)
		}

		if mended[urn] == nil {
			mended[urn] = cluster.Targets{}
		}
		done[c] = true
		if !c.Ref.IsJob() && !c.Ref.IsCustom() {
			mended[urn][c.Ref] = c.Version
		}
	}

	for urn, targets := range mended {
		spec, err := parseChartInputs(w.previewed.charts[urn])
		if err == nil && !spec.SkipAwait {
			err = client.Wait(ctx, cluster.Wait{Targets: targets, Until: cluster.Ready, Log: w.Log,
				Timeout: time.Duration(cmp.Or(spec.Timeout, releaseTimeout)) * time.Second})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *siteWork) mendObject(ctx context.Context, client *cluster.Client, c *plan.Change) (err error) {
	writer := cluster.Writer{Manager: w.mark.Manager}
	if w.Project {
		writer.Manager = engine.ProviderRole // As the Helm inside the provider writes.
	}
	if c.Live == nil {
		_, err = client.Create(ctx, c.Sent, writer)
	} else {
		_, err = client.Rewrite(ctx, c.Live, c.Target, writer)
	}
	return err
}
