package e2e_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/resource/provider"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	container "google.golang.org/api/container/v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/belay/belay/e2e/proxy"
	"github.com/belay/belay/internal/cluster/gke"
)

// serveGoogle is a token server and a GKE API on loopback. Each cluster that it makes is the project's proxy.
// Its types are Google's own, and it rejects any field that they lack.
type google struct {
	front *proxy.Proxy

	mu       sync.Mutex
	clusters map[string]*container.Cluster
	tokens   []string
}

func (g *google) update(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change()
}

func serveGoogle(p *project) *google {
	g := &google{clusters: map[string]*container.Cluster{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		g.update(func() { g.serve(w, r, p.proxy.URL) })
	}))
	g.front = proxy.Start(server.URL, nil)
	p.t.Cleanup(func() { g.front.Close(); server.Close() })
	p.write("adc.json", `{"type":"authorized_user","client_id":"dummy","client_secret":"dummy","refresh_token":"dummy",`+
		`"token_uri":"`+server.URL+`/token"}`)
	p.env = append(p.env, "GOOGLE_APPLICATION_CREDENTIALS="+p.path("adc.json"), gke.EndpointVariable+"="+g.front.URL+"/v1/",
		"GCE_METADATA_HOST="+strings.TrimPrefix(server.URL, "http://"), stockPath(p))
	return g
}

func (g *google) serve(w http.ResponseWriter, r *http.Request, endpoint string) {
	if r.URL.Path == "/token" {
		g.tokens = append(g.tokens, "CANARY-"+rand.Text())
		// The client renews a token ten seconds early, so this one lasts a second.
		_, _ = fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":11}`, g.tokens[len(g.tokens)-1])
		return
	}
	id, pool, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/v1/"), "/nodePools/")
	cluster := g.clusters[id]
	others := func() []*container.NodePool {
		return slices.DeleteFunc(slices.Clone(cluster.NodePools), func(p *container.NodePool) bool { return p.Name == pool })
	}
	body := json.NewDecoder(r.Body)
	body.DisallowUnknownFields()
	var err error
	switch {
	case r.Method == http.MethodPut && pool == "":
		next := &container.Cluster{Id: rand.Text(), Status: "RUNNING", Endpoint: strings.TrimPrefix(endpoint, "https://"),
			MasterAuth: &container.MasterAuth{ClusterCaCertificate: base64.StdEncoding.EncodeToString(world.first.CA)}}
		if cluster != nil {
			next.Id, next.NodePools = cluster.Id, cluster.NodePools
			next.MasterAuthorizedNetworksConfig = cluster.MasterAuthorizedNetworksConfig // Left out, it stays.
		}
		err, g.clusters[id] = body.Decode(next), next
	case cluster == nil || r.Method == http.MethodGet && pool != "" && len(others()) == len(cluster.NodePools):
		w.WriteHeader(http.StatusNotFound)
		_, _ = fmt.Fprintf(w, `{"error":{"code":404,"message":"Not found: %s.","status":"NOT_FOUND"}}`, id)
	case r.Method == http.MethodPut:
		next := &container.NodePool{}
		err, cluster.NodePools = body.Decode(next), append(others(), next)
	case r.Method == http.MethodDelete && pool == "":
		delete(g.clusters, id)
	case r.Method == http.MethodDelete:
		cluster.NodePools = others()
	default:
		err = json.NewEncoder(w).Encode(cluster)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
}

// standIn takes the place of Pulumi's Google provider, under the real engine.
type standIn struct {
	pulumirpc.UnimplementedResourceProviderServer
}

func serveStandInProvider() {
	serve := func(*provider.HostClient) (pulumirpc.ResourceProviderServer, error) { return &standIn{}, nil }
	if err := provider.Main("gcp", serve); err != nil {
		os.Exit(1)
	}
}

func (*standIn) GetPluginInfo(context.Context, *emptypb.Empty) (*pulumirpc.PluginInfo, error) {
	return &pulumirpc.PluginInfo{Version: "7.38.0"}, nil
}

func (*standIn) Configure(context.Context, *pulumirpc.ConfigureRequest) (*pulumirpc.ConfigureResponse, error) {
	return &pulumirpc.ConfigureResponse{}, nil
}

func (*standIn) Check(_ context.Context, r *pulumirpc.CheckRequest) (*pulumirpc.CheckResponse, error) {
	return &pulumirpc.CheckResponse{Inputs: r.GetNews()}, nil
}

// Diff replaces for the fields that the real provider replaces for, of those that belay sets. Like that, it takes
// what GKE has filled in on a pool for a difference.
func (*standIn) Diff(_ context.Context, r *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error) {
	response := &pulumirpc.DiffResponse{}
	forcing := []string{"name", "project", "location", "network", "subnetwork", "cluster"}
	if !isPool(r.GetNews()) {
		forcing = append(forcing, "nodeConfig")
	}
	for _, field := range forcing {
		if !proto.Equal(r.GetOlds().GetFields()[field], r.GetNews().GetFields()[field]) {
			response.Changes, response.Replaces = pulumirpc.DiffResponse_DIFF_SOME, append(response.Replaces, field)
		}
	}

	for _, field := range []string{"kubeletConfig", "resourceLabels"} {
		if isPool(r.GetNews()) && !slices.Contains(r.GetIgnoreChanges(), "nodeConfig."+field) {
			response.Changes = pulumirpc.DiffResponse_DIFF_SOME
		}
	}
	return response, nil
}

func isPool(properties *structpb.Struct) bool { return properties.GetFields()["cluster"] != nil }

func callGoogle(method, id string, body any) (int, error) {
	encoded, _ := json.Marshal(body)
	request, _ := http.NewRequest(method, os.Getenv(gke.EndpointVariable)+id, bytes.NewReader(encoded))
	request.Header.Set("User-Agent", "stand-in")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	if _ = response.Body.Close(); response.StatusCode == http.StatusBadRequest {
		return 0, errors.New("the GKE API has no such field")
	}
	return response.StatusCode, nil
}

// put maps the provider's inputs to the API's fields as the real provider does. Those that it does not know keep
// their names, so that the API rejects any that it does not have.
func put(inputs map[string]any) (string, error) {
	id := path.Join("projects", fmt.Sprint(inputs["project"]), "locations", fmt.Sprint(inputs["location"]),
		"clusters", fmt.Sprint(inputs["name"]))
	renamed := map[string]string{
		"nodeCount": "initialNodeCount",
		"project":   "", "location": "", "cluster": "", "removeDefaultNodePool": "", "deletionProtection": "",
	}
	if cluster, ok := inputs["cluster"].(string); ok {
		id, renamed["nodeConfig"] = path.Join(path.Dir(id), cluster, "nodePools", path.Base(id)), "config"
	}
	for from, to := range renamed {
		if value, ok := inputs[from]; ok && to != "" {
			inputs[to] = value
		}
		delete(inputs, from)
	}
	_, err := callGoogle(http.MethodPut, id, inputs)
	return id, err
}

func (*standIn) Create(_ context.Context, r *pulumirpc.CreateRequest) (*pulumirpc.CreateResponse, error) {
	id, err := put(r.GetProperties().AsMap())
	return &pulumirpc.CreateResponse{Id: id, Properties: r.GetProperties()}, err
}

func (*standIn) Update(_ context.Context, r *pulumirpc.UpdateRequest) (*pulumirpc.UpdateResponse, error) {
	_, err := put(r.GetNews().AsMap())
	return &pulumirpc.UpdateResponse{Properties: r.GetNews()}, err
}

func (*standIn) Read(_ context.Context, r *pulumirpc.ReadRequest) (*pulumirpc.ReadResponse, error) {
	if code, err := callGoogle(http.MethodGet, r.GetId(), nil); err != nil || code == http.StatusNotFound {
		return &pulumirpc.ReadResponse{}, err
	}
	return &pulumirpc.ReadResponse{Id: r.GetId(), Properties: r.GetProperties(), Inputs: r.GetInputs()}, nil
}

func (*standIn) Delete(_ context.Context, r *pulumirpc.DeleteRequest) (*emptypb.Empty, error) {
	_, err := callGoogle(http.MethodDelete, r.GetId(), nil)
	return &emptypb.Empty{}, err
}
