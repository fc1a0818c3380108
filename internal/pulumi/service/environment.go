package service

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/pulumi/esc"
)

// Environment is what an ESC environment gives a process.
type Environment struct {
	// Variables holds each as NAME=VALUE. Files holds the content of each, by the variable that is to have its path.
	Variables []string
	Files     map[string]string
	Secrets   []string
}

// OpenEnvironment evaluates the definition in a stack's file, as the engine does before each operation.
func (s *Stack) OpenEnvironment(ctx context.Context, definition []byte) (Environment, error) {
	const doing = "open the stack's ESC environment"
	path := "/api/esc/environments/" + url.PathEscape(s.ID.Owner) + "/yaml/open"

	var session struct{ ID string }
	if err := s.call(ctx, http.MethodPost, path+"?duration=2h", definition, &session); err != nil {
		return Environment{}, failure(doing, err)
	}
	var evaluated esc.Environment
	if err := s.call(ctx, http.MethodGet, path+"/"+url.PathEscape(session.ID), nil, &evaluated); err != nil {
		return Environment{}, failure(doing, err)
	}

	opened := Environment{Files: map[string]string{}}
	textOf := func(value esc.Value) string {
		text := fmt.Sprint(value.Value)
		if value.Secret {
			opened.Secrets = append(opened.Secrets, text)
		}
		return text
	}
	for name, value := range evaluated.GetEnvironmentVariables() {
		opened.Variables = append(opened.Variables, name+"="+textOf(value))
	}
	for name, value := range evaluated.GetTemporaryFiles() {
		opened.Files[name] = textOf(value)
	}
	return opened, nil
}

// call stands in for ESC's own client, which takes no transport, and so would neither renew a token nor refuse a redirect.
func (s *Stack) call(ctx context.Context, method, path string, body []byte, answer any) error {
	request, err := http.NewRequestWithContext(ctx, method, s.API+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "token "+s.Token())
	request.Header.Set("Accept", "application/vnd.pulumi+8")
	request.Header.Set("Content-Type", "application/json")

	response, err := s.http.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }() // It has been read.
	if response.StatusCode != http.StatusOK {
		said, _ := io.ReadAll(io.LimitReader(response.Body, 2000)) // The status says the most.
		return fmt.Errorf("%s: %s", response.Status, bytes.TrimSpace(said))
	}
	return json.NewDecoder(response.Body).Decode(answer)
}
