package engine

import (
	"encoding/json"
	"errors"
	"log/slog"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/events"
	"github.com/stretchr/testify/require"
)

// verdictOn returns the error of an operation that has sent some events, and has ended with an error or none.
func verdictOn(ended error, printed string, sent ...string) error {
	log := follow(job{Settings: Settings{Logger: slog.New(slog.DiscardHandler)}})
	for _, encoded := range sent {
		var event events.EngineEvent
		event.Error = json.Unmarshal([]byte(encoded), &event.EngineEvent)
		log.stream <- event
	}
	log.stop()
	return log.verdict(ended, &child{stdout: printed})
}

func errorEvent(message string) string {
	return `{"diagnosticEvent": {"severity": "error", "message": "` + message + `"}}`
}

func TestAFailureOfTheEngineHasAReason(t *testing.T) {
	exit := errors.New("exit status 1")
	closing := errorEvent("the client connection is closing")
	require.ErrorContains(t, verdictOn(exit, "", closing, errorEvent("update failed")), "connection is closing")
	require.NotContains(t, verdictOn(exit, "", closing, errorEvent("no such chart")).Error(), "closing")
	require.ErrorContains(t, verdictOn(exit, "Updating (dev):\npanic: out of range\n"), "panic: out of range")
}

func TestAStepThatCannotBeReadIsNotPassedOver(t *testing.T) {
	require.ErrorContains(t, verdictOn(nil, "", `{"resourcePreEvent": {"metadata": {"keys": {}}}}`), "metadata.keys")
	require.NoError(t, verdictOn(nil, "", `{"summaryEvent": {"durationSeconds": "1s"}}`, `{"laterEvent": {}}`))
}
