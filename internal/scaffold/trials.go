package scaffold

import (
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/source/helm"
)

// maxCombined bounds the numbers whose types are tried in every combination.
const maxCombined = 6

// trial is one choice of types with which the chart renders.
type trial struct {
	chosen   integers
	rendered fields
	// misses holds the fields that are not as deployed. Some never are: those that are random, or a post-renderer's.
	misses map[string]bool
}

func (i integers) flipped(path string) integers {
	other := maps.Clone(i)
	other[path] = !i[path]
	return other
}

// try returns nil if the chart does not render with these types.
func (r *recovery) try(chosen integers) *trial {
	rendered, err := r.render(r.valuesWith(chosen))
	if err != nil {
		return nil
	}
	return &trial{chosen: chosen, rendered: rendered, misses: rendered.differences(r.deployed)}
}

// better returns the trial that is closer to what is deployed, and the first of two that are as close.
func better(first, second *trial) *trial {
	if second == nil {
		return first
	}
	if first == nil || len(second.misses) < len(first.misses) {
		return second
	}
	return first
}

func (r *recovery) allIntegers() integers {
	all := integers{}
	for path := range r.whole {
		all[path] = true
	}
	return all
}

func (r *recovery) wholePaths() []string { return slices.Sorted(maps.Keys(r.whole)) }

// start returns the best of the likely choices, or nil if the chart does not render.
func (r *recovery) start(guess integers) *trial {
	if r.render == nil {
		return nil
	}
	untagged := r.try(integers{})
	if untagged != nil && len(untagged.misses) == 0 {
		return untagged
	}

	// The guess wins a tie, since it also holds for a field that no rendering matches.
	best := better(better(r.try(guess), untagged), r.try(r.allIntegers()))
	for _, path := range r.wholePaths() {
		if best == nil {
			best = r.try(guess.flipped(path)) // A chart that compares two numbers with constants may need one of each type.
		}
	}
	return best
}

// settle improves on a trial. It refuses if a field that depends on what the record leaves open is still not as deployed.
func (r *recovery) narrow(best *trial) (helm.Values, error) {
	if len(best.misses) == 0 {
		return r.valuesWith(best.chosen), nil
	}
	again, err := r.render(r.valuesWith(best.chosen))
	if err != nil {
		return nil, err
	}
	r.random = best.rendered.differences(again)

	// In the usual case the chart only has something random, which is not worth a rendering for each number.
	if r.mayRepair(best, r.try(integers{})) || r.mayRepair(best, r.try(r.allIntegers())) {
		for _, path := range r.wholePaths() {
			best = better(best, r.try(best.chosen.flipped(path)))
		}
		best = r.combine(best, r.suspects(best))
		if suspects := r.suspects(best); len(suspects) > 0 {
			return nil, r.refuse(suspects, noValuesFit).WithHint("Instead, %s", byHand)
		}
	}

	values := r.valuesWith(best.chosen)
	return values, r.checkGarbled(best, values)
}

const noValuesFit = "no values that belay can write render what is deployed"

// mayRepair reports whether another trial fails, or differs from the best in a field that this misses.
func (r *recovery) mayRepair(best, other *trial) bool {
	return other == nil || r.affects(best, other.rendered)
}

func (r *recovery) affects(best *trial, other fields) bool {
	for key := range best.rendered.differences(other) {
		if best.misses[key] && !r.random[key] {
			return true
		}
	}
	return false
}

// suspects returns the numbers whose types change a field that a trial misses.
func (r *recovery) suspects(best *trial) []string {
	if len(best.misses) == 0 {
		return nil
	}
	return slices.DeleteFunc(r.wholePaths(), func(path string) bool {
		other := r.try(best.chosen.flipped(path))
		return other == nil || !r.affects(best, other.rendered)
	})
}

// combine is for numbers that share a field, such as a checksum, which no change of one alone makes right.
func (r *recovery) combine(best *trial, paths []string) *trial {
	if len(paths) > maxCombined {
		return best
	}
	choices := []integers{best.chosen}
	for _, path := range paths {
		for _, chosen := range choices {
			choices = append(choices, chosen.flipped(path))
		}
	}
	for _, chosen := range choices[1:] {
		best = better(best, r.try(chosen))
	}
	return best
}

func (r *recovery) checkGarbled(best *trial, values helm.Values) error {
	if len(r.garbled) == 0 {
		return nil
	}
	altered, err := r.render(helm.MapScalars(values, func(_ string, scalar any) any {
		if text, isText := scalar.(string); isText {
			return strings.ReplaceAll(text, replacement, "x")
		}
		return scalar
	}))
	if err != nil || r.affects(best, altered) {
		return r.refuse(r.garbled, noValuesFit).WithHint("A values file cannot hold bytes that are not UTF-8. "+
			"Have the chart take them in base64 or from a Secret, and %s", byHand)
	}
	return nil
}
