package https_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/https"
	"github.com/belay/belay/internal/base/https/httpstest"
)

func TestOnlyARedirectOutOfTLSIsRefused(t *testing.T) {
	plain := func(handler http.Handler) string {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		return server.URL
	}
	secure := func(handler http.Handler) string { return httpstest.Start(t, handler).URL }
	end, to := http.NotFoundHandler(), httpstest.RedirectTo

	for name, c := range map[string]struct {
		address string
		want    error
	}{
		"http to http":          {plain(to(plain(end))), nil},
		"http to https":         {plain(to(secure(end))), nil},
		"https to https":        {secure(to(secure(end))), nil},
		"https to http":         {httpstest.Downgrading(t).URL, https.ErrDowngrade},
		"http to https to http": {plain(to(httpstest.Downgrading(t).URL)), https.ErrDowngrade},
	} {
		response, err := (&http.Client{Transport: https.NewTransport()}).Get(c.address)
		require.ErrorIs(t, err, c.want, name)
		if err == nil {
			require.NoError(t, response.Body.Close())
		}
	}
}
