package program

import (
	"maps"
	"slices"

	pulumi "github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/override"
	"github.com/belay/belay/internal/pulumi/engine"
)

// Images is what flags say of a program's images.
type Images struct {
	// Set goes by object.ImageName. Given names those among them that this run's --image has set.
	Set       map[string]override.Image
	Given     []string
	Promotion override.Promotion
}

// images is those that one run of a program has, apart from any flag.
type images struct {
	own override.Seen
	// hasUnknown is set if a preview lacks the value of any spec, which may then have others.
	hasUnknown bool
}

// setImages edits an object as a workload's is edited. What is inside a Release is Helm's to render.
func (p *pinner) setImages(r *engine.Registration) {
	isObject := r.Custom && r.ResourceType().IsKubernetes()
	if len(p.Images.Set) == 0 || !isObject {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()

	declared := objectIn(r.Inputs)
	p.images.hasUnknown = p.images.hasUnknown || r.Inputs["spec"].ContainsUnknowns()
	for field := range object.Images(declared) {
		own, _ := field.Value.(string)
		name := object.ImageName(own)
		p.images.own.Add(name, own)
		if set, isSet := p.Images.Set[name]; isSet && set.Replaces(own) {
			r.Inputs = withField(pulumi.NewProperty(r.Inputs), field.Path, set.Reference).ObjectValue()
		}
	}
}

// checkImages refuses a flag that has come to nothing, or to less than it says. It returns the program's own images, or nil
// if those are not all known.
func checkImages(w *work, parts []*clusterWork) (override.Seen, error) {
	if w.undoing != nil || w.Destroy {
		return nil, nil
	}
	if len(w.Images.Set) == 0 && w.Images.Promotion.From == "" {
		return nil, nil
	}

	objects := objectsOf(w, parts)
	found := override.ImagesIn(objects...)
	for _, given := range w.Images.Given {
		name := object.ImageName(given)
		if found[name] == nil && w.previewed.images.own[name] == nil {
			return nil, fault.New(fault.Input, "the program has no image called %s%s", given, found.Instead(given))
		}
		if others := found.Besides(override.Seen{name: {w.Images.Set[name].Reference}}); len(others) > 0 {
			return nil, fault.New(fault.Input, "--image cannot set %s, which is inside a Release", others[0]).
				WithHint("Set it in the Release's values.")
		}
	}

	err := w.Images.Promotion.Check(objects, w.Images.Given)
	if w.previewed.images.hasUnknown {
		return nil, err
	}
	return w.previewed.images.own, err
}

// objectsOf returns the program's own as it has declared them, since the engine's events mask a list that has a secret in it, and
// those inside its releases as they will be.
func objectsOf(w *work, parts []*clusterWork) (objects []*object.Object) {
	for _, declared := range w.previewed.declared {
		objects = append(objects, objectIn(declared.inputs))
	}
	for _, part := range parts {
		objects = slices.AppendSeq(objects, maps.Values(part.members()))
	}
	return objects
}
