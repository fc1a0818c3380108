package gke_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster/gke"
)

const (
	path                = "projects/p/locations/l/clusters/c"
	credentialsVariable = "GOOGLE_APPLICATION_CREDENTIALS"
)

// answering returns a client of a GKE API on loopback, which issues its own tokens and has one answer for the cluster.
func answering(t *testing.T, code int, body string) *gke.Client {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /token", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"access_token": "issued", "token_type": "Bearer", "expires_in": 3600}`)
	})
	mux.HandleFunc("GET /v1/"+path, func(w http.ResponseWriter, request *http.Request) {
		assert.Equal(t, "Bearer issued", request.Header.Get("Authorization"))
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)

	file := filepath.Join(t.TempDir(), "credentials.json")
	credentials := fmt.Sprintf(`{"type": "authorized_user", "refresh_token": "r", "token_uri": "%s/token"}`, server.URL)
	require.NoError(t, os.WriteFile(file, []byte(credentials), 0o600))
	t.Setenv(credentialsVariable, file)

	client, err := gke.New(t.Context(), server.URL+"/v1/")
	require.NoError(t, err)
	return client
}

func TestNewNeedsCredentials(t *testing.T) {
	t.Setenv(credentialsVariable, filepath.Join(t.TempDir(), "absent.json"))
	_, err := gke.New(t.Context(), "")
	require.True(t, fault.Is(err, fault.Credentials), "%v", err)
}

func TestARunningCluster(t *testing.T) {
	require.Equal(t, path, gke.Path(config.GKECluster{Project: "p", Location: "l", Name: "c"}))
	client := answering(t, http.StatusOK, `{"name": "c", "id": "id", "status": "RUNNING", "currentMasterVersion": "1.33",
		"endpoint": "cluster.invalid", "masterAuth": {"clusterCaCertificate": "Y2E="}, "nodePools": [{"name": "main"}]}`)

	found, err := client.Get(t.Context(), path)
	require.NoError(t, err)
	require.EqualExportedValues(t, &gke.Cluster{ID: "id", Version: "1.33", Pools: []string{"main"}}, found)

	settings, err := client.RESTConfig(found)
	require.NoError(t, err)
	require.Equal(t, "https://cluster.invalid", settings.Host)
	require.Equal(t, "ca", string(settings.CAData))

	for id, want := range map[string]bool{path: true, path + "/nodePools/main": true, path + "/nodePools/other": false} {
		exists, err := client.Exists(t.Context(), id)
		require.NoError(t, err)
		require.Equal(t, want, exists, id)
	}
	_, err = client.Exists(t.Context(), "projects/p")
	require.ErrorContains(t, err, "is not the ID")
}

func TestTheDNSEndpointHasAPublicCertificate(t *testing.T) {
	client := answering(t, http.StatusOK, `{"name": "c", "status": "RECONCILING", "masterAuth": {"clusterCaCertificate": "Y2E="},
		"controlPlaneEndpointsConfig": {"dnsEndpointConfig": {"endpoint": "dns.invalid"}}}`)
	found, err := client.Get(t.Context(), path)
	require.NoError(t, err)
	require.Contains(t, found.Busy, "being upgraded")

	settings, err := client.RESTConfig(found)
	require.NoError(t, err)
	require.Equal(t, "https://dns.invalid", settings.Host)
	require.Empty(t, settings.CAData)
}

func TestAClusterWithNoAddressYet(t *testing.T) {
	client := answering(t, http.StatusOK, `{"name": "c", "status": "PROVISIONING"}`)
	found, err := client.Get(t.Context(), path)
	require.NoError(t, err)
	_, err = client.RESTConfig(found)
	require.ErrorContains(t, err, "is PROVISIONING")
}

func TestOnlyTheAPIsOwnWordMeansGone(t *testing.T) {
	exists, err := answering(t, http.StatusNotFound, `{"error": {"code": 404, "status": "NOT_FOUND"}}`).Exists(t.Context(), path)
	require.NoError(t, err)
	require.False(t, exists)

	for code, reason := range map[int]fault.Reason{
		http.StatusNotFound: fault.Unavailable, http.StatusUnauthorized: fault.Credentials,
		http.StatusForbidden: fault.Permissions, http.StatusOK: fault.Connection,
	} {
		_, err := answering(t, code, "<html>a proxy's page</html>").Exists(t.Context(), path)
		require.True(t, fault.Is(err, reason), "%d: %v", code, err)
	}
}
