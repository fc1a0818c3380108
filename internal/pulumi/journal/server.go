package journal

import (
	"compress/gzip"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/stored"
)

// Organization is that of each stack in a backend other than Pulumi Cloud.
const Organization = "organization"

// Server is the service for one operation on one stack.
type Server struct {
	Settings
	// token keeps the machine's other users from reading the state, or writing it.
	token    string
	listener net.Listener
	server   *http.Server

	mu     sync.Mutex
	update stored.Update
	// others holds the states of the stacks that the program has referred to.
	others map[checkpoint.Name]*checkpoint.State
}

// Settings says what a Server serves.
type Settings struct {
	Name checkpoint.Name
	// Base is the state that the engine starts from.
	Base *checkpoint.State
	// Session is nil for a dry run.
	Session *Session
	// StateOf returns that of another stack, or nil. Tags is nil if nothing reads the stack's.
	StateOf func(context.Context, checkpoint.Name) (*checkpoint.State, error)
	Tags    func(context.Context) (map[string]string, error)
	// WholeStates has the engine send those in the place of entries.
	WholeStates bool
}

// Serve listens on a loopback port, until Close.
func Serve(settings Settings) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}

	s := &Server{Settings: settings, token: rand.Text(), listener: listener}
	s.others = map[checkpoint.Name]*checkpoint.State{}
	s.server = &http.Server{Handler: s.routes(), ReadHeaderTimeout: time.Minute}
	go func() { _ = s.server.Serve(listener) }() // It ends with Close.
	return s, nil
}

// URL is the backend for the engine to log in to.
func (s *Server) URL() string { return "http://" + s.listener.Addr().String() }

// Token is the only one that is let in.
func (s *Server) Token() string { return s.token }

// Refused returns the cause of the first step that was, or nil.
func (s *Server) Refused() error {
	if s.Session == nil {
		return nil
	}
	return s.Session.Refused()
}

// Close returns once no request is being answered, and the record for the history has the counts of the engine's steps.
func (s *Server) Close(changes map[string]int) {
	_ = s.server.Shutdown(context.Background()) // The engine has ended, so none takes long.
	s.describe(func(update *stored.Update) { update.ResourceChanges = changes })
}

// answer is what one route does. The result is sent as JSON.
type answer func(*http.Request) (any, error)

func (s *Server) routes() http.Handler {
	const (
		stack  = "/api/stacks/" + Organization + "/{project}/{stack}"
		update = stack + "/{kind}/{update}"
	)
	fixed := func(body any) answer { return func(*http.Request) (any, error) { return body, nil } }
	lease := apitype.RenewUpdateLeaseResponse{Token: s.token}

	routes := map[string]answer{
		"/":                                   notServed,
		"GET /api/capabilities":               fixed(apitype.CapabilitiesResponse{}),
		"GET /api/user":                       fixed(map[string]string{"githubLogin": Organization}),
		"GET /api/user/organizations/default": fixed(apitype.GetDefaultOrganizationResponse{GitHubLogin: Organization}),

		"GET " + stack:             s.getStack,
		"GET " + stack + "/export": s.export,

		"POST " + stack + "/{kind}":        s.own(s.createUpdate),
		"POST " + update:                   s.own(s.startUpdate),
		"POST " + update + "/renew_lease":  s.own(fixed(lease)),
		"POST " + update + "/events/batch": s.own(fixed(struct{}{})), // belay has the events already.
		"POST " + update + "/complete":     s.own(s.completeUpdate),
	}
	if s.Session != nil {
		routes["PATCH "+update+"/journalentries"] = s.own(s.takeEntries)
		routes["PATCH "+update+"/checkpoint"] = s.own(s.takeCheckpoint)
	}

	mux := http.NewServeMux()
	for pattern, route := range routes {
		mux.Handle(pattern, s.handler(route))
	}
	return mux
}

func (s *Server) handler(route answer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body any
		err := failure(http.StatusUnauthorized, "the token is not that of this run")
		_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if subtle.ConstantTimeCompare([]byte(token), []byte(s.token)) == 1 {
			body, err = route(r)
			_, _ = io.Copy(io.Discard, r.Body) // This lets the connection be used again.
		}

		w.Header().Set("Content-Type", "application/json")
		if err != nil {
			response := responseTo(err)
			w.WriteHeader(response.Code)
			body = response
		}
		_ = json.NewEncoder(w).Encode(body) // The engine may have gone.
	}
}

func failure(code int, message string) error {
	return &apitype.ErrorResponse{Code: code, Message: message}
}

// responseTo has the engine try again after any error but a refusal.
func responseTo(err error) *apitype.ErrorResponse {
	if response, isResponse := errors.AsType[*apitype.ErrorResponse](err); isResponse {
		return response
	}
	if refusal, isRefusal := errors.AsType[*Refusal](err); isRefusal {
		return &apitype.ErrorResponse{Code: http.StatusForbidden, Message: refusal.Error()}
	}
	return &apitype.ErrorResponse{Code: http.StatusServiceUnavailable, Message: err.Error()}
}

func notServed(r *http.Request) (any, error) {
	return nil, failure(http.StatusNotFound, fmt.Sprintf("belay does not serve %s %s", r.Method, r.URL.Path))
}

func nameIn(r *http.Request) checkpoint.Name {
	return checkpoint.Name{Project: r.PathValue("project"), Stack: r.PathValue("stack")}
}

// own keeps a route to the stack of the run. Any other can only be read.
func (s *Server) own(route answer) answer {
	return func(r *http.Request) (any, error) {
		if nameIn(r) != s.Name {
			return notServed(r)
		}
		return route(r)
	}
}

func decode[T any](r *http.Request) (request T, err error) {
	var body io.Reader = r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		body, err = gzip.NewReader(body)
	}
	if err == nil {
		err = json.NewDecoder(body).Decode(&request)
	}
	_, _ = io.Copy(io.Discard, r.Body) // Only after that does the request's context end with the engine.
	if err != nil {
		return request, failure(http.StatusBadRequest, err.Error())
	}
	return request, nil
}
