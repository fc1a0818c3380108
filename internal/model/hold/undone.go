package hold

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
)

// Undone is what people's undos have taken back, and no deploy has dealt with since. It is a stored format.
type Undone []Taken

// Taken is what one undo has taken back of one object.
type Taken struct {
	Subject
	Who  string    `json:"who"`
	Time time.Time `json:"time"`
	// Fields goes by path.
	Fields map[string]Values `json:"fields"`
}

// Values has the digests of what a field had before an undo, and after it. One that is absent is "".
type Values struct {
	Undone   string `json:"undone,omitempty"`
	Restored string `json:"restored,omitempty"`
	IsImage  bool   `json:"image,omitempty"`
}

// AfterUndo adds what an undo takes back. What it brings back itself is no longer held.
func (u Undone) AfterUndo(writes []Write, who string, at time.Time) Undone {
	written := indexOf(writes)
	next := slices.DeleteFunc(slices.Clone(u), func(t Taken) bool { return len(t.compare(written).back) > 0 })

	// Labels and checksums follow each version, so they tell one only if nothing else does.
	taken := takenBy(writes, func(f field) bool { return !f.isDrift && !f.isNote })
	if len(taken) == 0 {
		taken = takenBy(writes, func(f field) bool { return !f.isDrift })
	}
	for _, t := range taken {
		t.Who = who
		t.Time = at
		next = append(next, t)
	}
	return next
}

func takenBy(writes []Write, counts func(field) bool) (taken []Taken) {
	for _, w := range writes {
		t := Taken{Subject: w.Subject, Fields: map[string]Values{}}
		for path, f := range w.fields {
			if counts(f) {
				t.Fields[path] = Values{Undone: f.from, Restored: f.to, IsImage: f.isImage}
			}
		}
		if len(t.Fields) > 0 {
			taken = append(taken, t)
		}
	}
	return taken
}

// AfterDeploy drops the objects in which a good deploy has given any undone field another value than the undo did.
func (u Undone) AfterDeploy(writes []Write) Undone {
	written := indexOf(writes)
	return slices.DeleteFunc(slices.Clone(u), func(t Taken) bool {
		found := t.compare(written)
		return len(found.back) > 0 || found.isMended
	})
}

// Return is something undone that a deploy would ship again.
type Return struct {
	Taken
	paths []string
}

func (r Return) String() string {
	what := r.paths[0]
	switch {
	case what == existence && r.Fields[existence].Undone == "":
		what = "its delete"
	case what == existence:
		what = "the whole object"
	case len(r.paths) > 1:
		what += " and " + text.Count(len(r.paths)-1, "other field")
	}
	return fmt.Sprintf("%s: %s, undone by %s at %s", r.Ref, what, r.Who, r.Time.Format(time.RFC3339))
}

// Returns is the rule that tells the same bad version from a fix. An undone image is always the former. A new image in the place
// of one makes all else a fix. Otherwise an object counts as fixed if any of its undone fields gets a new value.
func (u Undone) Returns(writes []Write) []Return {
	written := indexOf(writes)
	newImages := imagesOfNew(writes)
	var images, others []Return
	hasNewImage := false
	for _, t := range u {
		found := t.compare(written)
		if len(found.imagesBack) == 0 {
			found.imagesBack = t.imagesIn(newImages)
		}
		hasNewImage = hasNewImage || found.hasNewImage
		if len(found.imagesBack) > 0 {
			images = append(images, Return{Taken: t, paths: found.imagesBack})
		} else if len(found.back) > 0 && !found.isMended {
			others = append(others, Return{Taken: t, paths: found.back})
		}
	}

	if hasNewImage {
		return images
	}
	return append(images, others...)
}

// imagesOfNew returns the digests of the images of the objects that are made, as by a rename.
func imagesOfNew(writes []Write) map[string]bool {
	images := map[string]bool{}
	for _, w := range writes {
		isNew := w.fields[existence].to != ""
		for _, f := range w.fields {
			isNewImage := isNew && f.isImage
			images[f.to] = images[f.to] || isNewImage
		}
	}
	return images
}

// imagesIn returns the paths at which the undo has put another image in the place of any of some.
func (t Taken) imagesIn(images map[string]bool) (paths []string) {
	for _, path := range slices.Sorted(maps.Keys(t.Fields)) {
		held := t.Fields[path]
		wasReplaced := held.IsImage && held.Restored != ""
		if wasReplaced && images[held.Undone] {
			paths = append(paths, path)
		}
	}
	return paths
}

// comparison is how a write stands to what was undone in its object.
type comparison struct {
	// back holds the paths of the fields that get their undone values again, and imagesBack the images among those.
	back, imagesBack []string
	// isMended is set if any gets a third value.
	isMended, hasNewImage bool
}

func (t Taken) compare(written index) (found comparison) {
	masked, unknown := digest(redact.Mask), digest(object.UnknownName)
	fields := written.of(t.Subject)
	for _, path := range slices.Sorted(maps.Keys(t.Fields)) {
		held := t.Fields[path]
		f, isWritten := fields[path]
		isImage := held.IsImage && f.to != ""

		switch {
		case !isWritten, f.to == unknown:
		case f.to == held.Undone, f.to == masked: // A program's preview does not tell one secret from another.
			found.back = append(found.back, path)
			if isImage {
				found.imagesBack = append(found.imagesBack, path)
			}
		case f.to != held.Restored:
			found.isMended = true
			found.hasNewImage = found.hasNewImage || isImage
		}
	}
	return found
}

// index finds the fields of a write by its object, and by its resource.
type index map[Subject]map[string]field

func indexOf(writes []Write) index {
	written := index{}
	for _, w := range writes {
		written[Subject{Ref: w.Ref, Cluster: w.Cluster}] = w.fields
		if w.URN != "" {
			written[Subject{URN: w.URN}] = w.fields
		}
	}
	return written
}

func (i index) of(s Subject) map[string]field {
	if fields, isWritten := i[Subject{URN: s.URN}]; isWritten {
		return fields
	}
	return i[Subject{Ref: s.Ref, Cluster: s.Cluster}]
}
