// Package hold has what keeps a deploy from taking a stack backwards: the commits that are deployed, and what people have undone.
// It does no I/O.
package hold

import (
	"maps"
	"slices"
	"time"
)

// Commit is one of git's. It is a stored format. Only the ID is sure to be known.
type Commit struct {
	ID string `json:"id"`
	// Parents and Time tell the order where a shallow clone cannot.
	Parents []string  `json:"parents,omitempty"`
	Time    time.Time `json:"time,omitzero"`
}

// Order is how one commit stands to another.
type Order int

// The zero value is that nothing tells.
const (
	Unknown Order = iota
	Older
	// NotOlder is the same commit, a later one, or one on another branch.
	NotOlder
	// Tied is a commit of the same second as the other, as a rebase makes them, which may be either.
	Tied
)

// Against says how c stands to a deployed commit. inGit is what the repository at hand knows of that.
func (c Commit) Against(deployed Commit, inGit Order) Order {
	switch {
	case c.ID == deployed.ID, slices.Contains(c.Parents, deployed.ID):
		return NotOlder
	case slices.Contains(deployed.Parents, c.ID):
		return Older
	case inGit != Unknown:
		return inGit
	case c.Time.IsZero(), deployed.Time.IsZero():
		return Unknown
	case c.Time.Before(deployed.Time):
		return Older
	case c.Time.Equal(deployed.Time):
		return Tied
	default:
		return NotOlder
	}
}

// Commits says which commit each part of a stack was last deployed from, even by a run that had nothing to change. It is a stored
// format.
type Commits struct {
	// All is for a program, and for each workload that no run with --only has deployed since.
	All       Commit            `json:"all,omitzero"`
	Workloads map[string]Commit `json:"workloads,omitempty"`
}

// Of returns the zero value if no commit is on record.
func (c Commits) Of(workload string) Commit {
	if own, hasOwn := c.Workloads[workload]; hasOwn {
		return own
	}
	return c.All
}

// After returns the record once some workloads, or with none all, are deployed from a commit. Each that stays keeps its place.
func (c Commits) After(deployed Commit, only []string, stays func(Commit) bool) Commits {
	next := Commits{All: c.All, Workloads: map[string]Commit{}}
	if len(only) == 0 && !stays(c.All) {
		next.All = deployed
	}

	for _, name := range slices.Concat(slices.Collect(maps.Keys(c.Workloads)), only) {
		own := c.Of(name)
		isSelected := len(only) == 0 || slices.Contains(only, name)
		if isSelected && !stays(own) {
			own = deployed
		}
		if own.ID != next.All.ID {
			next.Workloads[name] = own
		}
	}
	return next
}

// Equal goes by the IDs.
func (c Commits) Equal(other Commits) bool {
	return c.All.ID == other.All.ID && maps.EqualFunc(c.Workloads, other.Workloads, func(a, b Commit) bool { return a.ID == b.ID })
}
