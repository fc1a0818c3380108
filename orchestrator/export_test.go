package orchestrator

import (
	"net/http"

	"github.com/belay/belay/internal/base/seal/sealtest"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/pulumi/engine/enginetest"
	"github.com/belay/belay/internal/store/bucket"
)

// OnFakes returns the options for a run that reaches nothing outside its process but its own files.
func (o Options) OnFakes(cluster http.RoundTripper, backend bucket.Bucket) Options {
	o.fakes = fakes{
		cluster: cluster,
		backend: backend,
		keyring: sealtest.Keyring("test"),
		engine:  func(settings engine.Settings) engine.Runner { return enginetest.New(settings, backend) },
	}
	return o
}
