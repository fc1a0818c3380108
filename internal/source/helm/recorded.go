package helm

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
)

// Recorded is the revision of a release that is in effect, with what it takes to render it again.
type Recorded struct {
	// Values has each number as a json.Number. The record has all of its digits, but does not say which type it had.
	Values Values
	// Chart is nil if the release has subcharts, which no record holds.
	Chart     *Chart
	Rendering *Rendering
}

// ReadRecorded reads the revision that InstalledIn describes.
func ReadRecorded(ctx context.Context, client *cluster.Client, ref object.Ref) (Recorded, error) {
	records, err := ReadRecords(ctx, client, ref)
	if err != nil {
		return Recorded{}, err
	}
	if !records.Exists() {
		return Recorded{}, fmt.Errorf("%s has just been uninstalled", ref)
	}
	number := records.inEffect()[0].Version
	encoded, found := records.revision(number, "", nil)
	if !found {
		return Recorded{}, fmt.Errorf("revision %d of %s has no chart", number, ref)
	}

	stored, err := records.stored(ctx, client, number)
	if err != nil {
		return Recorded{}, client.ReadFailure("the records of "+ref.String(), err)
	}
	values, err := exactValues(stored)
	if err != nil {
		return Recorded{}, fmt.Errorf("cannot read the values in revision %d of %s: %w", number, ref, err)
	}

	recorded := Recorded{Values: values, Rendering: encoded.Rendering}
	if !hasSubcharts(encoded) {
		recorded.Chart = encoded.chart()
	}
	return recorded, nil
}

// hasSubcharts also goes by the names of the templates, since Chart.yaml need not list what is in the charts folder.
func hasSubcharts(f encodedRelease) bool {
	return len(f.Chart.Metadata.Dependencies) > 0 || strings.Contains(f.Rendering.Manifest, "# Source: "+f.Chart.Name()+"/charts/")
}

// stored returns a revision as Helm's driver has encoded it. The driver's own reading rounds each number to a float64.
func (r *Records) stored(ctx context.Context, client *cluster.Client, number int) (string, error) {
	name := fmt.Sprintf("sh.helm.release.v1.%s.v%d", r.ref.Name, number)
	if r.inConfigMaps {
		record, err := client.Typed.CoreV1().ConfigMaps(r.ref.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return "", err
		}
		return record.Data["release"], nil
	}

	record, err := client.Typed.CoreV1().Secrets(r.ref.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return string(record.Data["release"]), nil
}

// unpack returns the JSON of a revision. Helm keeps its own decoder to itself.
func unpack(stored string) ([]byte, error) {
	data, err := base64.StdEncoding.DecodeString(stored)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(data, []byte("{")) { // The oldest records are not compressed.
		return data, nil
	}

	content, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(content)
}

func exactValues(stored string) (Values, error) {
	content, err := unpack(stored)
	if err != nil {
		return nil, err
	}

	var record struct{ Config Values }
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.UseNumber()
	err = decoder.Decode(&record)
	return record.Config, err
}

// RenderWith renders the chart as Helm would, with other values, which turn no subchart on or off.
func (c *Chart) RenderWith(ctx context.Context, values Values, cluster Cluster, revision Revision) (*Rendering, error) {
	typed, _, err := forTemplates(values)
	if err != nil {
		return nil, err
	}
	templates := rewritten(c.loaded, onlyMetered)
	return c.renderTrial(ctx, newReader(cluster), trial{templates: templates, values: typed, revision: revision})
}
