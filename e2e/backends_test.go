package e2e_test

import (
	"bytes"
	"database/sql"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/proxy"
	"github.com/belay/belay/e2e/tools"
	"github.com/belay/belay/internal/store/backend"
	"github.com/belay/belay/internal/store/lease"
	"github.com/belay/belay/orchestrator/result"
)

func (p *project) serve(ready func() error, program string, args ...string) {
	server, err := tools.Start(p.t.Context(), p.dir, ready, program, args...)
	require.NoError(p.t, err)
	p.t.Cleanup(server.Stop)
}

// s3Backend returns a backend's URL, the proxy in front of it, and its dummy credentials.
func s3Backend(p *project) (string, *proxy.Proxy, []string) {
	store := s3mem.New()
	require.NoError(p.t, store.CreateBucket("state"))
	server := httptest.NewServer(gofakes3.New(store).Server())
	front := proxy.Start(server.URL, nil)
	p.t.Cleanup(func() { front.Close(); server.Close() })
	return "s3://state/prefix?region=us-east-1&s3ForcePathStyle=true&endpoint=" + front.URL, front,
		[]string{"AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy", "AWS_EC2_METADATA_DISABLED=true", "AWS_MAX_ATTEMPTS=1",
			"AWS_CONFIG_FILE=/dev/null", "AWS_SHARED_CREDENTIALS_FILE=/dev/null",
			"AWS_REQUEST_CHECKSUM_CALCULATION=when_required", "AWS_RESPONSE_CHECKSUM_VALIDATION=when_required"}
}

// strictS3Backend knows only Content-MD5, and wants that, as a bucket with Object Lock does. It needs no setting.
func strictS3Backend(p *project) (string, []string) {
	url, front, env := s3Backend(p)
	front.Inject(func(w http.ResponseWriter, r *http.Request) bool {
		hasNewer := r.Header.Get("X-Amz-Trailer")+r.Header.Get("X-Amz-Checksum-Crc32") != ""
		lacksMD5 := r.Method == http.MethodPut && r.ContentLength != 0 && r.Header.Get("Content-Md5") == ""
		if hasNewer || lacksMD5 {
			http.Error(w, "<Error><Code>InvalidArgument</Code><Message>checksum</Message></Error>", http.StatusBadRequest)
		}
		return hasNewer || lacksMD5
	})
	return url, slices.DeleteFunc(env, func(variable string) bool { return strings.Contains(variable, "CHECKSUM") })
}

func gcsBackend(p *project) (string, []string) {
	port := tools.FreePort()
	host := fmt.Sprint("127.0.0.1:", port)
	require.NoError(p.t, os.MkdirAll(p.path("gcs/state"), 0o700))
	p.serve(tools.Listening(port), "fake-gcs-server", "-scheme=http", "-host=127.0.0.1", fmt.Sprint("-port=", port),
		"-backend=memory", "-data=gcs", "-public-host="+host, "-external-url=http://"+host, "-log-level=error")
	// GCE_METADATA_HOST keeps the client's search for a metadata server on loopback.
	return "gs://state/prefix", []string{
		"STORAGE_EMULATOR_HOST=" + host, "GOOGLE_OAUTH_ACCESS_TOKEN=dummy", "GCE_METADATA_HOST=" + host,
	}
}

func azureBackend(p *project) (string, []string) {
	port, key := tools.FreePort(), base64.StdEncoding.EncodeToString([]byte("dummy"))
	host := fmt.Sprint("127.0.0.1:", port)
	p.serve(tools.Listening(port), "env", "AZURITE_ACCOUNTS=dummy:"+key, p.toolPath("azurite-blob"),
		"--blobHost", "127.0.0.1", "--blobPort", fmt.Sprint(port),
		"--inMemoryPersistence", "--skipApiVersionCheck", "--disableTelemetry", "--silent")
	credential, err := azblob.NewSharedKeyCredential("dummy", key)
	require.NoError(p.t, err)
	client, err := azblob.NewClientWithSharedKeyCredential("http://"+host+"/dummy", credential, nil)
	require.NoError(p.t, err)
	_, err = client.CreateContainer(p.t.Context(), "state", nil)
	require.NoError(p.t, err)
	return "azblob://state/prefix?protocol=http&localemu=true&domain=" + host,
		[]string{"AZURE_STORAGE_ACCOUNT=dummy", "AZURE_STORAGE_KEY=" + key}
}

func postgresBackend(p *project) string {
	p.write("password", "CANARY-postgres")
	initdb, err := tools.Command(p.t.Context(), "initdb",
		"-D", p.path("pg"), "-U", "belay", "--pwfile", p.path("password"), "-A", "scram-sha-256", "--no-sync")
	require.NoError(p.t, err)
	output, err := initdb.CombinedOutput()
	require.NoError(p.t, err, string(output))
	port := tools.FreePort()
	url := fmt.Sprintf("postgres://belay:CANARY-postgres@127.0.0.1:%d/postgres?sslmode=disable", port)
	p.serve(func() error {
		if log, _ := os.ReadFile(p.path("postgres.log")); !bytes.Contains(log, []byte("ready to accept")) {
			return os.ErrNotExist
		}
		return nil
	}, "postgres", "-D", p.path("pg"), "-p", fmt.Sprint(port), "-h", "127.0.0.1", "-k", "", "-F")
	return url
}

// TestBackendConformance is not parallel, since the in-process part sets the environment.
//
//nolint:unparam // Two backends need no credentials.
func TestBackendConformance(t *testing.T) {
	for name, start := range map[string]func(*project) (string, []string){
		"file":     func(p *project) (string, []string) { return "file://" + p.path("shared é state"), nil },
		"s3":       strictS3Backend,
		"gcs":      gcsBackend,
		"azure":    azureBackend,
		"postgres": func(p *project) (string, []string) { return postgresBackend(p), nil },
	} {
		t.Run(name, func(t *testing.T) {
			p := newSerialProject(t)
			url, env := start(p)
			p.env = append(append(p.env, env...), "BACKEND="+url)
			p.setTop("backend: ${BACKEND}\nsnapshots: {keep: 3}")
			p.write("k8s/all.yaml", configMaps(5, "a")+secret("s", "CANARY-data"))
			requireEightDeploysTakeTurns(p)
			requireRollbacks(p)
			for _, variable := range env {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, value)
			}
			requireLeasesExpireByTheBackendsClock(t, url)
		})
	}
}

// requireEightDeploysTakeTurns goes by the cluster's view: each run's requests, from the first to the last, are one turn.
func requireEightDeploysTakeTurns(p *project) {
	var runs []*running
	var turn, changes atomic.Int32
	for i := range int32(8) {
		front := proxy.Start(world.first.URL, world.first.TLS())
		defer front.Close()
		front.Inject(func(http.ResponseWriter, *http.Request) bool {
			if turn.Swap(i+1) != i+1 {
				changes.Add(1)
			}
			return false
		})
		file := fmt.Sprint("belay-", i, ".yaml")
		require.NoError(p.t, world.first.WriteKubeconfig(p.path(file+".kubeconfig"), front.URL, world.first.Token))
		p.write(file, strings.Replace(p.read("belay.yaml"), "kubeconfig: kubeconfig", "kubeconfig: "+file+".kubeconfig", 1))
		runs = append(runs, p.launch("deploy", "-f", file, "--lock-timeout", "3m"))
	}
	created := 0
	for _, run := range runs {
		created += len(run.expect(0).Changes)
	}
	require.Equal(p.t, 6, created, "one run created the objects, and the others saw that")
	require.EqualValues(p.t, 8, changes.Load())
}

func requireRollbacks(p *project) {
	before := p.belay(0, "export").State
	p.proxy.Inject(proxy.ToProvider("/cm-1", proxy.NotFound))
	rolledBack := p.belay(5, "refresh")
	require.JSONEq(p.t, string(before), string(p.belay(0, "export").State))
	p.proxy.Inject(nil)
	p.belay(0, "forget", "Secret/$NS/s")
	require.Equal(p.t, []string{"restore Secret/s"}, p.belay(0, "rollback").changes())
	snapshots := p.belay(0, "snapshots").Snapshots
	require.Len(p.t, snapshots, 3)
	require.False(p.t, slices.ContainsFunc(snapshots, func(s result.Snapshot) bool { return s.ID == rolledBack.Snapshot }))

	reached, release := p.holdAt(func(r *http.Request) bool { return !proxy.FromBelay(r) && strings.HasSuffix(r.URL.Path, "/cm-0") })
	refresh := p.launch("refresh")
	p.reach(reached)
	require.NoError(p.t, refresh.Process.Kill())
	refresh.wait()
	release()
	for file, content := range p.files("tmp") {
		requireNoCanary(p.t, file, content)
	}
	require.Empty(p.t, p.belay(0, "deploy").Changes)
	p.belay(0, "drift")
}

func requireLeasesExpireByTheBackendsClock(t *testing.T, url string) {
	if dir, ok := backend.Dir(url); ok {
		url = backend.FileURL(dir)
	}
	bucket, err := backend.Open(t.Context(), url, true)
	require.NoError(t, err)
	defer bucket.Close()
	timing := lease.Timing{Heartbeat: time.Second, GiveUp: time.Minute, Expiry: 3 * time.Second}
	desk := lease.Lock{Bucket: bucket, Dir: "lease", Timing: timing}
	// The holder is on another machine, whose clock is decades off.
	for _, clock := range []string{"1999-01-01T00:00:00Z", "2099-01-01T00:00:00Z"} {
		theirs := fmt.Appendf(nil, `{"held":true,"who":"elsewhere","since":%q,"heartbeat":%q}`, clock, clock)
		require.NoError(t, bucket.Write(t.Context(), "lease/other.json", theirs))
		patient := desk
		patient.Timing.Expiry = time.Hour
		_, err = patient.Acquire(t.Context(), "me", "test", 0, nil)
		require.ErrorContains(t, err, "elsewhere")
	}
	held, err := desk.Acquire(t.Context(), "me", "test", time.Minute, func(error) {})
	require.NoError(t, err)
	require.NoError(t, held.Release(t.Context()))
}

func TestBackendOutageBeforeTheSnapshotChangesNothing(t *testing.T) {
	p := newProject(t)
	url, front, env := s3Backend(p)
	p.env = append(p.env, env...)
	p.setTop("backend: " + url)
	p.write("k8s/all.yaml", configMap("a", "a"))
	p.belay(0, "deploy")
	before := p.belay(0, "export").State
	p.edit("k8s/all.yaml", `"a"`, `"b"`)
	p.proxy.Take()
	faults := []proxy.Fault{proxy.Page(503), proxy.On(".snapshot", proxy.Page(500)), proxy.On("/dev.json", proxy.Page(403))}
	for _, fault := range faults {
		front.Inject(fault)
		p.fails(1, result.ReasonBackend, "deploy", "Nothing was changed")
	}
	front.Inject(nil)
	require.Empty(t, writes(p.proxy.Take()))
	require.JSONEq(t, string(before), string(p.belay(0, "export").State))
}

func TestReadingFromPostgresNeedsOnlySelect(t *testing.T) {
	p := newProject(t)
	url := postgresBackend(p)
	p.setTop("backend: ${BACKEND}")
	p.write("k8s/all.yaml", configMaps(2, "a"))
	p.env = append(p.env, "BACKEND="+url)
	require.Contains(t, p.belay(2, "plan").warnings(), "nothing has ever been deployed with this backend")
	p.belay(0, "deploy")

	db, err := sql.Open("postgres", url)
	require.NoError(t, err)
	defer func() { require.NoError(t, db.Close()) }()
	_, err = db.Exec("CREATE USER reader PASSWORD 'CANARY-postgres'")
	require.NoError(t, err)
	p.env = append(p.env, "BACKEND="+strings.Replace(url, "belay:", "reader:", 1))
	p.fails(1, result.ReasonBackend, "drift", "permission denied")

	_, err = db.Exec("GRANT SELECT ON pulumi_state TO reader")
	require.NoError(t, err)
	for _, verb := range []string{"drift", "plan", "status", "snapshots"} {
		require.Empty(t, p.belay(0, verb).Warnings, verb)
	}

	p.env = append(p.env, "BACKEND="+url+"&table=misspelt")
	p.fails(7, result.ReasonInput, "drift", "the backend has no stack dev")
}
