package orchestrator_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
)

// story is the chance that a history goes by, and the words for what has happened so far.
type story struct {
	seed   int
	random *rand.Rand
	tags   int
	words  []string
}

// reseed keeps a step that goes another way in a replay from shifting the draws of all later ones.
func (s *story) reseed(step int) { s.random = rand.New(rand.NewPCG(uint64(s.seed), uint64(step))) }

func (s *story) oneIn(n int) bool { return s.random.IntN(n) == 0 }

func (s *story) say(format string, args ...any) {
	s.words = append(s.words, fmt.Sprintf(format, args...))
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func draw[T any](random *rand.Rand, choices []T, weight func(T) int) T {
	var lots []T
	for _, choice := range choices {
		lots = append(lots, slices.Repeat([]T{choice}, weight(choice))...)
	}
	return pick(random, lots...)
}

func pickKey[M ~map[string]V, V any](random *rand.Rand, from M) string {
	return pick(random, slices.Sorted(maps.Keys(from))...)
}

// newTag returns a text that no value has had.
func (s *story) newTag() string {
	s.tags++
	return fmt.Sprint("v", s.tags)
}
