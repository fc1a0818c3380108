// Package limit bounds the memory and the time of work whose cost its input decides, such as a chart's templates.
//
// Go cannot stop a goroutine from outside, so the work must end by itself too. Package helm rewrites templates to report each
// loop, include and tpl through a lookup, which then fails. What cannot be stopped, such as the expansion of aliases and
// archives, is measured before it begins.
package limit

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/base/grace"
)

// The limits on one piece of work.
const (
	Memory = 200 << 20
	Time   = 3 * time.Minute
)

// ErrPassed matches the error of work that has passed a limit.
var ErrPassed = errors.New("past a limit")

type passed struct{ error }

func (passed) Is(target error) bool { return target == ErrPassed }

// Passed words an error that matches ErrPassed.
func Passed(format string, args ...any) error { return passed{fmt.Errorf(format, args...)} }

// Go tells only the memory of the whole process, so the pieces of work in it must know of each other.
//
//nolint:gochecknoglobals // They are about the process.
var running, ended atomic.Int64

// Run returns as soon as work has passed a limit, and cancels its context. As with grace.Await, the work must share nothing that
// the caller goes on to use after an error.
func Run[T any](ctx context.Context, work func(context.Context) (T, error)) (T, error) {
	running.Add(1)
	defer ended.Add(1)
	defer running.Add(-1)

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go watch(ctx, inUse(), cancel)
	return grace.Await(ctx, func() (T, error) { return work(ctx) })
}

// overshoot is how far garbage may go past the limit while the collector finds out that it is garbage, in a small process.
const overshoot = 48 << 20

// watch allows for the other pieces of work: each that runs adds its limit, and what one leaves behind is not counted.
func watch(ctx context.Context, before int64, cancel context.CancelCauseFunc) {
	began := time.Now()
	endedBefore := ended.Load()
	ticker := time.NewTicker(2 * time.Millisecond)
	defer ticker.Stop()

	// collected gives what is live. The watch cannot wait for that, since one huge allocation holds the collector up.
	var collected <-chan int64
	for {
		var live int64
		select {
		case <-ctx.Done():
			return
		case live = <-collected:
			collected = nil
		case <-ticker.C:
		}

		used := inUse()
		switch allowed := before + running.Load()*Memory; {
		case ended.Load() != endedBefore:
			endedBefore = ended.Load()
			before = used
			collected = nil
		case live > allowed, used > allowed+overshoot+before:
			cancel(Passed("it needs more memory than the limit of %d MiB", Memory>>20))
		case time.Since(began) > Time:
			cancel(Passed("it takes longer than the limit of %s", Time))
		case used > allowed && collected == nil:
			collected = collect()
		}
	}
}

// inUse counts garbage too.
func inUse() int64 {
	return read("/memory/classes/heap/objects:bytes") + read("/memory/classes/heap/stacks:bytes")
}

func collect() <-chan int64 {
	live := make(chan int64, 1)
	go func() {
		runtime.GC()
		live <- read("/gc/heap/live:bytes") + read("/memory/classes/heap/stacks:bytes")
	}()
	return live
}

func read(metric string) int64 {
	samples := []metrics.Sample{{Name: metric}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64()) //nolint:gosec // It is a size in memory.
}
