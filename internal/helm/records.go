package helm

import (
	"context"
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

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
)

// Records is the history of one release, as Helm keeps it in Secrets.
type Records struct {
	ref object.Ref
	// revisions has the oldest first.
	revisions []*release.Release
}

// ReadRecords returns empty records only if the API server lists none.
func ReadRecords(ctx context.Context, client *kube.Client, ref object.Ref) (*Records, error) {
	return read(ctx, client, ref, (*storage.Storage).History)
}

// ReadDeployed reads only the revision that is deployed, if there is one.
func ReadDeployed(ctx context.Context, client *kube.Client, ref object.Ref) (*Records, error) {
	return read(ctx, client, ref, (*storage.Storage).DeployedAll)
}

type query func(store *storage.Storage, name string) ([]*release.Release, error)

func read(ctx context.Context, client *kube.Client, ref object.Ref, revisions query) (*Records, error) {
	r := &Records{ref: ref}
	// Helm's storage takes no context.
	done := make(chan error, 1)
	go func() {
		var err error
		r.revisions, err = revisions(r.store(client), ref.Name)
		done <- err
	}()

	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case err := <-done:
		if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) && !errors.Is(err, driver.ErrNoDeployedReleases) {
			return nil, client.ReadFailure("the records of "+ref.String(), err)
		}
	}
	releaseutil.SortByRevision(r.revisions)
	return r, nil
}

func (r *Records) store(client *kube.Client) *storage.Storage {
	return storage.Init(driver.NewSecrets(client.Typed.CoreV1().Secrets(r.ref.Namespace)))
}

func (r *Records) status() release.Status {
	if len(r.revisions) == 0 {
		return release.StatusUninstalled
	}
	return r.revisions[len(r.revisions)-1].Info.Status
}

// Exists reports whether the release is there in any state, however broken.
func (r *Records) Exists() bool { return r.status() != release.StatusUninstalled }

// Trouble is the status of the last revision, or "" if that is deployed.
func (r *Records) Trouble() string {
	if r.status() == release.StatusDeployed {
		return ""
	}
	return r.status().String()
}

// Revision is the number of the last revision, or 0.
func (r *Records) Revision() int {
	if len(r.revisions) == 0 {
		return 0
	}
	return r.revisions[len(r.revisions)-1].Version
}

// Upgradable reports whether an install has ever finished. If not, it is installed again, so that its hooks run.
func (r *Records) Upgradable() bool {
	finished := func(v *release.Release) bool {
		return v.Info.Status == release.StatusDeployed || v.Info.Status == release.StatusSuperseded
	}
	return r.Exists() && r.status() != release.StatusUninstalling && slices.ContainsFunc(r.revisions, finished)
}

// Description is that of a revision which a stack deploys. It carries the stack's mark.
func Description(mark object.Mark, chart *Chart) string {
	return mark.Manager + " " + chart.Digest[:12] + " " + mark.Backend
}

// Mark returns that of the belay stack that last deployed the release, or the zero Mark.
func (r *Records) Mark() object.Mark {
	for _, revision := range slices.Backward(r.revisions) {
		if mark := object.MarkIn(revision.Info.Description); r.Exists() && mark.Manager != "" {
			return mark
		}
	}
	return object.Mark{}
}

// inEffect returns the revisions whose objects may be in the cluster: the last deployed, and the failed ones since.
func (r *Records) inEffect() []*release.Release {
	if !r.Exists() {
		return nil
	}
	for i, revision := range slices.Backward(r.revisions) {
		if revision.Info.Status == release.StatusDeployed {
			return r.revisions[i:]
		}
	}
	return r.revisions
}

// Files returns the manifests of the revisions in effect, oldest first.
func (r *Records) Files() []File {
	var files []File
	for _, revision := range r.inEffect() {
		name := fmt.Sprintf("revision %d of the release %s", revision.Version, revision.Name)
		files = append(files, File{name, revision.Manifest})
	}
	return files
}

// Values returns the values of the revisions in effect.
func (r *Records) Values() []any {
	var values []any
	for _, revision := range r.inEffect() {
		values = append(values, revision.Config)
	}
	return values
}

// Mend marks a revision that was left pending as failed, which Helm can go on from.
func (r *Records) Mend(client *kube.Client) error {
	if !r.status().IsPending() && r.status() != release.StatusUninstalling {
		return nil
	}
	last := r.revisions[len(r.revisions)-1]
	last.SetStatus(release.StatusFailed, "left "+r.status().String()+" by a run that did not finish")
	return r.store(client).Update(last)
}

// Disown takes objects out of the stored manifests, so that Helm does not delete them when they leave the release.
func (r *Records) Disown(client *kube.Client, leaving func(document string) bool) error {
	for _, revision := range r.inEffect() {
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
		if err := r.store(client).Update(revision); err != nil {
			return err
		}
	}
	return nil
}

// Claim marks a live object so that Helm takes it into a release.
func Claim(ctx context.Context, client *kube.Client, live *object.Object, ref object.Ref) error {
	return client.Label(ctx, live, map[string]string{object.LabelManagedBy: "Helm"},
		map[string]string{object.AnnotationRelease: ref.Name, object.AnnotationReleaseNamespace: ref.Namespace})
}
