package kube

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/guard"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/text"
)

// Condition says why an object is not yet as it should be, or "" if it is. live is nil for one that does not exist.
// final is set if waiting cannot help.
type Condition func(ref object.Ref, live *object.Object) (why string, final bool)

// Wait is one wait for objects.
type Wait struct {
	Targets Targets
	// Known, if set, is a scan that stands in for the first.
	Known    Live
	Until    Condition
	Timeout  time.Duration
	Progress func(message string)
	// Aim is the word for the condition in an error. The default is "ready".
	Aim string
}

// Unready is the cause of a wait's failure: the objects that it failed on.
type Unready struct {
	Refs    []object.Ref
	message string
}

func (u *Unready) Error() string { return u.message }

// Wait returns once the condition holds for every target. Reads that fail are tried again until the time is up.
func (c *Client) Wait(ctx context.Context, w Wait) error {
	waiting := waiter{Wait: w, client: c, pending: maps.Clone(w.Targets), deadline: time.Now().Add(w.Timeout)}
	live, delay := w.Known, 50*time.Millisecond
	for {
		if over, err := waiting.look(ctx, live); over {
			return err
		}

		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(delay):
		}
		live, delay = nil, min(delay*3/2, time.Second)
	}
}

type waiter struct {
	Wait
	client   *Client
	pending  Targets
	deadline time.Time
	said     string
}

// look checks the pending objects once, by the given scan or else by a new one.
func (w *waiter) look(ctx context.Context, live Live) (over bool, err error) {
	if live == nil {
		live, err = w.client.Scan(ctx, w.pending)
	}
	late := time.Now().After(w.deadline)
	if err != nil {
		return late || ctx.Err() != nil, fault.New(fault.Failed, "while waiting: %w", err)
	}

	reasons, final := w.check(live)
	switch {
	case len(reasons) == 0:
		return true, nil
	case len(final) > 0:
		return true, w.client.notReady(ctx, w.hopeless(), final, live)
	case late:
		return true, w.client.notReady(ctx, fmt.Sprintf("not %s after %s", cmp.Or(w.Aim, "ready"), w.Timeout), reasons, live)
	}

	first := object.Sorted(reasons)[0]
	message := fmt.Sprintf("waiting for %s; %s: %s", text.Count(len(reasons), "object"), first, reasons[first])
	if message != w.said && w.Progress != nil {
		w.Progress(message)
	}
	w.said = message
	return false, nil
}

func (w *waiter) hopeless() string {
	if w.Aim == "" {
		return "cannot become ready"
	}
	return "not " + w.Aim
}

func (w *waiter) check(live Live) (reasons, final map[object.Ref]string) {
	reasons, final = map[object.Ref]string{}, map[object.Ref]string{}
	for ref := range w.pending {
		why, hopeless := w.Until(ref, live[ref])
		if why == "" {
			delete(w.pending, ref)
			continue
		}

		reasons[ref] = why
		if hopeless {
			final[ref] = why
		}
	}
	return reasons, final
}

func (c *Client) notReady(ctx context.Context, heading string, reasons map[object.Ref]string, live Live) error {
	unready := &Unready{Refs: object.Sorted(reasons)}
	var lines []string
	for i, ref := range unready.Refs {
		line := ref.String() + ": " + reasons[ref]
		if live[ref] != nil && i < 20 {
			line += c.podTrouble(ctx, live[ref])
		}
		lines = append(lines, line)
	}

	unready.message = fmt.Sprintf("%s %s:%s", text.Count(len(lines), "object"), heading, text.Bullets(lines))
	return fault.New(fault.NotReady, "%w", unready)
}

// AwaitGone returns once these very objects no longer exist, whatever has taken their names. It does not wait for one
// that is not even being deleted.
func (c *Client) AwaitGone(ctx context.Context, objects []*object.Object, timeout time.Duration, progress func(string)) error {
	targets, uids := Targets{}, map[object.Ref]string{}
	for _, o := range objects {
		targets[object.RefOf(o)], uids[object.RefOf(o)] = o.GroupVersionKind().Version, object.UID(o)
	}

	gone := func(ref object.Ref, live *object.Object) (string, bool) {
		if object.UID(live) != uids[ref] {
			return "", false
		}
		return guard.StillThere(live), !object.Terminating(live)
	}
	return c.Wait(ctx, Wait{Targets: targets, Until: gone, Timeout: timeout, Progress: progress, Aim: "gone"})
}

// AwaitServed returns once discovery has each version that some CustomResourceDefinitions serve. That comes a moment
// after they are established, and takes no permission to see.
func (c *Client) AwaitServed(ctx context.Context, definitions []*object.Object, timeout time.Duration) error {
	if len(definitions) == 0 {
		return nil
	}

	pending := slices.Clone(definitions)
	served := func(crd *object.Object) bool {
		for version, wanted := range object.VersionsOf(crd) {
			if wanted && !c.API().Kinds[object.Defines(crd)].Serves(version) {
				return false
			}
		}
		return true
	}
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, timeout, true, func(ctx context.Context) (bool, error) {
		discovered := c.Discover(ctx) == nil
		pending = slices.DeleteFunc(pending, served)
		return discovered && len(pending) == 0, nil
	})
	if err == nil || ctx.Err() != nil || len(pending) == 0 {
		return ctx.Err()
	}

	reasons := map[object.Ref]string{}
	for _, crd := range pending {
		reasons[object.RefOf(crd)] = "its kind is not served; `kubectl describe` shows why it is not established"
	}
	return c.notReady(ctx, "not ready after "+timeout.String(), reasons, nil)
}
