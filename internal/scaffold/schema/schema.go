// Package schema holds the JSON Schema of belay.yaml. Its test generates it from the config package's types.
package schema

import _ "embed"

// JSON is the schema.
//
//go:embed belay.schema.json
var JSON string
