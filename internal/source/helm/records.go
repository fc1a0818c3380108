package helm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
)

// Records is the history of one release, as Helm keeps it.
type Records struct {
	ref object.Ref
	// revisions has the oldest first.
	revisions []*release.Release
	// inConfigMaps is set if Helm's driver of that name wrote them. Later revisions go there too.
	inConfigMaps bool
	// Unread is set if the account may not read them. They are then empty, or as a stack has last deployed them.
	Unread bool
}

// Unread stands in for the records of a release that the account may not read.
func Unread(ref object.Ref) *Records { return &Records{ref: ref, Unread: true} }

// AsDeployed stands in for them with the one revision that a stack's baseline has.
func AsDeployed(deployed inventory.Item, mark object.Mark) (*Records, error) {
	revision := &release.Release{Name: deployed.Ref.Name, Namespace: deployed.Ref.Namespace, Version: deployed.Revision,
		Chart: &chart.Chart{Metadata: &chart.Metadata{Name: deployed.Chart, Version: deployed.ChartVersion}},
		Info:  &release.Info{Status: release.StatusDeployed, Description: mark.Manager + " unread " + mark.Backend}}
	rendering, err := ParseRendering(deployed.Rendering)
	if rendering != nil {
		revision.Manifest = rendering.Manifest
	}
	return &Records{ref: deployed.Ref, revisions: []*release.Release{revision}, Unread: true}, err
}

// ReadRecords returns empty records only if the API server lists none.
func ReadRecords(ctx context.Context, client *cluster.Client, ref object.Ref) (*Records, error) {
	return read(ctx, client, ref, (*storage.Storage).History)
}

// ReadDeployed reads only the revision that is deployed, if there is one.
func ReadDeployed(ctx context.Context, client *cluster.Client, ref object.Ref) (*Records, error) {
	return read(ctx, client, ref, (*storage.Storage).DeployedAll)
}

type query func(store *storage.Storage, name string) ([]*release.Release, error)

func read(ctx context.Context, client *cluster.Client, ref object.Ref, revisions query) (*Records, error) {
	r := &Records{ref: ref}
	// Helm's storage takes no context.
	done := make(chan error, 1)
	go func() {
		var err error
		r.revisions, err = revisions(r.store(client), ref.Name)
		if isNone(err) {
			err = r.readConfigMaps(client, revisions)
		}
		done <- err
	}()

	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case err := <-done:
		if err != nil {
			return nil, client.ReadFailure("the records of "+ref.String(), err)
		}
	}
	releaseutil.SortByRevision(r.revisions)
	return r, nil
}

func isNone(err error) bool {
	return errors.Is(err, driver.ErrReleaseNotFound) || errors.Is(err, driver.ErrNoDeployedReleases)
}

// readConfigMaps takes an account that may not list them for one whose releases are not there.
func (r *Records) readConfigMaps(client *cluster.Client, revisions query) error {
	there := Records{ref: r.ref, inConfigMaps: true}
	found, err := revisions(there.store(client), r.ref.Name)
	if isNone(err) || cluster.Forbidden(err) {
		return nil
	}
	r.revisions = found
	r.inConfigMaps = true
	return err
}

func (r *Records) store(client *cluster.Client) *storage.Storage {
	if r.inConfigMaps {
		return storage.Init(driver.NewConfigMaps(client.Typed.CoreV1().ConfigMaps(r.ref.Namespace)))
	}
	return storage.Init(driver.NewSecrets(client.Typed.CoreV1().Secrets(r.ref.Namespace)))
}

func (r *Records) last() *release.Release { return r.revisions[len(r.revisions)-1] }

func (r *Records) status() release.Status {
	if len(r.revisions) == 0 {
		return release.StatusUninstalled
	}
	return r.last().Info.Status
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
	return r.last().Version
}

// Upgradable reports whether an install has ever finished. If not, it is installed again, so that its hooks run.
func (r *Records) Upgradable() bool {
	finished := func(v *release.Release) bool {
		return v.Info.Status == release.StatusDeployed || v.Info.Status == release.StatusSuperseded
	}
	stays := r.Exists() && r.status() != release.StatusUninstalling
	return stays && slices.ContainsFunc(r.life(), finished)
}

// Next returns the revision that a deploy would make.
func (r *Records) Next() Revision { return Revision{Number: r.Revision() + 1, Upgrade: r.Upgradable()} }

func (r *Records) isBusy() bool {
	return r.status().IsPending() || r.status() == release.StatusUninstalling
}

// BusySince returns when an operation began that has not ended, and is not a belay stack's. It is zero if there is none.
func (r *Records) BusySince() time.Time {
	switch {
	case !r.isBusy(), object.MarkIn(r.last().Info.Description).Manager != "":
		return time.Time{}
	case r.status() == release.StatusUninstalling:
		return r.last().Info.Deleted.Time
	default:
		return r.last().Info.LastDeployed.Time
	}
}

// Kind is what the records are kept in, as kubectl spells that.
func (r *Records) Kind() string {
	if r.inConfigMaps {
		return "configmap"
	}
	return "secret"
}

// life returns the revisions since the last uninstall that kept the history.
func (r *Records) life() []*release.Release {
	for i, revision := range slices.Backward(r.revisions) {
		// An install over such a history marks its last revision as superseded, and leaves the time of the uninstall.
		ended := revision.Info.Status == release.StatusSuperseded && !revision.Info.Deleted.IsZero()
		if ended || revision.Info.Status == release.StatusUninstalled {
			return r.revisions[i+1:]
		}
	}
	return r.revisions
}

// Mark returns that of the belay stack that last deployed the release, or the zero Mark.
func (r *Records) Mark() object.Mark {
	for _, revision := range slices.Backward(r.life()) {
		if mark := object.MarkIn(revision.Info.Description); mark.Manager != "" {
			return mark
		}
	}
	return object.Mark{}
}

// LastMark returns that of the last revision alone.
func (r *Records) LastMark() object.Mark {
	if len(r.revisions) == 0 {
		return object.Mark{}
	}
	return object.MarkIn(r.last().Info.Description)
}

// Rendering returns that of the last revision in effect which was made of this chart and these values, or nil.
func (r *Records) Rendering(chart *Chart) *Rendering {
	for _, revision := range slices.Backward(r.inEffect()) {
		if isOf(revision, chart) {
			return renderingIn(revision, chart)
		}
	}
	return nil
}

// Renderings returns those of the revisions in effect, oldest first. Only those of this chart and these values say so.
func (r *Records) Renderings(chart *Chart) []*Rendering {
	var renderings []*Rendering
	for _, revision := range r.inEffect() {
		rendering := renderingIn(revision, chart)
		if !isOf(revision, chart) {
			rendering.Chart = ""
		}
		renderings = append(renderings, rendering)
	}
	return renderings
}

func renderingIn(revision *release.Release, chart *Chart) *Rendering {
	upgrade := revision.Info.LastDeployed.After(revision.Info.FirstDeployed)
	return &Rendering{Chart: chart.short(), Revision: Revision{Number: revision.Version, Upgrade: upgrade},
		Manifest: revision.Manifest, Hooks: hooksOf(revision.Hooks), Notes: revision.Info.Notes, Unedited: uneditedIn(revision.Chart)}
}

// isOf goes by the digest in a stack's description. Of a revision that Helm made, it can only tell that the chart has the
// same name and version, and the values are the same.
func isOf(revision *release.Release, chart *Chart) bool {
	if object.MarkIn(revision.Info.Description).Manager != "" {
		return slices.Contains(strings.Fields(revision.Info.Description), chart.short())
	}
	if !namesChart(revision) {
		return false
	}
	// Helm reads each number of a record as a float64.
	rounded := MapScalars(chart.Values, func(_ string, scalar any) any {
		if number, isInteger := scalar.(int64); isInteger {
			return float64(number)
		}
		return scalar
	})
	sameValues := len(revision.Config)+len(chart.Values) == 0 || object.Digest(revision.Config) == object.Digest(rounded)
	return sameValues && revision.Chart.Name() == chart.Name && revision.Chart.Metadata.Version == chart.Version
}

// Hooks returns those of the last revision.
func (r *Records) Hooks() []Hook {
	if !r.Exists() {
		return nil
	}
	return hooksOf(r.last().Hooks)
}

// PostHooksRan returns when the hooks ran that followed the objects of the last revision, by Helm's clock. With none, from is
// zero.
func (r *Records) PostHooksRan() (from, until time.Time) {
	if !r.Exists() {
		return from, until
	}
	isPost := func(event release.HookEvent) bool { return strings.HasPrefix(event.String(), "post-") }
	var times []time.Time
	for _, hook := range r.last().Hooks {
		if slices.ContainsFunc(hook.Events, isPost) && !hook.LastRun.CompletedAt.IsZero() {
			times = append(times, hook.LastRun.StartedAt.Time, hook.LastRun.CompletedAt.Time)
		}
	}
	if len(times) == 0 {
		return from, until
	}
	return slices.MinFunc(times, time.Time.Compare), slices.MaxFunc(times, time.Time.Compare)
}

// inEffect returns the revisions whose objects may be in the cluster: the last deployed, and the failed ones since.
func (r *Records) inEffect() []*release.Release {
	life := r.life()
	for i, revision := range slices.Backward(life) {
		if revision.Info.Status == release.StatusDeployed {
			return life[i:]
		}
	}
	return life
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

// Chart returns the name and version of that of the oldest revision in effect, or the zero value.
func (r *Records) Chart() chart.Metadata {
	if revisions := r.inEffect(); len(revisions) > 0 && namesChart(revisions[0]) {
		return *revisions[0].Chart.Metadata
	}
	return chart.Metadata{}
}

func namesChart(revision *release.Release) bool {
	return revision.Chart != nil && revision.Chart.Metadata != nil
}

// LastValues returns those of the last revision, or nil if the release does not exist.
func (r *Records) LastValues() Values {
	if !r.Exists() {
		return nil
	}
	return r.last().Config
}

// LastRevision returns the number of a release's last revision, or 0 if it is not installed. It reads only the labels
// of the records.
func LastRevision(ctx context.Context, client *cluster.Client, ref object.Ref) (int, error) {
	last, uninstalled := 0, false
	visit := func(_ object.Ref, record metav1.Object) {
		if number, _ := strconv.Atoi(record.GetLabels()["version"]); number > last {
			last = number
			uninstalled = record.GetLabels()["status"] == release.StatusUninstalled.String()
		}
	}

	kinds, selector := client.API().Kinds, "owner=helm,name="+ref.Name
	err := client.EachMetadata(ctx, kinds[schema.GroupKind{Kind: "Secret"}], ref.Namespace, selector, visit)
	if err == nil && last == 0 {
		err = client.EachMetadata(ctx, kinds[schema.GroupKind{Kind: "ConfigMap"}], ref.Namespace, selector, visit)
	}
	if uninstalled {
		return 0, err
	}
	return last, err
}
