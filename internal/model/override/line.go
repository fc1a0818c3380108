package override

import (
	"maps"
	"slices"

	"github.com/belay/belay/internal/model/redact"
)

// Line is one override, for people. It has no secret.
type Line struct {
	// Flag is "image" or "var".
	Flag  string `json:"flag"`
	Name  string `json:"name"`
	Value string `json:"value,omitempty"`
	// Workloads names those that it is for, unless it is for the whole stack. Except names those that it is then not for.
	Workloads []string `json:"workloads,omitempty"`
	Except    []string `json:"except,omitempty"`
}

// Lines returns the record's overrides.
func (r Record) Lines() []Line {
	lines := r.All.lines()
	forAll := len(lines)
	for _, workload := range slices.Sorted(maps.Keys(r.Workloads)) {
		own := r.Workloads[workload].lines()
		for i := range lines[:forAll] {
			if !slices.ContainsFunc(own, lines[i].setsSame) {
				lines[i].Except = append(lines[i].Except, workload)
			}
		}

		for _, line := range own {
			i := slices.IndexFunc(lines, line.setsSame)
			if i < 0 {
				i = len(lines)
				lines = append(lines, line)
			}
			if i >= forAll {
				lines[i].Workloads = append(lines[i].Workloads, workload)
			}
		}
	}
	return lines
}

// WithSecrets returns the record with each variable marked whose value is a secret.
func (r Record) WithSecrets(secrets *redact.Redactor) Record {
	next := Record{All: r.All.withSecrets(secrets), Workloads: map[string]Set{}}
	for name, set := range r.Workloads {
		next.Workloads[name] = set.withSecrets(secrets)
	}
	return next.compact()
}

func (s Set) withSecrets(secrets *redact.Redactor) Set {
	next := Set{Vars: map[string]Var{}, Images: s.Images}
	for name, v := range s.Vars {
		v.Secret = v.Secret || secrets.IsSecretVar(name, v.Value)
		next.Vars[name] = v
	}
	return next
}

func (l Line) setsSame(other Line) bool {
	return l.Flag == other.Flag && l.Name == other.Name && l.Value == other.Value
}

func (s Set) lines() []Line {
	var lines []Line
	for _, name := range slices.Sorted(maps.Keys(s.Images)) {
		lines = append(lines, Line{Flag: "image", Name: name, Value: s.Images[name].Reference})
	}
	for _, name := range slices.Sorted(maps.Keys(s.Vars)) {
		line := Line{Flag: "var", Name: name, Value: s.Vars[name].Value}
		if s.Vars[name].Secret {
			line.Value = redact.Mask
		}
		lines = append(lines, line)
	}
	return lines
}
