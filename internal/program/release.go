package program

import (
	"errors"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/helm"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/observe"
	"github.com/belay/belay/internal/render"
)

// prepareReleases mends the releases that are to change, and spares what is no longer theirs to delete.
func (w *work) prepareReleases(client *kube.Client) error {
	removals := w.set.Removals()
	for _, c := range w.set.Changes {
		if w.records[c.Ref] == nil || c.Op == change.Create || c.Op == change.Drop {
			continue
		}

		stays := func(ref object.Ref) bool {
			_, deleted := removals[ref]
			return c.Removes() && !deleted && w.inv.Exists(ref)
		}
		if err := prepareRelease(client, c.Ref, w.records[c.Ref], stays); err != nil {
			return err
		}
	}
	return nil
}

// prepareRelease puts a release's records in order before Helm works on them. Helm deletes whatever leaves a release,
// so each object that stays in the cluster without it leaves the records first.
func prepareRelease(client *kube.Client, release object.Ref, records *helm.Records, stays func(object.Ref) bool) error {
	catalog := observe.Catalog{API: client.API()}
	leaving := func(document string) bool {
		objects, _ := render.Parse("", []byte(document)) // It has parsed before.
		return slices.ContainsFunc(objects, func(o render.Object) bool {
			return stays(object.RefOf(catalog.Place(o.Object, release.Namespace)))
		})
	}

	if err := errors.Join(records.Mend(client), records.Disown(client, leaving)); err != nil {
		return fmt.Errorf("cannot prepare %s: %w", release, err)
	}
	return nil
}
