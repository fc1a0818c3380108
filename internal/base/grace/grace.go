// Package grace says how a run ends when it is interrupted: what it drops at once, and how long it has for the rest.
package grace

import (
	"context"
	"sync"
	"time"
)

// Stage is one step in the ending of an interrupted run.
type Stage int

// The stages, in their order.
const (
	// Engine is the engine recording its own work.
	Engine Stage = iota
	// Judgement is belay reading what was done, and committing that.
	Judgement
	// Closing is writing the run's record, giving up the lease and sending alarms.
	Closing
)

// schedule holds the time from the interrupt to the end of each stage.
type schedule [Closing + 1]time.Duration

func scheduleFor(getenv func(string) string) schedule {
	if getenv("GITHUB_ACTIONS") == "true" {
		// The runner kills a cancelled step after 10 seconds, and the report has yet to be printed.
		return schedule{Engine: 3 * time.Second, Judgement: 6500 * time.Millisecond, Closing: 9 * time.Second}
	}
	// The engine's time fits in a pod's default grace period.
	return schedule{Engine: 20 * time.Second, Judgement: 2 * time.Minute, Closing: 3 * time.Minute}
}

type clock struct {
	schedule schedule
	// interrupted returns the time of its first call.
	interrupted func() time.Time
}

type clockKey struct{}

// Start returns a context whose stages all count from the moment at which ctx is cancelled.
func Start(ctx context.Context, getenv func(string) string) (timed context.Context, stop func() bool) {
	c := clock{schedule: scheduleFor(getenv), interrupted: sync.OnceValue(time.Now)}
	return context.WithValue(ctx, clockKey{}, c), context.AfterFunc(ctx, func() { c.interrupted() })
}

func clockOf(ctx context.Context) clock {
	if c, ok := ctx.Value(clockKey{}).(clock); ok {
		return c
	}
	return clock{schedule: scheduleFor(func(string) string { return "" }), interrupted: time.Now}
}

// Period returns the time from an interrupt to the end of a stage.
func Period(ctx context.Context, stage Stage) time.Duration { return clockOf(ctx).schedule[stage] }

// Through returns a context that outlasts the cancelling of ctx until the end of a stage.
func Through(ctx context.Context, stage Stage) (context.Context, context.CancelFunc) {
	c := clockOf(ctx)
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(time.Until(c.interrupted().Add(c.schedule[stage]))):
			cancel()
		case <-detached.Done():
		}
	})
	return detached, func() { stop(); cancel() }
}

// Await runs work that takes no context. Once ctx is cancelled it returns the cause, and leaves the work to end by
// itself. So the work must share nothing that the caller goes on to use.
func Await[T any](ctx context.Context, work func() (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		value, err := work()
		done <- outcome{value, err}
	}()

	select {
	case o := <-done:
		return o.value, o.err
	case <-ctx.Done():
		var none T
		return none, context.Cause(ctx)
	}
}
