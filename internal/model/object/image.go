package object

import (
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
)

var imageReference = regexp.MustCompile(`^(\w[\w.-]*(?::\d+)?/)?(\w[\w.-]*(?:/[\w.-]+)*)(:\w[\w.-]*)?(@\w+:[0-9a-f]{32,})?$`)

var bareTag = regexp.MustCompile(`^(v?\d[\w.-]*|[0-9a-f]{7,}|latest)$`)

// ImageName returns an image without its tag and digest, and without the parts that Docker Hub's may leave out.
func ImageName(reference string) string {
	name, _, _ := strings.Cut(reference, "@")
	if tag := strings.LastIndex(name, ":"); tag > strings.LastIndex(name, "/") {
		name = name[:tag]
	}
	return ShortImage(name)
}

// ShortImage returns a reference without the parts that Docker Hub's may leave out.
func ShortImage(reference string) string {
	return strings.TrimPrefix(strings.TrimPrefix(reference, "docker.io/"), "library/")
}

// CheckImage returns an error unless a reference can stand for the images of a name.
func CheckImage(name, reference string) error {
	switch parts := imageReference.FindStringSubmatch(name); {
	case parts == nil || parts[3]+parts[4] != "":
		return fmt.Errorf("%q is not the name of an image: give it with no tag or digest, such as example.com/shop/web", name)
	case !imageReference.MatchString(reference):
		return fmt.Errorf("%q is not an image reference, such as %s:1.2.3", reference, name)
	case bareTag.MatchString(reference):
		return fmt.Errorf("%q looks like a tag; give the whole reference, %s:%s", reference, name, reference)
	default:
		return nil
	}
}

// CheckImages is CheckImage for references by name. It also finds two names that are one.
func CheckImages(references map[string]string) error {
	spelled := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(references)) {
		if err := CheckImage(name, references[name]); err != nil {
			return err
		}
		if other, twice := spelled[ImageName(name)]; twice && references[other] != references[name] {
			return fmt.Errorf("%s and %s are one image, and are given different references", other, name)
		}
		spelled[ImageName(name)] = name
	}
	return nil
}

// Images goes through the fields called image in an object's spec. That takes in the pod templates and the own fields of custom
// resources.
func Images(o *Object) iter.Seq[Field] {
	return func(yield func(Field) bool) {
		if o == nil || RefOf(o).IsCRD() {
			return
		}
		for field := range Fields(Path{{Field: "spec"}}, o.Object["spec"]) {
			if isImage(field) && !yield(field) {
				return
			}
		}
	}
}

func isImage(field Field) bool {
	if _, isText := field.Value.(string); !isText || field.Path[len(field.Path)-1].Field != "image" {
		return false
	}
	return !slices.ContainsFunc(field.Path, func(step Step) bool {
		return slices.Contains([]string{"metadata", "selector", "matchLabels", "nodeSelector"}, step.Field)
	})
}

// EditImages puts what edit returns in the place of each of an object's images.
func EditImages(o *Object, edit func(reference string) string) {
	for _, field := range slices.Collect(Images(o)) {
		overwrite(o.Object, field.Path, edit(field.Value.(string)))
	}
}

// OverlaidImages returns images with others over them. Two names may be spellings of one.
func OverlaidImages(base, over map[string]string) map[string]string {
	images := map[string]string{}
	maps.Copy(images, base)
	for name, reference := range over {
		maps.DeleteFunc(images, func(other, _ string) bool { return ImageName(other) == ImageName(name) })
		images[name] = reference
	}
	return images
}
