// Package runlog is how a step tells the user what it is doing, without knowing who listens.
package runlog

// Log masks known secrets in all that it is told. It is safe for concurrent use.
type Log interface {
	// Phase ends the current phase, and starts the named one.
	Phase(name string)
	Progress(message string)
	// Awaiting says how an object stands that the run waits for. The last call for it has over set, and may have no message.
	Awaiting(object, message string, over bool)
	// Warn adds a warning to the report. A fault.Command among the arguments is worded as the user would type it.
	Warn(format string, args ...any)
}

// Silent is a Log that nobody reads.
type Silent struct{}

// Phase does nothing.
func (Silent) Phase(string) {}

// Progress does nothing.
func (Silent) Progress(string) {}

// Awaiting does nothing.
func (Silent) Awaiting(string, string, bool) {}

// Warn does nothing.
func (Silent) Warn(string, ...any) {}
