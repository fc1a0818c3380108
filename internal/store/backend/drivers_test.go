package backend

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/store/bucket"
)

// standIn opens a cloud's real client on a server that gives one answer to everything.
func standIn(t *testing.T, scheme string, status int, code string) Connection {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("x-ms-error-code", code)
		w.Header().Set("x-amz-request-id", "A301B")
		w.WriteHeader(status)
		if scheme == "gs" {
			_, _ = fmt.Fprint(w, "{}")
		} else {
			_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
		}
	}))
	t.Cleanup(server.Close)

	host := strings.TrimPrefix(server.URL, "http://")
	dummyCredentials(t, host)

	opened, err := Open(t.Context(), map[string]string{
		"gs":     "gs://state",
		"s3":     "s3://state?region=us-east-1&s3ForcePathStyle=true&endpoint=" + server.URL,
		"azblob": "azblob://state?protocol=http&localemu=true&domain=" + host,
	}[scheme], false)
	require.NoError(t, err)
	t.Cleanup(opened.Close)
	return opened
}

func TestOnlyAMissingKeyIsAbsent(t *testing.T) {
	for _, c := range []struct {
		scheme string
		status int
		code   string
		absent bool
	}{
		{"gs", 404, "", true}, {"gs", 403, "", false},
		{"s3", 404, "NoSuchKey", true}, {"s3", 404, "NoSuchBucket", false},
		{"s3", 301, "PermanentRedirect", false}, {"s3", 403, "AccessDenied", false},
		{"azblob", 404, "BlobNotFound", true}, {"azblob", 404, "ContainerNotFound", false},
	} {
		t.Run(fmt.Sprint(c.scheme, c.status, c.code), func(t *testing.T) {
			opened := standIn(t, c.scheme, c.status, c.code)
			_, err := opened.Read(t.Context(), "key")
			if c.absent {
				require.ErrorIs(t, err, bucket.ErrNotFound)
				return
			}
			require.True(t, fault.Is(err, fault.Backend), err)
			if c.scheme == "gs" {
				require.Error(t, opened.Delete(t.Context(), "key"))
			}
		})
	}
}

func TestGCSGetsOneWriteASecondForEachKey(t *testing.T) {
	opened, started := standIn(t, "gs", 200, ""), time.Now()
	require.NoError(t, opened.Write(t.Context(), "key", nil))
	require.NoError(t, opened.Write(t.Context(), "key", nil))
	require.GreaterOrEqual(t, time.Since(started), gcsWriteInterval)
}
