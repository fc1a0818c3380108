// Package override has what the flags --image and --var have set. That stays through later deploys, until the files' own value
// for it changes. It does no I/O.
package override

import (
	"maps"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/belay/belay/internal/model/object"
)

// Record is all that flags have set in a stack. It is a stored format, and its zero value has nothing.
type Record struct {
	// All is for each workload that has no set of its own, and for a program.
	All Set `json:"all,omitzero"`
	// Workloads holds the sets of those that a run with --only has treated otherwise.
	Workloads map[string]Set `json:"workloads,omitempty"`
}

// Set is what flags have set for one workload.
type Set struct {
	Vars map[string]Var `json:"vars,omitempty"`
	// Images goes by object.ImageName.
	Images map[string]Image `json:"images,omitempty"`
}

// Var is the value of a variable.
type Var struct {
	Value string `json:"value"`
	// Over is what the variable would have been without the flag.
	Over Own `json:"over,omitzero"`
	// Secret is set once a run has taken the value for a secret. One that renders nothing could not tell.
	Secret bool `json:"secret,omitempty"`
}

// Own is what a variable is apart from any flag.
type Own struct {
	// Default is the files', and nil if they have none. Env is the environment's, or "".
	Default *string `json:"default,omitempty"`
	Env     string  `json:"env,omitempty"`
}

// Image is the reference of the images of one name.
type Image struct {
	Reference string `json:"reference"`
	// Over holds the files' references that it stands in for. With none it stands in for any, since its flag is this run's.
	Over []string `json:"over,omitempty"`
}

// Replaces reports whether the image stands in for a reference that the files have.
func (i Image) Replaces(own string) bool { return len(i.Over) == 0 || slices.Contains(i.Over, own) }

// Run is what one run brings to a record.
type Run struct {
	// Vars and Images are its flags, and Reset is set if it drops those of earlier runs.
	Vars, Images map[string]string
	Reset        bool
	// Own holds each variable that says what is deployed. No other is kept.
	Own map[string]Own
	// Workloads names those that are declared, and Only, if set, those that the run deploys.
	Workloads, Only []string
}

// Of returns a workload's set.
func (r Record) Of(workload string) Set {
	if set, hasOwn := r.Workloads[workload]; hasOwn {
		return set
	}
	return r.All
}

// After returns the record with which a run deploys. Its images are yet to be settled.
func (r Record) After(run Run) Record {
	next := Record{All: r.All.after(run), Workloads: map[string]Set{}}
	if len(run.Only) > 0 {
		next.All = r.All.completed(run)
	}

	for _, name := range run.Workloads {
		if len(run.Only) == 0 || slices.Contains(run.Only, name) {
			next.Workloads[name] = r.Of(name).after(run)
		} else {
			next.Workloads[name] = r.Of(name).completed(run)
		}
	}
	return next.compact()
}

func (s Set) after(run Run) Set {
	next := Set{Vars: map[string]Var{}, Images: map[string]Image{}}
	if !run.Reset {
		maps.Copy(next.Vars, s.Vars)
		maps.Copy(next.Images, s.Images)
	}

	for name, v := range next.Vars {
		if own, isKept := run.Own[name]; !isKept || own.supersedes(v.Over) {
			delete(next.Vars, name)
		}
	}
	for name, value := range run.Vars {
		if own, isKept := run.Own[name]; isKept {
			next.Vars[name] = Var{Value: value, Over: own}
		}
	}
	for name, reference := range run.Images {
		next.Images[object.ImageName(name)] = Image{Reference: reference}
	}
	return next
}

// completed gives a set that a run leaves alone those of its variables that have no value at all, since the other workloads
// could not be read without.
func (s Set) completed(run Run) Set {
	next := Set{Vars: map[string]Var{}, Images: s.Images}
	for name, value := range run.Vars {
		if own, isKept := run.Own[name]; isKept && own.Default == nil {
			next.Vars[name] = Var{Value: value, Over: own}
		}
	}
	maps.Copy(next.Vars, s.Vars)
	return next
}

// supersedes reports whether a variable has got another value of its own. To leave it out of the environment gives it none.
func (o Own) supersedes(earlier Own) bool {
	hasOtherEnv := o.Env != "" && o.Env != earlier.Env
	return hasOtherEnv || !ptr.Equal(o.Default, earlier.Default)
}

// Seen holds the references that the files have for each image, by its name.
type Seen map[string][]string

// Add notes some references of one name.
func (s Seen) Add(name string, references ...string) {
	s[name] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s[name], references))))
}

// Settled returns the record with each image standing in for just the references that it has met. One that has met none is gone,
// and so is one that changes none. The sets of the workloads that could not be read stay as they are.
func (r Record) Settled(seen Seen, unread ...string) Record {
	next := Record{All: r.All, Workloads: map[string]Set{}}
	if len(unread) == 0 {
		next.All = r.All.settled(seen)
	}
	for name, set := range r.Workloads {
		if !slices.Contains(unread, name) {
			set = set.settled(seen)
		}
		next.Workloads[name] = set
	}
	return next.compact()
}

func (s Set) settled(seen Seen) Set {
	next := Set{Vars: s.Vars, Images: map[string]Image{}}
	for name, image := range s.Images {
		over := slices.DeleteFunc(slices.Clone(seen[name]), func(own string) bool { return !image.Replaces(own) })
		if slices.ContainsFunc(over, func(own string) bool { return own != image.Reference }) {
			next.Images[name] = Image{Reference: image.Reference, Over: over}
		}
	}
	return next
}

// Restored returns the record after an undo of some workloads, or with none of all, to a revision that had an earlier one.
func (r Record) Restored(earlier Record, only []string) Record {
	if len(only) == 0 {
		return earlier
	}
	next := Record{All: r.All, Workloads: map[string]Set{}}
	maps.Copy(next.Workloads, r.Workloads)
	for _, name := range only {
		next.Workloads[name] = earlier.Of(name)
	}
	return next.compact()
}

func (r Record) compact() Record {
	maps.DeleteFunc(r.Workloads, func(_ string, set Set) bool { return set.Equal(r.All) })
	return r
}

// Equal takes an empty map for none.
func (s Set) Equal(other Set) bool { return object.Digest(s) == object.Digest(other) }

// Equal reports whether two records set the same.
func (r Record) Equal(other Record) bool {
	return r.All.Equal(other.All) && maps.EqualFunc(r.Workloads, other.Workloads, Set.Equal)
}
