package program

import (
	"cmp"
	"context"
	"encoding/json"
	"path"
	"path/filepath"

	pulumi "github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/source/helm"
)

// A Chart v3 is made by the program's SDK, which has the provider render it in an invocation.
const templateToken = "kubernetes:helm:template"

// templateArgs is those of that invocation that belay acts on.
type templateArgs struct {
	Chart, Path, Repo, Version, Namespace string
	Release                               string `json:"release_name"`
	Values                                helm.Values
	Fetch                                 struct {
		Repo, Version, Username, Password string
		CAFile                            string `json:"ca_file"`
		CertFile                          string `json:"cert_file"`
		KeyFile                           string `json:"key_file"`
	} `json:"fetch_opts"`
}

// followTemplate renders a Chart v3 just before the provider does.
func (p *pinner) followTemplate(ctx context.Context, call engine.Invocation) error {
	var args templateArgs
	if call.Token != templateToken || json.Unmarshal([]byte(textOf(call.Args["jsonOpts"])), &args) != nil {
		return nil // What belay has not rendered, it lets change no generated value.
	}
	use := chartUse{name: args.Release, provider: call.Provider, inputs: args.asInputs(), blind: true}
	return p.refusals.Add(p.addComponent(ctx, p.components.v3, args.Release, use))
}

// asInputs returns those of a Chart v4 of the same chart.
func (a templateArgs) asInputs() pulumi.PropertyMap {
	chart := a.Chart
	switch {
	case a.Path != "":
		chart = filepath.Join(a.Path, a.Chart)
	case a.Repo != "" && a.Fetch.Repo == "":
		chart = path.Join(a.Repo, a.Chart)
	}

	return pulumi.NewPropertyMapFromMap(map[string]any{
		"chart": chart, "version": cmp.Or(a.Version, a.Fetch.Version), "namespace": a.Namespace,
		"values": a.Values, "allowNullValues": true,
		"repositoryOpts": map[string]any{"repo": a.Fetch.Repo, "username": a.Fetch.Username, "password": a.Fetch.Password,
			"caFile": a.Fetch.CAFile, "certFile": a.Fetch.CertFile, "keyFile": a.Fetch.KeyFile},
	})
}
