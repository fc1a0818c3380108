package orchestrator

import (
	"net/http"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/store/bucket"
)

// fakes take the place of what a run reaches outside its process. Only tests set any.
type fakes struct {
	cluster http.RoundTripper
	backend bucket.Bucket
	keyring seal.Keyring
	engine  func(engine.Settings) engine.Runner
}

func (f fakes) newEngine(settings engine.Settings) engine.Runner {
	if f.engine != nil {
		return f.engine(settings)
	}
	return engine.New(settings)
}
