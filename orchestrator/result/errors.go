package result

import (
	"errors"
	"slices"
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
	ReasonCloud         Reason = "cloud"
)

// Reasons of the class ErrRefused.
const (
	ReasonMaxDeletes       Reason = "max-deletes"
	ReasonProtected        Reason = "protected"
	ReasonStillDeclared    Reason = "still-declared"
	ReasonNotOwned         Reason = "not-owned"
	ReasonOtherStack       Reason = "other-stack"
	ReasonConflict         Reason = "conflict"
	ReasonReleaseRenamed   Reason = "release-renamed"
	ReasonStalePlan        Reason = "stale-plan"
	ReasonWouldShrink      Reason = "would-shrink"
	ReasonDamagedState     Reason = "damaged-state"
	ReasonForeignWrite     Reason = "foreign-write"
	ReasonNewerState       Reason = "newer-state"
	ReasonNotAdopted       Reason = "not-adopted"
	ReasonForeignProvider  Reason = "foreign-provider"
	ReasonForeignNamespace Reason = "foreign-namespace"
	ReasonLockMismatch     Reason = "lock-mismatch"
	ReasonNoRevision       Reason = "no-revision"
	ReasonFrozen           Reason = "frozen"
	ReasonUndone           Reason = "undone"
	ReasonOlderCommit      Reason = "older-commit"
	ReasonOutputInUse      Reason = "output-in-use"
	ReasonMayHaveMoved     Reason = "may-have-moved"
)

// Reasons of the class ErrRolledBack.
const (
	ReasonUnconfirmed Reason = "unconfirmed"
	ReasonMaxShrink   Reason = "max-shrink"
)

// Reasons of the class ErrLocked.
const (
	ReasonLease      Reason = "lease"
	ReasonEngineLock Reason = "engine-lock"
)

// Reasons of the class ErrInvalid.
const (
	ReasonInput      Reason = "input"
	ReasonPassphrase Reason = "passphrase"
)

// ReasonInterrupted is the one reason of the class ErrInterrupted.
const ReasonInterrupted Reason = "interrupted"

// Reasons of plain failures.
const (
	ReasonNotReady      Reason = "not-ready"
	ReasonNotAsDeclared Reason = "not-as-declared"
	ReasonVerifyFailed  Reason = "verify-failed"
	ReasonBackend       Reason = "backend"
	ReasonRepository    Reason = "repository"
	ReasonFailed        Reason = "failed"
)

// Error is the error of every verb.
type Error struct {
	Reason Reason `json:"reason"`
	// Message says what was seen, and what was and was not changed.
	Message string `json:"message"`
	// Hint says what to do next.
	Hint string `json:"hint"`
	// Cause, if set, is what errors.Is and errors.As find besides the class. Its text is not masked.
	Cause error `json:"-"`
}

// Is reports whether the cause matches target. The class is e's own, whatever the cause's.
func (e *Error) Is(target error) bool {
	classes := []error{ErrPreflight, ErrRefused, ErrRolledBack, ErrLocked, ErrInvalid, ErrInterrupted}
	return !slices.Contains(classes, target) && errors.Is(e.Cause, target)
}

// As looks for target in the cause.
func (e *Error) As(target any) bool { return e.Cause != nil && errors.As(e.Cause, target) }

func (e *Error) Error() string { return e.Message }

// Unwrap returns the class of the error, or nil for a plain failure.
func (e *Error) Unwrap() error {
	_, class := e.classify()
	return class
}

// Outcome is the outcome of a run that ends with e.
func (e *Error) Outcome() Outcome {
	outcome, _ := e.classify()
	return outcome
}

func (e *Error) classify() (Outcome, error) {
	switch e.Reason {
	case ReasonDNS, ReasonConnection, ReasonTimeout, ReasonTLS, ReasonCredentials, ReasonNotKubernetes,
		ReasonUnavailable, ReasonWrongCluster, ReasonAPIGroup, ReasonPermissions, ReasonCloud:
		return PreflightFailed, ErrPreflight
	case ReasonMaxDeletes, ReasonProtected, ReasonStillDeclared, ReasonNotOwned, ReasonOtherStack, ReasonConflict,
		ReasonReleaseRenamed, ReasonStalePlan, ReasonWouldShrink, ReasonDamagedState, ReasonForeignWrite,
		ReasonNewerState, ReasonNotAdopted, ReasonForeignProvider, ReasonForeignNamespace, ReasonLockMismatch, ReasonNoRevision,
		ReasonFrozen, ReasonUndone, ReasonOlderCommit, ReasonOutputInUse, ReasonMayHaveMoved:
		return Refused, ErrRefused
	case ReasonUnconfirmed, ReasonMaxShrink:
		return RolledBack, ErrRolledBack
	case ReasonLease, ReasonEngineLock:
		return Locked, ErrLocked
	case ReasonInput, ReasonPassphrase:
		return Invalid, ErrInvalid
	case ReasonInterrupted:
		return Interrupted, ErrInterrupted
	default:
		return Failed, nil
	}
}
