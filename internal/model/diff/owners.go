package diff

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/model/object"
)

// Owner is a field manager that the server lists for a field.
type Owner struct {
	Manager     string
	Subresource string
	Time        time.Time
}

// claim is what one manager owns at and below the current point of a walk.
type claim struct {
	Owner
	fields map[string]any
	// inherited is set below a list or map that the manager owns as a whole.
	inherited bool
}

type claims []claim

func claimsOf(live *object.Object) claims {
	var all claims
	for _, entry := range live.GetManagedFields() {
		c := claim{Owner: Owner{Manager: entry.Manager, Subresource: entry.Subresource}}
		if entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.Raw, &c.fields) != nil || len(c.fields) == 0 {
			continue
		}
		if entry.Time != nil {
			c.Time = entry.Time.UTC()
		}
		all = append(all, c)
	}
	return all
}

func (cs claims) descend(match func(fields map[string]any) any) claims {
	var below claims
	for _, c := range cs {
		if len(c.fields) == 0 {
			below = append(below, claim{Owner: c.Owner, inherited: true})
		} else if fields, ok := match(c.fields).(map[string]any); ok {
			below = append(below, claim{Owner: c.Owner, fields: fields})
		}
	}
	return below
}

func (cs claims) field(name string) claims {
	return cs.descend(func(fields map[string]any) any { return fields["f:"+name] })
}

func (cs claims) element(live any) claims {
	return cs.descend(func(fields map[string]any) any {
		for name, below := range fields {
			if key := elementKey(name); key != nil && sameKey(slices.Collect(maps.Keys(key)), key, live) {
				return below
			}
			if member, isMember := strings.CutPrefix(name, "v:"); isMember && isEncoding(member, live) {
				return below
			}
		}
		return nil
	})
}

func isEncoding(encoded string, value any) bool {
	var decoded any
	return json.Unmarshal([]byte(encoded), &decoded) == nil && sameScalar(decoded, value)
}

// listType says how the server merges the list here: by the fields in keys, as a set, or else as one value.
// Reading it from managedFields makes it right for custom resources too, with no schema to fetch.
func (cs claims) listType() (keys []string, set bool) {
	for _, c := range cs {
		for name := range c.fields {
			if key := elementKey(name); key != nil {
				return slices.Sorted(maps.Keys(key)), false
			}
			set = set || strings.HasPrefix(name, "v:")
		}
	}
	return nil, set
}

func elementKey(name string) map[string]any {
	var key map[string]any
	if encoded, ok := strings.CutPrefix(name, "k:"); !ok || json.Unmarshal([]byte(encoded), &key) != nil {
		return nil
	}
	return key
}

func sameKey(keys []string, want, live any) bool {
	w, _ := want.(map[string]any)
	l, _ := live.(map[string]any)
	for _, key := range keys {
		value := w[key]
		if value == nil && key == "protocol" && l[key] != nil {
			value = "TCP"
		}
		if value != nil && !sameScalar(value, l[key]) {
			return false
		}
	}
	return true
}

// owners returns the latest writer first.
func (cs claims) owners() []Owner {
	var owners []Owner
	for _, c := range cs {
		owners = append(owners, c.Owner)
	}
	slices.SortStableFunc(owners, func(a, b Owner) int { return b.Time.Compare(a.Time) })
	return owners
}
