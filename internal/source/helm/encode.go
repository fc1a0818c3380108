package helm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/belay/belay/internal/model/object"
)

// encodedRelease is a release as a revision keeps it: enough to write Helm's record again, and not to render.
type encodedRelease struct {
	Ref         object.Ref   `json:"ref"`
	Digest      string       `json:"digest"`
	Chart       *chart.Chart `json:"chart"`
	Values      Values       `json:"values,omitempty"`
	Secrets     []string     `json:"secrets,omitempty"`
	SaysSecrets bool         `json:"saysSecrets,omitempty"`
	Rendering   *Rendering   `json:"rendering"`
}

// Encode returns a chart with one of its renderings, for a plan or a revision.
func (c *Chart) Encode(rendering *Rendering) (json.RawMessage, error) {
	return json.Marshal(encodedRelease{Ref: c.Ref, Digest: c.Digest, Chart: c.loaded, Values: c.Values, Secrets: sorted(c.Secrets),
		SaysSecrets: c.SaysSecrets, Rendering: rendering})
}

// Decode is the reverse of Encode. The chart has no subcharts.
func Decode(encoded json.RawMessage) (*Chart, *Rendering, error) {
	var release encodedRelease
	if err := utiljson.Unmarshal(encoded, &release); err != nil { // Unlike encoding/json, this rounds no integer.
		return nil, nil, fmt.Errorf("a release cannot be read: %w", err)
	}
	return release.chart(), release.Rendering, nil
}

func (e encodedRelease) chart() *Chart {
	return &Chart{Ref: e.Ref, Name: e.Chart.Name(), Version: e.Chart.Metadata.Version, Values: e.Values, Secrets: e.Secrets,
		SaysSecrets: e.SaysSecrets, Digest: e.Digest, loaded: e.Chart}
}

// Encode returns the revision that a stack deployed, from the records, or nil if they no longer have it.
// digest and kept are what the stack has noted of the chart and the rendering, if anything.
func (r *Records) Encode(number int, digest string, kept json.RawMessage) (json.RawMessage, error) {
	encoded, found := r.revision(number, digest, kept)
	if !found {
		return nil, nil
	}
	return json.Marshal(encoded)
}

func (r *Records) revision(number int, digest string, kept json.RawMessage) (encodedRelease, bool) {
	i := slices.IndexFunc(r.revisions, func(revision *release.Release) bool { return revision.Version == number })
	if i < 0 {
		return encodedRelease{}, false
	}
	revision := r.revisions[i]
	if !namesChart(revision) {
		return encodedRelease{}, false
	}

	encoded := encodedRelease{Ref: r.ref, Chart: revision.Chart, Values: revision.Config,
		Digest: cmp.Or(digest, object.Digest([]any{revision.Chart, revision.Config}))}
	encoded.Rendering, _ = ParseRendering(kept) // The record will do in its place.
	if encoded.Rendering == nil {
		encoded.Rendering = renderingIn(revision, encoded.chart())
	}
	return encoded, true
}
