package override

import (
	"cmp"
	"maps"
	"slices"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/object"
)

// Promotion is the images of another stack's revision. It is stored in a saved plan. Its zero value has none.
type Promotion struct {
	// From names the stack, and Revision its last good one.
	From     string `json:"from"`
	Revision int    `json:"revision"`
	// Images holds the references of each.
	Images Seen `json:"images"`
	// Withheld names those that have come from an encrypted file, and so must be in no report.
	Withheld []string `json:"withheld,omitempty"`
	// Renamed gives, for an image's name in the files, the one that it is deployed under.
	Renamed map[string]string `json:"renamed,omitempty"`
}

// Add takes in the images of one workload. set gives the references that flags and settings have put in the place of the files'.
func (p *Promotion) Add(images Seen, withheld []string, set map[string]string) {
	if p.Images == nil {
		p.Images = Seen{}
		p.Renamed = map[string]string{}
	}
	for name, references := range images {
		p.Images.Add(name, references...)
	}
	p.Withheld = append(p.Withheld, withheld...)

	for name, reference := range set {
		if to := object.ImageName(reference); images[to] != nil {
			p.Renamed[object.ImageName(name)] = to
		}
	}
}

// Settable returns the images that have one reference. Of several, nothing says which goes where.
func (p Promotion) Settable() map[string]string {
	images := map[string]string{}
	for name, references := range p.Images {
		if len(references) == 1 && !slices.Contains(p.Withheld, name) {
			images[name] = references[0]
		}
	}
	for from, to := range p.Renamed {
		if p.Images[from] == nil && images[to] != "" {
			images[from] = images[to]
		}
	}
	return images
}

// Check refuses objects that have none of the images, or one of them at another version. given holds those that --image sets.
func (p Promotion) Check(objects []*object.Object, given []string) error {
	if p.From == "" {
		return nil
	}

	wanted := maps.Clone(p.Images)
	for from, to := range p.Renamed {
		if wanted[from] == nil && wanted[to] != nil {
			wanted[from] = wanted[to]
		}
	}

	found := ImagesIn(objects...)
	maps.DeleteFunc(found, func(name string, _ []string) bool { return wanted[name] == nil })
	if len(found) == 0 {
		return fault.New(fault.Input, "--images-from: nothing that is to be deployed has an image of the stack %s", p.From).
			WithHint("An image goes by its name, with its registry. %s shows each stack's.", fault.Run("status"))
	}
	for _, name := range given {
		delete(found, object.ImageName(name))
	}

	if others := found.Besides(wanted); len(others) > 0 {
		return fault.New(fault.Input, "--images-from: the stack %s does not run these, and belay cannot set them:%s",
			p.From, text.Bullets(others)).
			WithHint("That stack has several versions of each or has it encrypted, or it is inside a program's Release here. " +
				"Set it in the files, or with --image.")
	}
	return nil
}

// ImagesIn returns those of some objects.
func ImagesIn(objects ...*object.Object) Seen {
	found := Seen{}
	for _, o := range objects {
		for field := range object.Images(o) {
			reference, _ := field.Value.(string)
			found.Add(object.ImageName(reference), reference)
		}
	}
	return found
}

// Instead ends a message about a name that is not among the images.
func (s Seen) Instead(name string) string {
	if len(s) == 0 {
		return ", nor any other"
	}
	known := slices.Sorted(maps.Keys(s))
	return cmp.Or(text.DidYouMean(name, known), ". They have:"+text.Bullets(known))
}

// Besides returns the references that are not among those wanted for their names.
func (s Seen) Besides(wanted Seen) (others []string) {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		for _, reference := range s[name] {
			if wanted[name] != nil && !slices.Contains(wanted[name], reference) {
				others = append(others, reference)
			}
		}
	}
	return others
}
