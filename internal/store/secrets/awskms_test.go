package secrets_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/https/httpstest"
	"github.com/belay/belay/internal/store/secrets"
)

// belay cannot give this client a transport, and relies on its following no redirect of a request with a body.
func TestAKeyFollowsNoRedirectOutOfTLS(t *testing.T) {
	server := httpstest.Downgrading(t)
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": "/dev/null", "AWS_SHARED_CREDENTIALS_FILE": "/dev/null", "AWS_CA_BUNDLE": server.CAFile,
	} {
		t.Setenv(name, value)
	}
	address := "awskms://alias/stack?region=us-east-1&endpoint=" + server.URL

	_, err := new(secrets.Keyring).Create(t.Context(), address)
	require.ErrorContains(t, err, "StatusCode: 307")

	_, err = new(secrets.Keyring).Create(t.Context(), address+"&disable_https=true")
	require.ErrorContains(t, err, `unknown query parameter "disable_https"`)
}
