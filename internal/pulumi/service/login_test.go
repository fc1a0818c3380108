package service_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/pulumicloud"
	"github.com/belay/belay/internal/base/https"
	"github.com/belay/belay/internal/base/https/httpstest"
	"github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	"github.com/belay/belay/internal/pulumi/service"
)

func TestTheTokenFollowsNoRedirectOutOfTLS(t *testing.T) {
	login := service.Login{Environ: []string{"PULUMI_ACCESS_TOKEN=dummy"}}
	_, err := service.Connect(t.Context(), httpstest.Downgrading(t).URL, checkpointtest.Name(), login)
	require.ErrorContains(t, err, https.ErrDowngrade.Error())
}

// loginWith has a file of logins outside Pulumi's home, and a CLI that knows the right token.
func loginWith(t *testing.T, credentials string) service.Login {
	folder := t.TempDir()
	script := "#!/bin/sh\ncase $2 in\n" +
		"plugin) PULUMI_API=https://api.example.com PULUMI_ACCESS_TOKEN=" + pulumicloud.Token + ` exec "$4" "$5";;` + "\n" +
		`whoami) echo '{"url": "https://app.example.com/someone"}';;` + "\nesac\n"
	require.NoError(t, os.WriteFile(filepath.Join(folder, "pulumi"), []byte(script), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "credentials.json"), []byte(credentials), 0o600))
	return service.Login{Environ: []string{"PULUMI_CREDENTIALS_PATH=" + folder}, Home: t.TempDir(),
		CLI: filepath.Join(folder, "pulumi")}
}

const encrypted = `{"$pulumiSecureStore": 1, "data": "c2VhbGVk"}`

func TestEachKindOfLoginGivesAToken(t *testing.T) {
	cloud := pulumicloud.Start()
	defer cloud.Close()
	stored := func(account string) string { return fmt.Sprintf(`{"accounts": {%q: {%s}}}`, cloud.URL, account) }

	for credentials, isKeptByCLI := range map[string]bool{
		stored(`"accessToken": "` + pulumicloud.Token + `"`):    false,
		stored(`"accessToken": "expired", "refreshToken": "r"`): true,
		stored(`"refreshToken": "r"`):                           true,
		`{"credentialHelper": {"path": "/bin/helper"}}`:         true,
		encrypted: true,
	} {
		var learned []string
		login := loginWith(t, credentials)
		login.Learn = func(tokens ...string) { learned = append(learned, tokens...) }

		stack, err := service.Connect(t.Context(), cloud.URL, checkpointtest.Name(), login)
		require.NoError(t, err, credentials)
		require.Equal(t, pulumicloud.Organization, stack.ID.Owner, credentials)
		require.Contains(t, learned, pulumicloud.Token, credentials)
		require.Equal(t, isKeptByCLI, stack.Logins != "", credentials)
	}
}

func TestAGivenTokenIsNotSwappedForTheLogin(t *testing.T) {
	cloud := pulumicloud.Start()
	defer cloud.Close()
	login := loginWith(t, encrypted)
	login.Environ = append(login.Environ, "PULUMI_ACCESS_TOKEN=wrong")

	_, err := service.Connect(t.Context(), cloud.URL, checkpointtest.Name(), login)
	require.ErrorContains(t, err, "find the organization")
}

func TestTheDefaultOrganizationMayBeAVariable(t *testing.T) {
	login := service.Login{Environ: []string{"PULUMI_ACCESS_TOKEN=dummy", "PULUMI_DEFAULT_ORGANIZATION=chosen"}}
	for address, want := range map[string]string{"http://127.0.0.1:1": "chosen", "http://127.0.0.1:1/named": "named"} {
		stack, err := service.Connect(t.Context(), address, checkpointtest.Name(), login)
		require.NoError(t, err)
		require.Equal(t, want, stack.ID.Owner)
	}
}

func TestTheCLITellsTheBackendOfAnEncryptedLogin(t *testing.T) {
	current, err := loginWith(t, encrypted).Current(t.Context())
	require.NoError(t, err)
	require.Equal(t, "https://api.example.com", current)
}
