package run

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/plan"
)

var errStep = errors.New("the step has failed")

// timeline performs operations that only take time. Each is named by its cluster, and takes its wait's timeout.
type timeline struct {
	failing string
	start   time.Time

	mu           sync.Mutex
	begun, ended map[string]time.Duration
}

func newTimeline(failing string) *timeline {
	return &timeline{failing: failing, start: time.Now(), begun: map[string]time.Duration{}, ended: map[string]time.Duration{}}
}

func (l *timeline) note(times map[string]time.Duration, name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	times[name] = time.Since(l.start)
}

func (l *timeline) perform(ctx context.Context, op plan.Operation) error {
	l.note(l.begun, op.Cluster)
	wait, _ := op.Step.(plan.Wait)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(wait.Timeout):
	}
	if op.Cluster == l.failing {
		return errStep
	}
	l.note(l.ended, op.Cluster)
	return nil
}

func taking(seconds int, name string, release object.Ref, after ...int) plan.Operation {
	wait := plan.Wait{Timeout: time.Duration(seconds) * time.Second}
	return plan.Operation{Cluster: name, Release: release, After: after, Step: wait}
}

func TestAnOperationStartsAsSoonAsThoseBeforeItHaveSucceeded(t *testing.T) {
	ot.ForSeeds(t, 200, func(t *testing.T, dice ot.Dice) {
		var graph plan.Graph
		for i := range 8 {
			op := taking(1+dice.IntN(5), string(rune('a'+i)), object.Ref{})
			for before := range i {
				if dice.OneIn(3) {
					op.After = append(op.After, before)
				}
			}
			graph = append(graph, op)
		}

		synctest.Test(t, func(t *testing.T) {
			line := newTimeline("")
			require.NoError(t, walk(t.Context(), graph, line.perform))
			require.Len(t, line.ended, len(graph))
			for _, op := range graph {
				var free time.Duration
				for _, before := range op.After {
					free = max(free, line.ended[graph[before].Cluster])
				}
				require.Equal(t, free, line.begun[op.Cluster])
			}
		})
	})
}

func TestAFailureStopsAllButAReleaseThatHasBegun(t *testing.T) {
	web, db, none := ot.Release("web"), ot.Release("db"), object.Ref{}
	graph := plan.Graph{
		taking(1, "fails", none),
		taking(1, "needs it", none, 0),
		taking(5, "beside it", none),
		taking(2, "web begins", web),
		taking(1, "web ends", web, 3),
		taking(1, "db begins", db, 4),
	}

	synctest.Test(t, func(t *testing.T) {
		line := newTimeline("fails")
		require.ErrorIs(t, walk(t.Context(), graph, line.perform), errStep)
		require.Equal(t, map[string]time.Duration{"web begins": 2 * time.Second, "web ends": 3 * time.Second}, line.ended)
		require.NotContains(t, line.begun, "needs it")
		require.NotContains(t, line.begun, "db begins")
	})
}

func TestAnInterruptStopsAReleaseToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		line := newTimeline("")

		require.ErrorIs(t, walk(ctx, plan.Graph{taking(5, "web", ot.Release("web"))}, line.perform), context.DeadlineExceeded)
		require.Empty(t, line.ended)
	})
}
