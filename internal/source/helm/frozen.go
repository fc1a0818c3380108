package helm

import (
	"cmp"
	"encoding/json"
	"slices"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"

	"github.com/belay/belay/internal/model/object"
)

// Frozen is a release as a revision keeps it: enough to write Helm's record again, and not to render.
type Frozen struct {
	Ref         object.Ref   `json:"ref"`
	Digest      string       `json:"digest"`
	Chart       *chart.Chart `json:"chart"`
	Values      Values       `json:"values,omitempty"`
	Secrets     []string     `json:"secrets,omitempty"`
	SaysSecrets bool         `json:"saysSecrets,omitempty"`
	Rendering   *Rendering   `json:"rendering"`
}

// Freeze returns a chart with one of its renderings.
func (c *Chart) Freeze(rendering *Rendering) Frozen {
	return Frozen{Ref: c.Ref, Digest: c.Digest, Chart: c.loaded, Values: c.Values, Secrets: sorted(c.Secrets),
		SaysSecrets: c.SaysSecrets, Rendering: rendering}
}

// Thaw returns the chart. It has no subcharts.
func (f Frozen) Thaw() *Chart {
	return &Chart{Ref: f.Ref, Name: f.Chart.Name(), Version: f.Chart.Metadata.Version, Values: f.Values, Secrets: f.Secrets,
		SaysSecrets: f.SaysSecrets, Digest: f.Digest, loaded: f.Chart}
}

// Freeze returns the revision that a stack deployed, from the records. It returns false if they no longer have it.
// digest and kept are what the stack has noted of the chart and the rendering, if anything.
func (r *Records) Freeze(number int, digest string, kept json.RawMessage) (Frozen, bool) {
	i := slices.IndexFunc(r.revisions, func(revision *release.Release) bool { return revision.Version == number })
	if i < 0 || r.revisions[i].Chart == nil || r.revisions[i].Chart.Metadata == nil {
		return Frozen{}, false
	}

	revision := r.revisions[i]
	frozen := Frozen{Ref: r.ref, Chart: revision.Chart, Values: revision.Config,
		Digest: cmp.Or(digest, object.Digest([]any{revision.Chart, revision.Config}))}
	frozen.Rendering, _ = ParseRendering(kept) // The record will do in its place.
	if frozen.Rendering == nil {
		frozen.Rendering = renderingIn(revision, frozen.Thaw())
	}
	return frozen, true
}
