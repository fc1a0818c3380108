package e2e_test

import (
	"context"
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

// ocean takes the place of another cloud's provider, in a project. Each resource is a file in the folder $OCEAN, and each
// gives out the kubeconfig that is beside that folder.
type ocean struct {
	pulumirpc.UnimplementedResourceProviderServer
}

func serveOcean() {
	serve := func(*provider.HostClient) (pulumirpc.ResourceProviderServer, error) { return &ocean{}, nil }
	if err := provider.Main("digitalocean", serve); err != nil {
		os.Exit(1)
	}
}

// whileOceanHas has the project's proxy answer only while a resource exists.
func (p *project) whileOceanHas(name string) {
	p.proxy.Inject(func(w http.ResponseWriter, r *http.Request) bool { return !p.oceanHas(name) && proxy.Page(404)(w, r) })
}

func (p *project) oceanHas(name string) bool {
	_, err := os.Stat(p.path("ocean/" + name))
	return err == nil
}

func (*ocean) GetPluginInfo(context.Context, *emptypb.Empty) (*pulumirpc.PluginInfo, error) {
	return &pulumirpc.PluginInfo{Version: "4.0.0"}, nil
}

func (*ocean) GetSchema(context.Context, *pulumirpc.GetSchemaRequest) (*pulumirpc.GetSchemaResponse, error) {
	const resource = `{"inputProperties": {"name": {"type": "string"}, "region": {"type": "string"}},
		"properties": {"name": {"type": "string"}, "region": {"type": "string"}, "kubeconfig": {"type": "string", "secret": true}}}`
	return &pulumirpc.GetSchemaResponse{Schema: `{"name": "digitalocean", "version": "4.0.0",
		"meta": {"moduleFormat": "(.*)(?:/[^/]*)"}, "resources": {
		"digitalocean:index/kubernetesCluster:KubernetesCluster": ` + resource + `,
		"digitalocean:index/volume:Volume": ` + resource + `, "digitalocean:index/tag:Tag": ` + resource + `}}`}, nil
}

func (*ocean) Configure(context.Context, *pulumirpc.ConfigureRequest) (*pulumirpc.ConfigureResponse, error) {
	return &pulumirpc.ConfigureResponse{}, nil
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
	return response, nil
}

func (*ocean) Create(_ context.Context, r *pulumirpc.CreateRequest) (*pulumirpc.CreateResponse, error) {
	kubeconfig, err := os.ReadFile(filepath.Join(os.Getenv("OCEAN"), "..", "kubeconfig"))
	if err != nil {
		return nil, err
	}

	properties := r.GetProperties()
	id := properties.GetFields()["name"].GetStringValue()
	properties.Fields["kubeconfig"] = structpb.NewStringValue(string(kubeconfig))
	return &pulumirpc.CreateResponse{Id: id, Properties: properties}, os.WriteFile(filepath.Join(os.Getenv("OCEAN"), id), nil, 0o600)
}

func (*ocean) Read(_ context.Context, r *pulumirpc.ReadRequest) (*pulumirpc.ReadResponse, error) {
	if _, err := os.Stat(filepath.Join(os.Getenv("OCEAN"), r.GetId())); os.IsNotExist(err) {
		return &pulumirpc.ReadResponse{}, nil
	}
	return &pulumirpc.ReadResponse{Id: r.GetId(), Properties: r.GetProperties(), Inputs: r.GetInputs()}, nil
}

func (*ocean) Delete(_ context.Context, r *pulumirpc.DeleteRequest) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, os.RemoveAll(filepath.Join(os.Getenv("OCEAN"), r.GetId()))
}
