package pulumicloud

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

// maxPlaintext stands for the service's limit on a secret, whose real size is not known.
const maxPlaintext = 64 << 10

type stack struct {
	apitype.Stack
	key config.Crypter
	// states holds the state after each version, from 0.
	states []apitype.UntypedDeployment
	// updates holds them by their IDs, and past those that have a version, oldest first.
	updates map[string]*apitype.UpdateInfo
	past    []*apitype.UpdateInfo
}

func newStack(organization, project string, request apitype.CreateStackRequest) *stack {
	first := apitype.UntypedDeployment{Version: 3, Deployment: json.RawMessage(`{"manifest":{"magic":"","version":""}}`)}
	if request.State != nil {
		first = *request.State
	}
	return &stack{
		Stack:   apitype.Stack{OrgName: organization, ProjectName: project, StackName: tokens.QName(request.StackName)},
		key:     config.NewSymmetricCrypter([]byte((rand.Text() + rand.Text())[:config.SymmetricCrypterKeyBytes])),
		states:  []apitype.UntypedDeployment{first},
		updates: map[string]*apitype.UpdateInfo{},
	}
}

func (s *stack) get(*http.Request) (any, error) { return s.Stack, nil }

func (s *stack) export(r *http.Request) (any, error) {
	version, err := strconv.Atoi(r.PathValue("version"))
	if err != nil {
		version = s.Version
	}
	if version < 0 || version > s.Version {
		return nil, refusal(http.StatusNotFound, "Version not found")
	}
	return s.states[version], nil
}

func (s *stack) history(*http.Request) (any, error) {
	var response apitype.GetHistoryResponse
	for _, update := range slices.Backward(s.past) {
		response.Updates = append(response.Updates, *update)
	}
	return response, nil
}

func (s *stack) importState(r *http.Request) (any, error) {
	deployment, err := decode[apitype.UntypedDeployment](r)
	if err != nil {
		return nil, err
	}

	id := rand.Text()
	s.updates[id] = &apitype.UpdateInfo{Kind: apitype.StackImportUpdate}
	if err := s.begin(id); err != nil {
		return nil, err
	}
	s.states[s.Version] = deployment
	s.end(id, apitype.SucceededResult)
	return apitype.ImportStackResponse{UpdateID: id}, nil
}

func (s *stack) createUpdate(r *http.Request) (any, error) {
	request, err := decode[apitype.UpdateProgramRequest](r)
	kind := apitype.UpdateKind(r.PathValue("kind"))
	if request.Options.DryRun {
		kind = apitype.PreviewUpdate
	}

	id := rand.Text()
	s.updates[id] = &apitype.UpdateInfo{Kind: kind, Message: request.Metadata.Message, Environment: request.Metadata.Environment}
	return apitype.UpdateProgramResponse{UpdateID: id}, err
}

func (s *stack) start(r *http.Request) (any, error) {
	err := s.begin(r.PathValue("update"))
	return apitype.StartUpdateResponse{Version: s.Version, Token: Token}, err
}

// begin gives an update the stack and the next version, unless it is a preview.
func (s *stack) begin(id string) error {
	update := s.updates[id]
	switch {
	case update == nil:
		return refusal(http.StatusNotFound, "Update not found")
	case update.Kind == apitype.PreviewUpdate:
		return nil
	case s.CurrentOperation != nil:
		return refusal(http.StatusConflict, "Another update is currently in progress.")
	}

	s.states = append(s.states, s.states[s.Version])
	s.past = append(s.past, update)
	s.Version++
	update.Version = s.Version
	update.StartTime = time.Now().Unix()
	update.Result = apitype.InProgressResult
	s.ActiveUpdate = id
	s.CurrentOperation = &apitype.OperationStatus{Kind: update.Kind, Author: User, Started: update.StartTime}
	return nil
}

func (s *stack) isRunning(id string) bool { return s.CurrentOperation != nil && s.ActiveUpdate == id }

func (s *stack) end(id string, result apitype.UpdateResult) {
	if s.isRunning(id) {
		s.updates[id].Result = result
		s.updates[id].EndTime = time.Now().Unix()
		s.CurrentOperation = nil
	}
}

func (s *stack) status(r *http.Request) (any, error) {
	update := s.updates[r.PathValue("update")]
	if update == nil {
		return nil, refusal(http.StatusNotFound, "Update not found")
	}
	return apitype.UpdateResults{Status: apitype.UpdateStatus(update.Result)}, nil
}

func (s *stack) checkpoint(r *http.Request) (any, error) {
	if !s.isRunning(r.PathValue("update")) {
		return nil, refusal(http.StatusForbidden, "The update is not in progress.")
	}

	request, err := decode[apitype.PatchUpdateCheckpointRequest](r)
	if err == nil {
		s.states[s.Version] = apitype.UntypedDeployment{Version: request.Version, Features: request.Features,
			Deployment: request.Deployment}
	}
	return struct{}{}, err
}

func (s *stack) complete(r *http.Request) (any, error) {
	request, err := decode[apitype.CompleteUpdateRequest](r)
	s.end(r.PathValue("update"), apitype.UpdateResult(request.Status))
	return struct{}{}, err
}

func (s *stack) cancel(r *http.Request) (any, error) {
	s.end(r.PathValue("update"), apitype.FailedResult)
	return struct{}{}, nil
}

func (s *stack) encrypt(r *http.Request) (any, error) {
	request, err := decode[apitype.EncryptValueRequest](r)
	if err != nil {
		return nil, err
	}
	if len(request.Plaintext) > maxPlaintext {
		return nil, refusal(http.StatusRequestEntityTooLarge, "The secret is too large.")
	}

	ciphertext, err := s.key.EncryptValue(r.Context(), string(request.Plaintext))
	return apitype.EncryptValueResponse{Ciphertext: []byte(ciphertext)}, err
}

func (s *stack) decrypt(r *http.Request) (any, error) {
	request, err := decode[apitype.DecryptValueRequest](r)
	if err != nil {
		return nil, err
	}

	plaintext, err := s.key.DecryptValue(r.Context(), string(request.Ciphertext))
	return apitype.DecryptValueResponse{Plaintext: []byte(plaintext)}, err
}

func (s *stack) decryptAll(r *http.Request) (any, error) {
	request, err := decode[apitype.BatchDecryptRequest](r)
	if err != nil {
		return nil, err
	}

	response := apitype.BatchDecryptResponse{Plaintexts: map[string][]byte{}}
	for _, ciphertext := range request.Ciphertexts {
		plaintext, err := s.key.DecryptValue(r.Context(), string(ciphertext))
		if err != nil {
			return nil, err
		}
		response.Plaintexts[base64.StdEncoding.EncodeToString(ciphertext)] = []byte(plaintext)
	}
	return response, nil
}
