package helm

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"

	"helm.sh/helm/v3/pkg/release"

	"github.com/belay/belay/internal/model/object"
)

// Draft is the record of a revision on its way from a provider's Helm to the cluster. Helm writes it before it changes anything.
type Draft struct {
	record  *object.Object
	release release.Release
	// fields has all of the revision, with whatever a later Helm has added.
	fields map[string]json.RawMessage
}

// ReadDraft reads a Secret or ConfigMap that Helm is writing.
func ReadDraft(record *object.Object) (*Draft, error) {
	packed := object.String(record, "data", "release")
	if object.RefOf(record).IsSecret() {
		packed, _ = decode(packed) // What is not base64 fails below.
	}
	encoded, err := unpack(packed)

	d := &Draft{record: record}
	if err := errors.Join(err, json.Unmarshal(encoded, &d.release), json.Unmarshal(encoded, &d.fields)); err != nil {
		return nil, fmt.Errorf("cannot read Helm's record: %w", err)
	}
	return d, nil
}

// Begins reports whether Helm is about to install or upgrade to the revision.
func (d *Draft) Begins() bool {
	return d.is(release.StatusPendingInstall) || d.is(release.StatusPendingUpgrade)
}

// Outlives reports whether Helm takes no earlier revision into account any more once the draft is stored.
func (d *Draft) Outlives() bool {
	return d.is(release.StatusDeployed) || d.is(release.StatusUninstalling)
}

// RollsBack reports whether the revision is an earlier one again.
func (d *Draft) RollsBack() bool { return d.is(release.StatusPendingRollback) }

func (d *Draft) is(status release.Status) bool {
	return d.release.Info != nil && d.release.Info.Status == status
}

// Revision is what the chart has been told.
func (d *Draft) Revision() Revision {
	return Revision{Number: d.release.Version, Upgrade: d.is(release.StatusPendingUpgrade)}
}

// Manifest returns the revision's objects.
func (d *Draft) Manifest() File {
	return File{fmt.Sprintf("revision %d of the release %s", d.release.Version, d.release.Name), d.release.Manifest}
}

// Overwrite edits the record, so that it has the values which are deployed in the place of those that Helm has drawn.
func (d *Draft) Overwrite(cluster Cluster, fields map[object.Ref][]object.Field) error {
	rendering := &Rendering{Manifest: d.release.Manifest, Hooks: hooksOf(d.release.Hooks)}
	for _, doc := range rendering.documents(cluster, d.release.Namespace) {
		if err := rendering.overwrite(doc, fields[doc.ref]); err != nil {
			return err
		}
	}
	for i, hook := range rendering.Hooks {
		d.release.Hooks[i].Manifest = hook.Manifest
	}

	var manifestErr, hooksErr error
	d.fields["manifest"], manifestErr = json.Marshal(rendering.Manifest)
	d.fields["hooks"], hooksErr = json.Marshal(d.release.Hooks)

	var zipped bytes.Buffer
	zip := gzip.NewWriter(&zipped)
	if err := errors.Join(manifestErr, hooksErr, json.NewEncoder(zip).Encode(d.fields), zip.Close()); err != nil {
		return fmt.Errorf("cannot write Helm's record: %w", err)
	}

	packed := encode(zipped.String())
	if object.RefOf(d.record).IsSecret() {
		packed = encode(packed)
	}
	keysOf(d.record)["release"] = packed
	return nil
}
