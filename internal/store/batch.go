package store

import (
	"maps"
	"slices"
)

// Batch is the last run on several stacks, as an undo of them all sees it.
type Batch struct {
	// ID is "" if some stack has been changed by itself since. Each stack then goes back.
	ID string
	// unfinished is set if a stack that the run has changed is yet to go back.
	unfinished bool
}

// LastBatch goes by the newest revision of each stack.
func LastBatch(newest map[string]Revision) Batch {
	var last Revision
	for _, stack := range slices.Sorted(maps.Keys(newest)) {
		revision := newest[stack]
		winsTie := revision.Time.Equal(last.Time) && revision.Batch != ""
		if revision.Time.After(last.Time) || winsTie {
			last = revision
		}
	}

	batch := Batch{ID: last.Batch}
	for _, revision := range newest {
		if revision.Batch == batch.ID && !revision.isUndone() {
			batch.unfinished = true
		}
	}
	return batch
}

// Leaves says why a stack with this newest revision does not go back, or returns "".
func (b Batch) Leaves(newest Revision) string {
	switch {
	case b.ID == "":
		return ""
	case newest.Batch != b.ID:
		return "the last run with --all did not change it"
	case b.unfinished && newest.isUndone():
		return "it has gone back already"
	default:
		return ""
	}
}

func (r Revision) isUndone() bool { return r.Restores != 0 && r.IsGood() }
