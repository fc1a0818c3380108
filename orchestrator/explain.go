package orchestrator

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/orchestrator/result"
)

// command words a command line for this stack, ready to paste.
func (r *run) command(verb string, flags ...string) string {
	words := []string{"belay"}
	if file := r.config.File; file != "" && filepath.Clean(file) != "belay.yaml" {
		words = append(words, "-f", file)
	}
	words = append(append(words, verb, r.name.Stack), flags...)
	if r.options.Confirm == nil && !readOnly(verb) {
		words = append(words, "--yes")
	}
	for i, word := range words {
		words[i] = text.ShellQuote(word)
	}
	return "`" + strings.Join(words, " ") + "`"
}

func readOnly(verb string) bool {
	return slices.Contains([]string{"validate", "preflight", "plan", "drift", "snapshots", "export", "status"}, verb)
}

// retry words this run's command line, with more flags.
func (r *run) retry(flags ...string) string {
	again := slices.Clone(r.again)
	for _, flag := range []string{"--max-shrink", "--max-deletes"} {
		if i := slices.Index(again, flag); i >= 0 && slices.Contains(flags, flag) {
			again = slices.Delete(again, i, i+2)
		}
	}
	return r.command(r.report.Command, append(again, flags...)...)
}

func (r *run) redact(message string) string { return r.chartValues.Redact(r.redactor.Redact(message)) }

// spare keeps an object's name readable in messages, even if a secret is the same word.
func (r *run) spare(ref object.Ref) {
	r.redactor.Spare(ref.String())
	r.chartValues.Spare(ref.String())
}

// explain gives every error its class, a word on what has changed, and a next step.
func (r *run) explain(ctx context.Context, err error) *result.Error {
	known, ok := errors.AsType[*result.Error](err)
	explained := result.Error{Reason: result.ReasonFailed, Message: err.Error()}
	if ok {
		explained.Reason, explained.Hint = known.Reason, known.Hint
	}
	if ctx.Err() != nil {
		cause := result.Errorf(result.ReasonInterrupted, "the run was interrupted")
		if r.lease != nil && r.lease.Lost() != nil {
			errors.As(r.lease.Lost(), &cause)
		}
		if errors.Is(err, result.ErrRolledBack) {
			cause.Message += ": " + explained.Message
		}
		explained = *cause
	}
	// A refusal is made of names only, and masking a part of one would make it useless.
	if !errors.Is(&explained, result.ErrRefused) {
		explained.Message = r.redact(explained.Message)
	}
	if effect := r.effect(explained.Reason); effect != "" {
		explained.Message += "\n" + effect
	}
	if explained.Hint == "" {
		explained.Hint = r.hint(explained.Reason)
	}
	return &explained
}

func (r *run) effect(reason result.Reason) string {
	switch {
	case reason == result.ReasonUnconfirmed || reason == result.ReasonMaxShrink || reason == result.ReasonForeignWrite:
		return "" // These say it themselves.
	case r.changedCluster && r.intent != nil:
		return "Some changes may have reached the cluster. They are not rolled back; the next run records them."
	case r.changedCluster:
		return "What was applied stays in the cluster, and the state records it. A failed apply is not rolled back."
	case r.changedState:
		return "The state was brought up to date. The cluster was not changed."
	case readOnly(r.report.Command):
		return ""
	default:
		return "Nothing was changed."
	}
}

func (r *run) hint(reason result.Reason) string {
	then := ", then run " + r.retry() + "."
	switch reason {
	case result.ReasonDNS:
		return "Check the server's name in the kubeconfig, and this machine's resolver" + then
	case result.ReasonTimeout:
		if r.stack.Cluster.GKE != nil {
			return "If the cluster has authorized networks, add this machine's address to them" + then
		}
		fallthrough
	case result.ReasonConnection, result.ReasonUnavailable:
		return "Check the API server, and any firewall or proxy on the way. To wait longer, run " + r.retry("--preflight-timeout", "5m") + "."
	case result.ReasonTLS:
		return "Check the server's address and certificate authority in the kubeconfig" + then
	case result.ReasonCredentials:
		return "Renew the credentials" + then
	case result.ReasonNotKubernetes:
		return "Check the server's address in the kubeconfig, and any proxy in front of it" + then
	case result.ReasonWrongCluster:
		if r.stack.External || r.stack.Cluster.UID != "" {
			return "Correct the stack's cluster in " + r.config.Where("stacks."+r.name.Stack+".cluster") + then
		}
		return "Point the stack at its own cluster. If that was rebuilt and this is the new one, run " + r.command("rebind") + "."
	case result.ReasonAPIGroup:
		return "Mend what serves the group (see `kubectl get apiservices`)" + then
	case result.ReasonPermissions:
		return "Grant the account what it lacks" + then
	case result.ReasonLease:
		if r.lease != nil {
			return "See who holds the stack now with " + r.command("status") + then
		}
		return "To wait for it, run " + r.retry("--lock-timeout", "10m") + ". A dead run's lease expires within a minute."
	case result.ReasonEngineLock:
		return "Wait for that run to end. If it is dead, run " + r.command("unlock", "--engine") + "."
	case result.ReasonInterrupted:
		return "To carry on, run " + r.retry() + "."
	case result.ReasonInput:
		return "Correct it" + then
	default:
		return "Deal with the cause" + then
	}
}
