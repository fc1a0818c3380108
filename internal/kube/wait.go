package kube

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/orchestrator/result"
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
}

// Wait returns once the condition holds for every target. Reads that fail are tried again until the time is up.
func (c *Client) Wait(ctx context.Context, w Wait) error {
	pending, live := maps.Clone(w.Targets), w.Known
	deadline, said := time.Now().Add(w.Timeout), ""
	for delay := 50 * time.Millisecond; ; delay, live = min(delay*3/2, time.Second), nil {
		var err error
		if live == nil {
			live, err = c.Scan(ctx, pending)
		}
		late := time.Now().After(deadline)
		if err != nil && (late || ctx.Err() != nil) {
			return fmt.Errorf("while waiting: %s", err.Error())
		}
		if err == nil {
			reasons, final := w.check(pending, live)
			if len(reasons) == 0 {
				return nil
			}
			if len(final) > 0 {
				return c.notReady(ctx, "cannot become ready", final, live)
			}
			if late {
				return c.notReady(ctx, fmt.Sprintf("not ready after %s", w.Timeout), reasons, live)
			}
			first := object.Sorted(reasons)[0]
			if message := fmt.Sprintf("waiting for %s; %s: %s", text.Count(len(reasons), "object"), first, reasons[first]); message != said && w.Progress != nil {
				said = message
				w.Progress(message)
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(delay):
		}
	}
}

func (w Wait) check(pending Targets, live Live) (reasons, final map[object.Ref]string) {
	reasons, final = map[object.Ref]string{}, map[object.Ref]string{}
	for ref := range pending {
		why, hopeless := w.Until(ref, live[ref])
		if why == "" {
			delete(pending, ref)
			continue
		}
		if reasons[ref] = why; hopeless {
			final[ref] = why
		}
	}
	return reasons, final
}

func (c *Client) notReady(ctx context.Context, heading string, reasons map[object.Ref]string, live Live) error {
	var lines []string
	for i, ref := range object.Sorted(reasons) {
		line := ref.String() + ": " + reasons[ref]
		if live[ref] != nil && i < 20 {
			line += c.podTrouble(ctx, live[ref])
		}
		lines = append(lines, line)
	}
	return result.Errorf(result.ReasonNotReady, "%s %s:%s", text.Count(len(lines), "object"), heading, text.Bullets(lines))
}

// Gone is the Condition that an object no longer exists.
func Gone(_ object.Ref, live *object.Object) (string, bool) {
	if live == nil {
		return "", false
	}
	return fmt.Sprintf("is still being deleted, with the finalizers %v", live.GetFinalizers()), false
}
