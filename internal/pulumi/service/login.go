// Package service reaches a stack on Pulumi Cloud, with the engine's own client, and makes it look like one in a bucket.
package service

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/backend/httpstate/client"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/https"
	"github.com/belay/belay/internal/model/checkpoint"
)

// Serves reports whether a backend's address is that of Pulumi Cloud, or of an installation of it.
func Serves(address string) bool {
	return strings.HasPrefix(address, "https://") || strings.HasPrefix(address, "http://")
}

// Login is where Pulumi itself finds an access token: in a variable, or else in its home.
type Login struct{ Token, Home string }

// Stack is one stack on the service.
type Stack struct {
	// API is the address of the service, and Token what it is asked with.
	API, Token string
	ID         client.StackIdentifier

	client *client.Client
}

// Connect finds the stack's organization: the one in the path of the address, or else the one that Pulumi would choose.
func Connect(ctx context.Context, address string, name checkpoint.Name, login Login) (*Stack, error) {
	u, urlErr := url.Parse(address)
	stack, nameErr := tokens.ParseStackName(name.Stack)
	if urlErr != nil || nameErr != nil {
		return nil, fault.New(fault.Input, "the backend's URL or the stack's name is not one that Pulumi Cloud takes")
	}

	s := &Stack{API: u.Scheme + "://" + strings.Replace(u.Host, "app.pulumi.com", "api.pulumi.com", 1),
		ID: client.StackIdentifier{Owner: strings.Trim(u.Path, "/"), Project: name.Project, Stack: stack}}

	var credentials workspace.Credentials
	var config workspace.PulumiConfig
	if err := errors.Join(login.read("credentials.json", &credentials), login.read("config.json", &config)); err != nil {
		return nil, err
	}

	account := credentials.Accounts[s.API]
	if s.Token = cmp.Or(login.Token, account.AccessToken, credentials.AccessTokens[s.API]); s.Token == "" {
		return nil, fault.New(fault.Backend, "there is no access token for %s", s.API).
			WithHint("Set PULUMI_ACCESS_TOKEN or run `pulumi login`, then run %s.", fault.Retry())
	}

	quiet := diag.DefaultSink(io.Discard, io.Discard, diag.FormatOptions{Color: colors.Never})
	s.client = client.NewClient(s.API, s.Token, account.Insecure, quiet).WithHTTPClient(httpClient(account))

	var err error
	if s.ID.Owner = cmp.Or(s.ID.Owner, config.BackendConfig[s.API].DefaultOrg); s.ID.Owner == "" {
		s.ID.Owner, err = s.defaultOwner(ctx)
	}
	return s, failure("find the organization", err)
}

// httpClient stands in for Pulumi's, which would follow a redirect from https to http with the token and the state.
func httpClient(account workspace.Account) *http.Client {
	transport := https.NewTransport()
	if account.Insecure {
		transport.TLSClientConfig = &tls.Config{InsecureSkipVerify: true} // The user has run `pulumi login --insecure`.
	}
	return &http.Client{Transport: transport}
}

// Current returns the backend that `pulumi login` has chosen, or "".
func (l Login) Current() (string, error) {
	var credentials workspace.Credentials
	err := l.read("credentials.json", &credentials)
	return credentials.Current, err
}

func (l Login) read(name string, into any) error {
	file := filepath.Join(l.Home, name)
	data, err := os.ReadFile(file)
	if l.Home == "" || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return fault.New(fault.Input, "cannot read %s: %w", file, err).WithHint("Run `pulumi login`, then %s.", fault.Retry())
	}
	return nil
}

func (s *Stack) defaultOwner(ctx context.Context) (string, error) {
	organization, err := s.client.GetDefaultOrg(ctx)
	if err != nil || organization.GitHubLogin != "" {
		return organization.GitHubLogin, err
	}

	user, _, _, err := s.client.GetPulumiAccountDetails(ctx)
	return user, err
}

func failure(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fault.New(fault.Backend, "cannot %s on Pulumi Cloud: %w", doing, err)
}

func isAbsent(err error) bool {
	answer, answered := errors.AsType[*apitype.ErrorResponse](err)
	return answered && answer.Code == http.StatusNotFound
}
