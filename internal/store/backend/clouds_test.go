package backend

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/https"
	"github.com/belay/belay/internal/base/https/httpstest"
	"github.com/belay/belay/internal/store/bucket"
)

// dummyCredentials keeps the clouds' SDKs from looking for real ones. host is that of a stand-in.
func dummyCredentials(t *testing.T, host string) {
	for name, value := range map[string]string{
		"STORAGE_EMULATOR_HOST": host, "GOOGLE_OAUTH_ACCESS_TOKEN": "dummy", "GCE_METADATA_HOST": host,
		"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": "/dev/null", "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
		"AZURE_STORAGE_ACCOUNT": "dummy", "AZURE_STORAGE_KEY": base64.StdEncoding.EncodeToString([]byte("dummy")),
	} {
		t.Setenv(name, value)
	}
}

func TestDisableSSLOnlyChoosesAMissingScheme(t *testing.T) {
	for written, want := range map[string]string{
		"s3://b/p?endpoint=https://store&disableSSL=true":    "s3://b/p?endpoint=https%3A%2F%2Fstore",
		"s3://b/p?endpoint=https://store&disable_https=true": "s3://b/p?endpoint=https%3A%2F%2Fstore",
		"s3://b/p?endpoint=http://store&disableSSL=false":    "s3://b/p?endpoint=http%3A%2F%2Fstore",
		"s3://b/p?endpoint=store&disableSSL=1":               "s3://b/p?endpoint=http%3A%2F%2Fstore",
		"s3://b/p?endpoint=store&disable_https=True":         "s3://b/p?endpoint=http%3A%2F%2Fstore",
		"s3://b/p?endpoint=store":                            "s3://b/p?endpoint=https%3A%2F%2Fstore",
		"s3://b/p?disableSSL=true":                           "s3://b/p",
		"s3://b/p?region=r&disableSSL=perhaps":               "s3://b/p?region=r&disableSSL=perhaps",
		"s3://b/p?region=r&endpoint=https://store":           "s3://b/p?region=r&endpoint=https://store",
		"gs://b/p?disableSSL=true":                           "gs://b/p?disableSSL=true",
	} {
		require.Equal(t, want, Normalize(written), written)
	}
}

func TestAnHTTPSEndpointOfS3IsAskedWithTLS(t *testing.T) {
	server := httpstest.Start(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusNotFound)
		_, _ = fmt.Fprint(w, "<Error><Code>NoSuchKey</Code></Error>")
	}))
	dummyCredentials(t, server.Listener.Addr().String())
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
	t.Setenv("AWS_CA_BUNDLE", server.CAFile)

	for _, options := range []string{"disableSSL=true&endpoint=" + server.URL, "disable_https=true"} {
		opened, err := Open(t.Context(), "s3://state?region=us-east-1&s3ForcePathStyle=true&"+options, false)
		require.NoError(t, err)
		t.Cleanup(opened.Close)

		_, err = opened.Read(t.Context(), "key")
		require.ErrorIs(t, err, bucket.ErrNotFound, options)
	}
}

func TestNoBackendFollowsARedirectOutOfTLS(t *testing.T) {
	server := httpstest.Downgrading(t)
	secure := server.Listener.Addr().String()
	dummyCredentials(t, secure)
	t.Setenv("AWS_CA_BUNDLE", server.CAFile)

	// GCS takes no https address but Google's, so each connection with TLS is led to the stand-in.
	t.Setenv("STORAGE_EMULATOR_HOST", "")
	standard := http.DefaultTransport
	t.Cleanup(func() { http.DefaultTransport = standard })
	dialer := tls.Dialer{Config: server.Client().Transport.(*http.Transport).TLSClientConfig}
	http.DefaultTransport = &http.Transport{DialTLSContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return dialer.DialContext(ctx, network, secure)
	}}

	for scheme, address := range map[string]string{
		"gs":     "gs://state",
		"s3":     "s3://state?region=us-east-1&s3ForcePathStyle=true&endpoint=" + server.URL,
		"azblob": "azblob://state?localemu=true&domain=" + secure,
	} {
		t.Run(scheme, func(t *testing.T) {
			opened, err := Open(t.Context(), address, false)
			require.NoError(t, err)
			t.Cleanup(opened.Close)

			_, err = opened.Read(t.Context(), "key")
			require.ErrorContains(t, err, https.ErrDowngrade.Error())
		})
	}
}
