// Package fault is the error of belay's inner packages: a reason for scripts, a next step for people, and the cause.
package fault

import (
	"errors"
	"fmt"
	"slices"
)

// Error is a failure whose reason is known.
type Error struct {
	Reason Reason

	// cause holds the message, and whatever that wraps.
	cause    error
	hint     string
	hintArgs []any
}

// New returns an Error with no hint. As with fmt.Errorf, %w keeps a cause.
func New(reason Reason, format string, args ...any) *Error {
	return &Error{Reason: reason, cause: fmt.Errorf(format, args...)}
}

// Because returns an Error whose message leaves its cause out, for a cause that would only confuse.
func Because(cause error, reason Reason, format string, args ...any) *Error {
	return &Error{Reason: reason, cause: reworded{fmt.Sprintf(format, args...), cause}}
}

type reworded struct {
	message string
	cause   error
}

func (r reworded) Error() string { return r.message }

func (r reworded) Unwrap() error { return r.cause }

func (e *Error) Error() string { return e.cause.Error() }

func (e *Error) Unwrap() error { return e.cause }

// WithHint returns a copy of e that says what to do next. A Command among the arguments is worded by Hint.
func (e *Error) WithHint(format string, args ...any) *Error {
	return &Error{Reason: e.Reason, cause: e.cause, hint: format, hintArgs: args}
}

// Hint returns what to do next, or "".
func (e *Error) Hint(word func(Command) string) string {
	return Sprintf(word, e.hint, e.hintArgs...)
}

// Of returns the outermost Error in err, which has the last word on the reason. Any other error is a plain failure.
func Of(err error) *Error {
	known, ok := errors.AsType[*Error](err)
	if !ok {
		return &Error{Reason: Failed, cause: err}
	}
	return &Error{Reason: known.Reason, cause: err, hint: known.hint, hintArgs: known.hintArgs}
}

// Is reports whether err failed for one of the reasons.
func Is(err error, reasons ...Reason) bool {
	return err != nil && slices.Contains(reasons, Of(err).Reason)
}

// AfterChanges makes a plain failure of an error whose reason would promise that nothing has changed.
func AfterChanges(err error) error {
	if Is(err, Input, Passphrase) || Is(err, preflightReasons()...) {
		return &Error{Reason: Failed, cause: err}
	}
	return err
}
