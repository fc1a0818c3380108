package replay

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
)

// Record returns the resources of a state, with no files yet.
func Record(ctx context.Context, state *checkpoint.State, key *seal.Key) (Program, error) {
	var p Program
	linker := newLinker()
	for _, e := range checkpoint.Select(state, isRegistered) {
		r, outputs, err := resourceOf(ctx, e, key)
		if err != nil {
			return p, err
		}
		linker.linkInputs(&r)
		linker.add(r, outputs)
		p.Resources = append(p.Resources, r)
	}

	for i := range p.Resources {
		linker.linkOutputs(&p.Resources[i])
	}
	return p, nil
}

// isRegistered is false for what waits to be deleted, and for what a provider shows of its own.
func isRegistered(e checkpoint.Entry) bool { return !e.Delete && e.ViewOf == "" }

func resourceOf(ctx context.Context, e checkpoint.Entry, key *seal.Key) (_ Resource, outputs Properties, _ error) {
	opened, err := checkpoint.Opened(ctx, e, key)
	if err != nil {
		return Resource{}, nil, err
	}
	var stored struct {
		Options
		Inputs, Outputs Properties
	}
	if err := json.Unmarshal(opened, &stored); err != nil {
		return Resource{}, nil, fmt.Errorf("cannot read the entry of %s: %w", e.URN, err)
	}

	r := Resource{URN: e.URN, Type: e.Type, ID: e.ID, Custom: e.Custom, External: e.External, Parent: e.Parent,
		Provider: e.ProviderURN(), Options: stored.Options, Inputs: stored.Inputs, IsOpaque: e.ExtensionRef+e.SnippetID != ""}
	r.normalize()
	if e.IsResource() {
		r.Ref = e.Ref
	}
	if !e.Custom {
		r.Outputs = stored.Outputs
	}
	if r.IsManaged() {
		dropDefaults(r.Inputs)
		r.takeDrawnName()
	}
	if r.IsManaged() && r.Type == checkpoint.ReleaseType {
		revision, _ := at(stored.Outputs, []string{"status", "revision"}).(float64)
		r.Release = &Release{Revision: int(revision), Values: stored.Outputs["values"]}
	}
	return r, stored.Outputs, nil
}

// normalize puts the sets in order, so that the revisions of one program share their content.
func (r *Resource) normalize() {
	r.Dependencies = setOf(r.Dependencies)
	for property, urns := range r.PropertyDependencies {
		if r.PropertyDependencies[property] = setOf(urns); len(urns) == 0 {
			delete(r.PropertyDependencies, property)
		}
	}
}

// dropDefaults takes out what a provider that is bridged from Terraform has filled in. Given as an input, a drawn name would no
// longer count as drawn, and the program's next run would draw another and replace the resource.
func dropDefaults(value any) {
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			dropDefaults(element)
		}
	case Properties:
		names, _ := value["__defaults"].([]any)
		for _, name := range names {
			delete(value, fmt.Sprint(name))
		}
		delete(value, "__defaults")
		for _, field := range value {
			dropDefaults(field)
		}
	}
}

var drawnSuffix = regexp.MustCompile(`^-[0-9a-f]{8}$`)

func (r *Resource) takeDrawnName() {
	if r.Type == checkpoint.ReleaseType {
		name, _ := r.Inputs["name"].(string)
		if suffix, found := strings.CutPrefix(name, checkpoint.NameOf(r.URN)); found && drawnSuffix.MatchString(suffix) {
			r.DrawnName = name
			delete(r.Inputs, "name")
		}
		return
	}

	metadata, _ := unmarked(r.Inputs["metadata"]).(Properties)
	annotations, _ := unmarked(metadata["annotations"]).(Properties)
	if !r.Ref.IsObject() || annotations[object.AnnotationAutoNamed] != "true" {
		return
	}
	r.DrawnName = r.Ref.Name
	delete(metadata, "name")
	delete(annotations, object.AnnotationAutoNamed)
	if len(annotations) == 0 {
		delete(metadata, "annotations")
	}
}

// UnderDrawnName returns r so that it gets the name again that was drawn for it.
func (r Resource) UnderDrawnName() Resource {
	switch {
	case r.DrawnName == "":
	case r.Type == checkpoint.ReleaseType:
		r.Inputs = With(r.Inputs, r.DrawnName, "name")
	default:
		r.Inputs = With(r.Inputs, r.DrawnName, "metadata", "name")
		r.Inputs = With(r.Inputs, "true", "metadata", "annotations", object.AnnotationAutoNamed)
	}
	return r
}
