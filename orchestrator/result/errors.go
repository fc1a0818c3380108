package result

import (
	"errors"
	"fmt"
)

// The classes of failure, for errors.Is. An error in none of them is a plain failure.
var (
	ErrPreflight   = errors.New("preflight failed")
	ErrRefused     = errors.New("a guard refused")
	ErrRolledBack  = errors.New("state rolled back")
	ErrLocked      = errors.New("locked")
	ErrInvalid     = errors.New("bad config, input or usage")
	ErrInterrupted = errors.New("interrupted")
)

// Reason names the cause of an Error. Each has an entry in docs/runbook.md.
type Reason string

// Reasons of the class ErrPreflight.
const (
	ReasonDNS           Reason = "dns"
	ReasonConnection    Reason = "connection"
	ReasonTimeout       Reason = "timeout"
	ReasonTLS           Reason = "tls"
	ReasonCredentials   Reason = "credentials"
	ReasonNotKubernetes Reason = "not-kubernetes"
	ReasonUnavailable   Reason = "unavailable"
	ReasonWrongCluster  Reason = "wrong-cluster"
	ReasonAPIGroup      Reason = "api-group"
	ReasonPermissions   Reason = "permissions"
)

// Reasons of the class ErrRefused.
const (
	ReasonMaxDeletes      Reason = "max-deletes"
	ReasonProtected       Reason = "protected"
	ReasonStillDeclared   Reason = "still-declared"
	ReasonNotOwned        Reason = "not-owned"
	ReasonOtherStack      Reason = "other-stack"
	ReasonConflict        Reason = "conflict"
	ReasonReleaseRenamed  Reason = "release-renamed"
	ReasonStalePlan       Reason = "stale-plan"
	ReasonWouldShrink     Reason = "would-shrink"
	ReasonDamagedState    Reason = "damaged-state"
	ReasonForeignWrite    Reason = "foreign-write"
	ReasonNewerState      Reason = "newer-state"
	ReasonNotAdopted      Reason = "not-adopted"
	ReasonForeignProvider Reason = "foreign-provider"
)

// Reasons of the classes ErrRolledBack, ErrLocked, ErrInvalid and ErrInterrupted, two of each but the last.
const (
	ReasonUnconfirmed Reason = "unconfirmed"
	ReasonMaxShrink   Reason = "max-shrink"
	ReasonLease       Reason = "lease"
	ReasonEngineLock  Reason = "engine-lock"
	ReasonInput       Reason = "input"
	ReasonPassphrase  Reason = "passphrase"
	ReasonInterrupted Reason = "interrupted"
)

// Reasons of plain failures.
const (
	ReasonNotReady Reason = "not-ready"
	ReasonBackend  Reason = "backend"
	ReasonFailed   Reason = "failed"
)

// Error is the error of every verb.
type Error struct {
	Reason Reason `json:"reason"`
	// Message says what was seen, and what was and was not changed.
	Message string `json:"message"`
	// Hint says what to do next.
	Hint string `json:"hint"`
}

// Errorf returns an Error with no hint.
func Errorf(reason Reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// WithHint returns a copy of e with the hint set.
func (e *Error) WithHint(format string, args ...any) *Error {
	return &Error{Reason: e.Reason, Message: e.Message, Hint: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the class of the error, or nil for a plain failure.
func (e *Error) Unwrap() error {
	class, _ := e.classify()
	return class
}

// Outcome is the outcome of a run that ends with e.
func (e *Error) Outcome() Outcome {
	_, outcome := e.classify()
	return outcome
}

func (e *Error) classify() (class error, outcome Outcome) { //nolint:staticcheck // The class is a value here, not a failure.
	switch e.Reason {
	case ReasonDNS, ReasonConnection, ReasonTimeout, ReasonTLS, ReasonCredentials, ReasonNotKubernetes,
		ReasonUnavailable, ReasonWrongCluster, ReasonAPIGroup, ReasonPermissions:
		return ErrPreflight, PreflightFailed
	case ReasonMaxDeletes, ReasonProtected, ReasonStillDeclared, ReasonNotOwned, ReasonOtherStack, ReasonConflict,
		ReasonReleaseRenamed, ReasonStalePlan, ReasonWouldShrink, ReasonDamagedState, ReasonForeignWrite,
		ReasonNewerState, ReasonNotAdopted, ReasonForeignProvider:
		return ErrRefused, Refused
	case ReasonUnconfirmed, ReasonMaxShrink:
		return ErrRolledBack, RolledBack
	case ReasonLease, ReasonEngineLock:
		return ErrLocked, Locked
	case ReasonInput, ReasonPassphrase:
		return ErrInvalid, Invalid
	case ReasonInterrupted:
		return ErrInterrupted, Interrupted
	default:
		return nil, Failed
	}
}
