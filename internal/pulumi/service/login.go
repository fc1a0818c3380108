package service

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/belay/belay/internal/base/environ"
	"github.com/belay/belay/internal/base/fault"
)

// Login is where Pulumi itself finds an access token: in a variable, or else in its home.
type Login struct {
	Environ []string
	Home    string
	// CLI, if set, is the path of the user's. Only that can open an encrypted login, ask a credential helper, or renew a token.
	CLI string
	// Learn, if set, is told of each token.
	Learn func(...string)
}

// credentials is the file of logins. An encrypted one has only Envelope.
type credentials struct {
	Envelope     *int               `json:"$pulumiSecureStore"`
	Current      string             `json:"current"`
	AccessTokens map[string]string  `json:"accessTokens"`
	Accounts     map[string]account `json:"accounts"`
}

type account struct {
	AccessToken  string `json:"accessToken"`
	RefreshToken string `json:"refreshToken"`
	Insecure     bool   `json:"insecure"`
}

func (l Login) given() string { return environ.Get(l.Environ, "PULUMI_ACCESS_TOKEN") }

func (l Login) folder() string {
	return cmp.Or(environ.Get(l.Environ, "PULUMI_CREDENTIALS_PATH"), l.Home)
}

func (l Login) credentials() (stored credentials, err error) {
	err = read(l.folder(), "credentials.json", &stored)
	return stored, err
}

func (l Login) accountAt(api string) (account, error) {
	stored, err := l.credentials()
	found := stored.Accounts[api]
	found.AccessToken = cmp.Or(found.AccessToken, stored.AccessTokens[api])
	return found, err
}

// organizationAt returns the default one that the user has chosen, or "".
func (l Login) organizationAt(api string) (string, error) {
	var config workspace.PulumiConfig
	err := read(l.folder(), "config.json", &config)
	return cmp.Or(environ.Get(l.Environ, "PULUMI_DEFAULT_ORGANIZATION"), config.BackendConfig[api].DefaultOrg), err
}

// Current returns the backend that `pulumi login` has chosen, or "".
func (l Login) Current(ctx context.Context) (string, error) {
	stored, err := l.credentials()
	if stored.Envelope == nil {
		return stored.Current, err
	}

	printed, err := l.ask(ctx, "whoami", "--json")
	if err != nil {
		return "", err
	}
	var current struct{ URL string }
	if err := json.Unmarshal(printed, &current); err != nil || !Serves(current.URL) {
		return current.URL, err
	}
	return l.givenToTools(ctx, "PULUMI_API") // The other is the user's page.
}

// tokenFromCLI has the CLI make a request, for which it renews its token if it must, and then hand that over.
func (l Login) tokenFromCLI(ctx context.Context, api, project string) (string, error) {
	l.Environ = append(slices.Clone(l.Environ), "PULUMI_BACKEND_URL="+api)
	if _, err := l.ask(ctx, "stack", "ls", "--project", project); err != nil {
		return "", err
	}

	token, err := l.givenToTools(ctx, "PULUMI_ACCESS_TOKEN")
	if err == nil {
		return token, nil
	}
	// The first CLIs that renew a token give it to no tool.
	if renewed, _ := l.accountAt(api); renewed.AccessToken != "" {
		return renewed.AccessToken, nil
	}
	return "", err
}

// givenToTools returns one of the variables by which the CLI shares its login with a tool that it runs.
func (l Login) givenToTools(ctx context.Context, variable string) (string, error) {
	printed, err := l.ask(ctx, "plugin", "run", "/usr/bin/printenv", variable)
	return string(bytes.TrimSpace(printed)), err
}

func (l Login) ask(ctx context.Context, args ...string) ([]byte, error) {
	if l.CLI == "" {
		return nil, errors.New("there is no Pulumi CLI to ask")
	}
	command := exec.CommandContext(ctx, l.CLI, append([]string{"--non-interactive"}, args...)...)
	command.Dir = string(filepath.Separator) // A project may name another backend.
	command.Env = append(slices.Clone(l.Environ), "PULUMI_SKIP_UPDATE_CHECK=true")

	printed, err := command.Output()
	if failed, hasRun := errors.AsType[*exec.ExitError](err); hasRun {
		return nil, fmt.Errorf("`pulumi %s` failed: %.500s", strings.Join(args, " "), bytes.TrimSpace(failed.Stderr))
	}
	return printed, err
}

func read(folder, name string, into any) error {
	file := filepath.Join(folder, name)
	data, err := os.ReadFile(file)
	if folder == "" || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil && len(data) > 0 {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return fault.New(fault.Input, "cannot read %s: %w", file, err).WithHint("Run `pulumi login`, then %s.", fault.Retry())
	}
	return nil
}
