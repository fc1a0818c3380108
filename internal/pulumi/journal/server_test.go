package journal_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/pulumi/journal"
)

const (
	stack  = "/api/stacks/organization/shop/dev"
	update = stack + "/update/belay"
)

// service is a server whose store only takes notes, and whose guard refuses each step on the resource "precious".
type service struct {
	*journal.Server
	t *testing.T

	stored      []int64
	checkpoints []*checkpoint.State
	update      stored.Update
	outage      error
	made        []string
}

func serve(t *testing.T) *service {
	s := &service{t: t}
	others := func(_ context.Context, name checkpoint.Name) (*checkpoint.State, error) {
		require.Equal(t, checkpoint.Name{Project: "net", Stack: "prod"}, name)
		return checkpointtest.New(checkpointtest.Cloud("theirs", "1")), nil
	}

	var err error
	s.Server, err = journal.Serve(journal.Settings{Name: checkpointtest.Name(), Base: s.Base(), StateOf: others,
		Session: journal.NewSession(s, s)})
	require.NoError(t, err)
	t.Cleanup(func() { s.Close(nil) })
	return s
}

// Base has a create that an earlier run has left.
func (*service) Base() *checkpoint.State {
	return checkpointtest.New().WithPending([]checkpoint.Operation{{Type: "creating", Resource: checkpointtest.Cloud("a", "")}})
}

func (s *service) Describe(update stored.Update) { s.update = update }

func (s *service) Append(_ context.Context, entries []checkpoint.JournalEntry) error {
	for _, entry := range entries {
		s.stored = append(s.stored, entry.SequenceID)
	}
	return s.outage
}

func (s *service) Checkpoint(_ context.Context, state *checkpoint.State) error {
	s.checkpoints = append(s.checkpoints, state)
	return nil
}

func (*service) Admit(_ context.Context, step journal.Step) error {
	if checkpoint.NameOf(step.URN) == "precious" {
		return errors.New("not in the plan")
	}
	return nil
}

func (s *service) Made(_ string, id checkpoint.CloudID) { s.made = append(s.made, id.ID) }

func (s *service) sendAs(token, method, path, body string) (code int, answer string) {
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.URL()+path, strings.NewReader(body))
	require.NoError(s.t, err)
	request.Header.Set("Authorization", "update-token "+token)
	request.Header.Set("User-Agent", "pulumi-cli/1 (v3.277.0; linux)")

	response, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	defer func() { require.NoError(s.t, response.Body.Close()) }()
	text, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return response.StatusCode, string(text)
}

func (s *service) expect(code int, method, path, body string) string {
	s.t.Helper()
	got, answer := s.sendAs(s.Token(), method, path, body)
	require.Equal(s.t, code, got, answer)
	return answer
}

func (s *service) batch(code int, entries ...string) string {
	s.t.Helper()
	return s.expect(code, http.MethodPatch, update+"/journalentries", `{"entries":[`+strings.Join(entries, ",")+`]}`)
}

func resource(name, id string) string {
	encoded, _ := checkpointtest.Cloud(name, id).MarshalJSON() // That is its text.
	return string(encoded)
}

func operation(kind, name string) string {
	return fmt.Sprintf(`{"type":%q,"resource":%s}`, kind, resource(name, ""))
}

func begins(sequence int, kind, name string) string {
	return fmt.Sprintf(`{"version":1,"kind":0,"sequenceID":%d,"operationID":%[1]d,"operation":%s}`, sequence, operation(kind, name))
}

func ends(sequence, operation int, name string) string {
	return fmt.Sprintf(`{"version":1,"kind":1,"sequenceID":%d,"operationID":%d,"state":%s}`,
		sequence, operation, resource(name, name))
}

func TestOnlyTheRunsEngineIsServed(t *testing.T) {
	s := serve(t)
	require.True(t, strings.HasPrefix(s.URL(), "http://127.0.0.1:"))
	for _, token := range []string{"", serve(t).Token()} {
		code, _ := s.sendAs(token, http.MethodGet, stack+"/export", "")
		require.Equal(t, http.StatusUnauthorized, code)
	}
}

func TestAnotherStackCanOnlyBeRead(t *testing.T) {
	s := serve(t)
	require.Contains(t, s.expect(http.StatusOK, http.MethodGet, "/api/stacks/organization/net/prod/export", ""), "theirs")
	s.expect(http.StatusNotFound, http.MethodPost, "/api/stacks/organization/net/prod/update", "{}")
	s.expect(http.StatusNotFound, http.MethodGet, "/api/stacks/organization/net/..%2Fsecret/export", "")
	s.expect(http.StatusNotFound, http.MethodPost, stack+"/import", "{}")
}

func TestARefusedStepFailsItsBatchAndLosesNoResult(t *testing.T) {
	s := serve(t)
	s.batch(http.StatusOK, begins(1, "creating", "a"), begins(2, "updating", "b"))
	answer := s.batch(http.StatusForbidden, begins(3, "creating", "c"), ends(4, 1, "a"), begins(5, "deleting", "precious"))
	require.Contains(t, answer, "not in the plan")

	s.batch(http.StatusOK, ends(6, 2, "b"))
	s.batch(http.StatusForbidden, begins(7, "creating", "d"))
	require.Equal(t, []int64{1, 2, 4, 6}, s.stored)
	require.Equal(t, []string{"a"}, s.made)
}

func TestAnUnknownEntryStopsTheUpdate(t *testing.T) {
	for _, unknown := range []string{`{"version":1,"kind":42}`, `{"version":1,"kind":6,"secretsProvider":{"type":"service"}}`} {
		s := serve(t)
		s.batch(http.StatusForbidden, ends(1, 1, "a"), unknown)
		s.batch(http.StatusForbidden, begins(2, "creating", "b")) // The engine may not have waited for the first answer.
		require.Equal(t, []int64{1}, s.stored)
		require.ErrorIs(t, s.Refused(), stored.ErrUnknownEntry)

		s.expect(http.StatusOK, http.MethodPost, update+"/complete", `{"status":"succeeded"}`)
		require.Empty(t, s.update.Result)
	}
}

func TestTheEngineMayTryAgainAfterAnOutage(t *testing.T) {
	s := serve(t)
	s.outage = errors.New("the bucket is down")
	s.batch(http.StatusServiceUnavailable, begins(1, "creating", "a"))
	s.outage = nil
	s.batch(http.StatusOK, begins(1, "creating", "a"))
	require.NoError(t, s.Refused())
}

func TestWholeStatesAreGuardedToo(t *testing.T) {
	s := serve(t)
	send := func(code int, resources string, pending ...string) *checkpoint.State {
		pending = append(pending, operation("creating", "a"))
		s.expect(code, http.MethodPatch, update+"/checkpoint",
			`{"version":3,"deployment":{"resources":[`+resources+`],"pending_operations":[`+strings.Join(pending, ",")+`]}}`)
		return s.checkpoints[len(s.checkpoints)-1]
	}

	require.Len(t, send(http.StatusOK, "", operation("creating", "a")).Pending, 2)
	require.Len(t, send(http.StatusForbidden, "", operation("creating", "a"), operation("deleting", "precious")).Pending, 2)
	last := send(http.StatusOK, resource("a", "a"), operation("deleting", "precious"))
	require.Len(t, last.Pending, 1)
	require.Len(t, last.Entries, 1)
	require.Equal(t, []string{"a"}, s.made)
}

func TestTheHistoryGetsTheSettingsAsTheStackFileHasThem(t *testing.T) {
	s := serve(t)
	s.expect(http.StatusOK, http.MethodPost, stack+"/update", `{"metadata": {"message": "fix"}, "config": {
		"shop:plain": {"string": "7"}, "shop:hidden": {"string": "v1:c", "secret": true},
		"shop:map": {"string": "{\"a\":{\"secure\":\"v1:d\"}}", "secret": true, "object": true}}}`)
	require.Contains(t, s.expect(http.StatusOK, http.MethodPost, update, `{"journalVersion": 2}`), `"journalVersion":1`)
	require.NotContains(t, s.expect(http.StatusOK, http.MethodPost, update, `{}`), `"journalVersion":1`)
	s.expect(http.StatusOK, http.MethodPost, update+"/complete", `{"status":"succeeded"}`)

	require.Equal(t, []string{"update", "fix", "v3.277.0", "succeeded"},
		[]string{s.update.Kind, s.update.Message, s.update.Writer, s.update.Result})
	for key, want := range map[string]string{"plain": `"7"`, "hidden": `{"secure":"v1:c"}`, "map": `{"a":{"secure":"v1:d"}}`} {
		require.JSONEq(t, want, string(s.update.Config["shop:"+key]))
	}
}
