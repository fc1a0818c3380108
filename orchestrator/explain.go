package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/orchestrator/result"
)

// explain gives every error its class, a word on what has changed, and a next step.
func (o *Orchestrator) explain(ctx context.Context, r *session, err error) *result.Error {
	if r.report.Undo != nil {
		ctx = context.WithoutCancel(ctx) // An interrupt is then the undo's error. The deploy had failed before.
	}

	explained := o.word(ctx, r, r.typed, err)
	if effect := r.effect(fault.Reason(explained.Reason)); effect != "" {
		explained.Message += "\n" + effect
	}

	switch undo := r.report.Undo; {
	case undo != nil && undo.Error != nil:
		explained.Hint = undo.Error.Hint
	case undo == nil && r.wayBack != 0 && r.wrote && r.typed.verb == "deploy":
		explained.Hint = fmt.Sprintf("To go back to revision %d, run %s.\n%s", r.wayBack, r.typed.word(fault.Run("undo")),
			explained.Hint)
	}
	return explained
}

// word gives an error its class and a next step, and masks its secrets.
func (o *Orchestrator) word(ctx context.Context, r *session, typed commandLine, err error) *result.Error {
	known := fault.Of(err)
	if ctx.Err() != nil {
		known = interruption(ctx, err)
	}

	worded := &result.Error{Reason: result.Reason(known.Reason), Message: known.Error(), Hint: known.Hint(typed.word)}
	// A refusal is made of names only, and masking a part of one would make it useless.
	if !errors.Is(worded, result.ErrRefused) {
		worded.Message = r.redact(worded.Message)
	}
	worded.Hint = cmp.Or(worded.Hint, o.hint(known.Reason, typed))
	worded.Cause = err
	return worded
}

// interruption is the error of a run that was stopped. Whatever the step at hand made of that is only its cause.
func interruption(ctx context.Context, err error) *fault.Error {
	stopped := fault.Because(err, fault.Interrupted, "the run was interrupted")
	if cause := context.Cause(ctx); fault.Is(cause, fault.Lease) {
		return fault.Of(cause)
	}
	if fault.Is(err, fault.Unconfirmed, fault.MaxShrink) {
		return fault.New(fault.Interrupted, "%w: %w", stopped, err)
	}
	return stopped
}

func (r *session) effect(reason fault.Reason) string {
	switch undo := r.report.Undo; {
	case undo != nil && undo.Error != nil:
		return fmt.Sprintf("The undo to revision %d has failed too: %s\nWhat either has applied stays in the cluster.",
			undo.To, undo.Error.Message)
	case undo != nil && r.partlyUndone:
		return fmt.Sprintf("It was undone: the stack is back at revision %d, but for what the warnings name.", undo.To)
	case undo != nil:
		return fmt.Sprintf("It was undone: the stack is back at revision %d.", undo.To)
	case reason == fault.Unconfirmed || reason == fault.MaxShrink || reason == fault.ForeignWrite:
		return "" // These say it themselves.
	case r.typed.readOnly:
		return ""
	case r.store == nil:
		return "Nothing was changed."
	case r.wrote && r.store.Unfinished():
		return "Some changes may have reached the cluster. They are not rolled back; the next run records them."
	case r.wrote:
		return "What was applied stays in the cluster, and the state records it. A failed apply is not rolled back."
	case r.store.Changed():
		return "The state was brought up to date. The cluster was not changed."
	default:
		return "Nothing was changed."
	}
}

// hint is the next step after a failure that names none of its own.
func (o *Orchestrator) hint(reason fault.Reason, typed commandLine) string {
	retry := func(flags ...string) string { return typed.word(fault.Retry(flags...)) }
	then := ", then run " + retry() + "."

	switch reason {
	case fault.DNS:
		return "Check the server's name in the kubeconfig, and this machine's resolver" + then
	case fault.Timeout, fault.Connection, fault.Unavailable:
		if reason == fault.Timeout && o.stack.Cluster.GKE != nil {
			return "If the cluster has authorized networks, add this machine's address to them" + then
		}
		return "Check the API server, and any firewall or proxy on the way. To wait longer, run " +
			retry("--preflight-timeout", "5m") + "."
	case fault.TLS:
		return "Check the server's address and certificate authority in the kubeconfig" + then
	case fault.Credentials:
		return "Renew the credentials" + then
	case fault.NotKubernetes:
		return "Check the server's address in the kubeconfig, and any proxy in front of it" + then
	case fault.WrongCluster:
		if o.stack.External || o.stack.Cluster.UID != "" {
			return "Correct the stack's cluster in " + o.where(".cluster") + then
		}
		return "Point the stack at its own cluster. If that was rebuilt and this is the new one, run " +
			typed.word(fault.Run("rebind")) + "."
	case fault.APIGroup:
		return "Mend what serves the group (see `kubectl get apiservices`)" + then
	case fault.Permissions:
		return "Grant the account what it lacks" + then
	case fault.Lease:
		return "To wait for it, run " + retry("--lock-timeout", "10m") + ". A dead run's lease expires within a minute."
	case fault.EngineLock:
		return "Wait for that run to end. If it is dead, run " + typed.word(fault.Run("unlock", "--engine")) + "."
	case fault.Interrupted:
		return "To carry on, run " + retry() + "."
	case fault.NotAsDeclared:
		return "Find out what else writes these objects, or keeps them from going" + then
	case fault.Input:
		return "Correct it" + then
	default:
		return "Deal with the cause" + then
	}
}
