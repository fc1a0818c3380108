package e2e_test

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"os"
	"path/filepath"

	"github.com/pulumi/pulumi/pkg/v3/resource/provider"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/belay/belay/e2e/proxy"
)

const oceanPlugin = "pulumi-resource-digitalocean"

// ocean takes the place of another cloud's provider, in a project. Each resource is a file in the folder $OCEAN with its size
// in it, and each gives out the kubeconfig that is beside that folder. If a token is there too, the provider needs that.
type ocean struct {
	pulumirpc.UnimplementedResourceProviderServer
	token string
}

func serveOcean() {
	serve := func(*provider.HostClient) (pulumirpc.ResourceProviderServer, error) { return &ocean{}, nil }
	if err := provider.Main("digitalocean", serve); err != nil {
		os.Exit(1)
	}
}

// whileOceanHas has the project's proxy answer only while a resource exists.
func whileOceanHas(p *project, name string) {
	p.proxy.Inject(func(w http.ResponseWriter, r *http.Request) bool { return !oceanHas(p, name) && proxy.Page(404)(w, r) })
}

func oceanHas(p *project, name string) bool {
	_, err := os.Stat(p.path("ocean/" + name))
	return err == nil
}

func (*ocean) GetPluginInfo(context.Context, *emptypb.Empty) (*pulumirpc.PluginInfo, error) {
	return &pulumirpc.PluginInfo{Version: "4.0.0"}, nil
}

func (*ocean) GetSchema(context.Context, *pulumirpc.GetSchemaRequest) (*pulumirpc.GetSchemaResponse, error) {
	const resource = `{"inputProperties": {"name": {"type": "string"}, "region": {"type": "string"}, "size": {"type": "string"}},
		"properties": {"name": {"type": "string"}, "region": {"type": "string"}, "kubeconfig": {"type": "string", "secret": true}}}`
	return &pulumirpc.GetSchemaResponse{Schema: `{"name": "digitalocean", "version": "4.0.0",
		"meta": {"moduleFormat": "(.*)(?:/[^/]*)"}, "resources": {
		"digitalocean:index/kubernetesCluster:KubernetesCluster": ` + resource + `,
		"digitalocean:index/volume:Volume": ` + resource + `, "digitalocean:index/tag:Tag": ` + resource + `}}`}, nil
}

func besideOcean(file string) string { return filepath.Join(os.Getenv("OCEAN"), "..", file) }

// Configure notes the login to Pulumi that a plugin gets.
func (o *ocean) Configure(_ context.Context, r *pulumirpc.ConfigureRequest) (*pulumirpc.ConfigureResponse, error) {
	o.token = r.GetVariables()["digitalocean:config:token"] //nolint:staticcheck // This form has a secret in clear.
	login := os.Getenv("PULUMI_BACKEND_URL") + " " + os.Getenv("PULUMI_ACCESS_TOKEN")
	return &pulumirpc.ConfigureResponse{}, os.WriteFile(besideOcean("ocean-login"), []byte(login), 0o600)
}

func (o *ocean) login() error {
	if token, err := os.ReadFile(besideOcean("ocean-token")); err == nil && string(token) != o.token {
		return errors.New("401: the token " + o.token + " has expired")
	}
	return nil
}

func sizeIn(properties *structpb.Struct) string {
	return properties.GetFields()["size"].GetStringValue()
}

func (*ocean) Check(_ context.Context, r *pulumirpc.CheckRequest) (*pulumirpc.CheckResponse, error) {
	return &pulumirpc.CheckResponse{Inputs: r.GetNews()}, nil
}

func (*ocean) Diff(_ context.Context, r *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error) {
	response := &pulumirpc.DiffResponse{Changes: pulumirpc.DiffResponse_DIFF_NONE}
	for _, field := range []string{"name", "region"} {
		now := r.GetNews().GetFields()[field]
		if !proto.Equal(r.GetOlds().GetFields()[field], now) || now.GetStringValue() == plugin.UnknownStringValue {
			response.Changes, response.Replaces = pulumirpc.DiffResponse_DIFF_SOME, append(response.Replaces, field)
		}
	}
	if sizeIn(r.GetOlds()) != sizeIn(r.GetNews()) {
		response.Changes = pulumirpc.DiffResponse_DIFF_SOME
		response.Diffs = []string{"size"}
	}
	return response, nil
}

func (o *ocean) Create(_ context.Context, r *pulumirpc.CreateRequest) (*pulumirpc.CreateResponse, error) {
	kubeconfig, err := os.ReadFile(besideOcean("kubeconfig"))
	if err := errors.Join(err, o.login()); err != nil {
		return nil, err
	}

	properties := r.GetProperties()
	id := properties.GetFields()["name"].GetStringValue()
	properties.Fields["kubeconfig"] = structpb.NewStringValue(string(kubeconfig))
	err = os.WriteFile(filepath.Join(os.Getenv("OCEAN"), id), []byte(sizeIn(properties)), 0o600)
	return &pulumirpc.CreateResponse{Id: id, Properties: properties}, err
}

func (o *ocean) Update(ctx context.Context, r *pulumirpc.UpdateRequest) (*pulumirpc.UpdateResponse, error) {
	made, err := o.Create(ctx, &pulumirpc.CreateRequest{Properties: r.GetNews()})
	return &pulumirpc.UpdateResponse{Properties: made.GetProperties()}, err
}

func (o *ocean) Read(_ context.Context, r *pulumirpc.ReadRequest) (*pulumirpc.ReadResponse, error) {
	if err := o.login(); err != nil {
		return nil, err
	}
	size, err := os.ReadFile(filepath.Join(os.Getenv("OCEAN"), r.GetId()))
	if os.IsNotExist(err) {
		return &pulumirpc.ReadResponse{}, nil
	}

	asLive := func(known *structpb.Struct) *structpb.Struct {
		live := &structpb.Struct{Fields: map[string]*structpb.Value{"name": structpb.NewStringValue(r.GetId())}}
		maps.Copy(live.Fields, known.GetFields())
		if len(size) > 0 {
			live.Fields["size"] = structpb.NewStringValue(string(size))
		}
		return live
	}
	return &pulumirpc.ReadResponse{Id: r.GetId(), Properties: asLive(r.GetProperties()), Inputs: asLive(r.GetInputs())}, err
}

func (o *ocean) Delete(_ context.Context, r *pulumirpc.DeleteRequest) (*emptypb.Empty, error) {
	if err := o.login(); err != nil {
		return nil, err
	}
	return &emptypb.Empty{}, os.RemoveAll(filepath.Join(os.Getenv("OCEAN"), r.GetId()))
}
