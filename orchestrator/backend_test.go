package orchestrator

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/redact"
)

func TestTheEngineGetsNoOptionThatTurnsHTTPSOff(t *testing.T) {
	address, err := new(settings).resolveURL("backend", "s3://state?endpoint=https://store&disableSSL=true", &redact.Redactor{})
	require.NoError(t, err)
	require.Equal(t, "s3://state?endpoint=https%3A%2F%2Fstore", address)
}
