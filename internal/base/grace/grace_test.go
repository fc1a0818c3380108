package grace

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestEveryStageCountsFromTheInterrupt(t *testing.T) {
	for onGitHub, want := range map[string]time.Duration{"true": 9 * time.Second, "": 3 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			ctx, interrupt := context.WithCancel(t.Context())
			ctx, stop := Start(ctx, func(string) string { return onGitHub })
			defer stop()
			time.Sleep(time.Hour)

			interrupt()
			interrupted := time.Now()
			time.Sleep(Period(ctx, Engine))
			for _, stage := range []Stage{Judgement, Closing} {
				staged, done := Through(ctx, stage)
				<-staged.Done()
				done()
			}
			if took := time.Since(interrupted); took != want {
				t.Errorf("GITHUB_ACTIONS=%s: the stages took %s, want %s", onGitHub, took, want)
			}
		})
	}
}

func TestAwaitLeavesWorkThatDoesNotEnd(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	stuck := make(chan struct{})
	defer close(stuck)

	_, err := Await(ctx, func() (int, error) { cancel(); <-stuck; return 1, nil })
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestHowLongTheEngineGetsToStop(t *testing.T) {
	for onGitHub, want := range map[string]time.Duration{"true": 3 * time.Second, "": 20 * time.Second} {
		ctx, stop := Start(t.Context(), func(string) string { return onGitHub })
		if got := Period(ctx, Engine); got != want {
			t.Errorf("GITHUB_ACTIONS=%s: got %s, want %s", onGitHub, got, want)
		}
		stop()
	}
}
