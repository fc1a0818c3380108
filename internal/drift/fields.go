package drift

import (
	"encoding/json"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/secrets"
	"github.com/belay/belay/orchestrator/result"
)

// Screen decides what of an object's values a report may show.
type Screen struct {
	// Secret withholds everything but the metadata.
	Secret bool
	// Masks, if set, hides known secrets inside the values.
	Masks []*secrets.Redactor
}

// Field words a difference for a plan: from the live value to the wanted one.
func (s Screen) Field(d Diff) result.Field {
	field := result.Field{Path: d.Path.String()}
	if len(d.Owners) > 0 {
		field.Manager, field.Time = d.Owners[0].Manager, d.Owners[0].Time
	}
	if field.Secret = s.Secret && object.Confidential(d.Path[0].Field); !field.Secret {
		field.Old, field.New = s.show(d.Live), s.show(d.Want)
	}
	for _, mask := range s.Masks {
		field.Path = mask.Redact(field.Path)
	}
	return field
}

func (s Screen) show(value any) json.RawMessage {
	if value == nil {
		return nil
	}
	for _, mask := range s.Masks {
		value = mask.RedactValue(value)
	}
	encoded, _ := json.Marshal(value) // It was parsed from JSON.
	return encoded
}

// ChangeOf starts the report of a change to one object.
func ChangeOf(op result.Op, ref, release object.Ref) result.Change {
	return result.Change{Op: op, Group: ref.Group, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name, Release: release.ID(), Fields: []result.Field{}}
}
