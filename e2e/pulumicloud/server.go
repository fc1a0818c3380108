// Package pulumicloud stands in for Pulumi Cloud on loopback. It is written from the engine's client: it has that client's
// paths and types, and the stock CLI works against it. It cannot show what the real service does beyond them.
package pulumicloud

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"github.com/pulumi/esc"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
)

// Token is the only access token that works. It is that of User, whose default organization is Organization.
const (
	Token        = "pul-CANARY-token"
	User         = "ci"
	Organization = "acme"
)

// Server is a running stand-in.
type Server struct {
	*httptest.Server

	mu sync.Mutex
	// stacks goes by organization/project/stack.
	stacks map[string]*stack
	// environment is what each ESC environment comes to.
	environment esc.Environment
}

// Start returns a server with no stacks.
func Start() *Server {
	s := &Server{stacks: map[string]*stack{}}
	mux := http.NewServeMux()
	route := func(pattern string, answer func(*http.Request) (any, error)) { mux.Handle(pattern, s.handler(answer)) }
	onStack := func(method, path string, answer func(*stack, *http.Request) (any, error)) {
		route(method+" /api/stacks/{organization}/{project}/{stack}"+path, func(r *http.Request) (any, error) {
			found := s.stacks[r.PathValue("organization")+"/"+r.PathValue("project")+"/"+r.PathValue("stack")]
			if found == nil {
				return nil, refusal(http.StatusNotFound, "Stack not found")
			}
			return answer(found, r)
		})
	}

	route("/", func(r *http.Request) (any, error) { return nil, refusal(http.StatusNotFound, r.URL.Path) })
	route("GET /api/user", func(*http.Request) (any, error) { return map[string]string{"githubLogin": User}, nil })
	route("GET /api/user/organizations/default", func(*http.Request) (any, error) {
		return apitype.GetDefaultOrganizationResponse{GitHubLogin: Organization}, nil
	})
	route("GET /api/user/stacks", s.list)
	route("POST /api/esc/environments/{organization}/yaml/open", func(*http.Request) (any, error) {
		return map[string]string{"id": "opened"}, nil
	})
	route("GET /api/esc/environments/{organization}/yaml/open/opened", func(*http.Request) (any, error) {
		return s.environment, nil
	})
	route("POST /api/stacks/{organization}/{project}", s.create)

	onStack("GET", "", (*stack).get)
	onStack("DELETE", "", s.remove)
	onStack("GET", "/export", (*stack).export)
	onStack("GET", "/export/{version}", (*stack).export)
	onStack("POST", "/import", (*stack).importState)
	onStack("POST", "/encrypt", (*stack).encrypt)
	onStack("POST", "/decrypt", (*stack).decrypt)
	onStack("POST", "/batch-decrypt", (*stack).decryptAll)
	onStack("GET", "/updates", (*stack).history)
	onStack("POST", "/{kind}", (*stack).createUpdate)
	onStack("POST", "/{kind}/{update}", (*stack).start)
	onStack("GET", "/update/{update}", (*stack).status)
	onStack("PATCH", "/{kind}/{update}/checkpoint", (*stack).checkpoint)
	onStack("POST", "/{kind}/{update}/complete", (*stack).complete)
	onStack("POST", "/{kind}/{update}/cancel", (*stack).cancel)
	for _, ignored := range []string{"/{kind}/{update}/events/batch", "/decrypt/log-decryption", "/decrypt/log-batch-decryption"} {
		onStack("POST", ignored, func(*stack, *http.Request) (any, error) { return struct{}{}, nil })
	}

	s.Server = httptest.NewServer(mux)
	return s
}

// SetEnvironment gives each ESC environment some secret variables and files.
func (s *Server) SetEnvironment(variables, files map[string]string) {
	secrets := func(texts map[string]string) esc.Value {
		values := map[string]esc.Value{}
		for name, text := range texts {
			values[name] = esc.NewSecret(text)
		}
		return esc.NewValue(values)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.environment.Properties = map[string]esc.Value{"environmentVariables": secrets(variables), "files": secrets(files)}
}

func (s *Server) handler(answer func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()

		var body any
		err := refusal(http.StatusUnauthorized, "Unauthorized")
		if strings.HasSuffix(r.Header.Get("Authorization"), "token "+Token) {
			body, err = answer(r)
		}

		w.Header().Set("Content-Type", "application/json")
		if err != nil {
			failure := &apitype.ErrorResponse{Code: http.StatusBadRequest, Message: err.Error()}
			_ = errors.As(err, &failure) // Any other error is one of decoding.
			w.WriteHeader(failure.Code)
			body = failure
		}
		_ = json.NewEncoder(w).Encode(body) // The client may have gone.
	}
}

func refusal(code int, message string) error {
	return &apitype.ErrorResponse{Code: code, Message: message}
}

func decode[T any](r *http.Request) (request T, err error) {
	var body io.Reader = r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		if body, err = gzip.NewReader(body); err != nil {
			return request, err
		}
	}
	return request, json.NewDecoder(body).Decode(&request)
}

func (s *Server) list(r *http.Request) (any, error) {
	var response apitype.ListStacksResponse
	for _, found := range s.stacks {
		if project := r.URL.Query().Get("project"); project == "" || project == found.ProjectName {
			response.Stacks = append(response.Stacks,
				apitype.StackSummary{OrgName: found.OrgName, ProjectName: found.ProjectName, StackName: string(found.StackName)})
		}
	}
	return response, nil
}

func (s *Server) create(r *http.Request) (any, error) {
	request, err := decode[apitype.CreateStackRequest](r)
	if err != nil {
		return nil, err
	}

	made := newStack(r.PathValue("organization"), r.PathValue("project"), request)
	name := fmt.Sprintf("%s/%s/%s", made.OrgName, made.ProjectName, made.StackName)
	if s.stacks[name] != nil {
		return nil, refusal(http.StatusConflict, "Stack already exists")
	}
	s.stacks[name] = made
	return apitype.CreateStackResponse{}, nil
}

func (s *Server) remove(found *stack, _ *http.Request) (any, error) {
	delete(s.stacks, fmt.Sprintf("%s/%s/%s", found.OrgName, found.ProjectName, found.StackName))
	return struct{}{}, nil
}
