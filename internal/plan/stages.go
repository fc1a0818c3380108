// Package plan is what the sources hand to the inline programs in package programs.
package plan

import (
	"context"
	"time"

	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/helm"
	"github.com/belay/belay/internal/object"
)

// Stage is the part of an apply that belongs to one workload.
type Stage struct {
	Name  string
	After []string
	// Before runs first, then each tier in turn, then Ready.
	Before, Ready func(context.Context) error
	Tiers         [change.Tiers][]Resource
}

// Resource is one object to apply, or one release to install or upgrade.
type Resource struct {
	Ref    object.Ref
	Object *object.Object
	// Hidden lists the top-level fields that hold secrets.
	Hidden  []string
	Release *Release
	// Done is called once the provider has succeeded.
	Done func()
}

// Release holds the inputs of a Helm release.
type Release struct {
	Chart       *helm.Chart
	Description string
	Wait        bool
	Timeout     time.Duration
}
