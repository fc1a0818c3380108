// Package httpstest has servers for tests of what may be sent in clear.
package httpstest

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// Server is a TLS server on loopback.
type Server struct {
	*httptest.Server
	// CAFile holds its certificate.
	CAFile string
}

// Start also sets SSL_CERT_FILE. Go reads that once for a process, which is enough: all test servers share a certificate.
func Start(t *testing.T, handler http.Handler) Server {
	server := Server{Server: httptest.NewTLSServer(handler), CAFile: filepath.Join(t.TempDir(), "ca.pem")}
	t.Cleanup(server.Close)

	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	require.NoError(t, os.WriteFile(server.CAFile, certificate, 0o600))
	t.Setenv("SSL_CERT_FILE", server.CAFile)
	return server
}

// Forbidden returns the URL of a server without TLS. The test fails if anything asks it.
func Forbidden(t *testing.T) string {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(func() {
		server.Close()
		require.Zero(t, requests.Load(), "requests were sent in clear")
	})
	return server.URL
}

// RedirectTo sends each request on to another server, with its method and body.
func RedirectTo(server string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, server+r.URL.RequestURI(), http.StatusTemporaryRedirect)
	})
}

// Downgrading returns a TLS server that redirects each request to a Forbidden one.
func Downgrading(t *testing.T) Server { return Start(t, RedirectTo(Forbidden(t))) }
