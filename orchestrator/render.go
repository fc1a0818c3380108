package orchestrator

import (
	"context"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/model/summary"
	"github.com/belay/belay/internal/report"
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/internal/source/workload"
	"github.com/belay/belay/orchestrator/result"
)

// RenderOptions tunes Render.
type RenderOptions struct {
	// ShowSecrets masks nothing.
	ShowSecrets bool
	// KubeVersion is what charts are told of the cluster, such as 1.31. The default is the version that belay is built with.
	KubeVersion string
	// Only and Images are as in DeployOptions.
	Only   []string
	Images map[string]string
}

// Render puts the stack's objects in the report's Manifest, as YAML that kubectl reads. It needs neither the cluster nor the
// backend, so charts are rendered as for a first install, and their lookups find nothing.
func (o *Orchestrator) Render(ctx context.Context, options RenderOptions) (*result.Report, error) {
	asked := request{only: options.Only, images: options.Images}
	typed := asked.typed("render").WithFlag("--kube-version", options.KubeVersion).WithSwitch("--show-secrets", options.ShowSecrets)
	typed.ReadOnly = true

	return o.do(ctx, typed, func(ctx context.Context, s *session) error {
		if !s.hasWorkloads() {
			return fault.New(fault.Input, "%s: the stack has no workloads to render", s.where("")).
				WithHint("For what a program would do, run %s.", fault.Run("plan"))
		}
		at, err := helm.At(options.KubeVersion)
		if err != nil {
			return fault.New(fault.Input, "--kube-version: %q is not a version such as 1.31", options.KubeVersion)
		}

		workloads, err := s.renderOffline(ctx, asked, at)
		if err != nil {
			return err
		}
		return showManifest(s, workloads, options.ShowSecrets)
	})
}

func showManifest(s *session, workloads []workload.Rendered, showSecrets bool) error {
	for _, w := range workloads {
		for _, o := range w.Objects() {
			s.Redactor.Add(redact.InSecret(o.Object)...)
			s.Unmask(o.Ref)
		}
	}

	var manifest strings.Builder
	count := 0
	for _, w := range workloads {
		masks := masksOf(w, s.Redactor)
		for _, o := range w.Objects() {
			fields := o.Object.Object
			if !showSecrets {
				fields = summary.Masked(o, masks).Object
			}
			document, err := report.InertYAML(fields)
			if err != nil {
				return err
			}
			fmt.Fprintf(&manifest, "---\n# Stack: %s, workload: %s\n%s", s.Report.Name, w.Name, document)
			count++
		}
	}

	s.Report.Manifest = manifest.String()
	s.result.Summarize("rendered %s", text.Count(count, "object"))
	return nil
}

// masksOf hides only those of a chart's values that are known or look to be secret: to see the others is what Render is for.
func masksOf(w workload.Rendered, known *redact.Redactor) redact.Masks {
	values := &redact.Redactor{}
	if w.Chart != nil {
		var objects []*object.Object
		for _, o := range w.Objects() {
			objects = append(objects, o.Object)
		}
		values.Add(w.Chart.Telltale(objects)...)
		values.Add(w.Derived...)
	}
	return redact.Masks{Known: known, Values: []*redact.Redactor{values}}
}

// Validate renders the stack's workloads and checks them. It needs neither the cluster nor the backend.
func (o *Orchestrator) Validate(ctx context.Context) (*result.Report, error) {
	return o.do(ctx, report.Command{Verb: "validate", ReadOnly: true}, func(ctx context.Context, s *session) error {
		if _, err := s.loadProject(); err != nil {
			return err
		}

		workloads, err := s.renderOffline(ctx, request{}, helm.Cluster{})
		objects := 0
		for _, w := range workloads {
			objects += len(w.Declared)
		}

		s.result.Summarize("the config is valid")
		if len(workloads) > 0 {
			s.result.Summarize("valid: %s in %s", text.Count(objects, "object"), text.Count(len(workloads), "workload"))
		}
		return err
	})
}
