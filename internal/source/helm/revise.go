package helm

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	helmtime "helm.sh/helm/v3/pkg/time"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
)

// maxHistory is the number of revisions that a release keeps.
const maxHistory = 10

// Reviser changes the records of one release.
type Reviser struct {
	records *Records
	store   *storage.Storage
}

// Reviser returns one that writes with a client.
func (r *Records) Reviser(client *cluster.Client) Reviser {
	store := r.store(client)
	store.MaxHistory = maxHistory
	return Reviser{records: r, store: store}
}

// Pending is a revision that has been begun.
type Pending struct {
	reviser  Reviser
	revision *release.Release
}

// Begin writes the next revision as pending, which also keeps Helm itself away. Whatever becomes of the revision, its description
// has the stack's mark.
func (r Reviser) Begin(chart *Chart, rendering *Rendering, mark object.Mark) (*Pending, error) {
	isUpgrade := r.records.Upgradable() // Failing a revision that was left uninstalling would make it look so.
	if err := r.Repair(); err != nil {
		return nil, err
	}

	now := helmtime.Now()
	next := &release.Release{
		Name: r.records.ref.Name, Namespace: r.records.ref.Namespace, Version: r.records.Revision() + 1,
		Chart: chart.forRecord(rendering.Unedited), Config: chart.Values, Manifest: rendering.Manifest,
		Info: &release.Info{FirstDeployed: now, LastDeployed: now, Status: release.StatusPendingInstall, Notes: rendering.Notes,
			Description: mark.Manager + " " + chart.short() + " " + mark.Backend},
	}
	for _, hook := range rendering.Hooks {
		next.Hooks = append(next.Hooks, hook.forRecord())
	}
	if isUpgrade {
		next.Info.FirstDeployed = r.records.last().Info.FirstDeployed
		next.Info.Status = release.StatusPendingUpgrade
		next.Labels = maps.Clone(r.records.last().Labels)
		maps.DeleteFunc(next.Labels, func(name, _ string) bool { return slices.Contains(driver.GetSystemLabels(), name) })
	}

	if err := r.store.Create(next); err != nil {
		return nil, fmt.Errorf("cannot write revision %d of %s: %w", next.Version, r.records.ref, err)
	}
	return &Pending{reviser: r, revision: next}, nil
}

// Succeed makes the revision the deployed one. The earlier one gives way first, as with Helm, so there are never two.
func (p *Pending) Succeed() error {
	for _, earlier := range p.reviser.records.revisions {
		if earlier.Info.Status == release.StatusDeployed {
			if err := p.reviser.set(earlier, release.StatusSuperseded); err != nil {
				return err
			}
		}
	}
	return p.reviser.set(p.revision, release.StatusDeployed)
}

// Fail leaves the revision as one that Helm can go on from.
func (p *Pending) Fail() error { return p.reviser.set(p.revision, release.StatusFailed) }

func (r Reviser) set(revision *release.Release, status release.Status) error {
	revision.Info.Status = status
	if err := r.store.Update(revision); err != nil {
		return fmt.Errorf("cannot mark revision %d of %s as %s: %w", revision.Version, r.records.ref, status, err)
	}
	return nil
}

// Repair marks a revision that was left pending as failed, which Helm can go on from.
func (r Reviser) Repair() error {
	if !r.records.isBusy() {
		return nil
	}
	if last := r.records.last(); object.MarkIn(last.Info.Description).Manager == "" {
		last.Info.Description = "left " + r.records.status().String() + " by a run that did not finish"
	}
	return r.set(r.records.last(), release.StatusFailed)
}

// BeginUninstall records that the release's objects are about to go.
func (r Reviser) BeginUninstall(mark object.Mark) error {
	last := r.records.last()
	last.Info.Deleted = helmtime.Now()
	last.Info.Description = mark.Manager + " uninstall " + mark.Backend
	return r.set(last, release.StatusUninstalling)
}

// Purge deletes the records, the last one last.
func (r Reviser) Purge() error {
	for _, revision := range r.records.revisions {
		_, err := r.store.Delete(revision.Name, revision.Version)
		if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) && !apierrors.IsNotFound(err) {
			return fmt.Errorf("cannot delete revision %d of %s: %w", revision.Version, r.records.ref, err)
		}
	}
	return nil
}

// Disown takes objects out of the stored manifests, so that Helm does not delete them with a program's release.
func (r Reviser) Disown(leaving func(document string) bool) error {
	for _, revision := range r.records.inEffect() {
		documents := releaseutil.SplitManifests(revision.Manifest)
		names := slices.Collect(maps.Keys(documents))
		sort.Sort(releaseutil.BySplitManifestsOrder(names))
		kept := slices.DeleteFunc(names, func(name string) bool { return leaving(documents[name] + "\n") })
		if len(kept) == len(documents) {
			continue
		}
		var manifest strings.Builder
		for _, name := range kept {
			manifest.WriteString("---\n" + documents[name] + "\n")
		}
		revision.Manifest = manifest.String()
		if err := r.store.Update(revision); err != nil {
			return err
		}
	}
	return nil
}
