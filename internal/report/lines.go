package report

import (
	"github.com/belay/belay/internal/model/summary"
	"github.com/belay/belay/orchestrator/result"
)

// Changes returns lines as the public API has them. The result is never nil.
func Changes(lines summary.Lines) []result.Change {
	changes := make([]result.Change, len(lines))
	for i, line := range lines {
		changes[i] = changeOf(line)
	}
	return changes
}

// Fields returns nil for none.
func Fields(fields []summary.Field) (converted []result.Field) {
	for _, field := range fields {
		converted = append(converted, result.Field(field))
	}
	return converted
}

func changeOf(line summary.Line) result.Change {
	c := result.Change{
		Op:        result.Op(line.Action),
		Group:     line.Ref.Group,
		Kind:      line.Ref.Kind,
		Namespace: line.Ref.Namespace,
		Name:      line.Ref.Name,
		Cluster:   line.Cluster,
		Workload:  line.Workload,
		Release:   line.Release,
		Hook:      line.Hook,
		Note:      line.Note,
		Fields:    make([]result.Field, len(line.Fields)),
		Object:    line.Object,
		Restarts:  line.Restarts,
		Schema:    (*result.Schema)(line.Schema),
		Result:    result.Result(line.Result),
	}
	for i, field := range line.Fields {
		c.Fields[i] = result.Field(field)
	}
	if chart := line.Chart; chart != nil {
		c.Chart = &result.Chart{Name: chart.Name, From: chart.From, To: chart.To, Notes: chart.Notes}
	}
	return c
}
