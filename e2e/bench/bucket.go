package main

import (
	"net/http/httptest"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/belay/belay/e2e/proxy"
)

const (
	bucketName = "state"
	// farAway is the time that a request takes to a cluster or a bucket that is not near.
	farAway = 30 * time.Millisecond
)

// startBucket returns the way to an S3 store in memory, which each request takes some time to reach.
func startBucket() (front *proxy.Proxy, stop func(), _ error) {
	store := s3mem.New()
	if err := store.CreateBucket(bucketName); err != nil {
		return nil, nil, err
	}

	server := httptest.NewServer(gofakes3.New(store).Server())
	front = proxy.Start(server.URL, nil)
	front.Inject(proxy.Delay(farAway))
	return front, func() { front.Close(); server.Close() }, nil
}
