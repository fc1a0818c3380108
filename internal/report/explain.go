package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/orchestrator/result"
)

// Ending is how far a run had come when it failed, and what its hints depend on.
type Ending struct {
	// Wrote is set once a change may have reached a cluster or a cloud. Unrecorded is set if that is left for the next run to judge.
	Wrote, Unrecorded bool
	// ChangedState is set if the state has been brought up to date.
	ChangedState bool
	// WayBack is the revision that an undo would go back to, or 0.
	WayBack int
	// PartlyUndone is set if the undo in the report has left some of the run's changes.
	PartlyUndone bool

	// OnGKE is set if the cluster is found through that.
	OnGKE bool
	// ClusterSetting is the place of the stack's cluster in the config, if no rebind could accept another.
	ClusterSetting string
}

// Explain gives an error its class, a word on what has changed, and a next step.
func (b *Builder) Explain(ctx context.Context, ending Ending, err error) *result.Error {
	undo := b.Report.Undo
	if undo != nil {
		ctx = context.WithoutCancel(ctx) // An interrupt is then the undo's error. The deploy had failed before.
	}
	explained := b.Word(ctx, ending, b.Command, err)
	if effect := b.effect(ending, fault.Reason(explained.Reason)); effect != "" {
		explained.Message += "\n" + effect
	}

	canGoBack := ending.Wrote && ending.WayBack != 0
	switch {
	case undo != nil && undo.Error != nil:
		explained.Hint = undo.Error.Hint
	case undo != nil:
	case canGoBack && b.Command.Verb == "deploy":
		explained.Hint = fmt.Sprintf("To go back to revision %d, run %s.\n%s", ending.WayBack, b.Command.Word(fault.Run("undo")),
			explained.Hint)
	}
	return explained
}

// Word gives the error of a command its class and a next step, and masks its secrets.
func (b *Builder) Word(ctx context.Context, ending Ending, typed Command, err error) *result.Error {
	known := fault.Of(err)
	if ctx.Err() != nil {
		known = interruption(ctx, err)
	}

	worded := &result.Error{Reason: result.Reason(known.Reason), Message: known.Error(), Hint: known.Hint(typed.Word)}
	// A refusal is made of names only, and masking a part of one would make it useless.
	if !errors.Is(worded, result.ErrRefused) {
		worded.Message = b.Redact(worded.Message)
	}
	worded.Hint = cmp.Or(worded.Hint, ending.hint(known.Reason, typed))
	worded.Cause = err
	return worded
}

// Hint returns the next step that an error names, or "".
func (b *Builder) Hint(err error) string { return fault.Of(err).Hint(b.Command.Word) }

// Outcome returns that of a run which ends with an error.
func (*Builder) Outcome(err error) string {
	return string((&result.Error{Reason: result.Reason(fault.Of(err).Reason)}).Outcome())
}

func (b *Builder) effect(ending Ending, reason fault.Reason) string {
	switch undo := b.Report.Undo; {
	case undo != nil && undo.Error != nil:
		return fmt.Sprintf("The undo to revision %d has failed too: %s\nWhat either has applied stays in the cluster.",
			undo.To, undo.Error.Message)
	case undo != nil && ending.PartlyUndone:
		return fmt.Sprintf("It was undone: the stack is back at revision %d, but for what the warnings name.", undo.To)
	case undo != nil:
		return fmt.Sprintf("It was undone: the stack is back at revision %d.", undo.To)
	case slices.Contains([]fault.Reason{fault.Unconfirmed, fault.MaxShrink, fault.ForeignWrite}, reason):
		return "" // These say it themselves.
	case b.Command.ReadOnly:
		return ""
	case ending.Wrote && ending.Unrecorded:
		return "Some changes may have reached the cluster. They are not rolled back; the next run records them."
	case ending.Wrote:
		return "What was applied stays in the cluster, and the state records it. A failed apply is not rolled back."
	case ending.ChangedState:
		return "The state was brought up to date. The cluster was not changed."
	default:
		return "Nothing was changed."
	}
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

// hint is the next step after a failure that names none of its own.
func (e Ending) hint(reason fault.Reason, typed Command) string {
	retry := func(flags ...string) string { return typed.Word(fault.Retry(flags...)) }
	then := ", then run " + retry() + "."

	switch reason {
	case fault.Cloud:
		if typed.Verb == "drift" || typed.Verb == "deploy" {
			return "Check the providers' credentials and plugins" + then + " To leave their resources unread, run " +
				retry("--skip-clouds") + "."
		}
		return "Check the providers' credentials and plugins" + then
	case fault.DNS:
		return "Check the server's name in the kubeconfig, and this machine's resolver" + then
	case fault.Timeout, fault.Connection, fault.Unavailable:
		if reason == fault.Timeout && e.OnGKE {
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
		if e.ClusterSetting != "" {
			return "Correct the stack's cluster in " + e.ClusterSetting + then
		}
		return "Point the stack at its own cluster. If that was rebuilt and this is the new one, run " +
			typed.Word(fault.Run("rebind")) + "."
	case fault.APIGroup:
		return "Mend what serves the group (see `kubectl get apiservices`)" + then
	case fault.Permissions:
		return "Grant the account what it lacks" + then
	case fault.Lease:
		return "To wait for it, run " + retry("--lock-timeout", "10m") + ". A dead run's lease expires within a minute."
	case fault.EngineLock:
		return "Wait for that run to end. If it is dead, run " + typed.Word(fault.Run("unlock", "--engine")) + "."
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
