package store

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/belay/belay/internal/model/plan"
)

// Passed is a workload, or a program, as a good revision has it.
type Passed struct {
	Entry
	// Workload is the zero value for a program.
	Workload plan.Workload
}

// LastPassed returns each workload of the last good revision in its last version that has passed. A good deploy with --only has
// the others as they were live, which a failed one may have left so. A workload that has never passed is left out.
func (r Revisions) LastPassed(ctx context.Context, history History) ([]Passed, error) {
	good, err := r.Entry(ctx, history.LastGood())
	if err != nil || good.Program {
		return []Passed{{Entry: good}}, err
	}

	// The history is opened as far back as the last deploy of all.
	entries := []Entry{good}
	for _, revision := range history {
		last := entries[len(entries)-1]
		if last.IsGood() && len(last.Only) == 0 {
			break
		}
		if revision.ID < good.ID {
			entry, err := r.Entry(ctx, revision)
			if err != nil {
				return nil, err
			}
			entries = append(entries, entry)
		}
	}
	return r.passedIn(ctx, entries)
}

func (r Revisions) passedIn(ctx context.Context, entries []Entry) (passed []Passed, _ error) {
	newest, err := r.workloadsOf(ctx, entries[0])
	if err != nil {
		return nil, err
	}

	for _, w := range newest {
		i := vouchingFor(w.Name, entries)
		if i < 0 {
			continue
		}
		workloads := newest
		if i > 0 {
			if workloads, err = r.workloadsOf(ctx, entries[i]); err != nil {
				return nil, err
			}
		}
		if j := slices.IndexFunc(workloads, func(other plan.Workload) bool { return other.Name == w.Name }); j >= 0 {
			passed = append(passed, Passed{entries[i], workloads[j]})
		}
	}
	return passed, nil
}

// vouchingFor returns the place of the newest good entry whose version of a workload no failed deploy has left, or -1.
func vouchingFor(workload string, entries []Entry) int {
	found := -1
	for i, entry := range entries {
		covers := len(entry.Only) == 0 || slices.Contains(entry.Only, workload)
		switch {
		case entry.IsGood() && found < 0:
			found = i
		case !entry.IsGood() && covers:
			found = -1
		}
		if entry.IsGood() && covers {
			break
		}
	}
	return found
}

func (r Revisions) workloadsOf(ctx context.Context, entry Entry) ([]plan.Workload, error) {
	if entry.Empty {
		return nil, nil
	}
	var content plan.Content
	encoded, err := r.Content(ctx, entry.Declared)
	if err == nil {
		err = json.Unmarshal(encoded, &content)
	}
	return content.Workloads, err
}
