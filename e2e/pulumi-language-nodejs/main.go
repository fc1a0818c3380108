// Command pulumi-language-nodejs takes the place of Pulumi's language host for Node, which no registry serves. That too only
// starts the SDK's own runner, which compiles the program and talks to the engine.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
)

type host struct {
	pulumirpc.UnimplementedLanguageRuntimeServer
	engine string
}

func main() {
	served, err := rpcutil.ServeWithOptions(rpcutil.ServeOptions{Init: func(server *grpc.Server) error {
		pulumirpc.RegisterLanguageRuntimeServer(server, &host{engine: os.Args[len(os.Args)-1]})
		return nil
	}})
	if err == nil {
		fmt.Println(served.Port)
		err = <-served.Done
	}
	if err != nil {
		log.Fatal(err)
	}
}

func (*host) GetPluginInfo(context.Context, *emptypb.Empty) (*pulumirpc.PluginInfo, error) {
	return &pulumirpc.PluginInfo{Version: "3.246.0"}, nil
}

func (*host) GetRequiredPackages(
	context.Context, *pulumirpc.GetRequiredPackagesRequest,
) (*pulumirpc.GetRequiredPackagesResponse, error) {
	return &pulumirpc.GetRequiredPackagesResponse{}, nil
}

func (h *host) Run(ctx context.Context, r *pulumirpc.RunRequest) (*pulumirpc.RunResponse, error) {
	config, err := json.Marshal(r.GetConfig())
	if err != nil {
		return nil, err
	}

	dir := r.GetInfo().GetProgramDirectory()
	args := []string{filepath.Join(dir, "node_modules/@pulumi/pulumi/cmd/run"),
		"--monitor", r.GetMonitorAddress(), "--engine", h.engine, "--pwd", dir, "--root-directory", dir,
		"--organization", r.GetOrganization(), "--project", r.GetProject(), "--stack", r.GetStack()}
	if r.GetDryRun() {
		args = append(args, "--dry-run")
	}
	node := exec.CommandContext(ctx, "node", append(args, "--parallel", "32", ".")...)
	node.Env = append(os.Environ(), "PULUMI_CONFIG="+string(config), "PULUMI_NODEJS_TYPESCRIPT=true")
	node.Stdout = os.Stdout
	node.Stderr = os.Stderr

	response := &pulumirpc.RunResponse{}
	if err := node.Run(); err != nil {
		response.Error = err.Error()
	}
	return response, nil
}
