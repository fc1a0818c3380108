package source

import (
	"errors"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/helm"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/observe"
	"github.com/belay/belay/internal/render"
)

// PrepareRelease puts a release's records in order before Helm works on them. Helm deletes whatever leaves a release,
// so each object that stays in the cluster without it leaves the records first.
func PrepareRelease(
	client *kube.Client, catalog observe.Catalog, release object.Ref, records *helm.Records, stays func(object.Ref) bool,
) error {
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
