package service

import (
	"context"
	"net/http"
	"sync"
)

// bearer sends each request with the access token of the moment, and once more with a new one if the service refuses that.
type bearer struct {
	next         http.RoundTripper
	login        Login
	api, project string

	mu    sync.Mutex
	token string
}

func (b *bearer) current() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.token
}

func (b *bearer) take(token string) {
	b.token = token
	if b.login.Learn != nil {
		b.login.Learn(token)
	}
}

// renew asks the user's CLI, unless another request has had the refused token replaced already.
func (b *bearer) renew(ctx context.Context, refused string) (string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.token != refused {
		return b.token, nil
	}

	token, err := b.login.tokenFromCLI(ctx, b.api, b.project)
	if err == nil {
		b.take(token)
	}
	return b.token, err
}

func (b *bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Header.Get("Authorization") == "" {
		return b.next.RoundTrip(request) // A redirect has led it to another host.
	}

	token := b.current()
	response, err := b.next.RoundTrip(authorized(request, token))
	if err != nil || response.StatusCode != http.StatusUnauthorized {
		return response, err
	}
	isRepeatable := request.Body == nil || request.GetBody != nil
	if b.login.given() != "" || !isRepeatable {
		return response, nil
	}

	// If the CLI has no other, the service's refusal says the most.
	renewed, _ := b.renew(request.Context(), token)
	if renewed == token {
		return response, nil
	}
	_ = response.Body.Close() // Nothing was written to it.
	again := authorized(request, renewed)
	if request.GetBody != nil {
		if again.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	return b.next.RoundTrip(again)
}

func authorized(request *http.Request, token string) *http.Request {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "token "+token)
	return request
}
