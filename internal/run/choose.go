package run

import (
	"context"
	"slices"
	"strconv"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/store"
)

// search goes back through a history for what an undo deploys by default: the last good revision in which the selection differed.
type search struct {
	*chronicle
	plan.Selection
	// now is what the newest revision that tells has left live.
	now plan.Content

	// isInDoubt is set once a failure has been passed that no later run has mended, and isMended once no earlier one counts.
	isInDoubt, isMended bool
	// undone is a person's undo that has been passed.
	undone store.Revision
	// takenBack is where the revisions begin that an undo has taken back, which was itself no place to go. It is 0 for none.
	takenBack int
	// unknown holds what the failed runs that have been passed may have changed.
	unknown failedVersions
	// workloads holds the names of all that have been passed.
	workloads []string
}

// previous returns the zero Revision if there is none. isInDoubt is set if it is the way back from a failure, which may have
// changed nothing.
func previous(ctx context.Context, past *chronicle, only []string) (_ store.Revision, isInDoubt bool, _ error) {
	s, err := newSearch(ctx, past, only)
	if err != nil {
		return store.Revision{}, false, err
	}

	for _, revision := range past.History {
		found, err := s.consider(ctx, revision)
		switch {
		case err != nil:
			return found, false, err
		case found.ID == 0:
		case s.undone.ID != 0:
			return found, false, s.refuseSecondUndo(found)
		default:
			return found, s.isInDoubt, nil
		}
	}

	if s.undone.ID != 0 {
		return store.Revision{}, false, s.refuseSecondUndo(store.Revision{})
	}
	return store.Revision{}, false, s.checkNames()
}

// wayBack returns the revision that an undo would go to after a failed run, or 0. before is the history without that run.
func wayBack(ctx context.Context, before *chronicle) int {
	good := before.LastGood()
	if !good.Live || good.Empty {
		return 0
	}
	if entry, err := before.entry(ctx, good); err != nil || !entry.IsPartial() {
		return good.ID
	}

	past, err := readChronicle(ctx, before.reader)
	if err != nil {
		return 0
	}
	to, _, _ := previous(ctx, past, nil) // It is for a hint, and the undo gives its own reasons.
	return to.ID
}

func newSearch(ctx context.Context, past *chronicle, only []string) (*search, error) {
	s := &search{chronicle: past, Selection: plan.Selection{Only: only}, unknown: failedVersions{}}
	if len(past.History) == 0 {
		return s, nil
	}
	newest, err := past.entry(ctx, past.Newest())
	if err != nil {
		return nil, err
	}
	s.Forgotten = setOf(newest.Forgotten)

	if i := slices.IndexFunc(past.History, func(r store.Revision) bool { return r.Live }); i >= 0 {
		s.now, err = past.content(ctx, past.History[i])
	}
	return s, err
}

func setOf(refs []object.Ref) map[object.Ref]bool {
	set := map[object.Ref]bool{}
	for _, ref := range refs {
		set[ref] = true
	}
	return set
}

// consider returns the revision to go back to, if this one settles that.
func (s *search) consider(ctx context.Context, revision store.Revision) (found store.Revision, _ error) {
	entry, err := s.entry(ctx, revision)
	if err != nil {
		return found, err
	}
	content, err := s.content(ctx, revision)
	if err != nil {
		return found, err
	}
	for _, w := range content.Workloads {
		s.workloads = append(s.workloads, w.Name)
	}

	if s.takenBack != 0 && revision.ID >= s.takenBack {
		return found, nil
	}
	if !revision.IsGood() {
		return s.considerFailure(entry, content), nil
	}
	if revision.Program && !revision.Live {
		return revision, nil // Nothing tells how it differs, and nothing before it can be had.
	}

	compared := s.Compare(content, s.now)
	mayDiffer := compared.Differs || s.isInDoubt
	isDoubtful := compared.IsDoubtful || s.hasFailedVersion(entry, content)
	if mayDiffer && !isDoubtful {
		return revision, nil
	}

	s.isMended = s.isMended || s.covers(entry)
	byPerson := revision.Restores != 0 && !revision.Automatic
	switch {
	case !byPerson, !s.touches(entry, content):
	case isDoubtful:
		s.takenBack = revision.Restores + 1
	case s.undone.ID == 0:
		s.undone = revision
	}
	return found, nil
}

// hasFailedVersion reports whether going back to a partial revision would write what a failed run had left in it. For a
// difference in workloads that are known, Compare tells.
func (s *search) hasFailedVersion(entry store.Entry, content plan.Content) bool {
	if !entry.IsPartial() || len(s.Only) > 0 {
		return false
	}
	if content.Program == nil || s.now.Program == nil {
		return slices.ContainsFunc(content.Left, func(ref object.Ref) bool { return s.unknown[ref] && !ref.IsJob() })
	}
	return slices.ContainsFunc(entry.Failed, func(ref object.Ref) bool {
		return s.unknown[ref] || content.Program.DiffersAt(*s.now.Program, ref)
	})
}

// considerFailure carries on with an undo that has not succeeded. The last good revision before that is the very one that it was
// taking back.
func (s *search) considerFailure(entry store.Entry, content plan.Content) (found store.Revision) {
	if s.isMended || !s.touches(entry, content) {
		return found
	}
	s.isInDoubt = true
	s.unknown.addSteps(entry.Steps)
	return s.Find(entry.Restores)
}

// covers reports whether a run was of all that is selected.
func (s *search) covers(entry store.Entry) bool {
	isLeftOut := func(workload string) bool { return !slices.Contains(entry.Only, workload) }
	isOfAll := len(entry.Only) == 0 || len(s.Only) == 0
	return isOfAll || !slices.ContainsFunc(s.Only, isLeftOut)
}

// touches reports whether a run had a change for anything that is selected.
func (s *search) touches(entry store.Entry, content plan.Content) bool {
	selected := s.Refs(content, s.now)
	return len(s.Only) == 0 || slices.ContainsFunc(entry.Steps, func(step store.Step) bool { return selected[step.Ref] })
}

// refuseSecondUndo keeps a job that is retried, or a second person, from going further back than anyone has meant to.
func (s *search) refuseSecondUndo(further store.Revision) error {
	refusal := fault.New(fault.NoRevision, "the last change has been undone already: revision %d, by %s, went back to revision %d",
		s.undone.ID, s.undone.Who, s.undone.Restores)
	for _, earlier := range s.History {
		// What that undo has taken back is no place to go.
		isFurtherBack := earlier.ID < s.undone.Restores && earlier.ID <= further.ID
		if isFurtherBack && earlier.IsGood() {
			return refusal.WithHint("To go further back, run %s. %s lists the revisions.",
				fault.Retry("--to", strconv.Itoa(earlier.ID)), fault.Run("history"))
		}
	}
	return refusal.WithHint("To deploy any other revision, name it with --to. %s lists them.", fault.Run("history"))
}

func (s *search) checkNames() error {
	known := slices.Compact(slices.Sorted(slices.Values(s.workloads)))
	for _, name := range s.Only {
		if len(known) > 0 && !slices.Contains(known, name) {
			return fault.New(fault.Input, "--only: no revision has a workload %q%s", name, text.DidYouMean(name, known)).
				WithHint("They have these:%s", text.Bullets(known))
		}
	}
	return nil
}
