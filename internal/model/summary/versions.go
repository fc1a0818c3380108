package summary

import (
	"maps"
	"slices"

	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
)

// Versions is what a stack runs. It is a stored format, with no secret in it.
type Versions struct {
	Images []string `json:"images,omitempty"`
	// Charts has each as name-version.
	Charts []string `json:"charts,omitempty"`
}

// VersionsOf goes by the objects in seen, which is by the keys of the baseline, and for the others by what was deployed.
func VersionsOf(baseline inventory.Baseline, seen map[object.Ref]*object.Object, secrets *redact.Redactor) Versions {
	inCharts := &redact.Redactor{}
	for _, item := range baseline.Items {
		inCharts.Add(item.Masks...)
	}

	images, charts := map[string]bool{}, map[string]bool{}
	for key, item := range baseline.Items {
		if item.Chart != "" {
			charts[item.Chart+"-"+item.ChartVersion] = true
		}
		o := item.Object()
		if o == nil {
			continue
		}
		if seen[key] != nil {
			o = seen[key]
		}

		if chart := o.GetLabels()["helm.sh/chart"]; chart != "" && item.Release.IsZero() {
			charts[chart] = true
		}
		for _, image := range imagesOf(item, o) {
			images[secrets.Redact(inCharts.Redact(image))] = true
		}
	}
	return Versions{Images: slices.Sorted(maps.Keys(images)), Charts: slices.Sorted(maps.Keys(charts))}
}

// imagesOf returns none if the item has secrets, and nothing says where.
func imagesOf(item inventory.Item, o *object.Object) (images []string) {
	knowsPlaces := len(item.HeldSecret) > 0 && item.Digest != "" && item.Workload == ""
	isWithheld := item.Secret && !knowsPlaces
	if isWithheld || item.Ref.IsCRD() {
		return nil
	}

	for field := range object.Fields(object.Path{{Field: "spec"}}, o.Object["spec"]) {
		image, _ := field.Value.(string)
		isImage := field.Path[len(field.Path)-1].Field == "image" && image != ""
		if isImage && !item.HeldSecret.Has(field.Path) {
			images = append(images, image)
		}
	}
	return images
}
