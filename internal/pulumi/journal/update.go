package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/stored"
)

// stateOf returns the very base for the stack of the run, since entries name its resources by their places.
func (s *Server) stateOf(r *http.Request) (*checkpoint.State, error) {
	name := nameIn(r)
	if name == s.Name {
		return s.Base, nil
	}

	s.mu.Lock()
	state := s.others[name]
	s.mu.Unlock()
	hasValidName := isName(name.Project) && isName(name.Stack)
	if state == nil && hasValidName {
		var err error
		if state, err = s.StateOf(r.Context(), name); err != nil {
			return nil, err
		}
	}
	if state == nil {
		return nil, failure(http.StatusNotFound, "there is no such stack")
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.others[name] = state
	return state, nil
}

// isName keeps a request inside the backend's folder of stacks.
func isName(name string) bool { return tokens.IsName(name) && name != ".." }

func (s *Server) getStack(r *http.Request) (any, error) {
	name := nameIn(r)
	stack := apitype.Stack{OrgName: Organization, ProjectName: name.Project, StackName: tokens.QName(name.Stack)}
	_, err := s.stateOf(r)
	isOwnStack := err == nil && name == s.Name
	if isOwnStack && s.Tags != nil {
		stack.Tags, err = s.Tags(r.Context())
	}
	return stack, err
}

func (s *Server) export(r *http.Request) (any, error) {
	state, err := s.stateOf(r)
	if err != nil {
		return nil, err
	}
	return state.Deployment(), nil
}

func (s *Server) describe(edit func(*stored.Update)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit(&s.update)
	if s.Session != nil {
		s.Session.journal.Describe(s.update)
	}
}

var versionInAgent = regexp.MustCompile(`^pulumi-cli/\d+ \(([^;)]*)`)

func (s *Server) createUpdate(r *http.Request) (any, error) {
	request, err := decode[apitype.UpdateProgramRequest](r)
	if err != nil {
		return nil, err
	}

	kind := apitype.UpdateKind(r.PathValue("kind"))
	isDryRun := request.Options.DryRun || kind == apitype.PreviewUpdate
	writes := kind == apitype.UpdateUpdate || kind == apitype.DestroyUpdate
	isJournaled := writes && s.Session != nil
	if !isDryRun && !isJournaled {
		return notServed(r)
	}

	created := stored.Update{Kind: string(kind), StartTime: time.Now().Unix(), Message: request.Metadata.Message,
		Environment: request.Metadata.Environment, Config: asInHistory(request.Config)}
	if match := versionInAgent.FindStringSubmatch(r.UserAgent()); match != nil {
		created.Writer = match[1]
	}
	s.describe(func(update *stored.Update) { *update = created })
	return apitype.UpdateProgramResponse{UpdateID: "belay"}, nil
}

// asInHistory returns a stack's settings as its file has them. Secrets come encrypted.
func asInHistory(config map[string]apitype.ConfigValue) map[string]json.RawMessage {
	values := map[string]json.RawMessage{}
	for key, value := range config {
		var kept any = value.String
		switch {
		case value.Object:
			kept = json.RawMessage(value.String)
		case value.Secret:
			kept = map[string]string{"secure": value.String}
		}
		values[key], _ = json.Marshal(kept) // An object that is no JSON is left null.
	}
	return values
}

func (s *Server) startUpdate(r *http.Request) (any, error) {
	request, err := decode[apitype.StartUpdateRequest](r)
	response := apitype.StartUpdateResponse{Version: 1, Token: s.token}
	if !s.WholeStates {
		response.JournalVersion = min(request.JournalVersion, checkpoint.JournalVersion)
	}
	return response, err
}

func (s *Server) takeEntries(r *http.Request) (any, error) {
	batch, err := decode[struct{ Entries []json.RawMessage }](r)
	if err != nil {
		return nil, err
	}

	var entries []checkpoint.JournalEntry
	var unknown error
	for _, raw := range batch.Entries {
		entry, err := checkpoint.ParseJournalEntry(raw)
		if err == nil && entry.SecretsProvider != nil {
			err = checkKey(*entry.SecretsProvider)
		}
		if err != nil {
			unknown = fmt.Errorf("%w: %w", stored.ErrUnknownEntry, err)
			s.Session.Stop(unknown)
			continue
		}
		entries = append(entries, entry)
	}

	if err := s.Session.Append(r.Context(), entries); err != nil || unknown == nil {
		return struct{}{}, err
	}
	return nil, &Refusal{unknown}
}

// checkKey refuses a key that only this server could open, which an engine falls back on if the stack's file names none.
func checkKey(key seal.Provider) error {
	if key.Type == seal.ByService {
		return errors.New("it has the service keep the stack's key")
	}
	return nil
}

func (s *Server) takeCheckpoint(r *http.Request) (any, error) {
	deployment, err := decode[checkpoint.Deployment](r)
	if err != nil {
		return nil, err
	}

	state, err := s.Base.WithDeployment(deployment)
	if err == nil {
		err = checkKey(state.Secrets)
	}
	if err != nil {
		err = fmt.Errorf("the engine has sent a state that belay cannot store: %w", err)
		s.Session.Stop(err)
		return nil, &Refusal{err}
	}
	return struct{}{}, s.Session.Checkpoint(r.Context(), state)
}

func (s *Server) completeUpdate(r *http.Request) (any, error) {
	request, err := decode[apitype.CompleteUpdateRequest](r)
	hasSucceeded := err == nil && request.Status == apitype.UpdateStatusSucceeded
	if hasSucceeded && s.Refused() == nil {
		s.describe(func(update *stored.Update) { update.Result = string(apitype.SucceededResult) })
	}
	return struct{}{}, err
}
