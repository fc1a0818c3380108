package notify

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/https/httpstest"
)

func TestRetryAfterIsHonoured(t *testing.T) {
	var arrivals []time.Time
	pause := "1"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if arrivals = append(arrivals, time.Now()); len(arrivals) != 2 {
			w.Header().Set("Retry-After", pause)
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}))
	defer server.Close()

	require.NoError(t, post(t.Context(), server.URL, "alarm"))
	require.GreaterOrEqual(t, arrivals[1].Sub(arrivals[0]), time.Second)

	pause = "3600"
	require.ErrorContains(t, post(t.Context(), server.URL, "alarm"), "it answered 429, and asked for a pause of 1h")
	require.Len(t, arrivals, 3)
}

func TestAnAlarmFollowsNoRedirect(t *testing.T) {
	require.ErrorContains(t, post(t.Context(), httpstest.Downgrading(t).URL, "alarm"), "it answered 307")
}
