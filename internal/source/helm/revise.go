package helm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	helmtime "helm.sh/helm/v3/pkg/time"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/base/fault"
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

// Begin writes the next revision as pending, which also keeps Helm itself away. It fails if the release is no longer as
// these records have it. Whatever becomes of the revision, its description has the stack's mark.
func (r *Records) Begin(
	ctx context.Context, client *cluster.Client, chart *Chart, rendering *Rendering, mark object.Mark,
) (*Pending, error) {
	current, err := r.reread(ctx, client)
	if err == nil {
		err = current.Mend(client)
	}
	if err != nil {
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
	if r.Upgradable() {
		next.Info.FirstDeployed, next.Info.Status = r.last().Info.FirstDeployed, release.StatusPendingUpgrade
		next.Labels = maps.Clone(r.last().Labels)
		maps.DeleteFunc(next.Labels, func(name, _ string) bool { return slices.Contains(driver.GetSystemLabels(), name) })
	}

	store := current.store(client)
	store.MaxHistory = maxHistory
	if err := store.Create(next); err != nil {
		return nil, fmt.Errorf("cannot write revision %d of %s: %w", next.Version, r.ref, err)
	}
	return &Pending{records: current, store: store, revision: next}, nil
}

func (r *Records) reread(ctx context.Context, client *cluster.Client) (*Records, error) {
	current, err := ReadRecords(ctx, client, r.ref)
	if err == nil && (current.Revision() != r.Revision() || current.status() != r.status()) {
		err = fault.New(fault.StalePlan, "someone has changed %s since the plan: its revision %d is %s",
			r.ref, current.Revision(), current.status()).
			WithHint("See what is to do now with %s.", fault.Run("plan"))
	}
	return current, err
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

// Mend marks a revision that was left pending as failed, which Helm can go on from.
func (r *Records) Mend(client *cluster.Client) error {
	if !r.isBusy() {
		return nil
	}
	if last := r.last(); object.MarkIn(last.Info.Description).Manager == "" {
		last.Info.Description = "left " + r.status().String() + " by a run that did not finish"
	}
	return r.set(r.store(client), r.last(), release.StatusFailed)
}

// Unchanged returns nil if the release is still as these records have it.
func (r *Records) Unchanged(ctx context.Context, client *cluster.Client) error {
	_, err := r.reread(ctx, client)
	return err
}

// BeginUninstall records that the release's objects are about to go.
func (r *Records) BeginUninstall(client *cluster.Client, mark object.Mark) error {
	last := r.last()
	last.Info.Deleted, last.Info.Description = helmtime.Now(), mark.Manager+" uninstall "+mark.Backend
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
