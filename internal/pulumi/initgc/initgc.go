// Package initgc holds the collector back while a program's packages initialize. Those of the engine and the provider grow the
// heap from nothing, and collecting at each doubling is about a sixth of the start of every process.
//
// It imports so little that Go initializes it before nearly all of them.
package initgc

import "runtime/debug"

const percent = 400

var before = debug.SetGCPercent(percent)

// Restore puts the collector's setting back, unless another package has chosen one meanwhile.
func Restore() {
	if chosen := debug.SetGCPercent(before); chosen != percent {
		debug.SetGCPercent(chosen)
	}
}
