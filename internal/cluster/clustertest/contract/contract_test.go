package contract_test

import (
	"testing"

	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/internal/cluster/clustertest/contract"
)

// TestTheFakeKeepsTheContract has its twin in e2e, which runs on the real server.
func TestTheFakeKeepsTheContract(t *testing.T) { contract.Run(t, clustertest.New().Config()) }
