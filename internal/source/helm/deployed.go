package helm

import (
	"context"
	"maps"
	"slices"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
)

// Deployed is what a release has generated so far. The zero value is a release that is yet to be installed.
type Deployed struct {
	// Renderings holds those that may be live, with the last one that went well first.
	Renderings []*Rendering
	// Regenerate names the objects, or the release, whose generated values are to be drawn anew. It may have globs.
	Regenerate []object.Ref
	// Blind is set if the chart is deployed by a Helm whose lookups find nothing.
	Blind bool
}

// Renews reports whether a rendering has anything that is to be drawn anew.
func (d Deployed) Renews(r *Rendering, cluster Cluster, release object.Ref) bool {
	if len(d.Regenerate) == 0 {
		return false
	}
	named := func(doc *document) bool { return d.renews(doc.ref, release) }
	return slices.ContainsFunc(r.documents(cluster, release.Namespace), named)
}

// Renewable returns what Regenerate may name of a rendering that has just been made: the objects with generated values, and then
// the release too.
func (r *Rendering) Renewable(release object.Ref) []object.Ref {
	if len(r.Generated) == 0 {
		return nil
	}
	return append(object.Sorted(r.Generated), release)
}

// CheckRegenerate returns an error unless each name matches something that can be renewed.
func CheckRegenerate(names, renewable []object.Ref) error {
	for _, name := range names {
		if !slices.ContainsFunc(renewable, func(ref object.Ref) bool { return ref.Matches(name) }) {
			return unknownName(name, renewable)
		}
	}
	return nil
}

func unknownName(name object.Ref, renewable []object.Ref) error {
	failure := fault.New(fault.Input, "--regenerate: no chart generates a value in %s", name)
	if len(renewable) == 0 {
		return failure.WithHint("Name an object whose values a chart draws at random. A value that you give is never drawn.")
	}
	names := slices.Compact(slices.SortedFunc(slices.Values(renewable), object.Compare))
	return failure.WithHint("Name any of these:%s", text.Bullets(names))
}

func (d Deployed) renews(ref, release object.Ref) bool {
	return ref.Matches(d.Regenerate...) || release.Matches(d.Regenerate...)
}

func (d Deployed) authorityKeys() map[string]string {
	keys := map[string]string{}
	for _, r := range d.Renderings {
		maps.Copy(keys, r.AuthorityKeys)
	}
	return keys
}

// version is an object as it was deployed: before the workload's edits, and after. rendering is nil if only the cluster has it.
type version struct {
	*document
	edited    *document
	rendering *Rendering
}

// history finds the deployed version of each of a chart's objects.
type history struct {
	reader   *reader
	versions []version
	// current is the rendering that is being made.
	current []*document
	chart   *Chart
}

func (d Deployed) history(reader *reader, chart *Chart) *history {
	h := &history{reader: reader, chart: chart}
	for _, r := range d.Renderings {
		original := r.Original().documents(reader.cluster, chart.Ref.Namespace)
		edited := original
		if r.Unedited != nil {
			edited = r.documents(reader.cluster, chart.Ref.Namespace)
		}

		edits := pair(original, edited)
		for _, doc := range original {
			h.versions = append(h.versions, version{document: doc, edited: edits[doc], rendering: r})
		}
	}
	return h
}

// of returns the version that is live, if there are several: a revision that failed may have sent its own, or not.
func (h *history) of(ctx context.Context, doc *document, nameIsDrawn bool) (version, error) {
	versions := h.matching(doc.isNamedLike)
	if nameIsDrawn {
		return h.byTemplate(doc), nil
	}
	if len(versions) == 1 && !versions[0].mayBeRotated() {
		return versions[0], nil
	}

	live, err := h.reader.get(ctx, doc.ref, doc.object.GroupVersionKind().Version)
	if err != nil {
		return version{}, err
	}
	if i := slices.IndexFunc(versions, func(v version) bool { return v.isLive(live) }); i >= 0 {
		return versions[i], nil
	}
	if len(versions) > 0 {
		return versions[0].asRotated(live), nil
	}
	if live != nil {
		return version{document: documentOf(live.DeepCopy())}, nil // It has outlasted its release, or comes from elsewhere.
	}
	return version{}, nil
}

// mayBeRotated is true of a Secret that only Helm has deployed. The stack has never declared its values, so the live ones count.
func (v version) mayBeRotated() bool {
	isAccountedFor := v.rendering.Examined || v.rendering.Standing
	return v.ref.IsSecret() && !isAccountedFor
}

func (v version) asRotated(live *object.Object) version {
	if live == nil || !v.mayBeRotated() {
		return v
	}
	rotated := v.object.DeepCopy()
	object.Overwrite(rotated.Object, v.ref, slices.Collect(object.Fields(object.Path{{Field: "data"}}, live.Object["data"])))
	v.document = documentOf(rotated)
	return v
}

func (h *history) matching(test func(*document) bool) []version {
	return slices.DeleteFunc(slices.Clone(h.versions), func(v version) bool { return !test(v.document) })
}

// byTemplate is for an object with a generated name. A Job or Pod has one in order to run again with each change.
func (h *history) byTemplate(doc *document) version {
	versions := h.matching(doc.isFromSameTemplate)
	if len(versions) == 0 {
		return version{}
	}
	last := versions[0].rendering
	runsOnce := doc.ref.IsJob() || doc.ref.Is("", "Pod")
	if runsOnce && !last.IsOf(h.chart) {
		return version{}
	}

	var earlier []*document
	for _, v := range versions {
		if v.rendering == last {
			earlier = append(earlier, v.document)
		}
	}
	return version{document: pair(h.current, earlier)[doc], rendering: last}
}

func (v version) isLive(live *object.Object) bool {
	if live == nil || v.edited == nil {
		return false
	}
	return len(diff.WithoutZeros(diff.Compare(v.edited.object, live))) == 0
}

// ownLookups returns the live objects of the release itself among those that were asked for.
func (h *history) ownLookups(ctx context.Context, asked Asked) (map[object.Ref]*object.Object, error) {
	own := map[object.Ref]*object.Object{}
	for _, v := range h.versions {
		if !slices.ContainsFunc(asked.Lookups, func(l Lookup) bool { return l.Finds(v.ref) }) {
			continue
		}
		live, err := h.reader.get(ctx, v.ref, v.object.GroupVersionKind().Version)
		if err != nil {
			return nil, err
		}
		if live != nil {
			own[v.ref] = live
		}
	}
	return own, nil
}

// areAsDeployed reports whether nobody has changed what the release has put into some of its objects.
func (h *history) areAsDeployed(own map[object.Ref]*object.Object) bool {
	for ref, live := range own {
		if !slices.ContainsFunc(h.versions, func(v version) bool { return v.ref == ref && v.isLive(live) }) {
			return false
		}
	}
	return true
}

// haveOtherKeys reports whether anyone has added to the data of one of the release's ConfigMaps or Secrets.
func (h *history) haveOtherKeys(own map[object.Ref]*object.Object) bool {
	return slices.ContainsFunc(h.versions, func(v version) bool {
		live := own[v.ref]
		if live == nil || v.edited == nil {
			return false
		}
		return v.ref.IsConfig() && len(keysOf(live)) > len(keysOf(v.edited.object))
	})
}

func keysOf(config *object.Object) map[string]any {
	data, _ := config.Object["data"].(map[string]any)
	return data
}
