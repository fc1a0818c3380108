package objecttest

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

// Dice is the randomness of one seed.
type Dice struct{ *rand.Rand }

// OneIn is true once in n times.
func (d Dice) OneIn(n int) bool { return d.IntN(n) == 0 }

// Pick returns one of the choices.
func Pick[T any](d Dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// ForSeeds checks a property for the seeds from 0 up to n, each in a subtest that is named after it. It stops at the
// first that fails.
func ForSeeds(t *testing.T, n uint64, property func(*testing.T, Dice)) {
	t.Helper()
	for seed := range n {
		dice := Dice{rand.New(rand.NewPCG(seed, 0))}
		if !t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { property(t, dice) }) {
			t.FailNow()
		}
	}
}
