package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/belay/belay/internal/base/fault"
)

type roundTrip func(*http.Request) (*http.Response, error)

func (f roundTrip) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func dropped(*http.Request) (*http.Response, error) { return nil, io.ErrUnexpectedEOF }

func hung(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func answers(code int, body string, header ...string) roundTrip {
	return func(r *http.Request) (*http.Response, error) {
		response := &http.Response{StatusCode: code, Request: r, Body: io.NopCloser(strings.NewReader(body)),
			Header: http.Header{"Date": {time.Now().UTC().Format(http.TimeFormat)}}}
		for _, name := range header {
			response.Header.Set(name, "1")
		}
		return response, nil
	}
}

// scripted returns a transport whose server takes each step in turn, and the last from then on.
func scripted(t *testing.T, lease func(context.Context) error, steps ...roundTrip) (*transport, *[]string) {
	var seen []string
	server := roundTrip(func(r *http.Request) (*http.Response, error) {
		body, _ := ReadBody(r)
		seen = append(seen, strings.TrimSpace(r.Method+" "+string(body)))
		return steps[min(len(seen), len(steps))-1](r)
	})

	client, err := New(&rest.Config{Host: "http://127.0.0.1:1", Transport: server}, Options{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	client, err = client.With(Access{Lease: lease})
	require.NoError(t, err)
	return client.Config.Transport.(*transport), &seen
}

func sendTo(ctx context.Context, to *transport, method, kind, body string) (code int, answer string, err error) {
	const address = "http://127.0.0.1:1/api/v1/namespaces/a/secrets?fieldManager=me"
	request, _ := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	request.Header.Set("Content-Type", kind)
	response, err := to.send(request)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = response.Body.Close() }()
	read, err := io.ReadAll(response.Body)
	return response.StatusCode, string(read), err
}

func TestWhatIsSentAgain(t *testing.T) {
	const named, jsonPatch = `{"metadata":{"name":"x"}}`, "application/json-patch+json"
	ok := answers(200, "{}")
	for name, c := range map[string]struct {
		method, kind, body string
		steps              []roundTrip
		sent, code         int
	}{
		"a dropped read":          {"GET", "", "", []roundTrip{dropped, ok}, 2, 200},
		"a hung apply":            {"PATCH", "application/apply-patch+yaml", named, []roundTrip{hung, ok}, 2, 200},
		"a gateway's error":       {"DELETE", "", "{}", []roundTrip{answers(502, ""), answers(503, ""), ok}, 3, 200},
		"a gateway's time-out":    {"GET", "", "", []roundTrip{answers(504, ""), ok}, 2, 200},
		"a time-out of etcd":      {"GET", "", "", []roundTrip{answers(500, "etcdserver: request timed out"), ok}, 2, 200},
		"a new leader of etcd":    {"PUT", "", named, []roundTrip{answers(500, "etcdserver: leader changed"), ok}, 2, 200},
		"a create with a name":    {"POST", "", named, []roundTrip{dropped, ok}, 2, 200},
		"a patch of one version":  {"PATCH", jsonPatch, `[{"path":"/metadata/resourceVersion"}]`, []roundTrip{dropped, ok}, 2, 200},
		"a create with no name":   {"POST", "", `{"metadata":{"generateName":"x"}}`, []roundTrip{dropped, ok}, 1, 0},
		"a patch that appends":    {"PATCH", jsonPatch, `[{"op":"add","path":"/a/-"}]`, []roundTrip{dropped, ok}, 1, 0},
		"a webhook's error":       {"GET", "", "", []roundTrip{answers(500, "webhook"), ok}, 1, 500},
		"what client-go retries":  {"GET", "", "", []roundTrip{answers(503, "", "Retry-After"), ok}, 1, 503},
		"a refusal":               {"GET", "", "", []roundTrip{answers(403, ""), ok}, 1, 403},
		"a server that is gone":   {"GET", "", "", []roundTrip{dropped}, attempts, 0},
		"a server that is silent": {"GET", "", "", []roundTrip{hung}, 3, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			to, seen := scripted(t, nil, c.steps...)
			started := time.Now()
			code, _, _ := sendTo(t.Context(), to, c.method, c.kind, c.body)

			require.Equal(t, c.code, code, name)
			require.Len(t, *seen, c.sent, name)
			require.Equal(t, (*seen)[0], (*seen)[c.sent-1], name)
			require.LessOrEqual(t, time.Since(started), requestLimit, name)
		})
	}
}

func TestALostCreateIsSettledByReading(t *testing.T) {
	for name, c := range map[string]struct {
		manager string
		age     time.Duration
		want    int
	}{
		"ours":                      {"me", 0, http.StatusCreated},
		"another's":                 {"helm", 0, http.StatusConflict},
		"ours, from an earlier run": {"me", time.Minute, http.StatusConflict},
	} {
		synctest.Test(t, func(t *testing.T) {
			live := fmt.Sprintf(`{"metadata":{"name":"x","creationTimestamp":%q,"managedFields":[{"manager":%q}]}}`,
				time.Now().Add(-c.age).UTC().Format(time.RFC3339), c.manager)
			to, _ := scripted(t, nil, dropped, answers(409, ""), answers(200, live))

			code, _, err := sendTo(t.Context(), to, "POST", "", `{"metadata":{"name":"x"}}`)
			require.NoError(t, err)
			require.Equal(t, c.want, code, name)
		})
	}
}

func TestNothingIsSentAgainWithoutTheLease(t *testing.T) {
	lost, asked := errors.New("the connection to the backend is gone"), 0
	to, seen := scripted(t, func(context.Context) error {
		if asked++; asked > 1 {
			return lost
		}
		return nil
	}, dropped)

	_, _, err := sendTo(t.Context(), to, "PUT", "", "{}")
	require.ErrorIs(t, err, lost)
	require.Len(t, *seen, 1)
	require.Equal(t, 2, asked)
}

func TestALoginThatIgnoresItsContextIsLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		to, _ := scripted(t, nil, dropped)
		stuck := make(chan struct{})
		defer close(stuck)
		to.next = roundTrip(func(*http.Request) (*http.Response, error) { <-stuck; return nil, io.EOF })

		_, _, err := sendTo(t.Context(), to, "GET", "", "")
		require.True(t, fault.Is(err, fault.Timeout))
		require.ErrorContains(t, err, "it gave no credentials")
	})
}

func TestARejectionDoesNotEchoASecret(t *testing.T) {
	to, _ := scripted(t, nil, answers(422, `{"kind":"Status","code":422,"message":"abc (YWJj) and 4711 are weak, abcdef is not",
		"details":{"causes":[{"message":"abc is weak"}]}}`))

	code, answer, err := sendTo(t.Context(), to, "PATCH", "", `{"data":{"a":"YWJj"},"stringData":{"pin":4711}}`)
	require.NoError(t, err)
	require.Equal(t, 422, code)
	require.Contains(t, answer, "[secret] ([secret]) and [secret] are weak, abcdef is not")
	require.Contains(t, answer, "[secret] is weak")
}
