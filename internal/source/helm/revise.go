package helm

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	helmtime "helm.sh/helm/v3/pkg/time"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
)

// maxHistory is the number of revisions that a release keeps.
const maxHistory = 10

// Pending is a revision that has been begun.
type Pending struct {
	records  *Records
	store    *storage.Storage
	revision *release.Release
}

// Begin writes the next revision as pending, which also keeps Helm itself away. Whatever becomes of the revision, its description
// has the stack's mark.
func (r *Records) Begin(client *cluster.Client, chart *Chart, rendering *Rendering, mark object.Mark) (*Pending, error) {
	isUpgrade := r.Upgradable() // Failing a revision that was left uninstalling would make it look so.
	if err := r.Repair(client); err != nil {
		return nil, err
	}

	now := helmtime.Now()
	next := &release.Release{
		Name: r.ref.Name, Namespace: r.ref.Namespace, Version: r.Revision() + 1,
		Chart: chart.forRecord(rendering.Unedited), Config: chart.Values, Manifest: rendering.Manifest,
		Info: &release.Info{FirstDeployed: now, LastDeployed: now, Status: release.StatusPendingInstall, Notes: rendering.Notes,
			Description: mark.Manager + " " + chart.short() + " " + mark.Backend},
	}
	for _, hook := range rendering.Hooks {
		next.Hooks = append(next.Hooks, hook.forRecord())
	}
	if isUpgrade {
		next.Info.FirstDeployed = r.last().Info.FirstDeployed
		next.Info.Status = release.StatusPendingUpgrade
		next.Labels = maps.Clone(r.last().Labels)
		maps.DeleteFunc(next.Labels, func(name, _ string) bool { return slices.Contains(driver.GetSystemLabels(), name) })
	}

	store := r.store(client)
	store.MaxHistory = maxHistory
	if err := store.Create(next); err != nil {
		return nil, fmt.Errorf("cannot write revision %d of %s: %w", next.Version, r.ref, err)
	}
	return &Pending{records: r, store: store, revision: next}, nil
}

// Succeed makes the revision the deployed one. The earlier one gives way first, as with Helm, so there are never two.
func (p *Pending) Succeed() error {
	for _, earlier := range p.records.revisions {
		if earlier.Info.Status == release.StatusDeployed {
			if err := p.records.set(p.store, earlier, release.StatusSuperseded); err != nil {
				return err
			}
		}
	}
	return p.records.set(p.store, p.revision, release.StatusDeployed)
}

// Fail leaves the revision as one that Helm can go on from.
func (p *Pending) Fail() error { return p.records.set(p.store, p.revision, release.StatusFailed) }

func (r *Records) set(store *storage.Storage, revision *release.Release, status release.Status) error {
	revision.Info.Status = status
	if err := store.Update(revision); err != nil {
		return fmt.Errorf("cannot mark revision %d of %s as %s: %w", revision.Version, r.ref, status, err)
	}
	return nil
}

// Repair marks a revision that was left pending as failed, which Helm can go on from.
func (r *Records) Repair(client *cluster.Client) error {
	if !r.isBusy() {
		return nil
	}
	if last := r.last(); object.MarkIn(last.Info.Description).Manager == "" {
		last.Info.Description = "left " + r.status().String() + " by a run that did not finish"
	}
	return r.set(r.store(client), r.last(), release.StatusFailed)
}

// BeginUninstall records that the release's objects are about to go.
func (r *Records) BeginUninstall(client *cluster.Client, mark object.Mark) error {
	last := r.last()
	last.Info.Deleted = helmtime.Now()
	last.Info.Description = mark.Manager+" uninstall "+mark.Backend
	return r.set(r.store(client), last, release.StatusUninstalling)
}

// Purge deletes the records, the last one last.
func (r *Records) Purge(client *cluster.Client) error {
	for _, revision := range r.revisions {
		_, err := r.store(client).Delete(revision.Name, revision.Version)
		if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) && !apierrors.IsNotFound(err) {
			return fmt.Errorf("cannot delete revision %d of %s: %w", revision.Version, r.ref, err)
		}
	}
	return nil
}
