// Package service reaches a stack on Pulumi Cloud, with the engine's own client, and makes it look like one in a bucket.
package service

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/backend/httpstate/client"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/https"
	"github.com/belay/belay/internal/model/checkpoint"
)

// Serves reports whether a backend's address is that of Pulumi Cloud, or of an installation of it.
func Serves(address string) bool {
	return strings.HasPrefix(address, "https://") || strings.HasPrefix(address, "http://")
}

// Stack is one stack on the service.
type Stack struct {
	// API is the address of the service.
	API string
	ID  client.StackIdentifier
	// Logins is the folder with the user's, if their CLI renews the token by itself.
	Logins string

	bearer *bearer
	http   *http.Client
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
	if err := s.logIn(ctx, login); err != nil {
		return nil, err
	}

	chosen, err := login.organizationAt(s.API)
	if err != nil {
		return nil, err
	}
	if s.ID.Owner = cmp.Or(s.ID.Owner, chosen); s.ID.Owner == "" {
		s.ID.Owner, err = s.defaultOwner(ctx)
	}
	return s, failure("find the organization", err)
}

func (s *Stack) logIn(ctx context.Context, login Login) error {
	account, err := login.accountAt(s.API)
	if err != nil {
		return err
	}

	// Pulumi's own transport would follow a redirect from https to http with the token and the state.
	transport := https.NewTransport()
	if account.Insecure {
		transport.TLSClientConfig = &tls.Config{InsecureSkipVerify: true} // The user has run `pulumi login --insecure`.
	}
	s.bearer = &bearer{next: transport, login: login, api: s.API, project: s.ID.Project}
	s.bearer.take(cmp.Or(login.given(), account.AccessToken))

	isKeptByCLI := account.AccessToken == "" || account.RefreshToken != ""
	if isKeptByCLI && login.given() == "" {
		s.Logins = login.folder()
	}
	if s.Token() == "" {
		if _, err := s.bearer.renew(ctx, ""); err != nil {
			return fault.New(fault.Backend, "there is no access token for %s: %w", s.API, err).
				WithHint("Set PULUMI_ACCESS_TOKEN or run `pulumi login`, then run %s.", fault.Retry())
		}
	}

	s.http = &http.Client{Transport: s.bearer}
	quiet := diag.DefaultSink(io.Discard, io.Discard, diag.FormatOptions{Color: colors.Never})
	s.client = client.NewClient(s.API, s.Token(), account.Insecure, quiet).WithHTTPClient(s.http)
	return nil
}

// Token returns the access token that the service is asked with now.
func (s *Stack) Token() string { return s.bearer.current() }

// Create makes the stack, unless it exists.
func (s *Stack) Create(ctx context.Context) error {
	if _, err := s.client.GetStack(ctx, s.ID); !isAbsent(err) {
		return failure("read the stack", err)
	}
	_, _, err := s.client.CreateStack(ctx, s.ID, nil, nil, nil, nil)
	return failure("make the stack", err)
}

// remove is refused by the service while the stack has resources.
func (s *Stack) remove(ctx context.Context) error {
	_, err := s.client.DeleteStack(ctx, s.ID, false)
	if isAbsent(err) {
		return nil
	}
	return failure("remove the stack", err)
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
