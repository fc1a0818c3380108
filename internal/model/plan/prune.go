package plan

import (
	"fmt"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
)

// Pruner does to objects what the API server will, once their CRD is updated: it drops the fields that the schema lacks.
type Pruner struct {
	// Version is the one to read the objects at.
	Version string
	schema  *schema.Structural
}

// Pruners returns one for each way in which the update of a CRD might erase values. It returns none for any other change.
func (c *Change) Pruners() ([]Pruner, error) {
	difference := c.SchemaChange()
	if difference == nil || c.Removes() {
		return nil, nil
	}
	movesStorage := storageVersion(c.Live) != storageVersion(c.Desired)
	if len(difference.Removed)+len(difference.Changed) == 0 && !movesStorage {
		return nil, nil
	}

	var next apiextensionsv1.CustomResourceDefinition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(c.Desired.Object, &next); err != nil {
		return nil, fmt.Errorf("its new schema cannot be read: %w", err)
	}

	var pruners []Pruner
	for _, version := range next.Spec.Versions {
		from := c.versionsRead(version)
		if len(from) == 0 || version.Schema == nil {
			continue
		}
		structural, err := structuralOf(version.Schema.OpenAPIV3Schema)
		if err != nil {
			return nil, fmt.Errorf("the new schema of %s cannot be read: %w", version.Name, err)
		}
		for _, name := range from {
			pruners = append(pruners, Pruner{Version: name, schema: structural})
		}
	}
	return pruners, nil
}

// versionsRead returns the live versions whose objects will be held to a new version's schema. Without a conversion webhook,
// every object passes through that of the storage version unchanged.
func (c *Change) versionsRead(next apiextensionsv1.CustomResourceDefinitionVersion) []string {
	served := object.VersionsOf(c.Live)
	var versions []string
	if served[next.Name] {
		versions = append(versions, next.Name)
	}

	converts := object.String(c.Desired, "spec", "conversion", "strategy") == string(apiextensionsv1.WebhookConverter)
	if stored := storageVersion(c.Live); next.Storage && !converts {
		versions = append(versions, stored)
	}
	return slices.Compact(versions)
}

func storageVersion(crd *object.Object) string {
	versions, _ := below(crd.Object, "spec", "versions").([]any)
	for _, version := range versions {
		if below(version, "storage") == true {
			name, _ := below(version, "name").(string)
			return name
		}
	}
	return ""
}

func structuralOf(written *apiextensionsv1.JSONSchemaProps) (*schema.Structural, error) {
	if written == nil {
		return &schema.Structural{}, nil
	}
	var internal apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(written, &internal, nil); err != nil {
		return nil, err
	}
	return schema.NewStructural(&internal)
}

// Erased returns the fields of a live object that have values and would be dropped. own is the plan's change to that object,
// or nil: what the stack itself takes out is no loss.
func (p Pruner) Erased(live *object.Object, own *Change) []string {
	switch {
	case own == nil || own.Action == Drop:
		live = live.DeepCopy()
	case own.Removes():
		return nil
	default:
		live = diff.Overlay(&object.Object{Object: map[string]any{}}, live, own.Diff.Removed)
	}
	return pruning.PruneWithOptions(live.Object, p.schema, true, schema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
}
