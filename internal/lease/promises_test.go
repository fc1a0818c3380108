package lease_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/internal/bucket/buckettest"
)

func TestARunThatWakesUpDoesNotStopItsSuccessor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		memory := &buckettest.Memory{}
		paused := acquire(t, pausing(memory, 3), "ann", 0)
		time.Sleep(time.Minute + time.Second)
		successor := acquire(t, memory, "bob", 0)

		time.Sleep(time.Minute + 6*time.Second)
		assert.Error(t, paused.Lost())
		assert.NoError(t, successor.Lost())
		assert.NoError(t, paused.Release(t.Context()))
		assert.NoError(t, successor.Release(t.Context()))
	})
}
