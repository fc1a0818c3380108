// Package inline has the Pulumi programs that belay itself runs through the Automation API.
package inline

import (
	"context"

	"github.com/belay/belay/internal/model/object"
)

// Stage is the part of an apply that belongs to one workload.
type Stage struct {
	Name  string
	After []string
	Steps []Step
	// Whole is set if the stage, once begun, goes on although another has failed.
	Whole bool
}

// Step is some objects that are applied side by side, and then what belay does itself. Either may be left out.
type Step struct {
	Resources []Resource
	Then      func(context.Context) error
}

// Resource is one object to apply.
type Resource struct {
	Ref    object.Ref
	Object *object.Object
	// Hidden lists the top-level fields that hold secrets.
	Hidden []string
	// Before and After are called around the provider's work, and Done once all that has succeeded.
	Before, After func(context.Context) error
	Done          func()
}
