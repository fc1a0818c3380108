package schema_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/invopop/jsonschema"
	validator "github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/scaffold/schema"
)

func generate(t *testing.T) string {
	t.Chdir("../../..")
	reflector := jsonschema.Reflector{FieldNameTag: "yaml", RequiredFromJSONSchemaTags: true, ExpandedStruct: true, Anonymous: true,
		Mapper: func(t reflect.Type) *jsonschema.Schema {
			switch t {
			case reflect.TypeFor[time.Duration]():
				return &jsonschema.Schema{Type: "string", Pattern: `^([0-9.]+(ms|s|m|h))+$`}
			case reflect.TypeFor[config.Budget]():
				return &jsonschema.Schema{OneOf: []*jsonschema.Schema{
					{Type: "integer", Minimum: "0"}, {Type: "string", Pattern: `^[0-9]+%?$`},
				}}
			default:
				return nil
			}
		}}
	require.NoError(t, reflector.AddGoComments("github.com/belay/belay", "config"))
	generated := reflector.Reflect(&config.Config{})
	generated.PatternProperties = map[string]*jsonschema.Schema{"^x-": jsonschema.TrueSchema}
	// belay reads `version: 1.10` as text, but to an editor it is a number.
	version, _ := generated.Definitions["Helm"].Properties.Get("version")
	version.Type, version.OneOf = "", []*jsonschema.Schema{{Type: "string"}, {Type: "number"}}
	null, scalars := &jsonschema.Schema{Type: "null"}, []*jsonschema.Schema{{Type: "string"}, {Type: "number"}, {Type: "boolean"}}
	fallback, _ := generated.Definitions["Var"].Properties.Get("default")
	fallback.Type, fallback.OneOf = "", scalars
	generated.Definitions["Var"] = &jsonschema.Schema{OneOf: append(scalars, null, generated.Definitions["Var"])}
	workloads, _ := generated.Definitions["Stack"].Properties.Get("workloads")
	workloads.AdditionalProperties = &jsonschema.Schema{OneOf: []*jsonschema.Schema{workloads.AdditionalProperties, null}}

	data, err := json.MarshalIndent(generated, "", "  ")
	require.NoError(t, err)
	return string(data) + "\n"
}

func TestSchemaMatchesTheTypes(t *testing.T) {
	generated := generate(t)
	if os.Getenv("BELAY_GENERATE") != "" {
		require.NoError(t, os.WriteFile("internal/scaffold/schema/belay.schema.json", []byte(generated), 0o644))
		return
	}
	require.Equal(t, generated, schema.JSON, "run make generate")
}

func TestSchemaAgreesWithTheLoader(t *testing.T) {
	document, err := validator.UnmarshalJSON(strings.NewReader(schema.JSON))
	require.NoError(t, err)
	compiler := validator.NewCompiler()
	require.NoError(t, compiler.AddResource("belay.json", document))
	compiled := compiler.MustCompile("belay.json")
	validate := func(text []byte) error {
		var value any
		require.NoError(t, yaml.Unmarshal(text, &value))
		return compiled.Validate(value)
	}
	examples, err := filepath.Glob("../../../examples/*/belay.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, examples)
	for _, file := range examples {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		require.NoError(t, validate(text), file)
		_, err = config.Load(file)
		require.NoError(t, err)
	}
	require.ErrorContains(t, validate([]byte("project: a\nstacks: {dev: {namespce: x}}")), "namespce")
}
