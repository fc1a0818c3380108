package store

import (
	"slices"
	"time"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/stored"
)

// The outcomes that the history goes by. The values are those of orchestrator/result.
const (
	Good   = "ok"
	Failed = "failed"
	// Unfinished is the outcome that a revision has from before the first change, and keeps if its run dies.
	Unfinished = "interrupted"
)

// Revision describes one run that has changed the cluster. The description is stored in clear, like the list of runs.
type Revision struct {
	// ID counts up from 1.
	ID int `json:"-"`
	Run
	// Cluster is the UID of the cluster, if that is known.
	Cluster string `json:"cluster,omitempty"`
	// Restores is the revision that an undo deploys.
	Restores int `json:"restores,omitempty"`
	// Batch is the same for the revisions that one run has made in several stacks, and for those that take them back.
	Batch string `json:"batch,omitempty"`
	// Automatic is set on an undo that has followed a failure at once.
	Automatic bool `json:"automatic,omitempty"`
	// Program is set if a program has deployed it, and Empty if it is of a whole destroy.
	Program bool `json:"program,omitempty"`
	Empty   bool `json:"empty,omitempty"`
	// Live is set if its content is what was live when the run ended. Otherwise that is what the run set out to deploy, if anything.
	Live bool `json:"live,omitempty"`
	// Files names those of its content, so that what no revision needs can be found without a key.
	Files []string `json:"files,omitempty"`
	// Damage says why the description does not read.
	Damage error `json:"-"`
}

// IsGood reports whether the run was judged to have succeeded.
func (r Revision) IsGood() bool { return r.Outcome == Good }

// IsOn reports whether the revision may be of a cluster. An account may be unable to tell.
func (r Revision) IsOn(cluster string) bool {
	return stored.MatchCluster(r.Cluster, cluster) != stored.Other
}

// History is a stack's revisions, newest first.
type History []Revision

// Newest returns the zero Revision if there is none, as do the other searches.
func (h History) Newest() Revision { return h.first(func(Revision) bool { return true }) }

// Find returns the revision that has an ID.
func (h History) Find(id int) Revision { return h.first(func(r Revision) bool { return r.ID == id }) }

// Require is Find for an ID that a user has given.
func (h History) Require(id int) (Revision, error) {
	revision := h.Find(id)
	if revision.ID == 0 {
		return revision, fault.New(fault.Input, "there is no revision %d", id).WithHint("List them with %s.", fault.Run("history"))
	}
	return revision, nil
}

// LastGood returns the newest revision that succeeded.
func (h History) LastGood() Revision { return h.first(Revision.IsGood) }

func (h History) first(match func(Revision) bool) Revision {
	if i := slices.IndexFunc(h, match); i >= 0 {
		return h[i]
	}
	return Revision{}
}

// After returns the revisions that are newer than the one with an ID.
func (h History) After(id int) History {
	return slices.DeleteFunc(slices.Clone(h), func(r Revision) bool { return r.ID <= id })
}

// Kept returns the newest revisions, and whatever their age, the last good one and what an unfinished undo is deploying.
func (h History) Kept(keep int) History {
	needed := []int{h.LastGood().ID}
	if !h.Newest().IsGood() {
		needed = append(needed, h.Newest().Restores)
	}

	var kept History
	for i, r := range h {
		if i < keep || slices.Contains(needed, r.ID) {
			kept = append(kept, r)
		}
	}
	return kept
}

// LastDeploy returns the last of some runs that may have changed the cluster, for a stack that has no revisions.
func LastDeploy(runs []Run) Run {
	for _, run := range runs {
		if run.Command == "deploy" && slices.Contains([]string{Good, Unfinished, Failed}, run.Outcome) {
			return run
		}
	}
	return Run{Command: "deploy", Who: "unknown", Time: time.Now().UTC().Truncate(time.Second), Outcome: Good}
}
