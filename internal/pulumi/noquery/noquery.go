// Package noquery keeps a dependency from talking to the terminal before main runs.
//
// Pulumi's SDK imports bubbletea, whose init asks the terminal for its background colour. That writes escape codes
// whatever NO_COLOR says, swallows what has been typed ahead, and waits five seconds on a terminal that does not
// answer. It does not ask a dumb terminal. Go initializes packages in the order of their paths as soon as their
// imports are ready, so this one, which imports only syscall, runs before os, and so before bubbletea.
package noquery

import "syscall"

const saved = "BELAY_SAVED_TERM"

func init() {
	if term, ok := syscall.Getenv("TERM"); ok {
		_ = syscall.Setenv(saved, term) // If it fails, the terminal is asked, and no more.
	}
	_ = syscall.Setenv("TERM", "dumb")
}

// Restore puts TERM back. Call it from the init of a package that imports Pulumi's SDK.
func Restore() {
	_ = syscall.Unsetenv("TERM")
	if term, ok := syscall.Getenv(saved); ok {
		_ = syscall.Setenv("TERM", term)
		_ = syscall.Unsetenv(saved)
	}
}
