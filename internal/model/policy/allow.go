package policy

import (
	"slices"
	"strconv"

	"github.com/belay/belay/internal/model/object"
)

// Allow is what the user has allowed.
type Allow struct {
	MaxDeletes int
	// Delete names what may go although it holds data or is protected. It may have globs.
	Delete         []object.Ref
	Adopt          bool
	ForceConflicts bool
	// KeepVolumes retains the volume of each claim that is deleted.
	KeepVolumes bool
	// Namespaces, if not nil, has globs of the only ones to write to.
	Namespaces []string
	// Approved, if not nil, holds the removals of the run's first round. A later round may add none.
	Approved map[object.Ref]string
}

// reaches reports whether an object is in an allowed namespace, or is one, or is in none.
func (a Allow) reaches(ref object.Ref) bool {
	namespace := ref.Namespace
	if ref.IsNamespace() {
		namespace = ref.Name
	}
	switch {
	case a.Namespaces == nil, ref.IsCloud():
		return true
	case namespace == "", namespace == object.UnknownName:
		return true
	}
	return slices.ContainsFunc(a.Namespaces, func(glob string) bool { return object.Glob(glob, namespace) })
}

// Flags returns the flags that would allow as much.
func (a Allow) Flags() []string {
	var flags []string
	if a.MaxDeletes > 0 {
		flags = append(flags, "--max-deletes", strconv.Itoa(a.MaxDeletes))
	}
	for _, ref := range a.Delete {
		if !slices.Contains(flags, ref.String()) {
			flags = append(flags, "--allow-delete", ref.String())
		}
	}
	if a.Adopt {
		flags = append(flags, "--adopt")
	}
	if a.ForceConflicts {
		flags = append(flags, "--force-conflicts")
	}
	return flags
}
